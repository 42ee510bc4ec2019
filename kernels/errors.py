"""What the kernels raise, by whose fault it is."""


class InvalidCall(ValueError):
    """The arguments break the operator's contract."""


class UnsupportedCall(ValueError):
    """The arguments may be valid ONNX, but are past what the package or the device takes."""


class PackageError(ValueError):
    """A kernel package is missing or faulty. The message names the file and the place."""


class DeviceError(OSError):
    """There is no WebGPU adapter, or the device failed or was lost."""
