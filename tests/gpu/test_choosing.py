"""The device "auto", and the advice for a GPU that emulates multiply-adds."""

import json
import os
import shlex
import subprocess
import sys

import numpy as np
import pytest
from lavapipe import on, settings
from onnx.helper import make_graph, make_node, make_tensor_value_info

import harness


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    """A folder with a Winograd, a depthwise and a 1×1 convolution, and an input."""
    folder = tmp_path_factory.mktemp("network")
    random = np.random.default_rng(0)
    shapes = {"a": (32, 32, 3, 3), "b": (32, 1, 3, 3), "c": (32, 32, 1, 1)}
    weights = {name: random.normal(size=shape).astype(np.float32) / 8 for name, shape in shapes.items()}
    nodes = [
        make_node("Conv", ["x", "a"], ["full"], "full", pads=[1] * 4),
        make_node("Conv", ["full", "b"], ["apart"], "apart", pads=[1] * 4, group=32),
        make_node("Conv", ["apart", "c"], ["y"], "mixed"),
    ]
    harness.convert(harness.make_model(nodes, {"x": (np.float32, [1, 32, None, 16])}, ["y"], weights), folder)
    np.save(folder / "x.npy", random.normal(size=(1, 32, 16, 16)).astype(np.float32))
    np.save(folder / "tall.npy", random.normal(size=(1, 32, 20, 16)).astype(np.float32))
    return folder


def run_auto(network, cache, stand_in, tensor="x.npy"):
    prefix = [*on(stand_in), f"XDG_CACHE_HOME={cache}"]
    found = harness.run(network / "model.sbit", [network / tensor], "--device", "auto", prefix=prefix)
    assert found.digest == harness.run(network / "model.sbit", [network / tensor]).digest
    assert f"the device is {found.report['device']} (" in found.stderr
    return found


def test_auto_times_each_device_once_and_takes_the_fastest(network, tmp_path):
    first = run_auto(network, tmp_path, "discrete")
    times = {
        device: float(first.stderr.partition(f"{device} took ")[2].split()[0])
        for device in ("cpu", "vulkan:0")
    }
    assert times[first.report["device"]] == min(times.values())
    (memory,) = (tmp_path / "samebit/devices").iterdir()
    assert str(memory) in first.stderr

    for device in times:
        memory.write_text(device)
        again = run_auto(network, tmp_path, "discrete")
        assert again.report["device"] == device and " took " not in again.stderr
        assert ("layers_on_cpu" in again.report) == (device != "cpu")
    for damaged in ("", "vulkan:7", "\0"):
        memory.write_text(damaged)
        assert " took " in run_auto(network, tmp_path, "discrete").stderr
    assert " took " in run_auto(network, tmp_path, "discrete", "tall.npy").stderr


@pytest.mark.parametrize(
    ("stand_in", "words"),
    [
        ("", "there is no GPU, only a software driver"),
        ("integrated truncating", "cannot give the CPU's bits"),
        ("integrated lost", "the GPU was lost"),
        ("integrated old", "samebit needs 1.1"),
    ],
)
def test_auto_says_why_it_passes_over_a_gpu(stand_in, words, network, tmp_path):
    found = run_auto(network, tmp_path, stand_in)
    assert found.report["device"] == "cpu" and words in found.stderr


def test_auto_neither_remembers_nor_insists_on_a_gpu_that_fails_in_a_run(network, tmp_path):
    np.save(network / "huge.npy", np.ones((1, 32, 2100, 16), np.float32))
    failed = run_auto(network, tmp_path, "integrated small", "huge.npy")
    assert "ran out of memory" in failed.stderr and not any((tmp_path / "samebit/devices").iterdir())
    assert "remembered in" in run_auto(network, tmp_path, "integrated").stderr
    next((tmp_path / "samebit/devices").iterdir()).write_text("vulkan:0")
    assert run_auto(network, tmp_path, "integrated truncating").report["device"] == "cpu"


def test_a_branch_that_is_not_taken_need_not_suit_the_inputs(tmp_path):
    def branch(weights):
        result = make_tensor_value_info(f"by_{weights}", 1, None)
        return make_graph([make_node("MatMul", ["x", weights], [result.name])], weights, [], [result])

    nodes = [make_node("If", ["is_long"], ["y"], then_branch=branch("long"), else_branch=branch("short"))]
    weights = {"long": np.ones((16, 4), np.float32), "short": np.ones((8, 4), np.float32)}
    model = harness.make_model(nodes, {"x": (np.float32, [1, None]), "is_long": (bool, [])}, ["y"], weights)
    sbit = harness.convert(model, tmp_path)
    np.savez(tmp_path / "inputs.npz", x=np.ones((1, 16), np.float32), is_long=True)
    flags = ["--input", tmp_path / "inputs.npz", "-o"]
    prefix = [*on("integrated"), f"XDG_CACHE_HOME={tmp_path}"]
    assert (
        " took " in harness.samebit("run", sbit, *flags, tmp_path, "--device", "auto", prefix=prefix).stderr
    )
    harness.samebit(
        "tune", tmp_path / "model.onnx", *flags, tmp_path / "tuned.sbit", "--target", "gpu-emulated"
    )


