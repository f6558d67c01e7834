"""Runs ONNX models with the same output bits on every device."""

from samebit import _native
from samebit._convert import convert
from samebit._decode import (
    Maps,
    decode_coordinates,
    decode_heatmaps,
    decode_labels,
    decode_mask,
    decode_offsets,
    decode_simcc,
    decode_values,
)
from samebit._devices import Device, devices
from samebit._errors import (
    BudgetError,
    CancelledError,
    ConversionWarning,
    DeviceError,
    Error,
    FileError,
    InvalidArgumentError,
    InvalidModelError,
    LimitError,
    NotFoundError,
    OutOfMemoryError,
    UnsupportedError,
)
from samebit._frames import Mapping, Preprocessor, read_image
from samebit._options import (
    ExecutionMode,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
    get_available_providers,
    get_device,
    set_default_logger_severity,
)
from samebit._predictor import Instance, Predictor
from samebit._session import InferenceSession, NodeArg
from samebit._tune import tune
from samebit._validate import Validation, validate

__version__ = _native.version

__all__ = [
    "BudgetError",
    "CancelledError",
    "ConversionWarning",
    "Device",
    "DeviceError",
    "Error",
    "ExecutionMode",
    "FileError",
    "GraphOptimizationLevel",
    "InferenceSession",
    "Instance",
    "InvalidArgumentError",
    "InvalidModelError",
    "LimitError",
    "Mapping",
    "Maps",
    "NodeArg",
    "NotFoundError",
    "OutOfMemoryError",
    "Predictor",
    "Preprocessor",
    "RunOptions",
    "SessionOptions",
    "UnsupportedError",
    "Validation",
    "convert",
    "decode_coordinates",
    "decode_heatmaps",
    "decode_labels",
    "decode_mask",
    "decode_offsets",
    "decode_simcc",
    "decode_values",
    "devices",
    "get_available_providers",
    "get_device",
    "read_image",
    "set_default_logger_severity",
    "tune",
    "validate",
]
