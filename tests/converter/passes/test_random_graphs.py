"""Random graphs: samebit against ONNX Runtime, with and without passes, and kernels against references.

SAMEBIT_SEEDS=FIRST:END runs other seeds than the quick round's.
"""

import os

import numpy as np
import pytest

import harness
from random_graphs.generate import random_graph

SEEDS = range(*map(int, os.environ.get("SAMEBIT_SEEDS", "0:200").split(":")))


@pytest.mark.parametrize("seed", SEEDS)
def test_random_graph(seed, isas, tmp_path):
    model, inputs = random_graph(seed)
    expected = harness.run_onnxruntime(model, inputs)
    assert all(np.isfinite(array).all() for array in expected.values())

    plain = harness.run(harness.convert(model, tmp_path, "--no-optimize"), inputs)
    harness.assert_close(plain.outputs, expected)

    sbit = harness.convert(model, tmp_path)
    reference = harness.run(sbit, inputs, "--isa", "reference")
    harness.assert_close(reference.outputs, plain.outputs)

    for turn, isa in enumerate(isas):
        threads = (1, 2, 3, 7)[(seed + turn) % 4]
        found = harness.run(sbit, inputs, "--isa", isa, "--threads", threads)
        assert found.digest == reference.digest, f"{isa} on {threads} threads"
