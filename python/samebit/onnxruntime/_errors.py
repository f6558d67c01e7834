from samebit import _errors
from samebit.onnxruntime.capi import onnxruntime_pybind11_state as state

# The class, and the number and the name of the status in ONNX Runtime's messages.
_FAIL = state.Fail, 1, "FAIL"
_INVALID_ARGUMENT = state.InvalidArgument, 2, "INVALID_ARGUMENT"
_INVALID_PROTOBUF = state.InvalidProtobuf, 7, "INVALID_PROTOBUF"
_RUNTIME_EXCEPTION = state.RuntimeException, 6, "RUNTIME_EXCEPTION"

# The first row that fits counts. Where ONNX Runtime divides a kind of error, a phrase of the message decides.
_STATUSES: list[tuple[type[_errors.Error], str, tuple[type[_errors.Error], int, str]]] = [
    (_errors.InvalidArgumentError, 'with input "', _FAIL),  # A layer refused what the inputs led to.
    (_errors.InvalidArgumentError, "", _INVALID_ARGUMENT),
    (_errors.NotFoundError, "", (state.NoSuchFile, 3, "NO_SUCHFILE")),
    (_errors.LimitError, "", _RUNTIME_EXCEPTION),
    (_errors.OutOfMemoryError, "", _RUNTIME_EXCEPTION),
    (_errors.UnsupportedError, "", (state.NotImplemented, 9, "NOT_IMPLEMENTED")),
    (_errors.InvalidModelError, "the file is empty", _INVALID_ARGUMENT),
    (_errors.InvalidModelError, "not an ONNX model", _INVALID_PROTOBUF),
    (_errors.InvalidModelError, "not a .sbit model", _INVALID_PROTOBUF),
    (_errors.InvalidModelError, "damaged", _INVALID_PROTOBUF),
    (_errors.InvalidModelError, "", (state.InvalidGraph, 10, "INVALID_GRAPH")),
    (_errors.DeviceError, "", (state.EPFail, 11, "EP_FAIL")),
]


def translated(error: _errors.Error) -> _errors.Error:
    """The exception that ONNX Runtime would raise, with samebit's message."""
    message = str(error)
    if isinstance(error, _errors.CancelledError):
        message = "Exiting due to terminate flag being set to true."  # Scripts look for these words.
    fitting = (
        status for cause, phrase, status in _STATUSES if isinstance(error, cause) and phrase in message
    )
    kind, number, name = next(fitting, _FAIL)
    return kind(f"[ONNXRuntimeError] : {number} : {name} : {message}")
