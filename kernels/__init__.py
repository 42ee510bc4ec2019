"""WebGPU kernels for ONNX's indexing operators. Start at `get_kernel`."""

from .call import Call
from .device import Device
from .errors import DeviceError, InvalidCall, PackageError, UnsupportedCall
from .kernel import Kernel, get_kernel
from .tensor import Tensor

__all__ = [
    "Call",
    "Device",
    "DeviceError",
    "InvalidCall",
    "Kernel",
    "PackageError",
    "Tensor",
    "UnsupportedCall",
    "get_kernel",
]
