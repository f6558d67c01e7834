"""Models that others quantized run on the int8 kernels, with their own scales."""

import json

import numpy as np
import onnx
import pytest
from onnx.helper import make_node
from onnxruntime import quantization

import harness
from samples import relative_error

QDQ, OPERATORS = quantization.QuantFormat.QDQ, quantization.QuantFormat.QOperator
UINT8 = quantization.QuantType.QUInt8
FORMS = {
    "qdq": {"quant_format": QDQ},
    "qdq_by_channel": {"quant_format": QDQ, "per_channel": True},
    "qdq_unsigned": {"quant_format": QDQ, "activation_type": UINT8, "weight_type": UINT8},
    "qdq_microsoft": {"quant_format": QDQ, "extra_options": {"UseQDQContribOps": True}},
    "qdq_4_bits": {"quant_format": QDQ, "weight_type": quantization.QuantType.QInt4, "per_channel": True},
    # ONNX Runtime's own kernels are exact for unsigned weights on every CPU, and saturate on signed ones.
    "operators": {"quant_format": OPERATORS, "activation_type": UINT8, "weight_type": UINT8},
    "operators_by_channel": {
        "quant_format": OPERATORS,
        "activation_type": UINT8,
        "per_channel": True,
        "reduce_range": True,
    },
    "dynamic": None,
}


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def float_network():
    nodes = [
        make_node("Conv", ["x", "stem", "bias"], ["a"], pads=[1] * 4),
        make_node("Relu", ["a"], ["b"]),
        make_node("Conv", ["b", "depthwise"], ["c"], pads=[1] * 4, group=16),
        make_node("Sigmoid", ["c"], ["gate"]),
        make_node("Mul", ["c", "gate"], ["d"]),
        make_node("Add", ["d", "b"], ["e"]),
        make_node("MaxPool", ["e"], ["f"], kernel_shape=[2, 2], strides=[2, 2]),
        make_node("AveragePool", ["e"], ["g"], kernel_shape=[2, 2], strides=[2, 2]),
        make_node("LeakyRelu", ["g"], ["h"]),
        make_node("Concat", ["f", "h"], ["i"], axis=1),
        make_node("Conv", ["i", "head"], ["map"]),
        make_node("GlobalAveragePool", ["map"], ["j"]),
        make_node("Flatten", ["j"], ["k"]),
        make_node("Gemm", ["k", "dense", "offset"], ["l"], transB=1),
        make_node("MatMul", ["l", "last"], ["m"]),
        make_node("Softmax", ["m"], ["scores"]),
    ]
    shapes = {"stem": (16, 3, 3, 3), "bias": (16,), "depthwise": (16, 1, 3, 3), "head": (12, 32, 1, 1)}
    shapes |= {"dense": (10, 12), "offset": (10,), "last": (10, 6)}
    weights = {name: noise(*shape, seed=len(name)) / 4 for name, shape in shapes.items()}
    model = harness.make_model(
        nodes, {"x": (np.float32, [1, 3, 16, 16])}, ["map", "scores"], weights, opset=21
    )
    model.ir_version = 10
    return onnx.shape_inference.infer_shapes(model)


class Samples(quantization.CalibrationDataReader):
    def __init__(self):
        self.left = ({"x": noise(1, 3, 16, 16, seed=seed)} for seed in range(4))

    def get_next(self):
        return next(self.left, None)


def quantize(form, folder):
    source, target = harness.save_model(float_network(), folder), folder / "quantized.onnx"
    if FORMS[form] is None:
        quantization.quantize_dynamic(source, target, weight_type=UINT8)
    else:
        quantization.quantize_static(source, target, Samples(), **FORMS[form])
    return target


def steps_of(sbit, tensor, folder):
    np.save(folder / "x.npy", tensor)
    flags = ["--input", folder / "x.npy", "--layers", "--seconds", 0, "--json"]
    return json.loads(harness.samebit("bench", sbit, *flags).stdout)["layers"]


@pytest.mark.parametrize("form", FORMS)
def test_each_form_is_int8_and_agrees_with_onnx_runtime(form, tmp_path):
    model, x = quantize(form, tmp_path), noise(1, 3, 16, 16, seed=9)
    sbit = harness.convert(model, tmp_path)
    products = [layer for layer in harness.layers_of(sbit) if layer["primitive"] in ("Conv", "MatMul")]
    assert [layer["precision"] for layer in products] == ["int8"] * 5
    assert relative_error(harness.run(sbit, [x]).outputs, harness.run_onnxruntime(model, [x])) < 5e-3
    kernels = {step["name"]: step["kernel"] for step in steps_of(sbit, x, tmp_path)}
    assert not any("reference" in kernels[layer["name"]] for layer in products)
    harness.validate(model, "--model", sbit, "--input", tmp_path / "x.npy")


