"""`samebit tune --lowest int8`: the budget, the targets, and the plan that carries the calibration."""

import json
import os
import subprocess
import warnings

import onnx
import pytest

import harness
import samebit
from samples import figure_tensor, write_figure_samples

FIGURE = harness.FIGURE / "figure.onnx"


def tune(samples, folder, *flags):
    files = ["-o", folder / "tuned.sbit", "--plan-out", folder / "plan.json"]
    return harness.samebit("tune", FIGURE, "--lowest", "int8", "--input", samples, *files, *flags)


@pytest.fixture(scope="module")
def tuned(figure_samples, tmp_path_factory):
    """A folder with a file and a plan that mix precisions, and the report."""
    folder = tmp_path_factory.mktemp("tuned")
    return folder, json.loads(tune(figure_samples, folder, "--max-error", 0.015, "--json").stdout)


def test_each_sample_is_within_the_budget(tuned, figure_samples):
    folder, report = tuned
    assert report["layer_counts"]["int8"] > 0
    assert report["kept"]
    assert any(not plan["within_budget"] for plan in report["tried"])
    assert report["tried"][-1]["estimated_time"] < 1
    harness.validate(
        FIGURE, "--model", folder / "tuned.sbit", "--input", figure_samples, "--max-error", 0.015
    )


def test_a_looser_budget_saves_more_time(tuned, figure_samples, tmp_path):
    loose = json.loads(tune(figure_samples, tmp_path, "--max-error", 0.5, "--json").stdout)
    assert loose["tried"][-1]["estimated_time"] < tuned[1]["tried"][-1]["estimated_time"]


def test_the_plan_rebuilds_the_file_without_samples(tuned, tmp_path):
    folder, _ = tuned
    assert (
        harness.convert(FIGURE, tmp_path, "--plan", folder / "plan.json").read_bytes()
        == (folder / "tuned.sbit").read_bytes()
    )


def test_a_plan_for_other_weights_or_with_damaged_numbers_is_refused(tuned, tmp_path):
    plan, model = tuned[0] / "plan.json", onnx.load(FIGURE)
    for tensor in model.graph.initializer:
        if len(tensor.dims) == 4:
            tensor.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(tensor) * 2, tensor.name))
    output = ["-o", tmp_path / "out.sbit"]
    assert "does not fit" in harness.refusal(
        "convert", harness.save_model(model, tmp_path), "--plan", plan, *output
    )
    for key, value, words in (
        ("weights", "0g", "damaged"),
        ("weights", "00", "does not fit"),
        ("scale", 1, "damaged"),
    ):
        damaged = json.loads(plan.read_text())
        damaged["calibration"][0][key] = value
        (tmp_path / "plan.json").write_text(json.dumps(damaged))
        assert words in harness.refusal("convert", FIGURE, "--plan", tmp_path / "plan.json", *output)


def test_only_a_target_with_fp16_arithmetic_gets_it(figure_samples, tmp_path):
    done = tune(figure_samples, tmp_path, "--max-error", 0.015, "--target", "X86")
    assert "estimated time on x86" in done.stdout
    assert "@ was chosen" in done.stdout
    assert "fp16-math" not in {layer["precision"] for layer in harness.layers_of(tmp_path / "tuned.sbit")}


def test_bad_targets_are_refused(figure_samples, tmp_path):
    line = ["tune", FIGURE, "--input", figure_samples, "-o", tmp_path / "out.sbit", "--target"]
    assert "needs --lowest int8" in harness.refusal(*line, "x86")
    assert "armv8.2" in harness.refusal(*line, "arm", "--lowest", "int8")


def test_python_gives_the_same_file(tuned, tmp_path):
    samples = map(figure_tensor, range(1, 7))
    with warnings.catch_warnings(action="ignore", category=samebit.ConversionWarning):
        samebit.tune(FIGURE, tmp_path / "out.sbit", samples, lowest="int8", target="armv8.2", max_error=0.015)
    assert (tmp_path / "out.sbit").read_bytes() == (tuned[0] / "tuned.sbit").read_bytes()


def test_memory_does_not_grow_with_the_samples(tmp_path):
    def peak_bytes(count):
        samples = write_figure_samples(tmp_path / str(count), count)
        flags = ["--lowest", "int8", "--max-error", "0.5", "--input", samples, "-o", tmp_path / "out.sbit"]
        process = subprocess.Popen([harness.COMMAND, "tune", FIGURE, *flags], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = status
        assert status == 0
        return usage.ru_maxrss * 1024

    # The further inputs alone take 14 MB.
    assert peak_bytes(80) - peak_bytes(10) < 4e6
