"""In fp16, no operator may overflow inside, and masks and epsilons must survive between layers."""

import json

import numpy as np
import pytest
from onnx import TensorProto, numpy_helper
from onnx.helper import make_node

import harness

PRECISIONS = ["fp16", "fp16-math"]
SHAPE = (1, 4, 6, 8)
TOLERANCE = 1e-2


def noise(*shape):
    """Exact in fp16, so that only what happens inside the graph can differ."""
    return np.random.default_rng(3).uniform(-1, 1, shape).astype(np.float16).astype(np.float32)


def chain(*steps, constants=None, opset=17):
    """Each step is (type, inputs, attributes), where "." is the result of the step before."""
    nodes = []
    for kind, inputs, *attributes in steps:
        names = [nodes[-1].output[0] if name == "." else name for name in inputs.split()]
        nodes.append(make_node(kind, names, [f"t{len(nodes)}"], f"n{len(nodes)}", **dict(*attributes)))
    constants = {name: np.float32(v) if isinstance(v, float) else v for name, v in (constants or {}).items()}
    return harness.make_model(nodes, {"x": (np.float32, SHAPE)}, nodes[-1].output, constants, opset)


def error_against_fp32(model, x, *flags):
    [expected] = harness.convert_and_run(model, [x]).arrays
    assert np.isfinite(expected).all()
    return harness.error(harness.convert_and_run(model, [x], flags).arrays[0], expected)


def layers_of(model, folder, *flags):
    return json.loads(harness.samebit("inspect", harness.convert(model, folder, *flags), "--json").stdout)[
        "layers"
    ]


ONES = {"channels": np.ones(4, np.float32), "row": np.ones(8, np.float32)}
TINY = {"epsilon": 1e-12}
NORMS = {
    "instance": chain(("InstanceNormalization", "x channels channels", TINY), constants=ONES),
    "group": chain(
        ("GroupNormalization", "x channels channels", {"num_groups": 2} | TINY), constants=ONES, opset=21
    ),
    "layer": chain(("LayerNormalization", "x row row", TINY), constants=ONES),
    "rms": chain(("RMSNormalization", "x row", TINY), constants=ONES, opset=23),
    "mean and variance": chain(("MeanVarianceNormalization", "x")),
    "l1": chain(("LpNormalization", "x", {"p": 1})),
    "l2": chain(("LpNormalization", "x")),
    "local response": chain(("LRN", "x", {"size": 3, "beta": 0.5})),
    "ReduceL2": chain(("ReduceL2", "x", {"axes": [3]})),
    "LpPool": chain(("LpPool", "x", {"kernel_shape": [2, 2]})),
    "ReduceLogSum": chain(("Abs", "x"), ("ReduceLogSum", ".", {"axes": [2, 3]})),
}
SPELLED_OUT = {
    "layer": chain(
        ("ReduceMean", "x", {"axes": [3]}),
        ("Sub", "x ."),
        ("Pow", ". two"),
        ("ReduceMean", ".", {"axes": [3]}),
        ("Add", ". epsilon"),
        ("Sqrt", "."),
        ("Div", "t1 ."),
        constants={"two": 2.0} | TINY,
    ),
    "rms": chain(
        ("Mul", "x x"),
        ("ReduceMean", ".", {"axes": [3]}),
        ("Add", ". epsilon"),
        ("Sqrt", "."),
        ("Reciprocal", "."),
        ("Mul", "x ."),
        constants=TINY,
    ),
    "normalize": chain(
        ("ReduceL2", "x", {"axes": [1]}),
        ("Clip", ". epsilon"),
        ("Div", "x ."),
        constants=TINY,
    ),
    "divisive": chain(
        ("Mul", "x x"),
        ("Conv", ". mean"),
        ("Add", ". epsilon"),
        ("Sqrt", "."),
        ("Div", "x ."),
        constants={"mean": np.abs(noise(4, 4, 1, 1))} | TINY,
    ),
    "distance": chain(("Mul", "x x"), ("Add", ". ."), ("Sqrt", ".")),
}


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("scale", [2.0**14, 2.0**-12, 0], ids=["large", "small", "blank"])
@pytest.mark.parametrize(
    "model", [*NORMS.values(), *SPELLED_OUT.values()], ids=[*NORMS, *(f"spelled {n}" for n in SPELLED_OUT)]
)
def test_a_norm_neither_overflows_nor_loses_its_epsilon(model, scale, precision):
    x = noise(*SHAPE) * np.float32(scale)
    if model is NORMS["ReduceLogSum"] and scale == 0:
        x[..., 0] = 1  # The logarithm of a blank is infinite in fp32 too.
    assert error_against_fp32(model, x, "--precision", precision) <= TOLERANCE


