"""Checks in ONNX Runtime that an export is worth comparing against."""

from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray

# Trained networks' logits lie well within these.
LARGEST_VALUE = 1e3
SMALLEST_SPREAD = 1e-2
LARGEST_LABEL_SHARE = 0.9
FEWEST_DETECTIONS = 3

Inputs = dict[str, NDArray[np.float32]]


class UnsoundExportError(Exception):
    pass


def find_fault(output: NDArray[np.float32 | np.int64]) -> str | None:
    if output.dtype.kind == "i":
        share = np.unique(output, return_counts=True)[1].max() / output.size
        return f"has one value in {share:.0%} of its places" if share > LARGEST_LABEL_SHARE else None
    if not np.abs(output).max() <= LARGEST_VALUE:  # Written so that a NaN fails.
        return f"reaches {np.abs(output).max():g}"
    # Along the last axis, so that biases alone cannot pass for a response to the picture.
    spread = output.std(axis=-1).mean()
    return f"is all but constant (standard deviation {spread:g})" if spread < SMALLEST_SPREAD else None


def run(model: Path, inputs: list[Inputs]) -> list[dict[str, NDArray[np.float32]]]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    try:
        session = onnxruntime.InferenceSession(model, options)
        names = [output.name for output in session.get_outputs()]
        return [dict(zip(names, session.run(None, feed), strict=True)) for feed in inputs]
    except Exception as error:  # ONNX Runtime's exceptions share no narrower base class.
        raise UnsoundExportError(f"ONNX Runtime cannot run it: {error}") from error


def check(model: Path, inputs: list[Inputs]) -> None:
    """Raises unless the model runs on each input, with outputs that are neither constant nor huge."""
    for feed, outputs in zip(inputs, run(model, inputs), strict=True):
        for name, output in outputs.items():
            if fault := find_fault(output):
                shape = next(iter(feed.values())).shape
                raise UnsoundExportError(f'at input shape {shape}, output "{name}" {fault}')


def count_detections(outputs: dict[str, NDArray[np.float32]]) -> int:
    """The first output has a row for each. YOLO's fills the rest of its rows with zeros."""
    return int(next(iter(outputs.values())).any(axis=-1).sum())


def check_detector(model: Path, picture: Inputs, blank: Inputs) -> None:
    found, imagined = map(count_detections, run(model, [picture, blank]))
    if found < FEWEST_DETECTIONS or imagined > 0:
        raise UnsoundExportError(f"it finds {found} things in the picture, and {imagined} in a blank one")
