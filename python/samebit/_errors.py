"""The exceptions, one for each error code of the C++ API. bindings.cpp finds them by name."""


class Error(Exception):
    """The base of samebit's exceptions. Raised itself, it means a fault in samebit."""


class InvalidArgumentError(Error, ValueError):
    """An option, or an input's name, type or shape, that the call cannot take."""


class FileError(Error, OSError):
    """A file that cannot be read or written."""


class NotFoundError(FileError, FileNotFoundError):
    """A path that does not exist."""


class InvalidModelError(Error, ValueError):
    """A damaged model file, a file of another kind, or a graph that breaks its own rules."""


class UnsupportedError(Error, NotImplementedError):
    """A sound request that is beyond this build or this machine."""


class OutOfMemoryError(Error, MemoryError):
    """The model or its tensors do not fit in memory."""


class DeviceError(Error, RuntimeError):
    """A GPU that is absent, refused or lost."""


class LimitError(Error, ValueError):
    """A file, graph or picture that is beyond one of the stated limits."""


class CancelledError(Error, RuntimeError):
    """A run that `RunOptions.terminate` stopped."""


class BudgetError(Error):
    """An accuracy budget that allows no layer below fp32."""


class ConversionWarning(UserWarning):
    """Something in an ONNX model that its owner should look into."""
