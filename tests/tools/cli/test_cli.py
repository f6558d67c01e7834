"""What each subcommand does when it is used rightly."""

import json
import os
import stat

import numpy as np
import pytest
from onnx.helper import make_node
from PIL import Image

import harness

F32 = np.float32


def json_of(*arguments):
    return json.loads(harness.samebit(*arguments, "--json").stdout)


def convolution(shape=(1, 3, 8, 8)):
    nodes = [make_node("Conv", ["x", "w"], ["c"], "conv"), make_node("Relu", ["c"], ["y"], "relu")]
    weights = np.random.default_rng(0).normal(size=(4, 3, 3, 3)).astype(F32)
    return harness.make_model(nodes, {"x": (F32, shape)}, ["y"], {"w": weights})


def identity(dtype, shape, outputs=("y",)):
    nodes = [make_node("Identity", ["x"], [name]) for name in outputs]
    return harness.make_model(nodes, {"x": (dtype, shape)}, outputs)


def test_help_and_version_go_to_standard_output():
    assert harness.samebit("--version").stdout.startswith("samebit 0.")
    assert "inspect" in harness.samebit("--help").stdout
    assert "--threads" in harness.samebit("run", "--help").stdout


def test_example_matches_onnxruntime(figure):
    picture = harness.FIGURE / "figure.png"
    tensor = (np.asarray(Image.open(picture).convert("RGB"), F32).transpose(2, 0, 1)[None] - 127.5) / 127.5
    reference = harness.run_onnxruntime(harness.FIGURE / "figure.onnx", [tensor])
    harness.assert_close(harness.run(figure, [picture]).outputs, reference)


def test_convert_fixes_shapes_and_chooses_outputs(tmp_path):
    flags = ["--input-shape", "x=2,3,?,6", "--outputs", "c,y"]
    report = json_of("inspect", harness.convert(convolution(["n", 3, "h", "w"]), tmp_path, *flags))
    assert report["inputs"] == [{"name": "x", "shape": [2, 3, None, 6], "dtype": "float32"}]
    assert [(o["name"], o["shape"]) for o in report["outputs"]] == [(n, [2, 4, None, 4]) for n in "cy"]


def test_convert_can_leave_out_the_passes(tmp_path):
    assert len(json_of("inspect", harness.convert(convolution(), tmp_path))["layers"]) == 1
    assert len(json_of("inspect", harness.convert(convolution(), tmp_path, "--no-optimize"))["layers"]) == 2


def test_convert_replaces_the_target_of_a_link_and_keeps_its_mode(tmp_path):
    target, link = tmp_path / "v1.sbit", tmp_path / "model.sbit"
    target.write_text("old")
    target.chmod(0o640)
    link.symlink_to(target)
    harness.convert(convolution(), tmp_path)
    assert link.is_symlink() and target.read_bytes().startswith(b"SBIT")
    assert stat.S_IMODE(target.stat().st_mode) == 0o640


def test_convert_writes_into_a_pipe_rather_than_replacing_it(tmp_path):
    os.mkfifo(tmp_path / "model.sbit")
    reader = os.open(tmp_path / "model.sbit", os.O_RDONLY | os.O_NONBLOCK)
    assert harness.convert(convolution(), tmp_path).is_fifo()
    assert os.read(reader, 4) == b"SBIT"
    os.close(reader)


@pytest.mark.parametrize("name", ["model.sbit", "model.onnx"])
def test_inspect_lists_layers_with_their_costs(name, tmp_path):
    harness.convert(convolution(), tmp_path)
    report = json_of("inspect", tmp_path / name)
    (layer,) = report["layers"]
    assert (layer["nodes"], layer["node_types"]) == (["conv", "relu"], ["Conv", "Relu"])
    assert layer["outputs"] == [{"name": "y", "shape": [1, 4, 6, 6], "dtype": "float32"}]
    assert (layer["precision"], layer["weight_bytes"], layer["output_bytes"]) == ("fp32", 432, 576)
    assert 144 * 54 <= report["flops"] == layer["flops"] <= 144 * 56  # The products, then at most two more.
    assert (report["weight_bytes"], report["peak_activation_bytes"]) == (432, 576)
    listing = harness.samebit("inspect", tmp_path / name).stdout
    assert all(part in listing for part in ["Conv+Relu", "[1, 4, 6, 6]", "fp32", "kFLOP", "432 B"])


