"""Show the WebGPU adapters and executors at hand, and how to get the others."""

import argparse
import platform
from importlib.metadata import version

LIMITS = (
    "max-storage-buffer-binding-size",
    "max-buffer-size",
    "max-compute-workgroups-per-dimension",
    "max-compute-invocations-per-workgroup",
    "max-compute-workgroup-storage-size",
)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "executors", nargs="*", metavar="SPEC", help="start only these, and exit 1 if one cannot"
    )


def main(args: argparse.Namespace) -> int:
    from ....executors.loading import executor_names

    packages = ", ".join(f"{name} {version(name)}" for name in ("opconform", "onnx", "numpy"))
    print(f"{packages}, Python {platform.python_version()}, {platform.platform()}")
    if not args.executors:
        print("\nWebGPU adapters")
        _show_adapters()
    print("\nExecutors")
    ready = [_try_executor(spec) for spec in args.executors or executor_names()]
    return 1 if args.executors and not all(ready) else 0


def _show_adapters() -> None:
    import wgpu

    from ....kernels.adapters import OPTIONAL_FEATURES, adapter_name, find_adapter
    from ....kernels.errors import DeviceError

    try:
        default = adapter_name(find_adapter())
    except DeviceError as error:
        print(f"  {error}")
        return
    for adapter in wgpu.gpu.enumerate_adapters_sync():
        name, info = adapter_name(adapter), adapter.info
        useful = (*OPTIONAL_FEATURES, "timestamp-query")
        rows = {
            "type": info["adapter_type"],
            "driver": info["description"] or "not given",
            "features": ", ".join(f for f in useful if f in adapter.features) or "none",
            **{limit: f"{adapter.limits[limit]:,}" for limit in LIMITS},
        }
        print(f"  {name}{' (default)' if name == default else ''}")
        for label, value in rows.items():
            print(f"    {label:<38} {value}")


def _try_executor(spec: str) -> bool:
    """Start it for real: being installed does not mean that it finds its device."""
    from ....executors.runner import StartError, open_runner

    try:
        with open_runner(spec, {}) as runner:
            about = runner.description
    except StartError as error:
        cause = str(error).partition("cannot start: ")[2].partition("\n")[0]
        print(f"  {spec:<19} not ready  {cause}", flush=True)
        return False
    details = ", ".join(filter(None, [about.version, about.device]))
    print(f"  {spec:<19} ready      {details}".rstrip(), flush=True)
    return True
