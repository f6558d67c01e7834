"""States, identities and smoothing, from frame to frame."""

import numpy as np
import pytest

import samebit
from heads import MASK_TASK, RECURRENT_TASK, blank, bright_finder, recurrent, square_at, with_task


@pytest.mark.parametrize("size", [None, 16], ids=["dynamic", "static"])
def test_a_state_is_carried_until_a_reset_or_another_size(size, tmp_path):
    predictor = samebit.Predictor(with_task(recurrent(size), RECURRENT_TASK, tmp_path))

    def level(width=20):
        found = predictor.predict(blank(width, 16) + 255, "rgb")
        return int(found[0].mask_levels.max()) if found else None

    rising = [None, 130, 168, 194]  # 255 * (1 - 0.7 ** n), where that is at least 128.
    assert [level() for _ in rising] == rising
    predictor.reset()
    assert [level() for _ in rising] == rising
    assert [level(24) for _ in rising] == rising


@pytest.fixture
def finder(tmp_path):
    return with_task(bright_finder(96), MASK_TASK | {"fit": "none"}, tmp_path)


def square(x):
    return square_at(x, 30, 20, (96, 96))


def ids(predictor, frames, seconds=0.1, start=0):
    found = [predictor.predict(frame, "rgb", seconds=start + i * seconds) for i, frame in enumerate(frames)]
    return [each[0].id if each else None for each in found]


def test_an_identity_follows_motion_through_a_short_gap(finder):
    gone = blank(96, 96)
    moving = [square(x) for x in (0, 6, 12, 18, 24)]
    assert ids(samebit.Predictor(finder), moving) == [0] * 5
    # When it is back, it does not touch the place where it was last seen.
    assert ids(samebit.Predictor(finder, track=True), [*moving, *[gone] * 4, square(54)])[-2:] == [None, 1]
    assert ids(samebit.Predictor(finder, track=True), [square(0), *[gone] * 11, square(0)])[-1] == 2
    assert ids(samebit.Predictor(finder, track=True), [square(0), square(60), square(0)]) == [1, 2, 1]


def test_time_must_go_on_until_a_reset(finder):
    predictor = samebit.Predictor(finder, track=True)
    assert ids(predictor, [square(0)], start=5) == [1]
    with pytest.raises(samebit.InvalidArgumentError, match="must be later"):
        ids(predictor, [square(0)], start=5)
    predictor.reset()
    assert ids(predictor, [square(0)]) == [2]


def one_euro(values, size, rate=30, min_cutoff=0.5, beta=40):
    """As the paper gives it, with speeds in boxes a second."""

    def alpha(cutoff):
        return 1 / (1 + rate / (2 * np.pi * cutoff))

    smoothed, speed = [values[0]], 0
    for value in values[1:]:
        speed += alpha(1) * ((value - smoothed[-1]) * rate - speed)
        smoothed.append(smoothed[-1] + alpha(min_cutoff + beta * abs(speed) / size) * (value - smoothed[-1]))
    return smoothed


@pytest.mark.parametrize("options", [{}, {"min_cutoff": 1, "beta": 0}], ids=["default", "no speed"])
def test_smoothing_is_the_one_euro_filter(finder, options):
    places = [30, 31, 30, 31, 30, 30, 34, 38, 42, 46, 50, 50, 51, 50]
    predictor = samebit.Predictor(finder, smooth=True, **options)
    lefts = [predictor.predict(square(x), "rgb")[0].box[0] for x in places]
    np.testing.assert_allclose(lefts, one_euro(places, 20, **options), atol=1e-3)
    assert lefts != places
