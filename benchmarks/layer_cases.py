"""Single layers at realistic sizes, of the kinds that runtimes tend to leave on a slow path."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from numpy.typing import DTypeLike, NDArray
from onnx import TensorProto

import harness

Array = NDArray[Any]
MAP = (1, 64, 128, 128)  # A million elements.
FRAME = (1, 1080, 1920, 3)
VOLUME = (1, 16, 32, 48, 48)

random = np.random.default_rng(0)


@dataclass(frozen=True)
class Fixed:
    """An input that is stored in the model."""

    array: Array


@dataclass(frozen=True)
class LayerCase:
    kind: str
    name: str
    model: onnx.ModelProto
    feed: dict[str, Array]


def floats(*shape: int, scale: float = 1) -> Array:
    return (random.standard_normal(shape) * scale).astype(np.float32)


def shares(*shape: int) -> Array:
    return random.random(shape, np.float32)


def integers(dtype: DTypeLike, end: int, *shape: int) -> Array:
    return random.integers(0, end, shape).astype(dtype)


def fixed(values: Any, dtype: DTypeLike = np.int64) -> Fixed:
    return Fixed(np.array(values, dtype))


def weights(*shape: int) -> Fixed:
    return Fixed(floats(*shape, scale=0.05))


def boxes(*shape: int, side: float) -> Array:
    corners = shares(*shape, 2) * side
    return np.concatenate([corners, corners + (shares(*shape, 2) + 0.1) * side / 6], -1)


def maker(kind: str) -> Callable[..., LayerCase]:
    def layer(name: str, *inputs: Array | Fixed | None, outputs: int = 1, **attributes: Any) -> LayerCase:
        """The name starts with the operator."""
        given = {f"x{index}": value for index, value in enumerate(inputs)}
        feed = {key: value for key, value in given.items() if isinstance(value, np.ndarray)}
        constants = {key: value.array for key, value in given.items() if isinstance(value, Fixed)}
        reads = ["" if value is None else key for key, value in given.items()]
        results = [f"y{index}" for index in range(outputs)]
        node = onnx.helper.make_node(name.split(",")[0], reads, results, **attributes)
        declared = {key: (value.dtype, value.shape) for key, value in feed.items()}
        return LayerCase(kind, name, harness.make_model([node], declared, results, constants, opset=19), feed)

    return layer


def functions() -> Iterator[LayerCase]:
    layer = maker("Functions")
    for name in ("Selu", "Elu", "Celu", "Mish", "Softplus", "Sin", "Cos", "Tan", "Atan", "Sign"):
        yield layer(name, floats(*MAP))
    yield layer("Asin", shares(*MAP))
    yield layer("Pow, to 2.2", shares(*MAP), fixed(2.2, np.float32))
    yield layer("Pow, of two tensors", shares(*MAP), floats(*MAP))


def other_types() -> Iterator[LayerCase]:
    layer = maker("Other types")
    scale, zero = fixed(0.02, np.float32), fixed(128, np.uint8)
    yield layer("And", integers(bool, 2, *MAP), integers(bool, 2, *MAP))
    yield layer("DequantizeLinear", integers(np.uint8, 256, *MAP), scale, zero)
    yield layer("QuantizeLinear", floats(*MAP), scale, zero)
    yield layer("Cast, to float16", floats(*MAP), to=TensorProto.FLOAT16)
    yield layer("Cast, from float16", floats(*MAP).astype(np.float16), to=TensorProto.FLOAT)
    yield layer("Cast, a frame from uint8", integers(np.uint8, 256, *FRAME), to=TensorProto.FLOAT)
    yield layer("Cast, to uint8", shares(*MAP) * 255, to=TensorProto.UINT8)
    yield layer("Cast, to int64", floats(*MAP, scale=100), to=TensorProto.INT64)
    yield layer("Cast, from int64", integers(np.int64, 1000, *MAP), to=TensorProto.FLOAT)
    yield layer("Greater", floats(*MAP), fixed(0.5, np.float32))
    yield layer("Where", integers(bool, 2, *MAP), floats(*MAP), floats(*MAP))
    yield layer("Equal, int64", integers(np.int64, 21, *MAP), fixed(15))
    yield layer("Add, int64", integers(np.int64, 1000, *MAP), integers(np.int64, 1000, *MAP))
    yield layer("Mul, int32", integers(np.int32, 1000, *MAP), integers(np.int32, 1000, *MAP))
    yield layer("Div, int64", integers(np.int64, 10000, *MAP), fixed(80))
    yield layer("Transpose, a uint8 frame", integers(np.uint8, 256, *FRAME), perm=[0, 3, 1, 2])


def products() -> Iterator[LayerCase]:
    layer = maker("Products")
    image, pads = floats(1, 64, 56, 56), [1, 1, 1, 1]
    yield layer("MatMul, int32", integers(np.int32, 100, 256, 256), integers(np.int32, 100, 256, 256))
    yield layer("Conv, computed 3×3 weights", image, floats(64, 64, 3, 3), floats(64), pads=pads)
    yield layer("Conv, computed 1×1 weights", floats(1, 32, 160, 160), floats(100, 32, 1, 1))
    yield layer("Conv, computed depthwise weights", floats(1, 256, 29, 29), floats(256, 1, 5, 5), group=256)
    yield layer("Conv, 3-D", floats(*VOLUME), weights(32, 16, 3, 3, 3), weights(32), pads=[1] * 6)
    yield layer("Conv, 3-D and deep", floats(1, 128, 8, 14, 14), weights(128, 128, 3, 3, 3), pads=[1] * 6)
    yield layer("ConvTranspose, 3-D", floats(1, 32, 16, 24, 24), weights(32, 16, 2, 2, 2), strides=[2] * 3)
    offsets, mask = floats(1, 18, 56, 56), shares(1, 9, 56, 56)
    yield layer("DeformConv", image, weights(64, 64, 3, 3), offsets, weights(64), mask, pads=pads)


def selection() -> Iterator[LayerCase]:
    layer = maker("Selection")
    yield layer("TopK, 300 of 672,000", floats(1, 672_000), fixed([300]), outputs=2)
    yield layer("TopK, 1 of each row", floats(1, 8400, 80), fixed([1]), outputs=2)
    yield layer("TopK, 5 of each row", floats(1, 8400, 80), fixed([5]), outputs=2)
    yield layer("OneHot", integers(np.int64, 21, 1, 256, 256), fixed(21), fixed([0, 1], np.float32))
    yield layer("NonZero, of bools", shares(*MAP) > 0.95)
    yield layer("NonZero, of floats", np.maximum(floats(*MAP), 0))
    for name, power in (("few", 300), ("many", 10)):
        limits = fixed([300]), fixed([0.5], np.float32), fixed([0.25], np.float32)
        scores = shares(1, 80, 8400) ** power
        yield layer(f"NonMaxSuppression, {name} boxes", boxes(1, 8400, side=640), scores, *limits)
    yield layer("GatherElements", floats(*MAP), integers(np.int64, 128, *MAP), axis=3)


def windows() -> Iterator[LayerCase]:
    layer = maker("Windows and sampling")
    yield layer("Col2Im", floats(1, 32 * 9, 64 * 64), fixed([64, 64]), fixed([3, 3]), pads=[1] * 4)
    yield layer("MaxPool, 3-D", floats(*VOLUME), kernel_shape=[2] * 3, strides=[2] * 3)
    yield layer("AveragePool, 3-D", floats(*VOLUME), kernel_shape=[2] * 3, strides=[2] * 3)
    yield layer("MaxPool, 9×9 of one channel", floats(1, 1, 512, 512), kernel_shape=[9, 9], pads=[4] * 4)
    yield layer("MaxPool, with indices", floats(*MAP), kernel_shape=[2, 2], strides=[2, 2], outputs=2)
    yield layer("CumSum, along rows", floats(*MAP), fixed(3))
    yield layer("CumSum, along columns", floats(*MAP), fixed(2))
    yield layer("GridSample", floats(*MAP), shares(1, 128, 128, 2) * 2 - 1)
    yield layer("GridSample, of a picture", floats(1, 3, 512, 512), shares(1, 512, 512, 2) * 2 - 1)
    picture, smaller = floats(1, 3, 1080, 1920), fixed([1, 3, 360, 640])
    yield layer("Resize, antialiased", picture, None, None, smaller, mode="linear", antialias=1)
    yield layer("Resize, cubic", floats(1, 17, 56, 56), None, None, fixed([1, 17, 300, 200]), mode="cubic")
    yield layer("Pad, reflecting", floats(*MAP), fixed([0, 0, 1, 1] * 2), mode="reflect")
    yield layer("LRN", floats(*MAP), size=5)
    regions = floats(1, 256, 100, 100), boxes(100, side=80), np.zeros(100, np.int64)
    yield layer("RoiAlign", *regions, output_height=7, output_width=7, sampling_ratio=2)


def all_cases() -> Iterator[LayerCase]:
    for family in (functions, other_types, products, selection, windows):
        yield from family()
