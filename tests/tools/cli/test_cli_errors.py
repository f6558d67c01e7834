"""Bad usage and bad input: exit status 2, a message that names the cause, and no file half-written."""

import gzip
import io
import os
import pickle
import resource
import struct
import subprocess
import zipfile

import numpy as np
import pytest
from onnx.helper import make_node
from PIL import Image

import harness

F32 = np.float32
ONNX = harness.FIGURE / "figure.onnx"
PICTURE = harness.FIGURE / "figure.png"


def zip_of(name):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(name, b"contents")
    return buffer.getvalue()


# The first bytes of each kind of file, and what the message must call it.
FOREIGN_FILES = {
    "lfs": (b"version https://git-lfs.github.com/spec/v1\noid sha256:12ab\nsize 1234\n", "git lfs pull"),
    "html": (b'\n\n<!DOCTYPE html>\n<html lang="en"><head></head></html>', "HTML page"),
    "torch_zip": (zip_of("model/data.pkl"), "PyTorch"),
    "torch_pickle": (pickle.dumps(0x1950A86A20F9469CFC6C, 2) + pickle.dumps(1001, 2), "PyTorch"),
    "paddle_model": (b"\x0a\xa1\x03\x08\x00\x10" + b"\xff" * 9 + b"\x01\x1a\x0c\x0a\x04feed", "Paddle model"),
    "paddle_json": (b'{"base_code":{"magic":"pir","trainable":false,"version":1}}', "Paddle model"),
    "paddle_params": (struct.pack("<IQIi", 0, 0, 0, 4) + b"\x08\x05\x10\x02" + bytes(8), "Paddle weights"),
    "paddle_pickle": (pickle.dumps({"conv.weight": np.ones(2, F32)}, 4), "Paddle"),
    "tflite": (b"\x1c\0\0\0TFL3" + bytes(range(40)), "TFLite"),
    "safetensors": (struct.pack("<Q", 8) + b'{"a":{}}', "safetensors"),
    "keras": (b"\x89HDF\r\n\x1a\n" + bytes(16), "Keras"),
    "gzip": (gzip.compress(b"model"), "unpack"),
    "zip": (zip_of("model.onnx"), "unpack"),
    "zeros": (bytes(5000), "zeros"),
    "empty": (b"", "empty"),
}


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def relu(tmp_path):
    model = harness.make_model([make_node("Relu", ["image"], ["y"])], {"image": (F32, [1, 3, 4, 5])}, ["y"])
    return harness.convert(model, tmp_path, "--mean", "0,0,0", "--std", "255,255,255")


def assert_says(message, *parts):
    assert all(part in message for part in parts), message


def test_missing_folder_is_named_with_its_near_match(tmp_path):
    (tmp_path / "out/pointrend2").mkdir(parents=True)
    (tmp_path / "out/pointrend2/model.onnx").write_bytes(ONNX.read_bytes())
    message = harness.refusal("convert", "out/pointren2/model.onnx", "-o", "x.sbit")
    assert_says(message, '"out/pointren2" does not exist', 'did you mean "out/pointrend2/model.onnx"')
    assert_says(harness.refusal("inspect", "out/pointrend2/modle.onnx"), "no such file", "/model.onnx")
    assert_says(harness.refusal("convert", ONNX, "-o", "out/pointrend/x.sbit"), "written", "out/pointrend2")
    assert "did you mean" not in harness.refusal("inspect", "out/unet/model.onnx")


def test_paths_that_are_not_files_are_told_apart(tmp_path):
    (tmp_path / "folder").mkdir()
    (tmp_path / "file").write_text("text")
    (tmp_path / "link").symlink_to("gone")
    os.mkfifo(tmp_path / "pipe")
    causes = {
        "folder": "is a folder",
        "file/x": "is a file",
        "link": "target does not exist",
        "pipe": "a pipe",
    }
    for path, cause in {**causes, "": "empty"}.items():
        assert cause in harness.refusal("convert", path, "-o", "x.sbit")


@pytest.mark.parametrize("kind", FOREIGN_FILES)
def test_foreign_file_is_named_for_what_it_is(kind, tmp_path, figure):
    contents, phrase = FOREIGN_FILES[kind]
    (tmp_path / "given").write_bytes(contents)
    assert_says(harness.refusal("convert", "given", "-o", "x.sbit"), "given", phrase)
    assert_says(harness.refusal("inspect", "given"), "given", phrase)
    assert_says(harness.refusal("run", "given", "--input", PICTURE, "-o", "out"), "given", phrase)
    assert_says(harness.refusal("run", figure, "--input", "given", "-o", "out"), "given", phrase)
    assert os.listdir(tmp_path) == ["given"]


