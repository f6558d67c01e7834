"""From a camera's frame to a model's input."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from samebit import _native
from samebit._convert import conversion_options
from samebit._errors import InvalidArgumentError
from samebit._frame_options import Filter, Fit, frame_options, integers, number_of
from samebit._session import InferenceSession

# Each lists its words in the order of the C++ enumeration.
PixelFormat: TypeAlias = Literal["rgb", "bgr", "rgba", "bgra", "grey", "nv12", "nv21"]
Encoding: TypeAlias = Literal["bt601", "bt601-full", "bt709", "bt709-full"]

Rect: TypeAlias = tuple[int, int, int, int]
Pixels: TypeAlias = NDArray[np.uint8]


@dataclass(frozen=True)
class Mapping:
    """How a frame lies in an input: its `region` was scaled to `placed`.

    Sizes are (width, height), and rectangles (x, y, width, height). Points are (x, y) from a picture's top
    left corner, so the first pixel's centre is (0.5, 0.5).
    """

    frame_size: tuple[int, int]
    input_size: tuple[int, int]
    region: Rect
    placed: Rect

    def to_frame(self, points: ArrayLike) -> NDArray[np.float32]:
        """Takes points in the input's pixels, in an array of the shape (..., 2)."""
        return self._map(points, True)

    def to_input(self, points: ArrayLike) -> NDArray[np.float32]:
        return self._map(points, False)

    def _map(self, points: ArrayLike, to_frame: bool) -> NDArray[np.float32]:
        mapped = np.array(points, np.float32, order="C")
        if mapped.shape[-1:] != (2,):
            raise InvalidArgumentError(f"points have the shape (..., 2), not {mapped.shape}")
        _native.map_points(fields_of(self), mapped.reshape(-1, 2), to_frame)
        return mapped


class Preprocessor:
    """Turns frames into arrays for one input of a model, with the same bits on every device.

    Any number of threads may use it at once.

    Args:
        session: Has the model.
        input: The input's name, if the model has several.
        fit: What to do with a frame of another size than the input's. "none" refuses it.
        filter: "linear" follows OpenCV's INTER_LINEAR, "antialias" Pillow's BILINEAR, and "area" INTER_AREA.
        padding: A grey level, or red, green and blue.
        width: Like `height`, for a dynamic extent. By default, what keeps the frame's proportions.
        mean: Like `std`, `bgr` and `layout`, in place of what the file records; see `convert`.
        isa: The instruction set. It changes speed, never bits.
    """

    def __init__(
        self,
        session: InferenceSession,
        input: str | None = None,
        *,
        fit: Fit = "none",
        filter: Filter = "linear",
        padding: int | Sequence[int] = 0,
        width: int | None = None,
        height: int | None = None,
        mean: float | Sequence[float] = (),
        std: float | Sequence[float] = (),
        bgr: bool | None = None,
        layout: Literal["nchw", "nhwc"] | None = None,
        isa: str = "auto",
    ) -> None:
        options = frame_options(fit, filter, padding, width, height, isa)
        given = conversion_options(None, (), mean, std, False, layout, optimize=True, convolution=None)
        self._input = _native.frame_input(session._model, input or "", options, given, bgr)
        for message in self._input.warnings:
            warnings.warn(message, stacklevel=2)

    def prepare(
        self,
        frame: ArrayLike | tuple[Pixels, Pixels],
        format: PixelFormat,
        *,
        region: Sequence[int] | None = None,
        encoding: Encoding = "bt601",
    ) -> tuple[NDArray[Any], Mapping]:
        """Returns a new array for the input, and where the frame lies in it.

        Args:
            frame: Bytes of the shape (height, width, channels), or (height, width) for grey. NV12 and NV21
                are (height * 3 / 2, width), as in OpenCV, or a tuple of the two planes. Rows may have gaps.
            format: OpenCV gives "bgr", and Pillow and `read_image` give "rgb".
            region: The (x, y, width, height) to fit, by default all. What lies outside the frame is padding.
            encoding: Of NV12 and NV21.
        """
        tensor, found = self._input.prepare(
            frame_fields(frame, format, encoding),
            None if region is None else integers("a region is (x, y, width, height)", region, 4),
        )
        return tensor, Mapping(*(tuple(part) for part in (found[:2], found[2:4], found[4:8], found[8:])))  # type: ignore[arg-type]


def read_image(path: str | os.PathLike[str]) -> Pixels:
    """Reads a PNG, JPEG, WebP or PPM file as the command does: upright, as RGB of (height, width, 3)."""
    pixels, had_transparency = _native.read_image(os.fsencode(path))
    if had_transparency:
        warnings.warn(f"{os.fsdecode(path)}: the image's transparency is ignored", stacklevel=2)
    return pixels


def frame_fields(
    frame: ArrayLike | tuple[Pixels, Pixels], format: PixelFormat, encoding: Encoding
) -> tuple[int, int, int, Pixels, Pixels]:
    number = number_of("format", format, PixelFormat)
    pixels, chroma = _planes(frame, format)
    return number, number_of("encoding", encoding, Encoding), pixels.shape[1], _rows(pixels), _rows(chroma)


def fields_of(mapping: Mapping) -> list[int]:
    fields = (*mapping.frame_size, *mapping.input_size, *mapping.region, *mapping.placed)
    return integers("a mapping has two sizes and two rectangles", fields, 12)


def _planes(frame: ArrayLike | tuple[Pixels, Pixels], format: str) -> tuple[Pixels, Pixels]:
    """The pixels, and the chroma if there is any."""
    is_yuv = format.lower().startswith("nv")
    planes = [np.asarray(plane) for plane in (frame if is_yuv and isinstance(frame, tuple) else [frame])]
    if any(plane.dtype != np.uint8 for plane in planes):
        raise InvalidArgumentError(
            f"a frame holds uint8, not {', '.join(str(plane.dtype) for plane in planes)}"
        )
    shape = planes[0].shape
    if not is_yuv:
        channels = 1 if format.lower() == "grey" else len(format)
        if len(shape) >= 2 and (shape[2:] or (1,)) == (channels,):
            return planes[0], np.empty((0, 0), np.uint8)
        wanted = f"(height, width, {channels})"
    elif len(planes) == 1:
        if len(shape) == 2 and shape[0] % 3 == 0 and shape[1] % 2 == 0:
            return planes[0][: shape[0] // 3 * 2], planes[0][shape[0] // 3 * 2 :]
        wanted = "(height * 3 / 2, width), with both even"
    else:
        halves = [(extent + 1) // 2 for extent in shape]
        if len(planes) == len(shape) == 2 and planes[1].shape in ((*halves, 2), (halves[0], 2 * halves[1])):
            return planes[0], planes[1]
        wanted = "(height, width) and (height / 2, width / 2, 2)"
    given = " and ".join(str(plane.shape) for plane in planes)
    raise InvalidArgumentError(f'a frame of the format "{format}" has the shape {wanted}, not {given}')


def _rows(plane: Pixels) -> Pixels:
    """Rows of bytes, which are a copy only if the bytes of each are not in order, or the rows are not."""
    rows = plane.reshape(len(plane), int(np.prod(plane.shape[1:])))
    return rows if rows.strides[1] == 1 and rows.strides[0] >= rows.shape[1] else rows.copy()