SUMS = {
    "Mean": (chain(("Mean", "x x x")), []),
    "Mean of many": (chain(("Mean", " ".join(["x"] * 30))), []),
    "Sum": (chain(("Neg", "x"), ("Sum", "x x .")), []),
    "Einsum": (
        chain(
            ("Einsum", "x up down", {"equation": "nchw,wi,ij->nchj"}),
            constants={"up": noise(8, 3) * 64, "down": noise(3, 2) / 256},
        ),
        [],
    ),
    "Gemm with a computed bias": (
        chain(
            ("Flatten", "x", {"axis": 3}),
            ("Gemm", ". w .", {"beta": 2.0}),
            constants={"w": np.eye(8, dtype=np.float32) * -1.5},
        ),
        [],
    ),
    "Gemm": (
        chain(
            ("Flatten", "x", {"axis": 3}),
            ("Gemm", ". w", {"alpha": 0.01}),
            constants={"w": np.ones((8, 2), np.float32)},
        ),
        ["--no-optimize"],
    ),
}


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize(("model", "flags"), SUMS.values(), ids=SUMS)
def test_partial_sums_do_not_overflow(model, flags, precision):
    assert (
        error_against_fp32(model, noise(*SHAPE) * 2**15 * 1.5, "--precision", precision, *flags) <= TOLERANCE
    )


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize(
    ("kind", "inputs", "x"),
    [
        ("DynamicQuantizeMatMul", "x w scale", np.full((2, 16), 255, np.float32)),
        ("MatMulIntegerToFloat", "x w one scale", np.full((2, 16), 255, np.uint8)),
    ],
)
def test_integer_sums_do_not_overflow(kind, inputs, x, precision):
    constants = {"w": np.full((16, 3), 64, np.int8), "scale": np.float32(2**-10), "one": np.float32(1)}
    node = make_node(kind, inputs.split(), ["y"], domain="com.microsoft")
    model = harness.make_model([node], {"x": (x.dtype, x.shape)}, ["y"], constants)
    model.opset_import.add(domain="com.microsoft", version=1)
    [found] = harness.convert_and_run(model, [x], ["--precision", precision]).arrays
    assert np.array_equal(found, np.full((2, 3), 255))


