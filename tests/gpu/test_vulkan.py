"""The Vulkan back end, on lavapipe and on the devices that vulkan_stand_in.cpp makes of it."""

import json
import os
import platform
import subprocess
import sys

import numpy as np
import pytest
from lavapipe import DEVICE, EDGE_GPU, assert_cpu_digest, assert_validated, on, run_unit_tests, settings
from onnx.helper import make_node

import builds
import harness
import heads
import samebit
from samples import figure_tensor

# Larger models run only with --thorough: lavapipe emulates each multiply-add, and compiles slowly.
SMALL_MODELS = ("mediapipe_face_mesh", "mediapipe_selfie_256", "sinet_portrait_320")

on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="the stand-in flushes only on x86-64")


@pytest.mark.parametrize(
    "source", ["copies", "expressions", "half", "int8", "products", "reductions", "resampling"]
)
@pytest.mark.parametrize(
    ("stand_in", "share"), [(None, "0/13"), (EDGE_GPU, "6/13")], ids=["lavapipe", "edge"]
)
def test_kernel_trials(stand_in, share, source):
    run_unit_tests("test_kernels", stand_in, share, f"--source-file=*/{source}_test.cpp")


@on_x86
def test_kernel_trials_on_a_flushing_device():
    run_unit_tests("test_kernels", "flushing", "3/13", "--source-file=*/expressions_test.cpp")


@pytest.mark.thorough
@pytest.mark.parametrize("stand_in", [None, EDGE_GPU], ids=["lavapipe", "edge"])
def test_every_kernel_trial(stand_in):
    run_unit_tests("test_kernels", stand_in, "0/1")


def test_a_planned_run_allocates_nothing():
    # The validation layer would allocate.
    environment = os.environ | settings("") | {"SAMEBIT_DEVICE": "vulkan", "GALLIVM_PERF": "nopt"}
    line = [
        builds.program("release", "test_session"),
        "--test-case=a run at a planned shape allocates nothing",
    ]
    done = subprocess.run(line, env=environment, capture_output=True, text=True)
    assert done.returncode == 0 and " 1 passed" in done.stdout, done.stdout


def test_sessions():
    run_unit_tests("test_session", EDGE_GPU, "0/29", "--source-file=*/session_test.cpp,*/networks_test.cpp")


@pytest.mark.thorough
@pytest.mark.parametrize("stand_in", [None, EDGE_GPU], ids=["lavapipe", "edge"])
def test_golden_files(stand_in):
    run_unit_tests("test_session", stand_in, "0/1", "--test-case=every golden file gives its digest")


@pytest.mark.parametrize("stand_in", [pytest.param(None, marks=pytest.mark.thorough), "integrated", EDGE_GPU])
def test_shapes_that_only_a_gpu_minds(stand_in):
    run_unit_tests("test_gpu", stand_in, None)


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
@pytest.mark.parametrize("folder", harness.model_folders())
def test_model(folder, precision, tmp_path, request):
    if folder.name not in SMALL_MODELS and not request.config.getoption("--thorough"):
        pytest.skip("takes long on lavapipe; run ./dev test --thorough")
    sbit = harness.convert(folder.onnx, tmp_path, "--precision", precision)
    on_cpu = assert_cpu_digest(sbit, folder.tensor(), tmp_path)
    assert on_cpu == [] or not folder.info["benchmark"]


@pytest.mark.thorough
@pytest.mark.parametrize("folder", harness.model_folders(beside="people"))
def test_model_of_people_stays_on_the_device(folder, tmp_path):
    assert assert_cpu_digest(harness.convert(folder.onnx, tmp_path), folder.tensor(), tmp_path) == []


@pytest.mark.parametrize("others", ["fp16-math", "fp32"], ids=["fp16-math", "mixed"])
@pytest.mark.parametrize("folder", harness.model_folders(lambda folder: folder.name in SMALL_MODELS))
def test_small_model_in_fp16_math(folder, others, tmp_path, request):
    if folder.name != SMALL_MODELS[0] and not request.config.getoption("--thorough"):
        pytest.skip("takes long on lavapipe; run ./dev test --thorough")
    rules = ["--layer", "op:Conv=fp16-math", "--layer", "*1*=fp16"] if others == "fp32" else []
    sbit = harness.convert(folder.onnx, tmp_path, "--precision", others, *rules)
    assert assert_cpu_digest(sbit, folder.tensor(), tmp_path) == []


def test_example_in_int8(figure_int8, tmp_path):
    assert assert_cpu_digest(figure_int8, figure_tensor(), tmp_path) == []


@pytest.mark.parametrize("folder", harness.model_folders(lambda folder: folder.info["benchmark"]))
def test_model_in_int8(folder, calibrated, tmp_path, request):
    if folder.name != SMALL_MODELS[0] and not request.config.getoption("--thorough"):
        pytest.skip("takes long on lavapipe; run ./dev test --thorough")
    assert assert_cpu_digest(calibrated(folder), folder.tensor(), tmp_path) == []


