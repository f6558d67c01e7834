"""From a model's outputs to label maps, masks and keypoints in the frame."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from samebit import _native
from samebit._errors import InvalidArgumentError
from samebit._frame_options import number_of
from samebit._frames import Mapping, fields_of

# Each lists its words in the order of the C++ enumeration.
Layout: TypeAlias = Literal["auto", "nchw", "nhwc"]
Alignment: TypeAlias = Literal["centres", "corners", "origin"]
Activation: TypeAlias = Literal["none", "sigmoid", "softmax"]
Refinement: TypeAlias = Literal["gaussian", "quarter", "none"]
Unit: TypeAlias = Literal["pixels", "fractions", "cells"]

Keypoints: TypeAlias = NDArray[np.float32]  # A row of x, y and score for each.


@dataclass(frozen=True, eq=False)
class Maps:
    """How to read an output as a stack of maps. A plain array stands for one with these defaults."""

    tensor: ArrayLike
    _: KW_ONLY
    layout: Layout = "auto"  # The one in which the maps have the input's proportions, if just one is.
    alignment: Alignment = "centres"  # Where the cells lie in the input.
    activation: Activation = "none"  # What turns the numbers into probabilities.
    first: int = 0  # The channels to use, which are then numbered from 0.
    count: int = 0  # 0: all from `first` on.


def decode_labels(mapping: Mapping, maps: Maps | ArrayLike, *, outside: int = 0) -> NDArray[np.uint8]:
    """The best channel at each of the frame's pixels, and `outside` at those that the model did not see.

    One channel of integers holds labels already, and gives the nearest.
    """
    if outside not in range(256):
        raise InvalidArgumentError(f"labels are bytes, so outside cannot be {outside}")
    return _native.decode_labels(fields_of(mapping), _fields(maps), outside)


def decode_mask(
    mapping: Mapping, maps: Maps | ArrayLike, channel: int | None = None, *, threshold: float | None = None
) -> NDArray[np.uint8]:
    """255 where the channel is above the threshold, else 0. Without one, its probability as 0..255.

    Maps of one channel need no `channel`. For logits, give `Maps` their activation.
    """
    return _native.decode_mask(fields_of(mapping), _fields(maps), channel, threshold)


def decode_values(
    mapping: Mapping, maps: Maps | ArrayLike, channel: int | None = None, *, outside: float = 0
) -> NDArray[np.float32]:
    """The channel's numbers at the frame's pixels, as for a depth map."""
    return _native.decode_values(fields_of(mapping), _fields(maps), channel, outside)


def decode_heatmaps(
    mapping: Mapping, maps: Maps | ArrayLike, *, refinement: Refinement = "gaussian"
) -> Keypoints:
    """The x, y and score of each channel's peak, refined to a part of a cell."""
    return _native.decode_heatmaps(
        fields_of(mapping), _fields(maps), number_of("refinement", refinement, Refinement)
    )


def decode_offsets(
    mapping: Mapping,
    heatmaps: Maps | ArrayLike,
    offsets: ArrayLike,
    *,
    first: int = 0,
    y_first: bool = False,
    paired: bool = False,
    unit: Unit = "pixels",
    scale: float = 1,
    logit: bool = False,
) -> Keypoints:
    """The x, y and score of each heatmap's best cell, moved by the offsets there.

    Args:
        offsets: Maps of the heatmaps' size and layout.
        first: From this channel on there are two for each keypoint, or just two that serve them all.
        y_first: The offsets of y come before those of x.
        paired: Each keypoint's two channels are adjacent. Otherwise all of one axis come first.
        unit: The input's pixels, fractions of its size, or the heatmaps' cells.
        scale: Units in an offset of 1.
        logit: The maps hold the sigmoids of the offsets.
    """
    how = first, bool(y_first), bool(paired), number_of("unit", unit, Unit), scale, bool(logit)
    return _native.decode_offsets(fields_of(mapping), _fields(heatmaps), _dense(offsets), *how)


def decode_simcc(
    mapping: Mapping,
    x: ArrayLike,
    y: ArrayLike,
    *,
    activation: Activation = "none",
    refinement: Refinement = "gaussian",
) -> Keypoints:
    """The x, y and score of each keypoint, from a row of bins across the input and one down it."""
    how = number_of("activation", activation, Activation), number_of("refinement", refinement, Refinement)
    return _native.decode_simcc(fields_of(mapping), _dense(x), _dense(y), *how)


def decode_coordinates(
    mapping: Mapping,
    tensor: ArrayLike,
    *,
    point_size: int = 0,
    y_first: bool = False,
    score: int = 0,
    unit: Unit = "pixels",
    activation: Activation = "none",
) -> Keypoints:
    """The x, y and score of each keypoint of an output that lists them, each starting with its coordinates.

    Args:
        point_size: Numbers for each keypoint. By default the last extent, if that is from 2 to 5.
        y_first: y comes before x.
        score: Its position among those numbers. 0: there is none, and every score is 1.
        unit: The input's pixels, or fractions of its size.
        activation: Of the score.
    """
    how = number_of("unit", unit, Unit), number_of("activation", activation, Activation)
    return _native.decode_coordinates(
        fields_of(mapping), _dense(tensor), point_size, bool(y_first), score, *how
    )


def _dense(tensor: ArrayLike) -> NDArray[Any]:
    array = np.asarray(tensor)
    if array.dtype.kind not in "fiub":
        raise InvalidArgumentError(f"an output holds floats, integers or bools, not {array.dtype}")
    return np.require(array, array.dtype.newbyteorder("="), ["C", "A"])


def _fields(given: Maps | ArrayLike) -> "_native.MapsFields":
    maps = given if isinstance(given, Maps) else Maps(given)
    return (
        _dense(maps.tensor),
        number_of("layout", maps.layout, Layout),
        number_of("alignment", maps.alignment, Alignment),
        number_of("activation", maps.activation, Activation),
        maps.first,
        maps.count,
    )