HIDDEN = noise(6, 8) > 0
HIDDEN[0] = True  # A row that is hidden whole gives NaN once the mask has become infinite.
MASK = {
    "whole": np.int64(-(10**9)),
    "none": np.int64(0),
    "hidden": HIDDEN,
    "huge": -1e16,
    "one": 1.0,
    "mask": np.float32(HIDDEN * -3e38),
}
FILL = {"value": numpy_helper.from_array(np.float32([-1e9]))}
MASKS = {
    "where": [("Where", "hidden huge x")],
    "tensor": [("Add", "x mask")],
    "product": [
        ("Less", "x one"),
        ("Cast", ".", {"to": TensorProto.FLOAT}),
        ("Mul", ". huge"),
        ("Add", "x ."),
    ],
    "integers": [
        ("Less", "x one"),
        ("Where", ". whole none"),
        ("Cast", ".", {"to": TensorProto.FLOAT}),
        ("Add", "x ."),
    ],
    "pad": [("Pad", "x pads huge")],
    "filled": [("Shape", "x"), ("ConstantOfShape", ".", FILL), ("Where", "hidden . x")],
}


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("masking", MASKS.values(), ids=MASKS)
def test_a_huge_mask_stays_wide_up_to_its_softmax(masking, precision, tmp_path):
    constants = MASK | {"pads": [0, 0, 1, 0, 0, 0, 0, 0], "w": noise(8, 8)}
    rest = [("Transpose", ".", {"perm": [1, 0, 2, 3]}), ("Softmax", "."), ("MatMul", ". w")]
    model = chain(*masking, *rest, constants=constants)
    assert error_against_fp32(model, noise(*SHAPE), "--precision", precision) <= TOLERANCE
    assert layers_of(model, tmp_path, "--precision", precision)[-1]["precision"] == precision
    done = harness.samebit(
        "convert", tmp_path / "model.onnx", "-o", tmp_path / "m.sbit", "--precision", precision
    )
    assert done.stderr.count("warning:") == 1
    assert "beyond fp16's largest number" in done.stderr


@pytest.mark.parametrize(
    "steps",
    [
        [("Clip", "x huge large")],
        [("Div", "x large")],
        [("Mul", "x large"), ("Sigmoid", ".")],
        [("Mul", "x x")],
        [("Add", "x epsilon")],
    ],
    ids=["bounds", "divisor", "saturated", "square", "epsilon"],
)
def test_what_does_no_harm_stays_in_fp16(steps, tmp_path):
    model = chain(*steps, ("Softmax", "."), constants={"huge": -3e38, "large": 1e6} | TINY)
    assert {layer["precision"] for layer in layers_of(model, tmp_path, "--precision", "fp16")} == {"fp16"}


def test_only_the_norm_stays_wide_and_a_rule_for_it_is_answered(tmp_path):
    model = chain(
        ("MatMul", "x w"),
        ("LayerNormalization", ". row"),
        ("MatMul", ". w"),
        constants=ONES | {"w": noise(8, 8)},
    )
    layers = layers_of(model, tmp_path, "--precision", "fp16")
    assert {(*layer["nodes"], layer["precision"]) for layer in layers} == {
        ("n0", "fp16"),
        ("n1", "fp32"),
        ("n2", "fp16"),
    }
    done = harness.samebit(
        "convert", tmp_path / "model.onnx", "-o", tmp_path / "m.sbit", "--layer", "n1=fp16"
    )
    assert "has no effect: what it matches could overflow inside" in done.stderr


def test_a_plan_for_the_first_converter_gets_corrections_alone(tmp_path):
    plan = tmp_path / "plan.json"
    plan.write_text('{"default": "fp16"}')
    assert {layer["precision"] for layer in layers_of(SPELLED_OUT["rms"], tmp_path, "--plan", plan)} == {
        "fp16"
    }
    assert error_against_fp32(NORMS["rms"], noise(*SHAPE) * 2**14, "--plan", plan) <= TOLERANCE
    done = harness.samebit(
        "convert", harness.save_model(NORMS["rms"], tmp_path), "-o", tmp_path / "m.sbit", "--plan", plan
    )
    assert "warning: kept fp32 in 1 node" in done.stderr


def test_small_squares_add_up():
    model = chain(("ReduceSumSquare", "x"))
    assert error_against_fp32(model, np.full(SHAPE, 4.2e-4, np.float32), "--precision", "fp16") <= TOLERANCE


def test_a_plan_that_the_first_release_tuned_keeps_its_precisions_with_a_warning(tmp_path):
    plan = tmp_path / "plan.json"
    plan.write_text('{"default": "fp16", "layers": []}')
    assert {layer["precision"] for layer in layers_of(NORMS["rms"], tmp_path, "--plan", plan)} == {"fp16"}
    done = harness.samebit("convert", tmp_path / "model.onnx", "-o", tmp_path / "m.sbit", "--plan", plan)
    assert "tune again" in done.stderr
