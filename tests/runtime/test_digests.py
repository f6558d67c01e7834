"""The promise itself: one digest on every instruction set, thread count, compiler and architecture."""

import json
import platform
import subprocess

import numpy as np
import onnx
import pytest

import builds
import harness
import machine

THREAD_COUNTS = (1, 2, 3, 7)
# qemu takes some seconds for this much work. Larger models run under it only with --thorough.
MOST_EMULATED_FLOPS = 600e6

on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="emulates other CPUs from x86-64")
every_model = pytest.mark.parametrize("folder", harness.model_folders())
native_builds = pytest.mark.parametrize(
    "preset", ["sanitize", pytest.param("clang", marks=pytest.mark.thorough)]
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
    program = builds.program(preset, "convert_and_digest")
    emulator = [*builds.QEMU_AARCH64, "-cpu", "cortex-a53"]
    sbit = harness.convert(model, folder)
    digest = harness.run(sbit, [tensor]).digest
    onnx.save_tensor(onnx.numpy_helper.from_array(tensor), folder / "input.pb")
    for setting in settings or [()]:
        line = [*(emulator if preset == "aarch64" else []), program, model, folder / "other.sbit"]
        line += [*setting, folder / "input.pb"] if setting else []
        printed = subprocess.check_output(list(map(str, line)), text=True, timeout=harness.TIMEOUT_SECONDS)
        assert (folder / "other.sbit").read_bytes() == sbit.read_bytes()
        assert printed.split() == ([digest] if setting else []), setting


def test_example_on_each_instruction_set_and_thread_count(figure, isas):
    assert_one_digest(figure, figure_input(75, 53), ["reference", *isas])


@every_model
def test_model_on_each_instruction_set_and_thread_count(folder, isas, converted):
    assert_one_digest(converted(folder), folder.picture, isas)


def assert_example_is_the_same(preset, isas, folder):
    settings = [(isa, threads) for isa in isas for threads in THREAD_COUNTS]
    assert_same_as_release(preset, harness.FIGURE / "figure.onnx", figure_input(75, 53), settings, folder)


@native_builds
def test_example_in_another_build(preset, isas, tmp_path):
    assert_example_is_the_same(preset, isas, tmp_path)


@on_x86
def test_example_on_aarch64(tmp_path):
    assert_example_is_the_same("aarch64", ["scalar", "neon"], tmp_path)


@every_model
@native_builds
@pytest.mark.parametrize("isa", machine.each_instruction_set())
def test_model_in_another_build(preset, folder, isa, tmp_path):
    if (preset, isa) == ("sanitize", "scalar"):
        pytest.skip("the sanitizers check every element of the scalar kernels, so only the example runs")
    assert_same_as_release(preset, folder.onnx, folder.tensor(), [(isa, 2)], tmp_path)


@on_x86
@every_model
def test_model_converts_and_runs_on_aarch64(folder, converted, tmp_path, request):
    shape = ",".join(map(str, folder.shapes[0]))
    report = json.loads(
        harness.samebit("inspect", converted(folder), "--input-shape", shape, "--json").stdout
    )
    runs = report["flops"] <= MOST_EMULATED_FLOPS or request.config.getoption("--thorough")
    assert_same_as_release("aarch64", folder.onnx, folder.tensor(), [("neon", 2)] if runs else [], tmp_path)
    if not runs:
        pytest.skip("converts to the same file, but takes long to run under qemu; run ./dev test --thorough")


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
    assert f"{harness.bench_digest(sbit)} planned.sbit" in (golden / "digests.txt").read_text().splitlines()
