"""`samebit tune`: budgets, the known ways in which fp16 breaks a model, samples and the plan."""

import json

import numpy as np
import pytest
from onnx.helper import make_node

import harness
import samebit

FIGURE = harness.FIGURE / "figure.onnx"
PICTURE = harness.FIGURE / "figure.png"
IMAGE_FLAGS = ["--mean", "127.5,127.5,127.5", "--std", "127.5,127.5,127.5"]


def noise(*shape, seed=0):
    return np.random.default_rng(seed).uniform(-1, 1, shape).astype(np.float32)


def tune(model, samples, folder, *flags):
    """The report and the .sbit file. A sample is an array or a path."""
    paths = []
    for number, sample in enumerate(samples):
        paths.append(folder / f"{number}.npy" if isinstance(sample, np.ndarray) else sample)
        if isinstance(sample, np.ndarray):
            np.save(paths[-1], sample)
    sbit = folder / "tuned.sbit"
    done = harness.samebit(
        "tune", harness.save_model(model, folder), "--input", *paths, "-o", sbit, "--json", *flags
    )
    return json.loads(done.stdout) | {"stderr": done.stderr}, sbit


def worst_error(outputs, reference):
    return max(harness.error(outputs[name], expected) for name, expected in reference.items())


def between_products(steps, constants, gain=1.0, result="z"):
    """x -> MatMul -> h -> `steps`, written as "z = Div h norm" -> MatMul -> y."""
    nodes = []
    for step in ["h = MatMul x first", *steps, f"y = MatMul {result} last"]:
        name, _, kind, *inputs = step.split()
        nodes.append(
            make_node(kind, inputs, [name], name, **({"axes": [-1]} if kind == "ReduceMean" else {}))
        )
    weights = {"first": noise(32, 64, seed=1) * np.float32(gain), "last": noise(64, 8, seed=2), "axis": [-1]}
    numbers = {name: np.float32(value) for name, value in constants.items()}
    return harness.make_model(nodes, {"x": (np.float32, [6, 32])}, ["y"], weights | numbers)


SCALE_NORM = [
    "squares = Mul h h",
    "sum = ReduceSum squares axis",
    "safe = Add sum eps",
    "norm = Sqrt safe",
    "z = Div h norm",
]
LAYER_NORM = [
    "mean = ReduceMean h",
    "centred = Sub h mean",
    "squares = Pow centred two",
    "variance = ReduceMean squares",
    "safe = Add variance eps",
    "deviation = Sqrt safe",
    "z = Div centred deviation",
]
SOFTMAX = ["powers = Exp h", "sum = ReduceSum powers axis", "z = Div powers sum"]
OVERFLOWS = {
    "scale_norm": (between_products(SCALE_NORM, {"eps": 1e-5}, gain=100), "sum"),
    "layer_norm": (between_products(LAYER_NORM, {"eps": 1e-5, "two": 2}, gain=200), "squares"),
    "softmax": (between_products(SOFTMAX, {}, gain=5), "sum"),
}


def run_unprotected(model, x, precision, folder):
    """The first converter leaves a norm that is spelled out at the precision that it is given."""
    (folder / "plain.json").write_text(json.dumps({"converter": 1, "default": precision}))
    return harness.convert_and_run(model, [x], ["--plan", folder / "plain.json"])


@pytest.mark.parametrize("lowest", ["fp16", "fp16-math"])
@pytest.mark.parametrize("name", OVERFLOWS)
def test_an_overflow_is_found_and_mended(name, lowest, tmp_path):
    (model, culprit), x = OVERFLOWS[name], noise(6, 32)
    reference = harness.run_onnxruntime(model, [x])
    assert worst_error(run_unprotected(model, x, lowest, tmp_path).outputs, reference) > 0.5
    report, sbit = tune(model, [x], tmp_path, "--lowest", lowest)
    assert worst_error(harness.run(sbit, [x]).outputs, reference) <= 1e-2
    why = {layer["name"]: layer["why"] for layer in report["kept"]}[culprit]
    assert ("beyond fp16's largest number" if name == "softmax" else "squares, which overflow") in why
    assert report["layer_counts"][lowest] >= 1


def test_a_tiny_epsilon_is_protected_though_no_sample_needs_it(tmp_path):
    model, blank = between_products(SCALE_NORM, {"eps": 1e-20}), np.zeros((6, 32), np.float32)
    assert np.isnan(run_unprotected(model, blank, "fp16", tmp_path).arrays[0]).all()
    report, sbit = tune(model, [noise(6, 32)], tmp_path)
    assert (harness.run(sbit, [blank]).arrays[0] == 0).all()
    assert "safe" in {layer["name"] for layer in report["kept"]}