def test_inspect_needs_a_shape_for_the_costs_of_a_dynamic_model(tmp_path):
    sbit = harness.convert(convolution([1, 3, "h", "w"]), tmp_path)
    assert json_of("inspect", sbit)["flops"] is None
    assert "--input-shape" in harness.samebit("inspect", sbit).stderr
    assert json_of("inspect", sbit, "--input-shape", "1,3,4,4")["layers"][0]["output_bytes"] == 64


def test_inspect_shows_how_images_are_prepared(tmp_path):
    sbit = harness.convert(convolution(), tmp_path, "--mean", "-1,2,3", "--std", "4,5,6.5", "--bgr")
    expected = {"mean": [-1, 2, 3], "std": [4, 5, 6.5], "bgr": True, "layout": "nchw"}
    assert json_of("inspect", sbit)["inputs"][0]["image"] == expected


def test_a_channel_order_alone_records_no_normalisation(tmp_path):
    model = harness.make_model([make_node("Identity", ["x"], ["y"])], {"x": (F32, [1, 3, None, None])}, ["y"])
    picture = harness.FIGURE / "figure.png"
    plain, swapped = (harness.convert_and_run(model, [picture], flags) for flags in ([], ["--bgr"]))
    assert "records no normalisation" in swapped.stderr
    assert np.array_equal(swapped.arrays[0], plain.arrays[0][:, ::-1])


def test_a_dynamic_channel_count_takes_colour(tmp_path):
    model = harness.make_model([make_node("Identity", ["x"], ["y"])], {"x": (F32, [None] * 4)}, ["y"])
    found = harness.convert_and_run(
        model, [harness.FIGURE / "figure.png"], ["--std", 255, "--layout", "nchw"]
    )
    assert found.arrays[0].shape[1] == 3


def test_run_reports_its_files(tmp_path):
    folder = tmp_path / "新しい 文件夹" / "out"
    np.save(tmp_path / "输入 a=b.npy", np.ones((1, 3, 8, 8), F32))
    sbit = harness.convert(convolution(), tmp_path)
    report = json_of("run", "--input", tmp_path / "输入 a=b.npy", sbit, "-o", folder)
    entry = {"name": "y", "file": str(folder / "y.npy"), "shape": [1, 4, 6, 6], "dtype": "float32"}
    assert report["outputs"] == [entry]
    assert [path.name for path in folder.iterdir()] == ["y.npy"]


def test_run_keeps_every_output_in_its_folder_under_its_own_name(tmp_path):
    names = ["../up", "/abs", "a/b:0", "a_b_0", "A_B_0", "..", "x" * 300, "掩" * 100, "bell\a\x1b[2J"]
    np.save(tmp_path / "x.npy", np.ones(2, F32))
    sbit = harness.convert(identity(F32, [2], names), tmp_path)
    line = ["run", sbit, "--input", tmp_path / "x.npy", "-o", tmp_path / "out"]
    outputs = json_of(*line)["outputs"]
    assert [entry["name"] for entry in outputs] == names
    written = {str(path) for path in (tmp_path / "out").glob("[!.]*.npy")}
    assert {entry["file"] for entry in outputs} == written
    assert len({path.lower() for path in written}) == len(names)
    assert "\x1b" not in harness.samebit(*line).stdout


def test_digest_never_changes():
    # XXH3-128 of struct.pack("<4q6f", 0, 2, 2, 3, *range(6)), by the xxhash package.
    tensor = np.arange(6, dtype=F32).reshape(2, 3)
    assert (
        harness.convert_and_run(identity(F32, [2, 3]), [tensor]).digest == "272de346c5e561aaf84f3acc87c9aaf3"
    )


def test_digest_covers_type_shape_and_sign_of_zero():
    tensors = [np.zeros(4, F32), -np.zeros(4, F32), np.zeros(4, np.int32), np.zeros((2, 2), F32)]
    digests = {harness.convert_and_run(identity(x.dtype, x.shape), [x]).digest for x in tensors}
    assert len(digests) == len(tensors)


