"""Sequences inside a graph."""

import numpy as np
import pytest
from onnx import parser

import harness
from test_onnx_nodes import SEQUENCES

INPUTS = {"x": np.random.default_rng(0).standard_normal((2, 3, 7)).astype(np.float32), "p": np.array(True)}
BODIES = [
    "s = SplitToSequence<axis = -1>(x, three) a = SequenceAt(s, last) b = SequenceAt(s, one) y = Mul(a, b)",
    "s = SplitToSequence<axis = 2>(x, sizes) a = SequenceAt(s, one) y = Exp(a)",
    "s = SplitToSequence<keepdims = 0>(x) t = ConcatFromSequence<axis = -1, new_axis = 1>(s) y = Exp(t)",
    """e = SequenceEmpty() n = Neg(x) r = Relu(x) s = SequenceInsert(e, x) t = SequenceInsert(s, n)
       u = SequenceInsert(t, r, last) y = ConcatFromSequence<axis = 1>(u)""",
    "s = SplitToSequence<axis = 1>(x) a = SequenceAt(s, one) y = Exp(a)",
    "s = SplitToSequence(x) i = Cast<to = 7>(p) a = SequenceAt(s, i) y = Exp(a)",
    "s = SequenceConstruct(x, x, x) n = SequenceLength(s) f = Cast<to = 1>(n) y = Mul(x, f)",
    """s = SplitToSequence(x) y = If(p) <
       then_branch = a () => (float[?,?,?] t) { i = SequenceAt(s, one) t = Exp(i) },
       else_branch = b () => (float[?,?,?] t) { t = Neg(x) }>""",
]


def model_of(body):
    constants = "int64 one = {1}, int64 three = {3}, int64 last = {-1}, int64[2] sizes = {2, 5}"
    graph = f"g (float[2,n,7] x, bool p) => (float[?,?,?] y) <{constants}> {{ {body} }}"
    return parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> {graph}')


def test_every_sequence_operator_is_tried():
    assert len(SEQUENCES) == 7 and all(name in " ".join(BODIES) for name in SEQUENCES)


@pytest.mark.parametrize("body", BODIES)
def test_a_sequence_gives_onnxruntimes_outputs_and_is_judged(body, tmp_path):
    model = model_of(body)
    expected = harness.run_onnxruntime(model, INPUTS)
    harness.assert_close(harness.convert_and_run(model, INPUTS).outputs, expected, tolerance=1e-6)
    np.savez(tmp_path / "inputs.npz", **INPUTS)
    found = harness.validate(harness.save_model(model, tmp_path), "--input", tmp_path / "inputs.npz")
    assert {layer["status"] for layer in found["layers"]} == {"right"}


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("s = SplitToSequence(x, sizes) y = SequenceAt(s, one)", "do not add up"),
        ("s = SplitToSequence(x) y = SequenceAt(s, three)", "is not in a sequence of 2"),
        ("s = SplitToSequence(x) y = Relu(s)", "is a sequence, but must be a tensor"),
        ("y = SequenceAt(x, one)", "must be a sequence"),
        ("y = SplitToSequence(x)", "outputs must be tensors"),
        ("s = SequenceEmpty() y = ConcatFromSequence<axis = 0>(s)", "is empty"),
    ],
)
def test_what_the_converter_cannot_resolve_is_refused(body, words, tmp_path):
    assert words in harness.refusal(
        "convert", harness.save_model(model_of(body), tmp_path), "-o", tmp_path / "m.sbit"
    )