@pytest.mark.parametrize(
    "flags", [["--precision", "fp32"], ["--precision", "fp16"], ["--no-optimize"]], ids=" ".join
)
def test_a_float_precision_runs_it_in_floats(flags, tmp_path):
    model, x = quantize("qdq", tmp_path), noise(1, 3, 16, 16, seed=9)
    sbit = harness.convert(model, tmp_path, *flags)
    assert not any(
        layer["primitive"] == "Conv" and layer["precision"] == "int8" for layer in harness.layers_of(sbit)
    )
    assert relative_error(harness.run(sbit, [x]).outputs, harness.run_onnxruntime(model, [x])) < 0.03


@pytest.mark.parametrize("zero", [-128, -3, 0, 5])
def test_halves_go_to_even_before_the_zero_point_is_added(zero, tmp_path):
    """With scales that are powers of two, half of these sums are exact ties."""
    nodes = [
        make_node("DequantizeLinear", ["x", "one"], ["a"]),
        make_node("DequantizeLinear", ["w", "one"], ["weights"]),
        make_node("Conv", ["a", "weights"], ["b"]),
        make_node("QuantizeLinear", ["b", "two", "zero"], ["y"]),
        make_node("Add", ["a", "a"], ["c"]),
        make_node("QuantizeLinear", ["c", "four", "zero"], ["z"]),
    ]
    random = np.random.default_rng(0)
    constants = {"one": np.float32(1), "two": np.float32(2), "four": np.float32(4), "zero": np.int8(zero)}
    constants["w"] = random.integers(-2, 3, (16, 8, 1, 1), np.int8)
    model = harness.make_model(nodes, {"x": (np.int8, [1, 8, 9, 9])}, ["y", "z"], constants)
    x = random.integers(-20, 21, (1, 8, 9, 9), np.int8)
    harness.assert_close(harness.convert_and_run(model, [x]).outputs, harness.run_onnxruntime(model, [x]), 0)


def test_integer_sums_of_the_extreme_bytes_are_exact(tmp_path):
    """Two such products saturate the 16 bits of `vpmaddubsw`."""
    weights = np.int8([[127, -128]] * 64)
    model = harness.make_model(
        [make_node("MatMulInteger", ["x", "w"], ["y"])], {"x": (np.uint8, [3, 64])}, ["y"], {"w": weights}
    )
    (sums,) = harness.convert_and_run(model, [np.full((3, 64), 255, np.uint8)]).arrays
    assert sums.tolist() == [[64 * 255 * 127, 64 * 255 * -128]] * 3


@pytest.mark.parametrize("folder", harness.model_folders(beside="quantized"))
def test_a_trained_model_runs_on_kernels_and_finds_the_same(folder, tmp_path):
    x, sbit = folder.tensor(), harness.convert(folder.onnx, tmp_path)
    sizes = {layer["name"]: layer["output_bytes"] for layer in harness.layers_of(sbit)}
    slow = [step["name"] for step in steps_of(sbit, x, tmp_path) if "reference" in step["kernel"]]
    assert [name for name in slow if sizes[name] > 4000] == []

    found, expected = (
        harness.run(sbit, [x]).arrays[0],
        next(iter(harness.run_onnxruntime(folder.onnx, [x]).values())),
    )
    if "semantic" in folder.info["task"]:
        assert harness.label_agreement(found, expected) >= 0.99
    elif "single-person" in folder.info["task"]:
        is_sure = np.minimum(found[..., 2], expected[..., 2]) > 0.3
        assert is_sure.sum() >= 12
        assert np.median(np.abs(found - expected)[is_sure][:, :2]) < 0.01
    else:
        # The scores follow the box, and are bytes in one model.
        rows = slice(4, 5 if "pose" in folder.info["task"] else 84)
        ours, theirs = (np.float32(each[0, rows]).max(0) for each in (found, expected))
        ours, theirs = ((scores - theirs.min()) / np.ptp(theirs) for scores in (ours, theirs))
        assert np.abs(ours - theirs).max() < 0.25
        best = theirs.argmax()
        assert np.abs(np.float32(found[0, :4, best]) - expected[0, :4, best]).max() <= 0.03 * np.ptp(
            np.float32(expected[0, :4])
        )
