"""`convert --precision int8`: calibration, its warnings and errors, and the rules that mix precisions."""

import json
import platform

import numpy as np
import pytest
from onnx.helper import make_node

import harness
import samebit
from samples import figure_tensor, relative_error

FIGURE = harness.FIGURE / "figure.onnx"


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def int8_flags(samples):
    return ["--precision", "int8", "--calibrate", samples]


def save_samples(arrays, folder):
    (folder / "samples").mkdir()
    for number, array in enumerate(arrays):
        np.save(folder / f"samples/{number}.npy", array)
    return folder / "samples"


def precisions(sbit):
    return {layer["name"]: layer["precision"] for layer in harness.layers_of(sbit)}


def pointwise(weights, shape=(1, 16, 12, 12)):
    nodes = [make_node("Conv", ["x", "w"], ["y"], "conv")]
    return harness.make_model(nodes, {"x": (np.float32, shape)}, ["y"], {"w": weights[..., None, None]})


def calibrated_error(model, arrays, x, folder):
    sbit = harness.convert(model, folder, *int8_flags(save_samples(arrays, folder)))
    return relative_error(harness.run(sbit, [x]).outputs, harness.run_onnxruntime(model, [x]))


def test_the_example_is_smaller_and_close_on_a_new_input(figure, figure_int8):
    x = figure_tensor()
    assert (
        1e-4 < relative_error(harness.run(figure_int8, [x]).outputs, harness.run(figure, [x]).outputs) < 0.03
    )
    assert figure_int8.stat().st_size < 0.5 * figure.stat().st_size


@pytest.mark.parametrize("folder", harness.model_folders(lambda folder: folder.info["benchmark"]))
def test_a_trained_model_is_close_on_a_new_picture(folder, converted, calibrated):
    found, wide = (harness.run(sbit(folder), [folder.tensor()]).outputs for sbit in (calibrated, converted))
    tensors = {name: output for name, output in wide.items() if output.size > 1}
    assert relative_error(found, tensors) < (0.2 if folder.name.startswith("pan_") else 0.1)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="emulates another x86-64 CPU")
def test_the_same_samples_give_the_same_bytes_on_any_host(tmp_path):
    model = harness.save_model(pointwise(noise(24, 16)), tmp_path)
    flags = int8_flags(save_samples([noise(1, 16, 12, 12, seed=seed) for seed in range(5)], tmp_path))
    oldest = [harness.require("qemu-x86_64", "install qemu-user"), "-cpu", "qemu64"]
    files = set()
    for prefix in [], ["taskset", "-c", "0"], oldest:
        harness.samebit("convert", model, "-o", tmp_path / "out.sbit", *flags, prefix=prefix)
        files.add((tmp_path / "out.sbit").read_bytes())
    assert len(files) == 1


def test_channels_of_very_different_ranges_get_scales_of_their_own(tmp_path):
    ranges = np.float32(10.0 ** np.linspace(-2, 2, 16))
    arrays = [noise(1, 16, 12, 12, seed=seed) * ranges[:, None, None] for seed in range(9)]
    assert calibrated_error(pointwise(noise(24, 16) / ranges), arrays[1:], arrays[0], tmp_path) < 0.02


def test_there_is_headroom_for_a_stronger_input(tmp_path):
    arrays = [
        np.random.default_rng(seed).uniform(-1, 1, (1, 16, 12, 12)).astype(np.float32) for seed in range(7)
    ]
    assert (
        calibrated_error(pointwise(noise(24, 16)), arrays[1:], arrays[0] * np.float32(1.09), tmp_path) < 0.01
    )


def test_bytes_pass_through_pools_resizes_and_concats(tmp_path):
    nodes = [
        make_node("Conv", ["x", "first"], ["a"]),
        make_node("MaxPool", ["a"], ["b"], kernel_shape=[2, 2], strides=[2, 2]),
        make_node("Resize", ["b", "", "scales"], ["c"], mode="nearest"),
        make_node("Conv", ["x", "second"], ["d"]),
        make_node("Concat", ["c", "d"], ["e"], axis=1),
        make_node("Conv", ["e", "last"], ["y"], pads=[1] * 4),
    ]
    weights = {"first": noise(16, 8, 1, 1), "second": noise(8, 8, 1, 1, seed=1), "last": noise(8, 24, 3, 3)}
    weights["scales"] = np.float32([1, 1, 2, 2])
    model = harness.make_model(nodes, {"x": (np.float32, [1, 8, 12, 12])}, ["y"], weights)
    arrays = [noise(1, 8, 12, 12, seed=seed) for seed in range(9)]
    assert calibrated_error(model, arrays[1:], arrays[0], tmp_path) < 0.03
    assert [layer["outputs"][0]["dtype"] for layer in harness.layers_of(tmp_path / "model.sbit")] == [
        "int8"
    ] * 6 + ["float32"]