def test_model_of_the_other_format_gets_the_right_command(figure):
    assert "samebit convert" in harness.refusal("run", ONNX, "--input", PICTURE, "-o", "out")
    assert "samebit run" in harness.refusal("convert", figure, "-o", "x.sbit")
    assert "PNG image" in harness.refusal("run", PICTURE, "--input", figure, "-o", "out")


def test_damaged_model_is_not_called_missing_or_foreign(tmp_path, figure):
    (tmp_path / "cut.onnx").write_bytes(ONNX.read_bytes()[:50000])
    assert "damaged" in harness.refusal("convert", "cut.onnx", "-o", "x.sbit")
    contents = bytearray(figure.read_bytes())
    contents[len(contents) // 2] ^= 1
    (tmp_path / "flipped.sbit").write_bytes(contents)
    assert "damaged" in harness.refusal("inspect", "flipped.sbit")


def test_all_that_is_unsupported_is_listed_at_once(tmp_path):
    nodes = [
        make_node("Det", ["x"], ["a"], "first"),
        make_node("Resize", ["x", "", "scales"], ["b"], "up2", mode="area"),
        make_node("Mystery", ["b"], ["c"], "third", domain="org.example"),
    ]
    model = harness.make_model(nodes, {"x": (F32, [1, 1, 2, 2])}, ["a", "c"], {"scales": F32([1, 1, 2, 2])})
    model.opset_import.add(domain="org.example", version=1)
    message = harness.refusal("convert", harness.save_model(model, tmp_path), "-o", "x.sbit")
    assert_says(message, "Det", '"first"', '"up2"', '"area"', "Mystery", '"third"')


@pytest.mark.parametrize(
    ("tensor", "parts"),
    [
        (np.zeros((1, 4, 5, 3), F32), ["[1, 3, 4, 5]", "[1, 4, 5, 3]"]),
        (np.zeros((4, 5), F32), ["[1, 3, 4, 5]", "[4, 5]"]),
        (np.zeros((1, 3, 4, 5), np.uint8), ["float32", "uint8"]),
    ],
)
def test_wrong_tensor_shows_expected_and_given(tensor, parts, relu):
    np.save("x.npy", tensor)
    assert_says(harness.refusal("run", relu, "--input", "x.npy", "-o", "out"), '"image"', *parts)
    assert not os.path.exists("out")


def test_image_of_the_wrong_size_shows_expected_and_given(relu):
    Image.new("RGB", (7, 6)).save("x.png")
    assert_says(harness.refusal("run", relu, "--input", "x.png", "-o", "out"), "x.png", "7x6", "5x4")


@pytest.mark.parametrize(
    ("inputs", "parts"),
    [
        ([], ['"image"', "[1, 3, 4, 5]", "missing"]),
        (["imgae=x.npy"], ['no input "imgae"', 'did you mean "image"']),
        (["image=x.npy", "image=x.npy"], ["twice"]),
        (["x.npy", "x.npy"], ["no input is left"]),
        (["image=y.npy"], ["y.npy: no such file", "x.npy"]),
    ],
)
def test_inputs_must_pair_up_with_the_model(inputs, parts, relu):
    np.save("x.npy", np.zeros((1, 3, 4, 5), F32))
    flags = [word for given in inputs for word in ("--input", given)]
    assert_says(harness.refusal("run", relu, *flags, "-o", "out"), *parts)


@pytest.mark.parametrize(
    ("line", "part"),
    [
        ("", "subcommand"),
        ("covert ONNX", 'did you mean "convert"'),
        ("convert ONNX", "--output"),
        ("convert ONNX -o x --input-shap 1", 'did you mean "--input-shape"'),
        ("convert ONNX -o x --input-shape image=1x3x8x8", "NAME=1,3,224,224"),
        ("convert ONNX -o x --input-shape image=1,3,0,8", '"0" is not an extent'),
        ("convert ONNX -o x --input-shape imag=1,3,8,8", '"image"'),
        ("convert ONNX -o x --outputs maks", '"mask"'),
        ("convert ONNX -o x --mean 1,b,3", '"b" is not a number'),
        ("convert ONNX -o x --mean nan,0,0", '"nan" is not a number'),
        ("convert ONNX -o x --mean 1,2 --std 1,2", "channel"),
        ("convert ONNX -o x --mean 0,0,0 --std 1,0,1", "std"),
        ("convert ONNX -o x --layout chw", "nchw, nhwc"),
        ("bench SBIT", "--input-shape"),
        ("bench SBIT --input-shape 1,4,8,8", "[?, 3, ?, ?]"),
        ("bench SBIT --input PICTURE --input-shape 1,3,8,8", "drop one"),
        ("bench --input PICTURE", "model is required"),
        ("bench SBIT --threads 0", "--threads"),
        ("bench SBIT --threads two", "--threads"),
        ("bench SBIT --isa sse", "avx2"),
        ("bench SBIT --device tpu", "cpu"),
        ("bench SBIT --seconds -1", "--seconds"),
    ],
)
def test_bad_usage(line, part, figure):
    files = {"ONNX": ONNX, "SBIT": figure, "PICTURE": PICTURE}
    assert part in harness.refusal(*(files.get(word, word) for word in line.split()))
    assert os.listdir() == []


def test_convert_never_overwrites_its_input(tmp_path):
    (tmp_path / "model.onnx").write_bytes(ONNX.read_bytes())
    assert "itself" in harness.refusal("convert", "model.onnx", "-o", "./model.onnx")
    assert (tmp_path / "model.onnx").read_bytes() == ONNX.read_bytes()


def limit_file_size():
    resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))


