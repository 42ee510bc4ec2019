"""Tell what onnxruntime lacks, and a lost device, from its other errors."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

NOT_IMPLEMENTED = re.compile(
    r"NOT_IMPLEMENTED"
    r"|official support for domain ai.onnx is till opset|Unsupported model IR version"
    r"|is not currently registered or supported"
    r"|data type is not supported with|Reduction is not supported for data type"
    r"|requires f16 but the device does not support it"
    # No kernel in the chosen provider:
    r"|fallback to CPU EP has been explicitly disabled|Provider type for \w+ node .* is not set"
    # In onnxruntime-web's words, where NOT_IMPLEMENTED is a number:
    r"|ERROR_CODE: 9,|Unsupported tensor type: |^unsupported data type: "
    r"|Input \w+ is not supported with reduction|Error: Unsupported data type: "
    # Limits that a WebGPU provider states:
    r"|This is not supported now|Too many storage buffers in shader|out of range for WebGPU"
)
# What stands before the cause: the call, its status and the node.
PREAMBLE = re.compile(
    r"\[ONNXRuntimeError\] : \d+ : \w+ : |^.*ERROR_CODE: \d+, ERROR_MESSAGE: "
    r"|Exception during initialization: |Non-zero status code returned .*? Status Message: "
    r'|\[WebGPU\] Kernel ".*?" failed\. (Error: )?'
)
# A failed check names its file and line, and then its C++ function, in full or by name.
CHECK = re.compile(
    r"(\S*[/\\])?(?P<place>\w+\.(cc|h):\d+) "
    r"(([\w:<>,*&]+ )*?\S+::[\w:<>, ]+\(.*?\)( const)?( \[.*?\])?|\w+) (?P<cause>.+)"
)


@contextmanager
def sorted_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if NOT_IMPLEMENTED.search(str(error)):
            raise NotImplementedError(_cause_first(str(error))) from error
        if re.search(r"device (is |was )?lost", str(error), re.IGNORECASE):
            raise ConnectionError(str(error)) from error
        if PREAMBLE.search(str(error)):
            raise RuntimeError(_cause_first(str(error))) from error
        raise


def _cause_first(message: str) -> str:
    message = PREAMBLE.sub("", message).strip()
    check = CHECK.fullmatch(message)
    return f"{check['cause'].removesuffix('.')}, at {check['place']}" if check else message