@pytest.mark.thorough
@pytest.mark.parametrize("folder", harness.model_folders(beside="quantized"))
def test_model_that_others_quantized(folder, tmp_path):
    on_cpu = assert_cpu_digest(harness.convert(folder.onnx, tmp_path), folder.tensor(), tmp_path)
    assert not any(layer.startswith("Conv") for layer in on_cpu)


@pytest.mark.thorough
@pytest.mark.parametrize("name", ["pointrend_logits_dynamic", "deeplabv3p_logits_dynamic", "tinypose"])
def test_export_at_a_small_size(name, tmp_path):
    folder = harness.ModelFolder(harness.CACHE / "exports" / name)
    if not folder.onnx.exists():
        pytest.skip(f"run ./dev exports {name}")
    tensor = folder.tensor([1, 3, 64, 96] if "dynamic" in name else None)
    assert_cpu_digest(harness.convert(folder.onnx, tmp_path), tensor, tmp_path)


def test_a_large_layer_is_cut_into_submissions_that_a_small_gpu_finishes(tmp_path):
    random = np.random.default_rng(0)
    weights = {"w": random.normal(size=(1024, 64)).astype(np.float32)}
    x = random.normal(size=(1021, 1024)).astype(np.float32)
    nodes = [make_node("MatMul", ["x", "w"], ["y"])]
    sbit = harness.convert(harness.make_model(nodes, {"x": (np.float32, x.shape)}, ["y"], weights), tmp_path)
    assert assert_cpu_digest(sbit, x, tmp_path, "integrated impatient") == []
    # A discrete GPU is trusted with all of it.
    command = ["run", sbit, "--input", tmp_path / "x.npy", "-o", tmp_path, "--device", "vulkan"]
    assert "the GPU was lost" in harness.refusal(*command, prefix=on("discrete impatient"))


def test_the_window_of_a_pool_counts_towards_a_submission(tmp_path):
    # Its 127 work groups would be one submission if only their results counted.
    x = np.random.default_rng(0).normal(size=(1, 2, 110, 110)).astype(np.float32)
    nodes = [make_node("AveragePool", ["x"], ["y"], kernel_shape=[101, 101], pads=[40] * 4)]
    sbit = harness.convert(harness.make_model(nodes, {"x": (np.float32, x.shape)}, ["y"]), tmp_path)
    assert assert_cpu_digest(sbit, x, tmp_path, "integrated broadcom impatient") == []


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """A folder with a model of two layers, of which the second has no shader, and two inputs."""
    folder = tmp_path_factory.mktemp("tiny")
    nodes = [
        make_node("Conv", ["x", "w"], ["a"], "conv"),
        make_node("CumSum", ["a", "axis"], ["y"], "running"),
    ]
    random = np.random.default_rng(0)
    constants = {"w": random.normal(size=(5, 3, 1, 1)).astype(np.float32), "axis": np.int64(3)}
    model = harness.make_model(nodes, {"x": (np.float32, [1, 3, None, None])}, ["y"], constants)
    x = random.normal(size=(1, 3, 6, 7)).astype(np.float32)
    np.save(folder / "x.npy", x)
    np.save(folder / "subnormal.npy", x * np.float32(2.0**-127))
    harness.convert(model, folder)
    return folder


def run_tiny(tiny, tmp_path, *flags):
    return ["run", tiny / "model.sbit", "--input", tiny / "x.npy", "-o", tmp_path / "out", *flags]


def test_layers_on_the_cpu_work_beside_memory_that_is_not_cached(tiny, tmp_path):
    on_cpu = assert_cpu_digest(tiny / "model.sbit", np.load(tiny / "x.npy"), tmp_path, "integrated uncached")
    assert on_cpu == ['CumSum "running"']


def test_commands_show_where_each_layer_ran(tiny, tmp_path):
    assert assert_cpu_digest(tiny / "model.sbit", np.load(tiny / "x.npy"), tmp_path) == ['CumSum "running"']
    flags = ["--input", tiny / "x.npy", "--device", DEVICE, "--layers", "--seconds", 0, "--json"]
    report = json.loads(harness.samebit("bench", tiny / "model.sbit", *flags, prefix=on()).stdout)
    places = {(layer["name"], layer["device"]) for layer in report["layers"] if layer["kernel"] != "copy"}
    assert places >= {("conv", report["device"]), ("running", "cpu")}
    assert ("conv", "cpu") not in places


