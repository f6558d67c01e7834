from samebit import _errors
from samebit.onnxruntime.capi import onnxruntime_pybind11_state as state

# The class, and the number and the name of the status in ONNX Runtime's messages.
_FAIL = state.Fail, 1, "FAIL"
_INVALID_PROTOBUF = state.InvalidProtobuf, 7, "INVALID_PROTOBUF"
_STATUSES: dict[type[_errors.Error], tuple[type[_errors.Error], int, str]] = {
    _errors.InvalidArgumentError: (state.InvalidArgument, 2, "INVALID_ARGUMENT"),
    _errors.NotFoundError: (state.NoSuchFile, 3, "NO_SUCHFILE"),
    _errors.LimitError: (state.RuntimeException, 6, "RUNTIME_EXCEPTION"),
    _errors.OutOfMemoryError: (state.RuntimeException, 6, "RUNTIME_EXCEPTION"),
    _errors.UnsupportedError: (state.NotImplemented, 9, "NOT_IMPLEMENTED"),
    _errors.InvalidModelError: (state.InvalidGraph, 10, "INVALID_GRAPH"),
    _errors.DeviceError: (state.EPFail, 11, "EP_FAIL"),
}
_UNREADABLE = ("not an ONNX model", "damaged", "not a .sbit model", "the file is empty")


def translated(error: _errors.Error) -> _errors.Error:
    """The exception that ONNX Runtime would raise, with samebit's message."""
    kind, number, name = _STATUSES.get(type(error), _FAIL)
    message = str(error)
    if kind is state.InvalidGraph and any(phrase in message for phrase in _UNREADABLE):
        kind, number, name = _INVALID_PROTOBUF
    if isinstance(error, _errors.CancelledError):
        message = "Exiting due to terminate flag being set to true."
    return kind(f"[ONNXRuntimeError] : {number} : {name} : {message}")
