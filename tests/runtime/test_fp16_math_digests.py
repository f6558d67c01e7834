"""fp16-math, as the converter now chooses it, gives one digest on every CPU."""

import platform
import subprocess

import numpy as np
import onnx
import pytest

import builds
import harness

on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="emulates other CPUs from x86-64")
# A Cortex-A53 has no fp16 arithmetic, and a Cortex-A76 has.
each_core = pytest.mark.parametrize("core", ["cortex-a53", "cortex-a76"])


def assert_same_on(core, model, tensor, isas, folder):
    onnx.save_tensor(onnx.numpy_helper.from_array(tensor), folder / "input.pb")
    program = [*builds.QEMU_AARCH64, "-cpu", core, builds.program("aarch64", "convert_and_digest")]
    line = [*program, "*=fp16-math", model, folder / "arm.sbit", "neon", 2, folder / "input.pb"]
    digest = subprocess.check_output(list(map(str, line)), text=True, timeout=harness.TIMEOUT_SECONDS).strip()
    assert {harness.run(folder / "arm.sbit", [tensor], "--isa", isa).digest for isa in isas} == {digest}


@on_x86
@each_core
def test_example(core, isas, tmp_path):
    tensor = np.random.default_rng(0).uniform(-1, 1, (1, 3, 75, 53)).astype(np.float32)
    assert_same_on(core, harness.FIGURE / "figure.onnx", tensor, ["reference", *isas], tmp_path)


@on_x86
@pytest.mark.thorough
@each_core
@pytest.mark.parametrize("folder", harness.model_folders())
def test_model(folder, core, tmp_path):
    assert_same_on(core, folder.onnx, folder.tensor(), ["auto"], tmp_path)