def test_run_counts_subnormals_between_layers():
    nodes = [make_node("Mul", ["x", "x"], ["square"], "tiny"), make_node("Softmax", ["square"], ["y"])]
    model = harness.make_model(nodes, {"x": (F32, [4])}, ["y"])
    run = harness.convert_and_run(model, [F32([1e-20, 0, 1, -1e-21])], run_flags=["--count-subnormals"])
    assert run.report["subnormals"] == {"total": 2, "layers": [{"layer": 'Mul "tiny"', "count": 2}]}


def test_bench_times_the_run_that_run_makes(figure):
    picture = harness.FIGURE / "figure.png"
    report = json_of("bench", figure, "--input", picture, "--seconds", 0, "--threads", 2, "--layers")
    assert report["digest"] == harness.run(figure, [picture]).digest
    assert (report["runs"], report["threads"], report["isa"]) == (3, 2, harness.instruction_sets()[-1])
    assert 0 < report["min_ms"] <= report["median_ms"] <= report["p90_ms"]
    layers = json_of("inspect", figure)["layers"]
    timed = {step["name"] for step in report["layers"] if step["gflop_per_s"]}
    assert {layer["name"] for layer in layers if layer["primitive"] == "Conv"} <= timed


def test_bench_has_rows_for_selections_and_for_the_rest_of_a_run(tmp_path):
    nodes = [
        make_node("NonZero", ["scores"], ["places"], "find"),
        make_node("NonMaxSuppression", ["boxes", "scores", "most"], ["kept"], "suppress"),
    ]
    inputs = {"boxes": (F32, [1, 50, 4]), "scores": (F32, [1, 1, 50])}
    sbit = harness.convert(harness.make_model(nodes, inputs, ["places", "kept"], {"most": [9]}), tmp_path)
    rows = json_of("bench", sbit, "--seconds", 0, "--layers")["layers"]
    assert [row["name"] for row in rows if row["name"] in ("find", "suppress")] == ["find", "suppress"]
    assert rows[-1]["kernel"] == "between layers"


@pytest.mark.parametrize(("dtype", "is_named"), [(np.float64, True), (F32, False)])
def test_convert_names_a_costly_layer_that_has_no_kernel(dtype, is_named, tmp_path):
    inputs = dict.fromkeys("ab", (dtype, [200, 200]))
    model = harness.make_model([make_node("MatMul", ["a", "b"], ["y"], "product")], inputs, ["y"])
    done = harness.samebit("convert", harness.save_model(model, tmp_path), "-o", tmp_path / "out.sbit")
    assert ('"product" will run on its reference' in done.stdout + done.stderr) == is_named


@pytest.mark.parametrize("flags", [[], ["--precision", "fp32"], ["--precision", "fp16"]], ids=str)
def test_a_float16_model_says_how_it_will_run_and_has_casts_only_at_its_ends(flags, tmp_path):
    nodes = [make_node("Conv", [x, "w"], [y]) for x, y in ("xa", "ab", "bc", "cy")]
    weights = {"w": np.random.default_rng(0).normal(size=(4, 4, 1, 1)).astype(np.float16)}
    model = harness.make_model(nodes, {"x": (np.float16, [1, 4, 8, 8])}, ["y"], weights)
    sbit = tmp_path / "out.sbit"
    done = harness.samebit("convert", harness.save_model(model, tmp_path), "-o", sbit, *flags)
    assert ("will run in fp32" in done.stdout + done.stderr) == (not flags)
    rows = json_of("bench", sbit, "--seconds", 0, "--layers")["layers"]
    assert sum(row["kernel"].count("typed") for row in rows) == 2


def test_bench_makes_up_missing_inputs_and_says_so(tmp_path):
    sbit = harness.convert(convolution(["n", 3, 8, 8]), tmp_path)
    done = harness.samebit("bench", sbit, "--seconds", 0, "--layers")
    assert "[1, 3, 8, 8]" in done.stderr and "Median" in done.stdout and "GFLOP/s" in done.stdout
