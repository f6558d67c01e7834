"""`validate` and `tune` ignore no flag, name the cause when their surroundings fail, and heed no locale."""

import os
import resource
import shutil
import subprocess
import sys

import numpy as np
import pytest
from onnx.helper import make_node

import harness
import samebit
from harness import refusal, validate

ONNX, PICTURE = harness.FIGURE / "figure.onnx", harness.FIGURE / "figure.png"


def save(folder, nodes, shape, constants=None):
    return harness.save_model(harness.make_model(nodes, {"x": ("float32", shape)}, ["y"], constants), folder)


@pytest.fixture
def tensor(tmp_path):
    np.save(tmp_path / "x.npy", np.random.default_rng(0).uniform(-1, 1, (1, 3, 64, 64)).astype("float32"))
    return tmp_path / "x.npy"


def test_an_input_shape_binds_a_converted_model(figure, tensor, tmp_path):
    line = [ONNX, "--model", figure, "--input-shape", "1,3,32,96"]
    for inputs in ([], ["--input", PICTURE], ["--input", PICTURE, "--fit", "crop"]):
        assert validate(*line, *inputs)["outputs"][0]["shape"][2:] == [32, 96]
    assert "x.npy gives [1, 3, 64, 64]" in refusal("validate", *line, "--input", tensor)
    fixed = harness.convert(ONNX, tmp_path, "--input-shape", "1,3,64,64")
    line = [ONNX, "--model", fixed, "--input", tensor, "--input-shape"]
    validate(*line, "1,3,64,64")
    assert "can change a fixed extent" in refusal("validate", *line, "1,3,32,96")
    assert 'no input "nothing"' in refusal("validate", *line, "nothing=1,3,64,64")


def test_a_converted_model_takes_no_precision(figure, tmp_path):
    (tmp_path / "plan.json").write_text("{}")
    for flags in (["--precision", "fp32"], ["--plan", tmp_path / "plan.json"]):
        assert "converted already" in refusal("validate", ONNX, "--model", figure, *flags)
    with pytest.raises(samebit.InvalidArgumentError, match="converted already"):
        samebit.validate(ONNX, model=figure, precision="fp32")


@pytest.mark.parametrize("command", ["validate", "tune", "run", "bench"])
def test_a_flag_with_nothing_to_act_on_is_named(command, figure, tensor, tmp_path):
    line = {
        "validate": [command, ONNX, "--std", 255],
        "tune": [command, ONNX, "--std", 255, "-o", tmp_path / "out.sbit"],
        "run": [command, figure, "-o", tmp_path / "out"],
        "bench": [command, figure, "--seconds", 0],
    }[command]
    for flags, idle in [
        (["-i", tensor, "--fit", "crop"], "--fit"),
        (["-i", PICTURE, "--fit", "crop", "--padding", 114], "--padding"),
        (["-i", tensor, "--numerics", "relaxed"], "--numerics relaxed"),
        (["-i", tensor, "--pipeline-cache", tmp_path / "cache"], "--pipeline-cache"),
    ]:
        assert f"warning: {idle} has no effect" in harness.samebit(*line, *flags).stderr
    assert (
        "no effect" not in harness.samebit(*line, "-i", PICTURE, "--fit", "letterbox", "--padding", 9).stderr
    )
    if command in ("run", "bench"):
        return  # They take no budget.
    assert "takes no number" in refusal(*line, "-i", tensor, "--kind", "mask=tensor:1")
    assert "--max-error applies to no output" in refusal(
        *line, "-i", tensor, "--kind", "labels", "--max-error", 1
    )


def test_colours_are_not_applied_to_a_tensor(tensor):
    (warning,) = validate(ONNX, "--input", tensor, "--mean", 127.5)["warnings"]
    assert "--mean, --std and --bgr have no effect" in warning


def test_python_names_an_idle_keyword(tmp_path):
    with pytest.warns(samebit.ConversionWarning, match="filter has no effect"):
        samebit.tune(ONNX, tmp_path / "out.sbit", PICTURE, std=255, filter="area")
    assert "filter has no effect" in str(samebit.validate(ONNX, PICTURE, std=255, fit="none", filter="area"))


def test_python_takes_names_and_paths_as_they_are(tmp_path, monkeypatch):
    nodes = [make_node("Conv", ["x", "w"], ["y=z"], "a=b")]
    constants = {"w": np.full((2, 1, 1, 1), 0.3, "float32")}
    model = harness.make_model(nodes, {"x": ("float32", [1, 1, 8, 8])}, ["y=z"], constants)
    source = harness.save_model(model, tmp_path)
    monkeypatch.chdir(tmp_path)
    np.save("x=1.npy", np.random.default_rng(0).random((1, 1, 8, 8), "float32"))
    options = {"kinds": {"y=z": "mask:0.1"}, "convolution": {"a=b": "direct"}, "min_agreement": 0.5}
    found = samebit.validate(source, "x=1.npy", layers={"a=b": "fp16"}, **options)
    assert found.passed and found.json["outputs"][0]["kind"] == "mask"
    assert samebit.tune(source, "out.sbit", "x=1.npy", **options)["outputs"][0]["kind"] == "mask"


