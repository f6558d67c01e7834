"""Checks in ONNX Runtime that an export is worth comparing against."""

from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray

# Trained networks' logits lie well within these.
LARGEST_VALUE = 1e3
SMALLEST_SPREAD = 1e-2
LARGEST_LABEL_SHARE = 0.9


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


def check(model: Path, inputs: list[NDArray[np.float32]]) -> None:
    """Raises unless the model runs on each input, with outputs that are neither constant nor huge."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    try:
        session = onnxruntime.InferenceSession(model, options)
        results = [session.run(None, {session.get_inputs()[0].name: x}) for x in inputs]
    except Exception as error:  # ONNX Runtime's exceptions share no narrower base class.
        raise UnsoundExportError(f"ONNX Runtime cannot run it: {error}") from error
    for x, outputs in zip(inputs, results, strict=True):
        for description, output in zip(session.get_outputs(), outputs, strict=True):
            if fault := find_fault(output):
                raise UnsoundExportError(f'at input shape {x.shape}, output "{description.name}" {fault}')