def test_auto_works_without_a_cache(network, tmp_path):
    (tmp_path / "file").touch()
    assert "cannot be remembered" in run_auto(network, tmp_path / "file", "integrated").stderr


def test_auto_in_python(network, tmp_path):
    script = f"""
import pathlib, numpy as np, samebit
def run():
    session = samebit.InferenceSession({str(network / "model.sbit")!r}, device="auto")
    assert session.choice == ""
    (output,) = session.run(None, {{"x": np.load({str(network / "x.npy")!r})}})
    assert f"the device is {{session.device.id}} " in session.choice
    return session.device.id, output.tobytes()
_, expected = run()
next(pathlib.Path({str(tmp_path)!r}).glob("samebit/devices/*")).write_text("vulkan:0")
assert run() == ("vulkan:0", expected)
"""
    environment = os.environ | settings("integrated") | {"XDG_CACHE_HOME": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "--target gpu-emulated" in done.stderr


@pytest.mark.parametrize("command", ["validate", "tune", "selftest"])
def test_commands_that_judge_a_device_refuse_auto(command, network, tmp_path):
    flags = [] if command == "selftest" else [network / "model.onnx", "--input", network / "x.npy"]
    flags += ["-o", tmp_path / "tuned.sbit"] if command == "tune" else []
    assert f"{command} needs a device by name" in harness.refusal(command, *flags, "--device", "auto")


@pytest.mark.parametrize("lowest", ["fp16", "int8"])
def test_the_advised_command_makes_a_file_that_needs_no_emulation(lowest, network, tmp_path):
    def advice(sbit, *flags):
        found = harness.run(sbit, [network / "x.npy"], "--device", "vulkan", *flags, prefix=on("integrated"))
        return found.stderr.partition("run: samebit ")[2].partition("\n")[0]

    assert advice(network / "model.sbit", "--numerics", "relaxed") == ""
    # Plain fp16 is not enough, because of its Winograd layer.
    command = advice(harness.convert(network / "model.onnx", tmp_path, "--precision", "fp16"))
    tuned, plan = tmp_path / "tuned.sbit", tmp_path / "plan.json"
    names = {"MODEL.onnx": network / "model.onnx", "SAMPLES": network / "x.npy", "MODEL.sbit": tuned}
    flags = ["--lowest", lowest, "--max-error", "0.1", "--plan-out", plan]
    harness.samebit(*(names.get(word, word) for word in shlex.split(command)), *flags)

    layers = {layer["name"]: layer for layer in harness.layers_of(tuned) if layer["primitive"] == "Conv"}
    assert [layers[name]["precision"] for name in ("full", "apart", "mixed")] == [lowest, "fp16", lowest]
    assert "winograd" not in json.dumps(layers)
    assert advice(tuned) == ""
    assert (
        harness.convert(network / "model.onnx", tmp_path, "--plan", plan).read_bytes() == tuned.read_bytes()
    )


@pytest.mark.parametrize("lowest", ["fp16", "int8"])
def test_that_target_spends_its_budget_on_fp16_first_and_warns_of_what_is_left(lowest, network, tmp_path):
    def tune(budget):
        flags = ["--input", network / "x.npy", "-o", tmp_path / "tuned.sbit", "--max-error", budget]
        done = harness.samebit(
            "tune", network / "model.onnx", *flags, "--target", "gpu-emulated", "--lowest", lowest
        )
        return {layer["precision"] for layer in harness.layers_of(tmp_path / "tuned.sbit")}, done.stderr

    precisions, messages = tune(0.002)
    assert precisions == {"fp16"} and "still need emulation" not in messages
    precisions, messages = tune(0.00045)
    assert precisions == {"fp16", "fp32"} and "still need emulation" in messages


def test_that_target_refuses_fp16_math(network, tmp_path):
    flags = ["--input", network / "x.npy", "-o", tmp_path / "tuned.sbit", "--target", "gpu-emulated"]
    assert "emulate fp16-math" in harness.refusal(
        "tune", network / "model.onnx", *flags, "--lowest", "fp16-math"
    )
