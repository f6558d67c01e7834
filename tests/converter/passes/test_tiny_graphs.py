"""Tiny random graphs: with passes against without, and the kernels against the references.

SAMEBIT_TINY_SEEDS=FIRST:END runs other seeds than the quick round's.
"""

import os

import numpy as np
import onnx
import pytest

import samebit
from random_graphs.tiny import tiny_graph

SEEDS = range(*map(int, os.environ.get("SAMEBIT_TINY_SEEDS", "0:5000").split(":")))
BATCH = 1000
TOLERANCE = 1e-4


def run(sbit, inputs, isa="auto"):
    return samebit.InferenceSession(sbit, threads=1, isa=isa).run(None, inputs)


def difference(model, inputs, folder):
    source, plain, optimized = folder / "model.onnx", folder / "plain.sbit", folder / "optimized.sbit"
    source.write_bytes(model.SerializeToString())
    samebit.convert(source, plain, optimize=False)
    samebit.convert(source, optimized)
    outputs = zip(
        run(plain, inputs), run(optimized, inputs), run(optimized, inputs, "reference"), strict=True
    )
    for expected, found, reference in outputs:
        if (found.dtype, found.shape) != (expected.dtype, expected.shape):
            return f"the passes turn {expected.dtype} {expected.shape} into {found.dtype} {found.shape}"
        error = np.abs(found - expected).max() / max(1, np.abs(expected).max())
        if not error <= TOLERANCE:
            return f"the passes bring an error of {error:.2g}"
        if found.tobytes() != reference.tobytes():
            return "the kernels give other bits than the references"
    return None


@pytest.mark.parametrize("seeds", [SEEDS[at : at + BATCH] for at in range(0, len(SEEDS), BATCH)], ids=str)
def test_passes_keep_the_result(seeds, tmp_path):
    findings = []
    for seed in seeds:
        model, inputs = tiny_graph(seed)
        try:
            finding = difference(model, inputs, tmp_path)
        except samebit.Error as error:
            finding = str(error)
        if finding:
            findings.append(f"seed {seed}: {finding}\n{onnx.printer.to_text(model.graph)}")
    assert not findings, "\n".join(findings)