@pytest.mark.parametrize(
    "limit", [{"max_error": -1}, {"max_error": np.nan}, {"min_agreement": np.float32(99)}]
)
def test_python_refuses_a_budget_that_is_out_of_range(limit, tmp_path):
    with pytest.raises(samebit.InvalidArgumentError, match=", but "):
        samebit.validate(ONNX, **limit)
    with pytest.raises(samebit.InvalidArgumentError, match=", but "):
        samebit.tune(ONNX, tmp_path / "out.sbit", PICTURE, **limit)


def test_only_python3_is_tried_unless_another_is_named(tmp_path):
    environment = os.environ | {"SAMEBIT_PYTHON": "", "PATH": str(tmp_path)}
    assert "which python3 cannot import" in refusal("validate", ONNX, env=environment)


def test_noise_that_cannot_run_the_model_asks_for_an_input(tmp_path):
    model = save(tmp_path, [make_node("Reshape", ["x", "rows"], ["y"])], ["n", "m"], {"rows": [-1, 7]})
    assert "Give a real input with --input" in refusal("validate", model)
    np.save(tmp_path / "x.npy", np.ones((1, 128), "float32"))
    assert "noise" not in refusal("validate", model, "--input", tmp_path / "x.npy")
    found = validate(save(tmp_path, [make_node("Log", ["x"], ["y"])], [64]), status=1)
    assert "Give a real input with --input" in found["details"][-1]


def with_files_up_to(size):
    """As on a full disk, a larger write fails."""
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


@pytest.mark.parametrize("size", [1000, 20000], ids=["for the input", "for the results"])
def test_a_full_temporary_folder_is_named(size, tmp_path):
    model = save(tmp_path, [make_node("Tile", ["x", "times"], ["y"])], [1000], {"times": [100]})
    (tmp_path / "full").mkdir()
    options = {"env": os.environ | {"TMPDIR": str(tmp_path / "full")}, "preexec_fn": with_files_up_to(size)}
    message = refusal("validate", model, **options)
    assert f"temporary folder {tmp_path}/full cannot hold" in message
    assert "File too large" in message and "set TMPDIR" in message
    assert not list((tmp_path / "full").glob("samebit-*"))
    message = refusal("validate", model, "--save-reference", tmp_path / "saved", **options)
    assert f"{tmp_path}/saved cannot hold" in message and "TMPDIR" not in message


def test_a_missing_temporary_folder_is_named(tmp_path):
    assert "set TMPDIR" in refusal("validate", ONNX, env=os.environ | {"TMPDIR": str(tmp_path / "nowhere")})


def test_tune_replaces_no_file_if_it_cannot_print_its_report(tensor, tmp_path):
    sbit, plan = tmp_path / "out.sbit", tmp_path / "plan.json"
    sbit.write_text("older")
    with open("/dev/full", "w") as full:
        line = [harness.COMMAND, "tune", ONNX, "-i", tensor, "-o", sbit, "--plan-out", plan]
        assert subprocess.run(line, stdout=full, stderr=subprocess.DEVNULL).returncode == 2
    assert sbit.read_text() == "older" and not plan.exists()


# Python, unlike the command, may have set the C library's locale before it calls samebit.
EVERY_REPORT = """
import locale, pathlib, sys, samebit
locale.setlocale(locale.LC_ALL, "")
print(locale.localeconv()["decimal_point"], flush=True)
onnx, picture = sys.argv[1:]
print(samebit.validate(onnx, picture, std=255.5, precision="fp16", max_error=1.5e-3, report="page.html"))
print(samebit.tune(onnx, "m.sbit", picture, std=255.5, max_error=1.5e-3, plan_out="plan.json"))
print(pathlib.Path("page.html").read_bytes(), pathlib.Path("plan.json").read_bytes(), flush=True)
for line in (
    ["inspect", "m.sbit"],
    ["run", "m.sbit", "-i", picture, "-o", "out"],
    ["tune", onnx, "-i", picture, "--std", "255.5", "--max-error", "0.0015", "-o", "m.sbit"],
    ["validate", onnx, "--model", "m.sbit", "-i", picture, "--all-layers"],
    ["validate", onnx, "--model", "m.sbit", "-i", picture, "--json"],
):
    assert samebit._native.run_command([word.encode() for word in line]) == 0
"""


def test_no_number_depends_on_the_locale(tmp_path):
    if not (shutil.which("localedef") and os.path.exists("/usr/share/i18n/locales/de_DE")):
        pytest.skip("needs the sources of locales; install the package locales")
    subprocess.run(["localedef", "-i", "de_DE", "-f", "ISO-8859-1", tmp_path / "de_DE"], check=True)

    def reports(name):
        environment = os.environ | {"LOCPATH": str(tmp_path), "LC_ALL": name}
        environment["PYTHONPATH"] = os.path.dirname(samebit.__path__[0])
        line = [sys.executable, "-c", EVERY_REPORT, ONNX, PICTURE]
        return subprocess.run(line, cwd=tmp_path, env=environment, capture_output=True, check=True).stdout

    plain, german = reports("C"), reports("de_DE")
    assert (plain[:1], german[:1]) == (b".", b",")
    assert plain[1:] == german[1:]
