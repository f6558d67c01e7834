"""Where Winograd must not be chosen: where sums are meant to be exact, and where the user says so."""

import json

import numpy as np
import pytest
from onnx import TensorProto, numpy_helper
from onnx.helper import make_node

import harness
import samebit

RANDOM = np.random.default_rng(7)
SHAPE, FILTERS = (1, 8, 16, 16), (8, 8, 3, 3)
TRAINED = RANDOM.standard_normal(FILTERS).astype(np.float32)
MASK = np.ones(SHAPE, np.float32)
MASK[..., 3:10, 5:11] = 0
INSIDE_THE_HOLE = np.s_[..., 4:9, 6:10]


def conv(x="x", y="sum", weights="w"):
    return make_node("Conv", [x, weights], [y], y, pads=[1] * 4)


def model_of(nodes, constants, outputs=None):
    return harness.make_model(nodes, {"x": (np.float32, SHAPE)}, outputs or nodes[-1].output, constants)


def winograd_nodes(sbit):
    layers = json.loads(harness.samebit("inspect", sbit, "--json").stdout)["layers"]
    return {layer["name"] for layer in layers if layer["algorithm"] == "winograd"}


SOBEL = np.float32([[1, 0, -1], [2, 0, -2], [1, 0, -1]])
ONE = numpy_helper.from_array(np.float32([1]))
DESIGNED = {
    "ones": ([], {"w": np.ones(FILTERS, np.float32)}),
    "a mean": ([], {"w": np.full(FILTERS, 1 / 72, np.float32)}),
    "whole numbers": ([], {"w": np.round(TRAINED * 30)}),
    "a scaled Sobel": ([], {"w": np.broadcast_to(SOBEL / 3, FILTERS)}),
    "a blur": ([], {"w": np.abs(TRAINED)}),
    "computed": ([make_node("ConstantOfShape", ["shape"], ["w"], value=ONE)], {"shape": FILTERS}),
}


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
@pytest.mark.parametrize(("before", "constants"), DESIGNED.values(), ids=DESIGNED)
def test_designed_weights_keep_exact_zeros(before, constants, precision):
    [sums] = harness.convert_and_run(
        model_of([*before, conv()], constants), [MASK], ["--precision", precision]
    ).arrays
    assert sums.any()
    assert not sums[INSIDE_THE_HOLE].any()


def after_conv(kind, *others, **attributes):
    nodes = [
        conv(),
        make_node("Abs", ["sum"], ["size"]),
        make_node("Transpose", ["size"], ["moved"], perm=[1, 0, 2, 3]),
    ]
    return model_of(
        [*nodes, make_node(kind, ["moved", *others], ["y"], **attributes)],
        {"w": TRAINED, "zero": np.float32(0), "one": np.float32(1)},
    )


JUMPS = [
    after_conv("Greater", "zero"),
    after_conv("Sign"),
    after_conv("Ceil"),
    after_conv("Cast", to=TensorProto.BOOL),
]


@pytest.mark.parametrize("model", JUMPS, ids=lambda model: model.graph.node[-1].op_type)
def test_a_result_that_is_compared_or_rounded_keeps_exact_zeros(model):
    [found] = harness.convert_and_run(model, [MASK]).arrays
    np.testing.assert_array_equal(found, harness.run_onnxruntime(model, [MASK])["y"])
    assert not found[INSIDE_THE_HOLE].any()


@pytest.mark.parametrize(
    "model", [after_conv("Elu"), after_conv("QuantizeLinear", "one")], ids=["Elu", "Quantize"]
)
def test_trained_weights_keep_winograd(model, tmp_path):
    assert winograd_nodes(harness.convert(model, tmp_path)) == {"sum"}


def test_a_count_is_not_divided_inside_its_weights():
    nodes = [
        conv(),
        make_node("Div", ["sum", "count"], ["mean"]),
        make_node("Equal", ["mean", "one"], ["eroded"]),
    ]
    model = model_of(
        nodes, {"w": np.ones(FILTERS, np.float32), "count": np.float32(72), "one": np.float32(1)}
    )
    [found] = harness.convert_and_run(model, [MASK]).arrays
    assert found.any()
    np.testing.assert_array_equal(found, harness.run_onnxruntime(model, [MASK])["eroded"])


def test_a_mean_of_ones_is_one():
    nodes = [conv(), make_node("Div", ["sum", "count"], ["mean"])]
    model = model_of(nodes, {"w": np.ones(FILTERS, np.float32), "count": np.float32(72)})
    assert (harness.convert_and_run(model, [MASK]).arrays[0][..., 12:15, 1:15] == 1).all()