def test_failed_convert_leaves_the_old_file(tmp_path):
    (tmp_path / "x.sbit").write_text("old")
    assert "too large" in harness.refusal("convert", ONNX, "-o", "x.sbit", preexec_fn=limit_file_size)
    harness.refusal("convert", PICTURE, "-o", "x.sbit")
    assert os.listdir() == ["x.sbit"] and (tmp_path / "x.sbit").read_text() == "old"


def test_run_that_fails_on_its_second_file_leaves_the_first(tmp_path):
    nodes = [make_node("ReduceMax", ["x"], ["small"]), make_node("Relu", ["x"], ["large"])]
    sbit = harness.convert(harness.make_model(nodes, {"x": (F32, [5000])}, ["small", "large"]), tmp_path)
    np.save("x.npy", np.ones(5000, F32))
    (tmp_path / "out").mkdir()
    (tmp_path / "out/small.npy").write_text("old")
    assert "large.npy" in harness.refusal("run", sbit, "-i", "x.npy", "-o", "out", preexec_fn=limit_file_size)
    assert os.listdir("out") == ["small.npy"] and (tmp_path / "out/small.npy").read_text() == "old"
    assert "is a file" in harness.refusal("run", sbit, "-i", "x.npy", "-o", "x.npy")


def test_result_that_cannot_be_printed_is_a_failure(figure):
    with open("/dev/full", "w") as full:
        done = subprocess.run([harness.COMMAND, "inspect", figure], stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == 2 and b"standard output" in done.stderr


def test_an_output_named_as_onnx_is_not_written(tmp_path):
    other = tmp_path / "other.ONNX"
    other.write_text("precious")
    assert "writes no ONNX" in harness.refusal("convert", ONNX, "-o", other)
    assert "writes no ONNX" in harness.refusal("tune", ONNX, "--input", PICTURE, "-o", other)
    assert other.read_text() == "precious"


def test_a_normalisation_that_the_input_cannot_hold_is_refused_at_conversion(tmp_path):
    model = harness.make_model([make_node("Identity", ["x"], ["y"])], {"x": (np.int8, [1, 3, 8, 8])}, ["y"])
    command = ["convert", harness.save_model(model, tmp_path), "-o", tmp_path / "model.sbit", "--mean"]
    assert "cannot hold normalised pixels" in harness.refusal(*command, 127.5)
    harness.samebit(*command, 128)


def test_a_mask_beside_a_picture_is_not_normalised(tmp_path):
    inputs = {"x": (F32, [1, 1, 8, 8]), "keep": (np.bool_, [1, 1, 8, 8])}
    model = harness.make_model([make_node("Where", ["keep", "x", "x"], ["y"])], inputs, ["y"])
    listing = harness.samebit("inspect", harness.convert(model, tmp_path, "--std", 255)).stdout
    assert listing.count("std 255") == listing.count("RGB") == 1


def test_a_picture_of_integers_beside_one_of_floats_keeps_its_channel_order(tmp_path):
    inputs = {"x": (np.uint8, [1, 3, 8, 8]), "before": (F32, [1, 3, 8, 8])}
    nodes = [make_node("Cast", ["x"], ["now"], to=1), make_node("Add", ["now", "before"], ["y"])]
    model = harness.save_model(harness.make_model(nodes, inputs, ["y"]), tmp_path)
    done = harness.samebit("convert", model, "-o", tmp_path / "model.sbit", "--bgr", "--std", 255)
    assert 'input "x" is uint8, so --mean and --std apply only' in done.stderr
    listing = harness.samebit("inspect", tmp_path / "model.sbit").stdout
    assert (listing.count("BGR"), listing.count("std 255")) == (2, 1)


def test_tune_does_not_write_its_model_over_its_plan(tmp_path):
    files = ["-o", tmp_path / "new", "--plan-out", f"{tmp_path}/./new"]
    assert "a file each" in harness.refusal("tune", ONNX, "--input", PICTURE, *files)
