import json
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from samebit import _native
from samebit._convert import Convolution, Layers, Precision, Task, conversion_options, with_task
from samebit._errors import InvalidArgumentError
from samebit._frame_options import Filter, Fit, frame_options
from samebit._limits import Limits, within
from samebit._samples import Sample, as_file, as_files

FilePath: TypeAlias = str | os.PathLike[str]
Outputs: TypeAlias = NDArray[Any] | Sequence[NDArray[Any]] | Mapping[str, NDArray[Any]]


@dataclass(frozen=True)
class Validation:
    """What `validate` found. It is true if the model passed, and prints as the command's report."""

    passed: bool
    verdict: str
    verdict_kind: str
    first_bad_layer: str | None
    json: dict[str, Any] = field(repr=False)  # All that `samebit validate --json` prints.
    text: str = field(repr=False)

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        return "".join(f"warning: {warning}\n" for warning in self.json["warnings"]) + self.text


def validate(
    onnx: FilePath,
    inputs: Sample | Iterable[Sample] = (),
    *,
    model: FilePath | None = None,
    reference: FilePath | Outputs | None = None,
    save_reference: FilePath | None = None,
    report: FilePath | None = None,
    kinds: Mapping[str, str] | None = None,
    max_error: float | None = None,
    min_agreement: float | None = None,
    max_keypoint_shift: float | None = None,
    min_iou: float | None = None,
    max_score_change: float | None = None,
    fit: Fit | None = None,
    filter: Filter = "linear",
    padding: int | Sequence[int] = 0,
    threads: int = 0,
    isa: str = "auto",
    device: str = "cpu",
    numerics: Literal["exact", "relaxed"] = "exact",
    input_shapes: Mapping[str, Sequence[int | None]] | None = None,
    outputs: Sequence[str] = (),
    mean: float | Sequence[float] = (),
    std: float | Sequence[float] = (),
    bgr: bool = False,
    layout: Literal["nchw", "nhwc"] | None = None,
    optimize: bool = True,
    convolution: Convolution = None,
    task: Task = None,
    state: Mapping[str, str] | None = None,
    precision: Precision | None = None,
    layers: Layers = (),
    plan: FilePath | None = None,
    calibrate: Sample | Iterable[Sample] = (),
    limits: Limits | None = None,
) -> Validation:
    """Compares samebit with ONNX Runtime layer by layer, as `samebit validate` does.

    A model that fails is a result, not an exception. The arguments from `input_shapes` on are those of
    `convert`, for when no `model` is given.

    Args:
        onnx: The ONNX file.
        inputs: One sample or several: files, folders, arrays, or dicts of arrays by name. By default, noise.
        model: The .sbit file to examine. By default the ONNX file is converted.
        reference: In place of ONNX Runtime: a folder, or your framework's outputs for one sample.
        save_reference: A folder to store ONNX Runtime's results in.
        report: An HTML file to write.
        kinds: How to read outputs, by name, where the guess is wrong: as for `--kind`.
        max_error: Like the next two, a limit that every output with that measure must keep.
        min_iou: Like `max_score_change`, a limit on the instances of a model that has a task.
        fit: Like `filter` and `padding`, for image files of another size; see `Preprocessor`. By
            default they are stretched, and other ways are tried if the outputs differ.
        threads: By default, as many as the process may use.
        isa: The kernels to examine.
        device: Like `numerics`, as for `InferenceSession`. An exact GPU is also held to the CPU's bits.
    """
    if fit is None and (filter != "linear" or np.any(padding)):
        raise InvalidArgumentError("filter and padding say how an image is fitted, so they need a fit")
    if isinstance(reference, list | tuple):
        reference = {f"arr_{number}": array for number, array in enumerate(reference)}
    samples = as_files(calibrate)
    with within(limits):
        conversion = conversion_options(
            input_shapes, outputs, mean, std, bgr, layout, optimize, convolution, precision, layers, plan
        )
        conversion = with_task(conversion, task, state, fit or "none", filter, padding)
        found, text = _native.validate(
            onnx=os.fsencode(onnx),
            model=os.fsencode(model or ""),
            conversion=_native.with_samples(
                conversion, samples, frame_options(fit or "none", filter, padding)
            ),
            has_precisions=bool(precision or plan),
            inputs=as_files(inputs),
            images=None if fit is None else frame_options(fit, filter, padding),
            reference=as_file("" if reference is None else reference, "reference"),
            save_reference=os.fsencode(save_reference or ""),
            report=os.fsencode(report or ""),
            python=os.fsencode(sys.executable or ""),
            kinds=[_native.kind_override(name, kind) for name, kind in (kinds or {}).items()],
            budget=_native.Budget(max_error, min_agreement, max_keypoint_shift, min_iou, max_score_change),
            session=_native.session_options(threads, isa, device, numerics, b"", "auto"),
        )
    result = json.loads(found)
    return Validation(
        result["passed"], result["verdict"], result["verdict_kind"], result["first_bad_layer"], result, text
    )
