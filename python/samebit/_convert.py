import json
import logging
import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np

from samebit import _native
from samebit._errors import ConversionWarning, InvalidArgumentError
from samebit._frame_options import Filter, Fit, frame_options
from samebit._limits import Limits, within
from samebit._samples import Sample, as_files

Precision: TypeAlias = Literal["fp32", "fp16", "fp16-math", "int8"]
Layers: TypeAlias = Mapping[str, Precision] | Sequence[tuple[str, Precision]]
Algorithm: TypeAlias = Literal["auto", "direct"]
Convolution: TypeAlias = Algorithm | Mapping[str, Algorithm] | None
Task: TypeAlias = str | os.PathLike[str] | Mapping[str, Any] | None


def convert(
    onnx: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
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
    plan: str | os.PathLike[str] | None = None,
    calibrate: Sample | Iterable[Sample] = (),
    fit: Fit = "none",
    filter: Filter = "linear",
    padding: int | Sequence[int] = 0,
    limits: Limits | None = None,
) -> None:
    """Converts an ONNX file to a .sbit file, with the same bytes as `samebit convert` writes.

    Args:
        onnx: The ONNX file.
        output: The file to write. It appears whole or not at all.
        input_shapes: Extents by input name, which fix or override the model's. None leaves one dynamic.
        outputs: ONNX tensors to make the outputs, in place of the model's own.
        mean: Subtracted from pixels in 0..255. Like `std`, `bgr` and `layout`, it is recorded for image
            files, and is never applied to arrays.
        std: Divides the pixels, after the mean.
        bgr: Whether the model takes blue first.
        layout: Where an image's channels go. By default the input's shape decides.
        optimize: False leaves out the graph passes.
        convolution: "direct" rules out Winograd, for the whole model or by the patterns that `layers` takes.
        task: How frames are fitted and outputs decoded: "auto", a name, a JSON file, or its contents.
        state: For each output that becomes an input on the next frame, that input.
        precision: Of every layer that no rule matches. By default the plan's, or else fp32.
        layers: Precisions by node-name glob, tensor name or "op:Type". The last rule that matches wins.
        plan: A JSON file of these choices, such as `tune` writes. The three arguments apply on top of it.
        calibrate: The samples that int8 needs: each a file, a folder of files, an array, or arrays by name.
        fit: Like `filter` and `padding`, for a task or for sample images of another size; see `Preprocessor`.
        limits: What the file may ask for, by name, such as {"memory_bytes": "512M"}.
    """
    samples = as_files(calibrate)
    if not samples and task is None and fit != "none":
        raise InvalidArgumentError("fit is for the images of calibrate, or for a task, and neither is given")
    with within(limits):
        options = conversion_options(
            input_shapes, outputs, mean, std, bgr, layout, optimize, convolution, precision, layers, plan
        )
        options = with_task(options, task, state, fit, filter, padding)
        options = _native.with_samples(options, samples, frame_options(fit, filter, padding))
        _native.check_is_no_sample(samples, os.fsencode(output))
        found, notes = _native.convert(os.fsencode(onnx), os.fsencode(output), options)
    for note in notes:
        logging.getLogger("samebit").info(note)
    for message in found:
        warnings.warn(message, ConversionWarning, stacklevel=2)


def conversion_options(
    input_shapes: Mapping[str, Sequence[int | None]] | None,
    outputs: Sequence[str],
    mean: float | Sequence[float],
    std: float | Sequence[float],
    bgr: bool,
    layout: str | None,
    optimize: bool,
    convolution: Convolution,
    precision: Precision | None = None,
    layers: Layers = (),
    plan: str | os.PathLike[str] | None = None,
) -> _native.ConvertOptions:
    algorithms = {"*": convolution} if isinstance(convolution, str) else convolution or {}
    return _native.convert_options(
        [(name, _extents(name, shape)) for name, shape in (input_shapes or {}).items()],
        [outputs] if isinstance(outputs, str) else list(outputs),
        _numbers("mean", mean),
        _numbers("std", std),
        bgr,
        layout or "",
        optimize,
        _rules(algorithms),
        precision or "",
        _rules(layers),
        os.fsencode(plan or ""),
    )


def with_task(
    options: _native.ConvertOptions,
    task: Task,
    state: Mapping[str, str] | None,
    fit: Fit = "none",
    filter: Filter = "linear",
    padding: int | Sequence[int] = 0,
) -> _native.ConvertOptions:
    source = (
        (b"<dict>", json.dumps(dict(task)).encode())
        if isinstance(task, Mapping)
        else (os.fsencode(task or ""), b"")
    )
    fitting = None if fit == "none" else frame_options(fit, filter, padding)
    return _native.with_task(options, source, _rules(state or {}), fitting)


def _rules(given: Mapping[str, str] | Sequence[tuple[str, str]]) -> list[tuple[str, str]]:
    pairs = given.items() if isinstance(given, Mapping) else given
    return [(str(pattern), str(word)) for pattern, word in pairs]


def _numbers(name: str, given: float | Sequence[float]) -> list[float]:
    values = np.ravel(given)
    if values.dtype.kind not in "fiu":
        raise InvalidArgumentError(f"{name} is a number, or one for each channel; given {given!r}")
    return [float(value) for value in values]


def _extents(name: str, shape: Sequence[int | None]) -> list[int]:
    extents = [-1 if extent is None else extent for extent in shape]
    if any(extent < 1 and extent != -1 for extent in extents):
        raise InvalidArgumentError(f'the shape of "{name}" is {shape}; an extent is at least 1, or None')
    return extents
