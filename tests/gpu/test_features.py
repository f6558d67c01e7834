"""What the back end does with the optional features of a device, and without them."""

import json

import numpy as np
import pytest
from lavapipe import assert_cpu_digest, on, run_unit_tests
from onnx.helper import make_node

import harness
from samples import figure_tensor

# As the Raspberry Pi: it emulates one lane at a time. This one also keeps fp16 numbers in floats.
TIGHT_GPU = "integrated broadcom miswidening"
FOLDERS = [each for beside in (None, "people", "quantized") for each in harness.model_folders(beside=beside)]


def features(stand_in):
    _, gpu = json.loads(harness.samebit("devices", "--json", prefix=on(stand_in)).stdout)["devices"]
    return gpu["features"]


@pytest.mark.parametrize(("stand_in", "is_used"), [("", False), ("dotting", True), ("misdotting", False)])
def test_dot_products_of_bytes_are_used_if_they_are_fast_and_right(stand_in, is_used, figure_int8, tmp_path):
    assert ("int8 dot products" in features(stand_in)) == is_used
    assert assert_cpu_digest(figure_int8, figure_tensor(), tmp_path, f"integrated {stand_in}") == []


def test_int8_trials_with_dot_products():
    run_unit_tests("test_kernels", "discrete dotting", "2/5", "--source-file=*/int8_test.cpp")


@pytest.mark.parametrize("source", ["half", "products"])
def test_trials_on_a_tight_gpu(source):
    run_unit_tests("test_kernels", TIGHT_GPU, "4/13", f"--source-file=*/{source}_test.cpp")


def test_the_fma_extension_is_not_trusted_without_the_probe():
    assert "emulated fp32 multiply-add" in features("fusing")  # Debian 12's lavapipe does not fuse.


@pytest.mark.thorough
def test_the_fma_extension_serves_where_glsl_does_not():
    assert "native fp32 multiply-add" in features("new fusing")


@pytest.mark.thorough
@pytest.mark.parametrize("stand_in", [TIGHT_GPU, "new", "new minimal", "new discrete fusing dotting"])
def test_kernel_trials(stand_in):
    run_unit_tests("test_kernels", stand_in, "1/5")


@pytest.mark.thorough
@pytest.mark.parametrize("stand_in", ["new", "new fusing dotting"])
@pytest.mark.parametrize("folder", FOLDERS)
def test_model_on_the_newest_lavapipe(folder, stand_in, tmp_path):
    on_cpu = assert_cpu_digest(harness.convert(folder.onnx, tmp_path), folder.tensor(), tmp_path, stand_in)
    assert on_cpu == [] or folder.path.parent.name != "people"


@pytest.mark.thorough
@pytest.mark.parametrize("folder", harness.model_folders(beside="quantized"))
def test_quantized_model_with_dot_products(folder, tmp_path):
    assert_cpu_digest(harness.convert(folder.onnx, tmp_path), folder.tensor(), tmp_path, "dotting")


@pytest.mark.thorough
@pytest.mark.parametrize("name", ["yolo11n_pose_nms", "yolov8n_seg_nms"])
def test_yolo_stays_on_the_device_up_to_its_suppression(name, tmp_path):
    folder = harness.ModelFolder(harness.CACHE / "exports" / name)
    if not folder.onnx.exists():
        pytest.skip(f"run ./dev exports {name}")
    on_cpu = assert_cpu_digest(harness.convert(folder.onnx, tmp_path), folder.tensor(), tmp_path, "new")
    assert on_cpu[0].startswith("NonZero")  # It picks the boxes above the threshold.


def attention(random):
    mask = np.tril(np.ones((9, 9), bool))
    nodes = [
        make_node("LayerNormalization", ["x", "scale"], ["normal"]),
        make_node("Greater", ["x", "zero"], ["positive"]),
        make_node("Where", ["positive", "normal", "x"], ["q"]),
        make_node("Attention", ["q", "x", "normal", "mask"], ["attended"]),
        make_node("Gelu", ["attended"], ["y"]),
    ]
    constants = {"scale": random.normal(size=8).astype(np.float32), "zero": np.float32(0), "mask": mask}
    return harness.make_model(
        nodes, {"x": (np.float32, [1, 2, 9, 8])}, ["y", "positive"], constants, opset=23
    )


def recurrent(random, operator, gates):
    shapes = {"w": (2, 6 * gates, 8), "r": (2, 6 * gates, 6), "b": (2, 12 * gates)}
    weights = {name: random.normal(size=shape).astype(np.float32) for name, shape in shapes.items()}
    nodes = [make_node(operator, ["x", *weights], ["y", "h"], hidden_size=6, direction="bidirectional")]
    return harness.make_model(nodes, {"x": (np.float32, [3, 2, 8])}, ["y", "h"], weights)


def labels(random):
    """The head of a detector, up to its threshold."""
    nodes = [
        make_node("ArgMax", ["x"], ["best"], axis=3, keepdims=0),
        make_node("Gather", ["best", "zero"], ["first"]),
        make_node("Transpose", ["first"], ["turned"]),
        make_node("Reshape", ["turned", "flat"], ["y"]),
        make_node("Gather", ["best", "picks"], ["picked"], axis=1),
        make_node("Cast", ["first"], ["numbers"], to=1),
    ]
    constants = {"zero": np.int64(0), "flat": np.int64([-1]), "picks": random.integers(0, 3, 5)}
    outputs = ["first", "y", "picked", "numbers"]
    return harness.make_model(nodes, {"x": (np.float32, [2, 3, 8, 7])}, outputs, constants)


@pytest.mark.parametrize(
    "make",
    [
        attention,
        labels,
        lambda random: recurrent(random, "LSTM", 4),
        lambda random: recurrent(random, "GRU", 3),
    ],
    ids=["attention", "labels", "lstm", "gru"],
)
def test_heads_attention_and_recurrent_layers_stay_on_the_device(make, tmp_path):
    random = np.random.default_rng(0)
    model = make(random)
    shape = [dimension.dim_value for dimension in model.graph.input[0].type.tensor_type.shape.dim]
    x = random.normal(size=shape).astype(np.float32)
    assert assert_cpu_digest(harness.convert(model, tmp_path), x, tmp_path) == []