@pytest.mark.parametrize(
    ("stand_in", "exactness"),
    [
        ("", "exact"),
        ("minimal integrated", "exact"),
        pytest.param("flushing", "flushes-subnormals", marks=on_x86),
        ("truncating", "inexact"),
        ("old", "unusable"),
    ],
)
def test_devices_says_what_the_probe_found(stand_in, exactness):
    cpu, gpu = json.loads(harness.samebit("devices", "--json", prefix=on(stand_in)).stdout)["devices"]
    assert (cpu["id"], cpu["exactness"]) == ("cpu", "exact")
    assert sorted(cpu["features"]) == sorted(harness.instruction_sets())
    assert (gpu["id"], gpu["exactness"]) == ("vulkan:0", exactness)
    assert bool(gpu["notice"]) == (exactness != "exact")


def test_selftest_passes_on_every_path():
    report = json.loads(harness.samebit("selftest", "--json", prefix=on()).stdout)
    paths = " ".join(path["path"] for path in report["paths"])
    assert report["passed"]
    assert all(word in paths for word in ("reference", "vulkan:0", *harness.instruction_sets()))


def test_selftest_fails_on_a_device_that_is_not_exact():
    done = harness.samebit("selftest", "--device", "vulkan", status=1, prefix=on("truncating"))
    assert "FAILED" in done.stdout and "its addition gives" in done.stdout


def test_an_inexact_device_runs_only_with_relaxed_numerics(tiny, tmp_path):
    message = harness.refusal(*run_tiny(tiny, tmp_path, "--device", "vulkan"), prefix=on("truncating"))
    assert "its addition gives" in message and "--numerics relaxed" in message
    flags = ["--device", "vulkan", "--numerics", "relaxed"]
    relaxed = harness.run(tiny / "model.sbit", [tiny / "x.npy"], *flags, prefix=on("truncating"))
    exact = harness.run(tiny / "model.sbit", [tiny / "x.npy"])
    assert relaxed.digest != exact.digest
    harness.assert_close(relaxed.outputs, exact.outputs, 1e-5)


def test_relaxed_numerics_are_close_on_the_example(figure):
    picture = [harness.FIGURE / "figure.png"]
    relaxed = harness.run(figure, picture, "--device", DEVICE, "--numerics", "relaxed", prefix=on())
    harness.assert_close(relaxed.outputs, harness.run(figure, picture).outputs)


@on_x86
def test_a_flushing_device_is_exact_until_a_subnormal_arises(tiny):
    found = harness.run(tiny / "model.sbit", [tiny / "x.npy"], "--device", "vulkan", prefix=on("flushing"))
    assert "flushes float32 subnormals" in found.stderr
    assert found.digest == harness.run(tiny / "model.sbit", [tiny / "x.npy"]).digest

    flags = [tiny / "model.onnx", "--device", "vulkan", "--input"]
    report = harness.validate(*flags, tiny / "x.npy", prefix=on("flushing"))
    assert report["same_bits_as_cpu"] and "no layer reads or writes one" in " ".join(report["details"])
    report = harness.validate(*flags, tiny / "subnormal.npy", status=1, prefix=on("flushing"))
    assert report["same_bits_as_cpu"] is False
    assert " ".join(report["details"]).count('first in Conv "conv"') == 2


@pytest.mark.parametrize(
    ("stand_in", "device", "words"),
    [
        ("", "vulkan:3", "there is no device vulkan:3; this machine has vulkan:0 (llvmpipe"),
        ("", "vulkan:-1", "is not a device (cpu, vulkan, vulkan:N)"),
        ("", "vulkan:", "is not a device"),
        ("old", "vulkan", "samebit needs 1.1"),
    ],
)
def test_a_device_that_cannot_be_had(stand_in, device, words, tiny, tmp_path):
    assert words in harness.refusal(*run_tiny(tiny, tmp_path, "--device", device), prefix=on(stand_in))
    assert not (tmp_path / "out").exists()


def test_a_machine_without_a_driver_or_a_loader(tiny, tmp_path):
    (tmp_path / "libvulkan.so.1").write_bytes(b"")
    for setting, words in [
        (f"VK_ICD_FILENAMES={tmp_path}/none.json", "there is no Vulkan driver"),
        (f"LD_LIBRARY_PATH={tmp_path}", "Vulkan is not installed"),
    ]:
        prefix = ["env", setting]
        assert words in harness.refusal(*run_tiny(tiny, tmp_path, "--device", "vulkan"), prefix=prefix)
        harness.samebit(*run_tiny(tiny, tmp_path), prefix=prefix)
        done = harness.samebit("devices", "--json", prefix=prefix)
        assert [device["id"] for device in json.loads(done.stdout)["devices"]] == ["cpu"]
        assert words in done.stderr