def test_a_comparison_reaches_back_through_a_convolution_that_counts(tmp_path):
    nodes = [conv(), conv("sum", "wider", "ones"), make_node("Equal", ["wider", "zero"], ["y"])]
    model = model_of(nodes, {"w": TRAINED, "ones": np.ones(FILTERS, np.float32), "zero": np.float32(0)})
    (tmp_path / "plan.json").write_text("{}")
    for flags in ([], ["--plan", tmp_path / "plan.json"]):
        assert not winograd_nodes(harness.convert(model, tmp_path, *flags))


def test_a_plan_keeps_the_choices_of_its_converter(tmp_path):
    plan = tmp_path / "plan.json"
    for text, expected in [("{}", {"sum"}), ('{"converter": 1}', {"sum"}), ('{"converter": 2}', set())]:
        plan.write_text(text)
        assert winograd_nodes(harness.convert(JUMPS[0], tmp_path, "--plan", plan)) == expected
    plan.write_text("{}")
    assert not winograd_nodes(
        harness.convert(model_of([conv()], DESIGNED["ones"][1]), tmp_path, "--plan", plan)
    )


TWO = model_of(
    [conv("x", "first"), make_node("Relu", ["first"], ["active"], "relu"), conv("active", "second")],
    {"w": TRAINED / 8},
)


@pytest.mark.parametrize(
    ("rules", "plan", "argument", "expected"),
    [
        (["auto"], {"convolution": "auto"}, None, {"first", "second"}),
        (["DIRECT"], {"convolution": "direct"}, "direct", set()),
        (["f*=direct"], {"layers": [{"match": "f*", "convolution": "direct"}]}, {"f*": "direct"}, {"second"}),
        (
            ["direct", "first=auto"],
            {
                "convolution": "direct",
                "layers": [{"match": "first", "convolution": "auto", "precision": "fp32"}],
            },
            {"op:Conv": "direct", "first": "auto"},
            {"first"},
        ),
    ],
)
def test_flags_plans_and_python_ask_for_direct(rules, plan, argument, expected, tmp_path):
    sbit = harness.convert(TWO, tmp_path, *(word for rule in rules for word in ("--convolution", rule)))
    assert winograd_nodes(sbit) == expected
    by_flags = sbit.read_bytes()
    (tmp_path / "plan.json").write_text(json.dumps(plan))
    assert harness.convert(TWO, tmp_path, "--plan", tmp_path / "plan.json").read_bytes() == by_flags
    samebit.convert(tmp_path / "model.onnx", sbit, convolution=argument)
    assert sbit.read_bytes() == by_flags


def test_a_rule_that_cannot_apply_is_answered(tmp_path):
    line = ["convert", harness.save_model(TWO, tmp_path), "-o", tmp_path / "out.sbit", "--convolution"]
    assert 'did you mean "first"' in harness.refusal(*line, "frist=direct")
    assert "none of auto, direct" in harness.refusal(*line, "winograd")
    assert "matches no Conv" in harness.samebit(*line, "relu=direct").stderr


def test_tune_writes_the_choice_and_the_newest_converter_into_its_plan(tmp_path):
    np.save(tmp_path / "x.npy", RANDOM.standard_normal(SHAPE).astype(np.float32))
    tuned, plan = tmp_path / "tuned.sbit", tmp_path / "plan.json"
    flags = ["--input", tmp_path / "x.npy", "--convolution", "first=direct", "-o", tuned, "--plan-out", plan]
    harness.samebit("tune", harness.save_model(TWO, tmp_path), *flags)
    assert winograd_nodes(tuned) == {"second"}
    assert json.loads(plan.read_text())["converter"] == 5
    assert harness.convert(TWO, tmp_path, "--plan", plan).read_bytes() == tuned.read_bytes()


def test_validate_does_not_ignore_the_flag_for_a_converted_model(tmp_path):
    sbit = harness.convert(TWO, tmp_path)
    line = ["validate", tmp_path / "model.onnx", "--model", sbit, "--convolution", "direct"]
    assert "converted already" in harness.refusal(*line)


def test_a_plan_that_the_first_release_tuned_is_corrected_only_where_it_is_surely_wrong(tmp_path):
    plan = tmp_path / "plan.json"
    plan.write_text('{"default": "fp16", "layers": []}')
    constants = DESIGNED["ones"][1] | {"zero": np.float32(0)}
    assert winograd_nodes(harness.convert(model_of([conv()], constants), tmp_path, "--plan", plan)) == {"sum"}
    compared = model_of([conv(), make_node("Greater", ["sum", "zero"], ["y"])], constants)
    assert not winograd_nodes(harness.convert(compared, tmp_path, "--plan", plan))
