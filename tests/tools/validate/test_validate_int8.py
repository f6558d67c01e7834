"""`validate` tells quantization error from a fault."""

import numpy as np
import onnx
from onnx.helper import make_node

import harness
from samples import figure_tensor

FIGURE = harness.FIGURE / "figure.onnx"


def validate(model, sbit, x, folder, *flags, **options):
    np.save(folder / "x.npy", x)
    return harness.validate(
        harness.save_model(model, folder), "--model", sbit, "--input", folder / "x.npy", *flags, **options
    )


def test_quantization_error_passes_or_fails_by_the_budget_and_blames_no_layer(figure_int8, tmp_path):
    for limit, status in (0.5, 0), (1e-4, 1):
        found = validate(FIGURE, figure_int8, figure_tensor(), tmp_path, "--max-error", limit, status=status)
        assert found["verdict_kind"] == "rounding"
        int8 = [layer for layer in found["layers"] if layer["precision"] == "int8"]
        assert len(int8) == sum(
            layer["precision"] == "int8" and layer["primitive"] == "Conv"
            for layer in harness.layers_of(figure_int8)
        )
        assert all(layer["note"].startswith("quantization error") for layer in int8)


def test_it_can_calibrate_by_itself(figure_samples, tmp_path):
    flags = ["--precision", "int8", "--calibrate", figure_samples, "--max-error", 0.5]
    assert (
        harness.validate(FIGURE, "--input", figure_samples / "001.npy", *flags)["verdict_kind"] == "rounding"
    )


def test_inputs_beyond_the_calibration_are_named(figure_int8, tmp_path):
    found = validate(FIGURE, figure_int8, 3 * figure_tensor(), tmp_path, status=1)
    assert any("pass their calibrated range" in layer["note"] for layer in found["layers"] if layer["note"])


def test_other_weights_are_a_fault_whatever_the_budget(figure_int8, tmp_path):
    name = [
        layer["name"]
        for layer in harness.layers_of(figure_int8)
        if layer["precision"] == "int8" and layer["primitive"] == "Conv"
    ][2]
    model = onnx.load(FIGURE)
    (node,) = (node for node in model.graph.node if node.name == name)
    (tensor,) = (tensor for tensor in model.graph.initializer if tensor.name == node.input[1])
    tensor.CopyFrom(
        onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(tensor) * np.float32(1.1), tensor.name)
    )
    found = validate(model, figure_int8, figure_tensor(), tmp_path, "--max-error", 10, status=1)
    assert (found["verdict_kind"], found["first_bad_layer"]) == ("other_weights", name)


def test_a_reference_that_saturates_is_told_from_a_fault(tmp_path):
    weights = np.full((64, 8), 127, np.int8)
    nodes = [make_node("MatMulInteger", ["x", "w"], ["y"], "product")]
    model = harness.make_model(nodes, {"x": (np.uint8, [4, 64])}, ["y"], {"w": weights})
    # What ONNX Runtime gives on AVX2, where each two products are added in 16 bits.
    x, saturated = np.full((4, 64), 255, np.uint8), np.full((4, 8), 32 * 32767, np.int32)
    reference = harness.save_reference(tmp_path / "reference", [x], [saturated], with_layers=True)
    done = harness.samebit(
        "validate", harness.save_model(model, tmp_path), "--reference", reference, status=None
    )
    assert "saturate" in done.stdout
    assert "product" in done.stdout
