from collections.abc import Sequence
from typing import Any, TypeAlias

from numpy.typing import NDArray

# Name, NumPy type, and extents with -1 for a dynamic one.
TensorInfo: TypeAlias = tuple[str, str, list[int] | None]

version: str

class ConvertOptions: ...
class SessionOptions: ...

class LimitScope:
    def __init__(self, settings: Sequence[str], /) -> None: ...
    def enter(self) -> None: ...
    def leave(self) -> None: ...

class MemoryFiles:
    def add(self, name: bytes, contents: bytes, /) -> None: ...
    def close(self) -> None: ...

class Session:
    def run(self, inputs: Sequence[NDArray[Any]], /) -> list[NDArray[Any]]: ...
    def device(self) -> tuple[Any, ...]: ...
    def save_pipeline_cache(self) -> None: ...

class Model:
    def inputs(self) -> list[TensorInfo]: ...
    def outputs(self) -> list[TensorInfo]: ...
    def create_session(self, options: SessionOptions, /) -> Session: ...

def open_model(path: bytes, /) -> tuple[Model, list[str]]: ...
def open_model_bytes(contents: bytes, /) -> tuple[Model, list[str]]: ...
def devices() -> list[tuple[Any, ...]]: ...
def session_options(
    threads: int, isa: str, device: str, numerics: str, pipeline_cache: bytes, /
) -> SessionOptions: ...
def convert_options(
    input_shapes: Sequence[tuple[str, Sequence[int]]],
    outputs: Sequence[str],
    mean: Sequence[float],
    std: Sequence[float],
    bgr: bool,
    layout: str,
    optimize: bool,
    convolutions: Sequence[str],
    /,
) -> ConvertOptions: ...
def convert(
    source: bytes,
    target: bytes,
    options: ConvertOptions,
    plan: bytes,
    precision: str,
    layers: Sequence[str],
    /,
) -> tuple[list[str], list[str]]: ...
def validate(
    paths: Sequence[bytes],  # ONNX, .sbit, reference, reference to save, report, Python and plan; or empty.
    options: ConvertOptions,
    precision: str,
    layers: Sequence[str],
    inputs: Sequence[bytes],
    images: FrameOptions | None,
    kinds: Sequence[str],
    limits: Sequence[str],
    session: SessionOptions,
    /,
) -> tuple[str, str]: ...
def tune(
    source: bytes,
    target: bytes,
    plan: bytes,
    options: ConvertOptions,
    inputs: Sequence[bytes],
    images: FrameOptions,
    kinds: Sequence[str],
    limits: Sequence[str],
    lowest: str,
    threads: int,
    /,
) -> tuple[str, list[str], str]: ...
def run_command(arguments: Sequence[bytes], /) -> int: ...
def did_you_mean(name: str, candidates: Sequence[str], /) -> str: ...

# Enumerations are their numbers, and a mapping its twelve integers.
MapsFields: TypeAlias = tuple[NDArray[Any], int, int, int, int, int]

class FrameOptions: ...

class FrameInput:
    warnings: list[str]
    def prepare(
        self,
        format: int,
        encoding: int,
        width: int,
        pixels: NDArray[Any],
        chroma: NDArray[Any],
        region: Sequence[int] | None,
        /,
    ) -> tuple[NDArray[Any], list[int]]: ...

def frame_options(
    fit: int, filter: int, padding: Sequence[int], width: int, height: int, isa: str, /
) -> FrameOptions: ...
def frame_input(
    model: Model, name: str, options: FrameOptions, given: ConvertOptions, bgr: bool | None, /
) -> FrameInput: ...
def read_image(path: bytes, /) -> tuple[NDArray[Any], bool]: ...
def map_points(mapping: Sequence[int], points: NDArray[Any], to_frame: bool, /) -> None: ...
def decode_labels(mapping: Sequence[int], maps: MapsFields, outside: int, /) -> NDArray[Any]: ...
def decode_mask(
    mapping: Sequence[int], maps: MapsFields, channel: int | None, threshold: float | None, /
) -> NDArray[Any]: ...
def decode_values(
    mapping: Sequence[int], maps: MapsFields, channel: int | None, outside: float, /
) -> NDArray[Any]: ...
def decode_heatmaps(mapping: Sequence[int], maps: MapsFields, refinement: int, /) -> NDArray[Any]: ...
def decode_offsets(
    mapping: Sequence[int],
    maps: MapsFields,
    offsets: NDArray[Any],
    first: int,
    y_first: bool,
    paired: bool,
    unit: int,
    scale: float,
    logit: bool,
    /,
) -> NDArray[Any]: ...
def decode_simcc(
    mapping: Sequence[int], x: NDArray[Any], y: NDArray[Any], activation: int, refinement: int, /
) -> NDArray[Any]: ...
def decode_coordinates(
    mapping: Sequence[int],
    tensor: NDArray[Any],
    point_size: int,
    y_first: bool,
    score: int,
    unit: int,
    activation: int,
    /,
) -> NDArray[Any]: ...
