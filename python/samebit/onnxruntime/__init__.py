"""samebit behind the interface of ONNX Runtime's module: `import samebit.onnxruntime as ort`.

`install()` makes `import onnxruntime` give this module too, for libraries that you do not own.
"""

from samebit import __version__ as _samebit_version
from samebit._options import get_available_providers, get_device, set_default_logger_severity
from samebit.onnxruntime import _install, capi
from samebit.onnxruntime._install import install
from samebit.onnxruntime._options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
)
from samebit.onnxruntime._session import InferenceSession, ModelMetadata, NodeArg
from samebit.onnxruntime._values import IOBinding, OrtValue
from samebit.onnxruntime.capi import onnxruntime_inference_collection as _collection  # noqa: F401

# Libraries choose their calls by it, so it is that of the ONNX Runtime whose interface this is.
__version__ = version = _install.MIRRORED_VERSION
package_name = "onnxruntime"
cuda_version = ""

__all__ = [
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "OrtValue",
    "RunOptions",
    "SessionOptions",
    "capi",
    "cuda_version",
    "disable_telemetry_events",
    "enable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_build_info",
    "get_device",
    "get_version_string",
    "has_collective_ops",
    "install",
    "package_name",
    "preload_dlls",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
    "set_seed",
    "version",
]


def get_all_providers() -> list[str]:
    return get_available_providers()


def get_version_string() -> str:
    return __version__


def get_build_info() -> str:
    return f"samebit {_samebit_version}, with the interface of ONNX Runtime {__version__}"


def has_collective_ops() -> bool:
    return False


def set_default_logger_verbosity(level: int) -> None:
    """Has no effect: samebit prints nothing."""


def enable_telemetry_events() -> None:
    """Has no effect: samebit sends nothing."""


def disable_telemetry_events() -> None:
    """Has no effect: samebit sends nothing."""


def set_seed(seed: int) -> None:
    """Has no effect: samebit has no random operators."""


def preload_dlls(
    cuda: bool = True, cudnn: bool = True, msvc: bool = True, directory: str | None = None
) -> None:
    """Has no effect: samebit needs none of them."""