def test_the_pipeline_cache(tiny, tmp_path):
    cache = tmp_path / "pipelines"
    command = run_tiny(tiny, tmp_path, "--device", "vulkan", "--pipeline-cache")
    harness.samebit(*command, cache, prefix=on(""))
    good, written = cache.read_bytes(), cache.stat().st_mtime_ns
    done = harness.samebit(*command, cache, prefix=on("", validated=True))
    assert_validated(done.stdout, done.stderr)
    assert cache.stat().st_mtime_ns == written
    for damaged in (good[:5], good[:-1], good[:-1] + bytes([good[-1] ^ 1])):
        cache.write_bytes(damaged)
        harness.samebit(*command, cache, prefix=on(""))
        assert cache.read_bytes() == good

    cache.write_text("notes")
    assert "not a pipeline cache" in harness.refusal(*command, cache, prefix=on(""))
    assert cache.read_text() == "notes"
    os.mkfifo(tmp_path / "pipe")
    assert "a pipe or a device" in harness.refusal(*command, tmp_path / "pipe", prefix=on(""))
    assert "cannot be written" in harness.refusal(*command, tmp_path / "no/folder", prefix=on(""))


def in_python(stand_in, tiny, script):
    """Runs a script in a process of its own, since the stand-in is chosen as Vulkan is opened."""
    start = f"""
import os, numpy as np, pytest, samebit
path = {str(tiny / "model.sbit")!r}
feed = {{"x": np.load({str(tiny / "x.npy")!r})}}
(expected,) = samebit.InferenceSession(path).run(None, feed)
session = samebit.InferenceSession(path, device="vulkan")
def check(session):
    assert session.run(None, feed)[0].tobytes() == expected.tobytes()
check(session)
"""
    environment = os.environ | settings(stand_in)
    done = subprocess.run(
        [sys.executable, "-c", start + script], env=environment, capture_output=True, timeout=300
    )
    assert done.returncode == 0, done.stderr.decode()


def test_python_lists_and_selects_devices(tiny):
    in_python("", tiny, "assert samebit.devices()[1] == session.device and session.device.id == 'vulkan:0'")
    assert samebit.InferenceSession(tiny / "model.sbit").device.id == "cpu"
    with pytest.raises(samebit.InvalidArgumentError, match="not a kind of numerics"):
        samebit.InferenceSession(tiny / "model.sbit", numerics="fast")


def test_exhausted_memory_leaves_the_session_usable(tiny):
    script = """
with pytest.raises(samebit.OutOfMemoryError, match="the GPU ran out of memory while allocating"):
    session.run(None, {"x": np.zeros((1, 3, 600, 600), np.float32)})
check(session)
"""
    in_python("small discrete", tiny, script)


@pytest.mark.parametrize("stand_in", ["lost", "killed"])
def test_a_lost_device_is_an_error_until_a_new_session_opens_it_again(stand_in, tiny):
    script = """
with pytest.raises(samebit.DeviceError, match="the GPU was lost"):
    for _ in range(8):
        check(session)
with pytest.raises(samebit.DeviceError, match="the GPU was lost"):
    check(session)
check(samebit.InferenceSession(path, device="vulkan"))
"""
    in_python(stand_in, tiny, script)


def test_tune_does_not_take_a_lost_device_for_rounding(tiny, tmp_path):
    command = ["tune", tiny / "model.onnx", "--input", tiny / "x.npy", "-o", tmp_path / "tuned.sbit"]
    assert "the GPU was lost" in harness.refusal(*command, "--device", "vulkan", prefix=on("lost"))


def test_a_forked_process_gets_an_error_and_does_not_hang(tiny):
    script = """
if child := os.fork():
    assert os.waitpid(child, 0)[1] == 0
    check(session)
else:
    with pytest.raises(samebit.DeviceError, match="forked"):
        check(session)
    del session
    os._exit(0)
"""
    in_python("", tiny, script)


@pytest.mark.parametrize("size", [None, 16], ids=["dynamic", "static"])
@pytest.mark.parametrize("stand_in", [None, EDGE_GPU], ids=["lavapipe", "edge"])
def test_a_state_stays_on_the_device_and_gives_the_cpus_results(stand_in, size, tmp_path):
    sbit = heads.with_task(heads.recurrent(size), heads.RECURRENT_TASK, tmp_path)
    # The size changes twice, which starts the state again.
    frames = [heads.square_at(x, 2, 12, (width, 16)) for width in (24, 28, 24) for x in range(4)]
    flags = ["run", sbit, "--input", heads.save_frames(frames, tmp_path / "frames"), "--json", "--results"]
    harness.samebit(*flags, tmp_path / "cpu.json")
    device = DEVICE if stand_in is None else "vulkan"
    done = harness.samebit(
        *flags, tmp_path / "gpu.json", "--device", device, prefix=on(stand_in, validated=True)
    )
    assert_validated(done.stdout, done.stderr)
    assert json.loads(done.stdout)["state_on_device"] and json.loads(done.stdout)["instance_count"] == 9
    assert (tmp_path / "gpu.json").read_text() == (tmp_path / "cpu.json").read_text()
