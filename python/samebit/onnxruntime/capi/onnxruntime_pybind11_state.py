"""ONNX Runtime's exceptions. Each is a `samebit.Error` too."""

from samebit._errors import Error


class Fail(Error):
    """A run that was terminated, or anything that has no class of its own."""


class InvalidArgument(Error):
    """An input or an option that the call cannot take."""


class NoSuchFile(Error):
    """A path that does not exist."""


class InvalidProtobuf(Error):
    """A file that is no model, or is damaged."""


class InvalidGraph(Error):
    """A graph that breaks its own rules."""


class NotImplemented(Error):
    """An operator that samebit does not have."""


class RuntimeException(Error):
    """A model or a run that needs more memory or time than it may have."""


class EPFail(Error):
    """A GPU that is absent, refused or lost."""


class NoModel(Error):
    """Never raised; scripts may name it."""


class EngineError(Error):
    """Never raised; scripts may name it."""


class ModelLoaded(Error):
    """Never raised; scripts may name it."""


class ModelLoadCanceled(Error):
    """Never raised; scripts may name it."""


class ModelRequiresCompilation(Error):
    """Never raised; scripts may name it."""


class NotFound(Error):
    """Never raised; scripts may name it."""


class DeviceReset(Error):
    """Never raised; scripts may name it."""
