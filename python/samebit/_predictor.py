"""From a frame to the people or objects in it."""

import os
import threading
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from samebit import _native
from samebit._convert import Task, conversion_options, with_task
from samebit._errors import ConversionWarning, InvalidArgumentError
from samebit._frame_options import number_of
from samebit._frames import Encoding, PixelFormat, Pixels, Rect, frame_fields, read_image
from samebit._limits import Limits, within

FilePath: TypeAlias = str | os.PathLike[str]
Frame: TypeAlias = FilePath | ArrayLike | tuple[Pixels, Pixels]
Style: TypeAlias = Literal["overlay", "cutout"]


@dataclass(frozen=True, eq=False)
class Instance:
    """One person or object. Positions are in the frame's pixels, from its top left corner."""

    box: tuple[float, float, float, float]  # x0, y0, x1, y1
    score: float
    label: str  # The name of its class, or else its number.
    class_id: int
    id: int  # From 1 on, and the same from frame to frame. 0 without tracking.
    keypoints: NDArray[np.float32] = field(repr=False)  # A row of x, y and score for each.
    mask_region: Rect = field(repr=False)  # Outside it the mask is 0.
    mask_levels: Pixels = field(repr=False)  # From 0 to 255, for that region.
    frame_size: tuple[int, int] = field(repr=False)

    @property
    def mask(self) -> NDArray[np.bool_] | None:
        """Whether each pixel of the frame belongs to it. None if the task has no masks."""
        if self.mask_levels.size == 0:
            return None
        x, y, width, height = self.mask_region
        whole = np.zeros(self.frame_size[::-1], np.bool_)
        whole[y : y + height, x : x + width] = self.mask_levels >= 128
        return whole


class Predictor:
    """Fits a frame, runs a model and decodes its outputs, with the same bits on every device.

    It carries a model's state and the tracks from each frame to the next, so use one for each video. Calls
    from several threads take turns.

    Args:
        model: A .sbit file that has a task. With `task`, it is an ONNX file to convert in memory.
        detector: A .sbit file. The model then runs on each person that this one finds, and the four options
            from `min_score` on are the detector's.
        task: As for `convert`, such as "auto".
        min_score: An instance's score must be above it. By default, the task's.
        max_overlap: Of two boxes whose IoU is above it, the better stays. By default, the task's.
        max_instances: In each frame.
        labels: The classes to keep, by name. By default, all.
        track: Gives each instance an `id`.
        smooth: Tracks, and passes boxes and keypoints through a One Euro filter.
        min_cutoff: That filter's cutoff at rest, in hertz, by default 0.5. Less gives less jitter.
        beta: The hertz that a speed of one box a second adds, by default 40. More gives less lag.
        threads: Like the arguments after it, as for `InferenceSession`.

    Attributes:
        classes: The names of the model's classes, if its task has them.
        keypoint_names: Likewise.
        limbs: Pairs of keypoints.
    """

    def __init__(
        self,
        model: FilePath,
        *,
        detector: FilePath | None = None,
        task: Task = None,
        min_score: float | None = None,
        max_overlap: float | None = None,
        max_instances: int = 300,
        labels: Sequence[str] = (),
        track: bool = False,
        smooth: bool = False,
        min_cutoff: float | None = None,
        beta: float | None = None,
        threads: int = 0,
        cores: str = "auto",
        isa: str = "auto",
        device: str = "cpu",
        numerics: Literal["exact", "relaxed"] = "exact",
        limits: Limits | None = None,
    ) -> None:
        if not smooth and (min_cutoff, beta) != (None, None):
            raise InvalidArgumentError("min_cutoff and beta adjust the filter, so they need smooth=True")
        if task is None and os.fspath(model).lower().endswith(".onnx"):
            raise InvalidArgumentError('an ONNX model has no task; give it one, as in task="auto"')
        self._limits = limits
        with within(limits):
            self._sequence = _native.sequence(
                _open(model, task),
                None if detector is None else _open(detector, None),
                min_score,
                max_overlap,
                max_instances,
                [labels] if isinstance(labels, str) else list(labels),
                track,
                smooth,
                0.5 if min_cutoff is None else min_cutoff,
                40 if beta is None else beta,
                _native.session_options(threads, isa, device, numerics, b"", cores),
            )
        self.classes, self.keypoint_names, limbs = self._sequence.names()
        self.limbs = [(start, end) for start, end in limbs]
        self._turn = threading.Lock()
        self._advised = {""}

    @property
    def choices(self) -> list[str]:
        """With device="auto": which device each model that has run has taken, and why."""
        with self._turn:
            return [choice for choice, _ in self._sequence.notes() if choice]

    def predict(
        self,
        frame: Frame,
        format: PixelFormat | None = None,
        *,
        seconds: float | None = None,
        encoding: Encoding = "bt601",
    ) -> list[Instance]:
        """Returns the instances in a frame. A detector's come from the highest score down.

        Args:
            frame: An image file, or an array as for `Preprocessor.prepare`. One of another size than the last
                starts a new sequence.
            format: Of an array. OpenCV gives "bgr", and Pillow and `read_image` give "rgb".
            seconds: The frame's time, for tracking and smoothing. By default frames are 1/30 s apart.
            encoding: Of NV12 and NV21.
        """
        with within(self._limits):
            fields = _fields(frame, format, encoding)
        with self._turn:
            found, size = self._sequence.predict(fields, seconds)
            for _, advice in self._sequence.notes():
                if advice not in self._advised:
                    self._advised.add(advice)
                    warnings.warn(advice, stacklevel=2)
        return [Instance(*instance, size) for instance in found]

    def draw(
        self,
        frame: Frame,
        instances: Sequence[Instance],
        format: PixelFormat | None = None,
        *,
        style: Style = "overlay",
        encoding: Encoding = "bt601",
    ) -> Pixels:
        """Returns a new picture as `samebit run --draw` makes it, in RGB, or in RGBA for a cut-out."""
        given = [
            (
                each.box,
                each.score,
                each.label,
                each.id,
                each.keypoints,
                each.mask_region[:2],
                each.mask_levels,
            )
            for each in instances
        ]
        with within(self._limits):
            fields = _fields(frame, format, encoding)
        return self._sequence.draw(fields, given, number_of("style", style, Style) == 1)

    def reset(self) -> None:
        """Starts a new sequence: the state and the tracks are forgotten."""
        with self._turn:
            self._sequence.reset()


def _open(path: FilePath, task: Task) -> _native.Model:
    if task is None:
        model, found = _native.open_model(os.fsencode(path))
    else:
        plain = conversion_options(None, (), (), (), False, None, optimize=True, convolution=None)
        model, found = _native.open_with_options(os.fsencode(path), with_task(plain, task, None))
    for message in found:
        warnings.warn(message, ConversionWarning, stacklevel=3)
    return model


def _fields(
    frame: Frame, format: PixelFormat | None, encoding: Encoding
) -> tuple[int, int, int, Pixels, Pixels]:
    if isinstance(frame, str | os.PathLike):
        if format is not None:
            raise InvalidArgumentError("a format is for an array; an image file says its own")
        return frame_fields(read_image(frame), "rgb", encoding)
    if frame is None:
        raise InvalidArgumentError("the frame is None, as OpenCV gives when it cannot read one")
    if format is None:
        raise InvalidArgumentError(
            'an array needs its format: "bgr" from OpenCV, or "rgb" from Pillow and read_image'
        )
    return frame_fields(frame, format, encoding)