def test_headroom_covers_an_input_larger_than_the_samples(tmp_path):
    steps = ["sizes = Abs h", "sum = ReduceSum sizes axis", "z = Div h sum"]
    model, x = between_products(steps, {}, gain=400), noise(6, 32)

    def error(sbit, x):
        return worst_error(harness.run(sbit, [x]).outputs, harness.run_onnxruntime(model, [x]))

    plain = harness.convert(model, tmp_path, "--precision", "fp16")
    assert error(plain, x) < 1e-2 < error(plain, x * 2)
    assert error(tune(model, [x], tmp_path)[1], x * 2) < 1e-2


def test_coordinates_above_2048_keep_their_fractions(tmp_path):
    nodes = [
        make_node("MatMul", ["x", "w"], ["offsets"]),
        make_node("Add", ["offsets", "anchors"], ["centres"]),
        make_node("Concat", ["centres", "offsets"], ["boxes"], axis=1),
    ]
    constants = {"w": noise(32, 2), "anchors": noise(6, 2) * 900 + 3000}
    model, x = harness.make_model(nodes, {"x": (np.float32, [6, 32])}, ["boxes"], constants), noise(6, 32)
    exact = harness.run_onnxruntime(model, [x])["boxes"]
    assert np.abs(harness.convert_and_run(model, [x], ["--precision", "fp16"]).arrays[0] - exact).max() > 0.5
    report, sbit = tune(model, [x], tmp_path)
    assert np.abs(harness.run(sbit, [x]).arrays[0] - exact).max() < 0.01
    assert report["layer_counts"] == {"fp32": 2, "fp16": 1}


def test_a_tight_budget_is_met_and_its_plan_makes_the_same_file(figure, tmp_path):
    reference = harness.run(figure, [PICTURE]).outputs
    plain = harness.convert(FIGURE, tmp_path, *IMAGE_FLAGS, "--precision", "fp16")
    budget = worst_error(harness.run(plain, [PICTURE]).outputs, reference) / 2
    plan = tmp_path / "plan.json"
    report, sbit = tune(FIGURE, [PICTURE], tmp_path, *IMAGE_FLAGS, "--max-error", budget, "--plan-out", plan)
    error = worst_error(harness.run(sbit, [PICTURE]).outputs, reference)
    assert 0 < error <= budget
    assert error == pytest.approx(max(output["error"] for output in report["outputs"]))
    assert report["layer_counts"]["fp32"] > 0 < report["layer_counts"]["fp16"]
    assert all(layer["why"] for layer in report["kept"])
    assert "Measuring each layer's effect" in report["stderr"]
    assert harness.convert(FIGURE, tmp_path, *IMAGE_FLAGS, "--plan", plan).read_bytes() == sbit.read_bytes()

    again = samebit.tune(
        FIGURE,
        tmp_path / "python.sbit",
        PICTURE,
        max_error=budget,
        mean=[127.5] * 3,
        std=[127.5] * 3,
        threads=1,
    )
    assert again["kept"] == report["kept"]
    assert (tmp_path / "python.sbit").read_bytes() == sbit.read_bytes()


RELU = between_products(["z = Relu h"], {})


def test_a_keypoint_budget_is_met(tmp_path):
    x, model = noise(6, 32), between_products(["z = Relu h"], {}, gain=40)
    exact = harness.run_onnxruntime(model, [x])["y"]

    def shift(sbit):
        return np.linalg.norm((harness.run(sbit, [x]).arrays[0] - exact).reshape(-1, 2), axis=1).max()

    limit = shift(harness.convert(model, tmp_path, "--precision", "fp16")) * 0.95
    _, sbit = tune(model, [x], tmp_path, "--kind", "coordinates:2", "--max-keypoint-shift", limit)
    assert 0 < shift(sbit) <= limit


def test_a_limit_binds_an_output_that_is_empty_on_the_first_sample(tmp_path):
    nodes = [
        make_node("Relu", ["x"], ["positive"]),
        make_node("NonZero", ["positive"], ["found"]),
        make_node("Transpose", ["found"], ["rows"]),
        make_node("Cast", ["rows"], ["points"], to=1),
    ]
    model = harness.make_model(nodes, {"x": (np.float32, [4, 4])}, ["points"])
    samples = [-np.abs(noise(4, 4)), noise(4, 4)]
    report, _ = tune(model, samples, tmp_path, "--kind", "coordinates:2", "--max-keypoint-shift", 0.25)
    assert report["outputs"][0]["max_keypoint_shift"] == 0.25


