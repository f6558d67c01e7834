from collections.abc import Sequence
from typing import Any, TypeAlias

from numpy.typing import NDArray

# Name, NumPy type, and extents with -1 for a dynamic one.
TensorInfo: TypeAlias = tuple[str, str, list[int] | None]
# By a tensor's name: each extent as the ONNX model states it or -1, and its name or "".
StatedShapes: TypeAlias = dict[str, tuple[list[int], list[str]]]
# A path, and the contents that stand in for the file, if any.
DataFile: TypeAlias = tuple[bytes, bytes]

version: str

class ConvertOptions: ...
class SessionOptions: ...
class KindOverride: ...

class Budget:
    def __init__(
        self,
        error: float | None,
        agreement: float | None,
        shift: float | None,
        iou: float | None,
        score: float | None,
        /,
    ) -> None: ...

class LimitScope:
    def set(self, name: str, amount: int | str, /) -> None: ...
    def enter(self) -> None: ...
    def leave(self) -> None: ...

class Session:
    def run(self, inputs: Sequence[NDArray[Any]], terminate: bytearray, /) -> list[NDArray[Any]]: ...
    def device(self) -> tuple[Any, ...]: ...
    def choice(self) -> str: ...
    def advice(self) -> str: ...
    def save_pipeline_cache(self) -> None: ...

class Model:
    def inputs(self) -> list[TensorInfo]: ...
    def outputs(self) -> list[TensorInfo]: ...
    def header(self) -> tuple[tuple[Any, ...], StatedShapes, StatedShapes]: ...
    def create_session(self, options: SessionOptions, /) -> Session: ...

def open_model(path: bytes, /) -> tuple[Model, list[str]]: ...
def open_model_bytes(contents: bytes, /) -> tuple[Model, list[str]]: ...
def devices() -> list[tuple[Any, ...]]: ...
def session_options(
    threads: int, isa: str, device: str, numerics: str, pipeline_cache: bytes, cores: str, /
) -> SessionOptions: ...
def convert_options(
    input_shapes: Sequence[tuple[str, Sequence[int]]],
    outputs: Sequence[str],
    mean: Sequence[float],
    std: Sequence[float],
    bgr: bool,
    layout: str,
    optimize: bool,
    convolutions: Sequence[tuple[str, str]],
    precision: str,
    layers: Sequence[tuple[str, str]],
    plan: bytes,
    /,
) -> ConvertOptions: ...
def kind_override(output: str, kind: str, /) -> KindOverride: ...
def with_samples(
    options: ConvertOptions, samples: list[tuple[bytes, bytes]], images: FrameOptions, /
) -> ConvertOptions: ...
def check_is_no_sample(samples: list[tuple[bytes, bytes]], target: bytes, /) -> None: ...
def with_task(
    options: ConvertOptions,
    task: DataFile,
    states: Sequence[tuple[str, str]],
    fitting: FrameOptions | None,
    /,
) -> ConvertOptions: ...
def open_with_options(onnx: bytes, options: ConvertOptions, /) -> tuple[Model, list[str]]: ...
def convert(onnx: bytes, output: bytes, options: ConvertOptions, /) -> tuple[list[str], list[str]]: ...
def validate(
    onnx: bytes,
    model: bytes,
    conversion: ConvertOptions,
    has_precisions: bool,
    inputs: Sequence[DataFile],
    images: FrameOptions | None,
    reference: DataFile,
    save_reference: bytes,
    report: bytes,
    python: bytes,
    kinds: Sequence[KindOverride],
    budget: Budget,
    session: SessionOptions,
) -> tuple[str, str]: ...
def tune(
    onnx: bytes,
    conversion: ConvertOptions,
    inputs: Sequence[DataFile],
    images: FrameOptions,
    kinds: Sequence[KindOverride],
    budget: Budget,
    lowest: str,
    target: str,
    threads: int,
    output: bytes,
    plan_output: bytes,
) -> tuple[str, list[str], str]: ...
def run_command(arguments: Sequence[bytes], /) -> int: ...
def did_you_mean(name: str, candidates: Sequence[str], /) -> str: ...

# Enumerations are their numbers, and a mapping its twelve integers.
MapsFields: TypeAlias = tuple[NDArray[Any], int, int, int, int, int]
FrameFields: TypeAlias = tuple[int, int, int, NDArray[Any], NDArray[Any]]

class FrameOptions: ...

class FrameInput:
    warnings: list[str]
    def prepare(
        self,
        frame: FrameFields,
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

# The box, score, label, class, id, keypoints, and the mask's region and levels.
InstanceFields: TypeAlias = tuple[
    tuple[float, float, float, float],
    float,
    str,
    int,
    int,
    NDArray[Any],
    tuple[int, int, int, int],
    NDArray[Any],
]

class FrameSequence:
    def predict(
        self, frame: FrameFields, seconds: float | None, /
    ) -> tuple[list[InstanceFields], tuple[int, int]]: ...
    def draw(
        self, frame: FrameFields, instances: Sequence[tuple[Any, ...]], cutout: bool, /
    ) -> NDArray[Any]: ...
    def reset(self) -> None: ...
    def notes(self) -> list[tuple[str, str]]: ...
    def names(self) -> tuple[list[str], list[str], list[list[int]]]: ...

def sequence(
    model: Model,
    detector: Model | None,
    min_score: float | None,
    max_overlap: float | None,
    max_instances: int,
    labels: Sequence[str],
    track: bool,
    smooth: bool,
    min_cutoff: float,
    beta: float,
    session: SessionOptions,
    /,
) -> FrameSequence: ...
