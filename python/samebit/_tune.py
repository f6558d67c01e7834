import json
import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

from samebit import _native
from samebit._convert import Convolution, Task, conversion_options, with_task
from samebit._errors import BudgetError, ConversionWarning
from samebit._frame_options import Filter, Fit, frame_options
from samebit._limits import Limits, within
from samebit._samples import Sample, as_files


def tune(
    onnx: str | os.PathLike[str],
    output: str | os.PathLike[str],
    inputs: Sample | Iterable[Sample],
    *,
    plan_out: str | os.PathLike[str] | None = None,
    max_error: float | None = None,
    min_agreement: float | None = None,
    max_keypoint_shift: float | None = None,
    min_iou: float | None = None,
    max_score_change: float | None = None,
    lowest: Literal["fp16", "fp16-math", "int8"] = "fp16",
    target: Literal["armv8.2", "armv8", "x86", "x86-vnni", "gpu-emulated"] | None = None,
    kinds: Mapping[str, str] | None = None,
    fit: Fit = "none",
    filter: Filter = "linear",
    padding: int | Sequence[int] = 0,
    threads: int = 0,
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
    limits: Limits | None = None,
) -> dict[str, Any]:
    """Converts an ONNX file with as many layers below fp32 as the budget allows, as `samebit tune` does.

    The arguments from `input_shapes` on are those of `convert`.

    Args:
        onnx: The ONNX file.
        output: The .sbit file to write.
        inputs: One sample or several: each a file, a folder of files, an array, or arrays by input name.
        plan_out: Where to write the plan, which `convert` takes as `plan`.
        max_error: For each output, the largest difference from fp32 over fp32's largest magnitude, in each
            part that has a scale of its own.
        min_agreement: The share of labels that must stay the same.
        max_keypoint_shift: In the input's pixels.
        lowest: The lowest precision to use.
        target: The kind of CPU on which int8 is to save time. The default is "armv8.2". With
            "gpu-emulated", in fp16 too, the file suits a GPU that has no fused multiply-add.
        kinds: How to read outputs, by name, where the guess is wrong: as for `--kind`.
        min_iou: Like `max_score_change`, a limit on the instances of a model that has a task.
        fit: Like `filter` and `padding`, for image files of another size; see `Preprocessor`.
        threads: By default, as many as the process may use.

    Returns:
        What `samebit tune --json` prints.

    Raises:
        BudgetError: The budget allows no layer below fp32. Nothing is written.
    """
    with within(limits):
        conversion = conversion_options(input_shapes, outputs, mean, std, bgr, layout, optimize, convolution)
        unmet, found, report = _native.tune(
            onnx=os.fsencode(onnx),
            conversion=with_task(conversion, task, state, fit, filter, padding),
            inputs=as_files(inputs),
            images=frame_options(fit, filter, padding),
            kinds=[_native.kind_override(name, kind) for name, kind in (kinds or {}).items()],
            budget=_native.Budget(max_error, min_agreement, max_keypoint_shift, min_iou, max_score_change),
            lowest=lowest,
            target=target or "",
            threads=threads,
            output=os.fsencode(output),
            plan_output=os.fsencode(plan_out or ""),
        )
    for message in found:
        warnings.warn(message, ConversionWarning, stacklevel=2)
    if unmet:
        raise BudgetError(unmet)
    result: dict[str, Any] = json.loads(report)
    return result
