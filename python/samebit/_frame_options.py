"""How a frame is fitted to an input, from the words that Python callers give."""

import operator
from collections.abc import Sequence
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from samebit import _native
from samebit._errors import InvalidArgumentError

# Each lists its words in the order of the C++ enumeration.
Fit: TypeAlias = Literal["none", "stretch", "crop", "letterbox", "letterbox-top-left"]
Filter: TypeAlias = Literal["linear", "antialias", "area", "nearest"]


def frame_options(
    fit: Fit,
    filter: Filter,
    padding: int | Sequence[int],
    width: int | None = None,
    height: int | None = None,
    isa: str = "auto",
) -> _native.FrameOptions:
    rule = "padding is a level from 0 to 255, or three of them"
    colour = integers(rule, np.ravel(padding).tolist() * (3 if np.size(padding) == 1 else 1), 3, range(256))
    across, down = integers("width and height are in pixels", (width or 0, height or 0), 2)
    return _native.frame_options(
        number_of("fit", fit, Fit), number_of("filter", filter, Filter), colour, across, down, isa
    )


def integers(
    rule: str, values: Sequence[int], count: int, allowed: range = range(-(2**31), 2**31)
) -> list[int]:
    whole = [operator.index(value) for value in values if isinstance(value, int | np.integer)]
    if len(values) != count or len(whole) != count or any(value not in allowed for value in whole):
        raise InvalidArgumentError(f"{rule}, in whole numbers; given {values}")
    return whole


def number_of(name: str, word: str, choices: Any) -> int:
    words: tuple[str, ...] = get_args(choices)
    if str(word).lower() not in words:
        hint = _native.did_you_mean(str(word), words)
        raise InvalidArgumentError(f'{name} is "{word}", which is none of {", ".join(words)}{hint}')
    return words.index(str(word).lower())
