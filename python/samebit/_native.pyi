from collections.abc import Sequence
from typing import Any, TypeAlias

from numpy.typing import NDArray

# Name, NumPy type, and extents with -1 for a dynamic one.
TensorInfo: TypeAlias = tuple[str, str, list[int] | None]

version: str

class ConvertOptions: ...

class Session:
    def run(self, inputs: Sequence[NDArray[Any]], /) -> list[NDArray[Any]]: ...

class Model:
    def inputs(self) -> list[TensorInfo]: ...
    def outputs(self) -> list[TensorInfo]: ...
    def create_session(self, threads: int, isa: str, /) -> Session: ...

def open_model(path: bytes, /) -> tuple[Model, list[str]]: ...
def convert_options(
    input_shapes: Sequence[tuple[str, Sequence[int]]],
    outputs: Sequence[str],
    mean: Sequence[float],
    std: Sequence[float],
    bgr: bool,
    layout: str,
    /,
) -> ConvertOptions: ...
def convert(
    source: bytes,
    target: bytes,
    options: ConvertOptions,
    optimize: bool,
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
    kinds: Sequence[str],
    limits: Sequence[str],
    threads: int,
    isa: str,
    /,
) -> tuple[str, str]: ...
def tune(
    source: bytes,
    target: bytes,
    plan: bytes,
    options: ConvertOptions,
    inputs: Sequence[bytes],
    kinds: Sequence[str],
    limits: Sequence[str],
    lowest: str,
    threads: int,
    /,
) -> tuple[str, list[str], str]: ...
def run_command(arguments: Sequence[bytes], /) -> int: ...
def did_you_mean(name: str, candidates: Sequence[str], /) -> str: ...
