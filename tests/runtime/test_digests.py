"""The promise itself: one digest on every instruction set, thread count, compiler and architecture."""

import json
import platform
import subprocess

import numpy as np
import onnx
import pytest

import harness

THREAD_COUNTS = (1, 2, 3, 7)
# qemu takes some seconds for this much work. Larger models run under it only with --thorough.
MOST_EMULATED_FLOPS = 600e6

on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="emulates other CPUs from x86-64")
every_model = pytest.mark.parametrize("folder", harness.model_folders())
other_builds = pytest.mark.parametrize(
    "preset",
    ["sanitize", pytest.param("clang", marks=pytest.mark.thorough), pytest.param("aarch64", marks=on_x86)],
)


def figure_input(height, width):
    return np.random.default_rng(0).uniform(-1, 1, (1, 3, height, width)).astype(np.float32)


def assert_one_digest(sbit, tensor, isas):
    digests = {
        (isa, threads): harness.run(sbit, [tensor], "--isa", isa, "--threads", threads).digest
        for isa in isas
        for threads in THREAD_COUNTS
    }
    assert len(set(digests.values())) == 1, digests


def assert_same_as_release(preset, model, tensor, settings, folder):
    """Holds another build to the release build's file, and to its digest for each (isa, threads)."""
    program = harness.require(harness.ROOT / "build" / preset / "bin/convert_and_digest", "run ./dev test")
    emulator = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "-cpu", "cortex-a53"]
    sbit = harness.convert(model, folder)
    digest = harness.run(sbit, [tensor]).digest
    onnx.save_tensor(onnx.numpy_helper.from_array(tensor), folder / "input.pb")
    for setting in settings or [()]:
        line = [*(emulator if preset == "aarch64" else []), program, model, folder / "other.sbit"]
        line += [*setting, folder / "input.pb"] if setting else []
        printed = subprocess.check_output(list(map(str, line)), text=True, timeout=harness.TIMEOUT_SECONDS)
        assert (folder / "other.sbit").read_bytes() == sbit.read_bytes()
        assert printed.split() == ([digest] if setting else []), setting


def test_example_on_every_instruction_set_and_thread_count(figure):
    assert_one_digest(figure, figure_input(75, 53), ["reference", *harness.instruction_sets()])


@every_model
def test_model_on_every_instruction_set_and_thread_count(folder, converted):
    assert_one_digest(converted(folder), folder.picture, harness.instruction_sets())


@other_builds
def test_example_in_another_build(preset, tmp_path):
    isas = ["scalar", "neon"] if preset == "aarch64" else harness.instruction_sets()
    settings = [(isa, threads) for isa in isas for threads in THREAD_COUNTS]
    assert_same_as_release(preset, harness.FIGURE / "figure.onnx", figure_input(75, 53), settings, tmp_path)


@every_model
@other_builds
def test_model_in_another_build(preset, folder, converted, tmp_path, request):
    """A model that is too large to run under qemu is still converted there."""
    shape = ",".join(map(str, folder.shapes[0]))
    report = json.loads(
        harness.samebit("inspect", converted(folder), "--input-shape", shape, "--json").stdout
    )
    runs = report["flops"] <= MOST_EMULATED_FLOPS or request.config.getoption("--thorough")
    if preset == "aarch64":
        settings = [("neon", 2)] if runs else []
    else:
        runs_scalar = runs and preset != "sanitize"  # There, every element of it is checked.
        settings = [(isa, 2) for isa in harness.instruction_sets() if runs_scalar or isa != "scalar"]
    assert_same_as_release(preset, folder.onnx, folder.tensor(), settings, tmp_path)


@on_x86
@pytest.mark.parametrize(
    ("cpu", "best", "missing"),
    [
        ("qemu64", "scalar", "avx2"),  # No AVX, no FMA, not even SSE4.
        ("Haswell,-xsave", "scalar", "avx2"),  # AVX2 that the operating system has not enabled.
        ("Haswell", "avx2", "avx512"),
    ],
)
def test_one_binary_runs_on_older_x86_cpus(cpu, best, missing, figure, tmp_path):
    qemu = [harness.require("qemu-x86_64", "install qemu-user"), "-cpu", cpu]
    sbit = tmp_path / "emulated.sbit"
    harness.samebit("convert", harness.FIGURE / "figure.onnx", "-o", sbit, prefix=qemu)
    assert sbit.read_bytes() == harness.convert(harness.FIGURE / "figure.onnx", tmp_path).read_bytes()
    tensor = figure_input(35, 29)
    assert harness.run(sbit, [tensor], prefix=qemu).digest == harness.run(figure, [tensor]).digest

    bench = ["bench", sbit, "--input-shape", "1,3,8,8", "--seconds", 0, "--json"]
    assert json.loads(harness.samebit(*bench, prefix=qemu).stdout)["isa"] == best
    assert missing in harness.refusal(*bench, "--isa", missing, prefix=qemu)


def test_a_plan_keeps_converting_to_the_same_bits(tmp_path):
    golden = harness.ROOT / "tests/golden"
    sbit = harness.convert(golden / "planned.onnx", tmp_path, "--plan", golden / "planned.json")
    digest = json.loads(harness.samebit("bench", sbit, "--seconds", 0, "--json").stdout)["digest"]
    assert f"{digest} planned.sbit" in (golden / "digests.txt").read_text().splitlines()
