"""Refuse WebGPU in a forked child, where the driver would wait for threads that are gone."""

import os
import sys

from .errors import DeviceError

# The process that started WebGPU. Metal can crash in a forked child even if the parent never did.
_owner = os.getpid() if sys.platform == "darwin" else None


def claim_webgpu() -> None:
    """Call this before any use of the driver."""
    global _owner
    _owner = _owner or os.getpid()
    if _owner != os.getpid():
        raise DeviceError(
            "WebGPU does not survive a fork. Start this process afresh, "
            'as multiprocessing.get_context("spawn") does'
        )