def test_an_agreement_budget_keeps_close_scores_apart(tmp_path):
    nodes = [
        make_node("Conv", ["x", "w"], ["features"]),
        make_node("Conv", ["features", "v", "b"], ["logits"]),
    ]
    constants = {"w": noise(8, 3, 1, 1), "v": noise(2, 8, 1, 1), "b": np.float32([500, 500])}
    model = harness.make_model(nodes, {"x": (np.float32, [1, 3, 32, 32])}, ["logits"], constants)
    x = noise(1, 3, 32, 32)
    exact = harness.run_onnxruntime(model, [x])["logits"]
    _, sbit = tune(model, [x], tmp_path, "--max-error", 0.01)
    assert harness.label_agreement(harness.run(sbit, [x]).arrays[0], exact) < 0.99
    _, sbit = tune(model, [x], tmp_path, "--min-agreement", 0.99)
    assert harness.label_agreement(harness.run(sbit, [x]).arrays[0], exact) >= 0.99


def test_samples_are_held_back_and_one_that_fails_is_fitted_too(tmp_path):
    model, samples = between_products(SOFTMAX, {}, gain=0.5), [noise(6, 32, seed=seed) for seed in range(4)]
    report, _ = tune(model, samples, tmp_path)
    assert (report["samples"], report["held_back"], report["kept"]) == (4, 1, [])
    samples[3] *= 8
    report, sbit = tune(model, samples, tmp_path)
    assert report["held_back"] == 0
    assert "held back showed" in report["stderr"]
    assert (
        worst_error(harness.run(sbit, samples[3:]).outputs, harness.run_onnxruntime(model, samples[3:]))
        <= 1e-2
    )


def test_samples_come_from_folders_and_by_name(tmp_path):
    inputs = {"a": (np.float32, [4]), "b": (np.float32, [4])}
    model = harness.make_model([make_node("Add", ["a", "b"], ["y"])], inputs, ["y"])
    (tmp_path / "many").mkdir()
    (tmp_path / "many/notes.txt").write_text("not a sample")
    for seed in range(3):
        np.save(tmp_path / f"many/{seed}.npy", noise(4, seed=seed))
    many, one = f"a={tmp_path}/many", f"b={tmp_path}/many/0.npy"
    assert tune(model, [many, one], tmp_path)[0]["samples"] == 3
    line = ["tune", tmp_path / "model.onnx", "-o", tmp_path / "out.sbit", "--input", many]
    assert 'lacks input "b"' in harness.refusal(*line)
    assert "2 files for 3 samples" in harness.refusal(*line, one, one)
    arrays = [{"b": noise(4), "a": noise(4, seed=seed)} for seed in range(2)]
    assert samebit.tune(tmp_path / "model.onnx", tmp_path / "out.sbit", arrays)["samples"] == 2


def test_a_budget_that_cannot_be_met_writes_nothing(tmp_path):
    model, sbit, plan = harness.save_model(RELU, tmp_path), tmp_path / "out.sbit", tmp_path / "plan.json"
    np.save(tmp_path / "x.npy", noise(6, 32))
    sbit.write_text("older")
    line = ["tune", model, "--input", tmp_path / "x.npy", "-o", sbit, "--plan-out", plan]
    assert "allows no layer" in harness.samebit(*line, "--max-error", "1e-6", status=1).stderr
    with pytest.raises(samebit.BudgetError):
        samebit.tune(model, sbit, noise(6, 32), max_error=0, plan_out=plan)
    assert "applies to no output" in harness.refusal(*line, "--max-keypoint-shift", 1)
    assert "fp16, fp16-math or int8" in harness.refusal(*line, "--lowest", "fp32")
    assert sbit.read_text() == "older"
    assert not plan.exists()


SUFFERERS = {"bodypix_mnv1_050_s16_dynamic": 1e-2, "pan_skin_clothes_hair_512": 3e-2}


@pytest.mark.parametrize("folder", harness.model_folders(lambda folder: folder.name in SUFFERERS))
def test_a_model_that_suffers_under_fp16_is_mended(folder, converted, tmp_path):
    x, budget = folder.tensor(), SUFFERERS[folder.name]
    reference = harness.run_onnxruntime(folder.onnx, [x])
    assert (
        worst_error(harness.convert_and_run(folder.onnx, [x], ["--precision", "fp16"]).outputs, reference)
        > budget
    )
    _, sbit = tune(folder.onnx, [x], tmp_path, "--max-error", budget)
    assert worst_error(harness.run(sbit, [x]).outputs, reference) <= budget
    assert sbit.stat().st_size <= 0.6 * converted(folder).stat().st_size