@pytest.mark.parametrize("kind", ["ConvTranspose", "MatMul", "Gemm"])
def test_other_products_are_int8_too(kind, tmp_path):
    shape, weights = (
        ((1, 16, 6, 6), noise(16, 8, 2, 2)) if kind == "ConvTranspose" else ((40, 16), noise(16, 9))
    )
    nodes = [make_node(kind, ["x", "w"], ["y"], "product")]
    model = harness.make_model(nodes, {"x": (np.float32, shape)}, ["y"], {"w": weights})
    arrays = [noise(*shape, seed=seed) for seed in range(1, 10)]
    assert calibrated_error(model, arrays[1:], arrays[0], tmp_path) < 0.03
    assert precisions(tmp_path / "model.sbit")["product"] == "int8"


def test_rules_mix_precisions_and_may_name_a_depthwise_layer(figure, figure_samples, tmp_path):
    products = [layer for layer in harness.layers_of(figure) if layer["primitive"] == "Conv"]
    by_default = precisions(harness.convert(FIGURE, tmp_path, *int8_flags(figure_samples)))
    first, second, *_ = (layer["name"] for layer in products if by_default[layer["name"]] == "int8")
    thin = next(layer["name"] for layer in products if by_default[layer["name"]] == "fp32")
    wanted = {first: "fp32", second: "fp16", thin: "int8"}
    rules = [word for name, precision in wanted.items() for word in ("--layer", f"{name}={precision}")]
    sbit = harness.convert(FIGURE, tmp_path, *int8_flags(figure_samples), *rules)
    assert {name: precisions(sbit)[name] for name in wanted} == wanted
    x = figure_tensor()
    assert relative_error(harness.run(sbit, [x]).outputs, harness.run(figure, [x]).outputs) < 0.03


def test_images_and_arrays_calibrate_as_their_tensors_do(figure_samples, figure_int8, tmp_path):
    samebit.convert(FIGURE, tmp_path / "a.sbit", precision="int8", calibrate=map(figure_tensor, range(1, 7)))
    assert (tmp_path / "a.sbit").read_bytes() == figure_int8.read_bytes()
    picture = harness.FIGURE / "figure.png"
    colours = ["--mean", "127.5,127.5,127.5", "--std", "127.5,127.5,127.5"]
    np.save(
        tmp_path / "x.npy", np.float32(samebit.read_image(picture).transpose(2, 0, 1)[None] - 127.5) / 127.5
    )
    files = {
        harness.convert(FIGURE, tmp_path, *colours, *int8_flags(sample)).read_bytes()
        for sample in (picture, tmp_path / "x.npy")
    }
    assert len(files) == 1


@pytest.mark.parametrize(
    ("arrays", "words"),
    [
        ([noise(1, 16, 12, 12)] * 8, "only 1 different sample"),
        ([np.full((1, 16, 12, 12), level, np.float32) for level in range(6)], "constant"),
        ([np.full((1, 16, 12, 12), np.nan, np.float32)], "no sample gave it finite inputs"),
    ],
)
def test_poor_samples_draw_a_warning(arrays, words, tmp_path):
    model = harness.save_model(pointwise(noise(24, 16)), tmp_path)
    done = harness.samebit(
        "convert", model, "-o", tmp_path / "out.sbit", *int8_flags(save_samples(arrays, tmp_path))
    )
    assert words in done.stderr
    assert np.isfinite(harness.run(tmp_path / "out.sbit", [noise(1, 16, 12, 12)]).arrays[0]).all()


def test_flags_that_cannot_take_effect_are_refused(figure_samples, tmp_path):
    line = ["convert", FIGURE, "-o", tmp_path / "out.sbit"]
    assert "--calibrate FILE" in harness.refusal(*line, "--precision", "int8")
    assert "add --precision int8" in harness.refusal(*line, "--calibrate", figure_samples)
    assert "--fit is for" in harness.refusal(*line, "--fit", "crop")
    (tmp_path / "empty").mkdir()
    assert "empty" in harness.refusal(*line, *int8_flags(tmp_path / "empty"))
    (tmp_path / "plan.json").write_text(json.dumps({"converter": 3, "default": "int8"}))
    assert "converter 4" in harness.refusal(
        *line, "--plan", tmp_path / "plan.json", "--calibrate", figure_samples
    )
    assert not (tmp_path / "out.sbit").exists()
