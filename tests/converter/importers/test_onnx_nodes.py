"""The node tests of the `onnx` package, through the command: for samebit and for the float64 evaluator."""

import re
import tempfile
import warnings
from collections import defaultdict
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx.backend.test.loader import load_model_tests

import harness

PAGE = harness.ROOT / "docs/reference/operators.md"
# ONNX has no cases for these with tensors alone. See test_sequence_operators.py and test_operators.py.
SEQUENCES = set(re.findall(r"^\| (\w*Sequence\w*) \| \d", PAGE.read_text(), re.MULTILINE))
WITHOUT_CASES = SEQUENCES | {"GlobalLpPool", "ImageScaler"}
OPERATORS = [
    name
    for name in re.findall(r"^\| (\w+) \| \d", PAGE.read_text(), re.MULTILINE)
    if name not in WITHOUT_CASES
]
TYPES = {
    onnx.TensorProto.DataType.Value(name)
    for name in "FLOAT FLOAT16 DOUBLE BOOL INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64".split()
}
# Exported models rely on what ONNX Runtime does here, which is not what ONNX's tests expect.
AS_ONNXRUNTIME = {
    "test_maxunpool_export_with_output_shape",
    "test_resize_downsample_scales_linear_align_corners",
    "test_resize_downsample_scales_cubic_align_corners",
    # onnx 1.24 counts the overhang of ceil_mode in this one's divisor. onnx 1.21 does not, and nor does
    # tests/cases/avgpool_ceil_divisor.
    "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True",
}
# An input lies where the result jumps, so rounding can explain a large error.
AT_A_JUMP = {"test_mod_float_edge_cases_fmod_0_float16"}
# An input lies halfway between two steps, 25.5, so float64 and the stored float32 result differ by one.
AT_A_TIE = {"test_dynamicquantizelinear"}


def nodes_of(graph):
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from nodes_of(attribute.g)


def applies(case):
    graph = case.model.graph
    return (
        "_expanded" not in case.name
        and "training_dropout" not in case.name
        and all(node.domain == "" and node.op_type in OPERATORS for node in nodes_of(graph))
        and all(value.type.tensor_type.elem_type in TYPES for value in [*graph.input, *graph.output])
    )


def as_array(value):
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)


def with_constant_axes(case):
    """The model and its inputs, with the axes, which decide a rank, as initializers."""
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    ((given, _),) = case.data_sets
    inputs = {value.name: as_array(array) for value, array in zip(model.graph.input, given, strict=True)}
    for node in model.graph.node:
        if re.fullmatch(r"Reduce\w+|Squeeze|Unsqueeze", node.op_type):
            for axes in set(node.input[1:]) & set(inputs):
                model.graph.initializer.append(numpy_helper.from_array(inputs.pop(axes), axes))
    return model, inputs


def expected_outputs(case, model, inputs):
    if case.name in AS_ONNXRUNTIME:
        return list(harness.run_onnxruntime(model, inputs).values())
    ((_, expected),) = case.data_sets
    return [as_array(value) for value in expected]


def check_outputs(case):
    model, inputs = with_constant_axes(case)
    outputs = harness.convert_and_run(model, inputs).arrays
    for actual, reference in zip(outputs, expected_outputs(case, model, inputs), strict=True):
        assert (actual.dtype, actual.shape) == (reference.dtype, reference.shape)
        if reference.dtype.kind == "f":
            np.testing.assert_allclose(actual, reference, rtol=case.rtol, atol=case.atol)
        else:
            np.testing.assert_array_equal(actual, reference)


def check_evaluator(case):
    """The evaluator gives the expected outputs, and finds samebit's right within a narrow bound."""
    model, inputs = with_constant_axes(case)
    expected = expected_outputs(case, model, inputs)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        stored = harness.save_reference(folder / "stored", inputs.values(), expected, with_layers=True)
        found = harness.validate(harness.save_model(model, folder), "--reference", stored, status=None)
    has_halves = any(array.dtype == np.float16 for array in [*inputs.values(), *expected])
    for layer in found["layers"]:
        assert layer["status"] in ("right", "reference departs"), layer
        # Some expected outputs are stored with few digits, so they are held to their case's tolerance.
        step = 1 / 255 if case.name in AT_A_TIE else 0
        assert (layer["reference_error"] or 0) <= case.rtol + step, layer
        assert case.name in AT_A_JUMP or layer["explicable"] <= (2e-2 if has_halves else 2e-3) + step, layer


@pytest.fixture(scope="module")
def cases():
    """By operator. `onnx` computes them all as it loads them, so that waits until a test needs them."""
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        loaded = load_model_tests(kind="node")
    by_operator = defaultdict(list)
    for case in filter(applies, loaded):
        by_operator[case.model.graph.node[0].op_type].append(case)
    return by_operator


@pytest.mark.parametrize("operator", OPERATORS)
@pytest.mark.parametrize("check", [check_outputs, check_evaluator], ids=["outputs", "evaluator"])
def test_operator(check, operator, cases):
    assert cases[operator]
    failures = []
    for case in cases[operator]:
        try:
            check(case)
        except AssertionError as failure:
            failures.append(f"{case.name}: {failure}")
    assert not failures, "\n".join(failures)


def test_no_case_is_filtered_out_unnoticed(cases):
    names = {case.name for group in cases.values() for case in group}
    assert len(names) >= 830
    assert AS_ONNXRUNTIME <= names


def test_operator_page_is_current():
    assert PAGE.read_text() == harness.samebit("operators").stdout, f"run `samebit operators > {PAGE}`"
