"""int8 and mixed files give one digest on every CPU."""

import platform
import subprocess

import onnx
import pytest

import builds
import harness
from samples import figure_tensor

on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="emulates other CPUs from x86-64")
# They have no dot product, sdot, and smmla.
each_core = pytest.mark.parametrize("core", ["cortex-a53", "cortex-a76", "max"])
float_models = harness.model_folders(lambda folder: folder.info["benchmark"])
every_model = pytest.mark.parametrize("folder", float_models + harness.model_folders(beside="quantized"))


@pytest.fixture(params=["int8", "mixed"])
def example(request, figure_int8, figure_samples, tmp_path):
    if request.param == "int8":
        return figure_int8
    rules = ["--precision", "fp16", "--layer", "*1*=int8", "--layer", "*2*=fp16-math", "--layer", "*3*=int8"]
    sbit = harness.convert(harness.FIGURE / "figure.onnx", tmp_path, *rules, "--calibrate", figure_samples)
    assert {layer["precision"] for layer in harness.layers_of(sbit)} >= {"int8", "fp16", "fp16-math"}
    return sbit


@pytest.fixture
def model(folder, calibrated, converted):
    return converted(folder) if folder.path.parent.name == "quantized" else calibrated(folder)


def assert_one_digest(sbit, tensor, isas):
    runs = (
        harness.run(sbit, [tensor], "--isa", isa, "--threads", threads) for isa in isas for threads in (1, 3)
    )
    assert len({run.digest for run in runs}) == 1


def assert_same_on(core, sbit, tensor, folder):
    onnx.save_tensor(onnx.numpy_helper.from_array(tensor), folder / "input.pb")
    program = [*builds.QEMU_AARCH64, "-cpu", core, builds.program("aarch64", "convert_and_digest")]
    line = [*program, sbit, "neon", 2, folder / "input.pb"]
    digest = subprocess.check_output(list(map(str, line)), text=True, timeout=harness.TIMEOUT_SECONDS)
    assert digest.strip() == harness.run(sbit, [tensor]).digest


def test_example_on_each_instruction_set(example, isas):
    assert_one_digest(example, figure_tensor(), ["reference", *isas])


@on_x86
@each_core
def test_example_on_arm(example, core, tmp_path):
    assert_same_on(core, example, figure_tensor(), tmp_path)


@every_model
def test_model_on_each_instruction_set(folder, model, isas):
    assert_one_digest(model, folder.tensor(), isas)


@on_x86
@pytest.mark.thorough
@each_core
@every_model
def test_model_on_arm(folder, model, core, tmp_path):
    assert_same_on(core, model, folder.tensor(), tmp_path)
