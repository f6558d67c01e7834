"""Tensors and images as people save them give the result of the clean file, or a message with the cause."""

import functools
import io
import struct
import zipfile
import zlib

import numpy as np
import onnx
import pytest
from onnx.helper import make_node
from PIL import Image, ImageOps

import harness
import samebit

F32 = np.float32
TENSOR = np.arange(24, dtype=F32).reshape(1, 2, 3, 4)
PIXELS = np.random.default_rng(0).integers(0, 256, (10, 14, 3), np.uint8)
TYPES = "float16 float32 float64 bool int8 int16 int32 int64 uint8 uint16 uint32 uint64".split()


@pytest.fixture(scope="module")
def echo(tmp_path_factory):
    """Gives a model whose outputs are its inputs."""

    @functools.cache
    def convert(dtype, shape, *flags, names=("x",)):
        nodes = [make_node("Identity", [name], [f"{name}_out"]) for name in names]
        model = harness.make_model(nodes, dict.fromkeys(names, (dtype, shape)), [n.output[0] for n in nodes])
        return harness.convert(model, tmp_path_factory.mktemp("echo"), *flags)

    return convert


@pytest.fixture
def pixels_of(echo):
    return lambda path: harness.run(echo("uint8", (1, "h", "w", 3)), [path]).arrays[0][0]


def assert_same(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)


def refusal_of(sbit, path):
    message = harness.refusal("run", sbit, "--input", path, "-o", path.with_name("out"))
    assert path.name in message
    return message


@pytest.mark.parametrize("dtype", TYPES)
def test_every_type_goes_in_and_out_in_either_byte_order(dtype, echo):
    tensor = TENSOR.astype(dtype)
    for given in (tensor, tensor.astype(tensor.dtype.newbyteorder(">"))):
        assert_same(harness.run(echo(dtype, TENSOR.shape), [given]).arrays[0], tensor)


@pytest.mark.parametrize("tensor", [np.array(2, F32), np.ones(1, F32), np.ones((0, 3), F32)])
def test_scalars_and_empty_tensors(tensor, echo):
    assert_same(harness.run(echo("float32", ("n",) * tensor.ndim), [tensor]).arrays[0], tensor)


WRITERS = {
    "version_2": lambda file: np.lib.format.write_array(file, TENSOR, (2, 0)),
    "version_3": lambda file: np.lib.format.write_array(file, TENSOR, (3, 0)),
    "fortran": lambda file: np.save(file, np.asfortranarray(TENSOR)),
    "fortran_big_endian": lambda file: np.save(file, np.asfortranarray(TENSOR.astype(">f4"))),
    "npz": lambda file: np.savez(file, TENSOR),
    "compressed_npz": lambda file: np.savez_compressed(file, any_name=TENSOR),
    "pb": lambda file: onnx.save_tensor(onnx.numpy_helper.from_array(TENSOR), file, "protobuf"),
}


@pytest.mark.parametrize("kind", WRITERS)
def test_tensor_file_is_known_by_its_contents(kind, echo, tmp_path):
    with open(tmp_path / "tensor.DAT", "wb") as file:
        WRITERS[kind](file)
    run = harness.run(echo("float32", TENSOR.shape), [tmp_path / "tensor.DAT"])
    assert_same(run.arrays[0], TENSOR)
    assert run.stderr == ""


@pytest.mark.parametrize("kind", WRITERS)
def test_tensor_file_that_is_cut_short_is_refused(kind, echo, tmp_path):
    buffer = io.BytesIO()
    WRITERS[kind](buffer)
    for size in (7, 11, 40, buffer.tell() - 30):
        (tmp_path / "cut").write_bytes(buffer.getvalue()[:size])
        refusal_of(echo("float32", TENSOR.shape), tmp_path / "cut")


@pytest.mark.parametrize(("given", "word"), [(TENSOR.astype(float), "float64"), (TENSOR[0], "batch axis")])
def test_slip_with_one_reading_is_mended_with_a_warning(given, word, echo):
    run = harness.run(echo("float32", TENSOR.shape), [given])
    assert_same(run.arrays[0], TENSOR)
    assert run.stderr.startswith("warning: ") and word in run.stderr


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.array([{}]), "pickled"),
        (np.array(["a"]), "strings"),
        (np.ones(1, np.complex64), "complex"),
        (np.zeros(1, [("a", F32)]), "named fields"),
    ],
)
def test_array_of_other_things_is_named(array, cause, echo, tmp_path):
    np.save(tmp_path / "x.npy", array)
    assert cause in refusal_of(echo("float32", TENSOR.shape), tmp_path / "x.npy")


@pytest.mark.parametrize(("shape", "cause"), [((2**40,), "cut short"), ((2**40, 2**40), "overflow")])
def test_npy_header_is_not_trusted_with_memory(shape, cause, echo, tmp_path):
    with open(tmp_path / "x.npy", "wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": shape})
    assert cause in refusal_of(echo("float32", TENSOR.shape), tmp_path / "x.npy")


def test_flipped_bit_in_an_archive_is_found(echo, tmp_path):
    path = tmp_path / "x.npz"
    np.savez(path, x=TENSOR)
    path.write_bytes(path.read_bytes().replace(F32(23).tobytes(), F32(22).tobytes()))
    assert "checksum" in refusal_of(echo("float32", TENSOR.shape), path)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_zip64_archive_is_read(save, echo, tmp_path, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 1)  # So that a small archive has the records of a huge one.
    save(tmp_path / "x.npz", x=TENSOR)
    assert b"PK\6\6" in (tmp_path / "x.npz").read_bytes()
    assert_same(harness.run(echo("float32", TENSOR.shape), [tmp_path / "x.npz"]).arrays[0], TENSOR)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize(("size", "cause"), [(2**31, "impossible"), (100, "damaged")])
def test_archive_is_not_trusted_with_a_size(save, size, cause, echo, tmp_path):
    path = tmp_path / "x.npz"
    save(path, x=TENSOR)
    contents = bytearray(path.read_bytes())
    struct.pack_into("<I", contents, contents.rfind(b"PK\1\2") + 24, size)
    path.write_bytes(contents)
    assert cause in refusal_of(echo("float32", TENSOR.shape), path)


def test_tensors_find_their_inputs_by_name_and_then_in_order(echo, tmp_path):
    first, second = "in/a:0", "b=c"
    sbit = echo("float32", (1,), names=(first, second))
    one, two = F32([1]), F32([2])
    np.savez(tmp_path / "named.npz", **{second: two, first: one})
    np.savez(tmp_path / "ordered.npz", one, two)
    onnx.save_tensor(onnx.numpy_helper.from_array(two, second), tmp_path / "two.pb")
    for inputs in (
        [one, two],
        {second: two, first: one},
        [tmp_path / "named.npz"],
        [tmp_path / "ordered.npz"],
        [tmp_path / "two.pb", one],
        {second: tmp_path / "named.npz", first: one},
    ):
        assert harness.run(sbit, inputs).arrays == [one, two]

    np.savez(tmp_path / "wrong.npz", **{"in/a": one, second: two})
    assert f'did you mean "{first}"' in refusal_of(sbit, tmp_path / "wrong.npz")


@pytest.mark.parametrize(
    ("mode", "name", "options"),
    [
        *((mode, "x.PNG", {}) for mode in ("RGB", "RGBA", "L", "LA", "P", "1")),
        ("P", "x.png", {"transparency": 3}),
        *((mode, "x.JPG", {}) for mode in ("RGB", "L", "CMYK")),
        *((mode, "x.JPEG", {"progressive": True}) for mode in ("RGB", "L", "CMYK")),
        ("RGB", "x.jpg", {"subsampling": 0, "keep_rgb": True}),
        ("RGB", "x.jpg", {"restart_marker_blocks": 1, "icc_profile": bytes(70000)}),
        ("RGB", "x.jpg", {"format": "MPO", "save_all": True, "append_images": [Image.new("RGB", (3, 3))]}),
        ("P", "x.png", {"bits": 4}),
        *((mode, "x.PPM", {}) for mode in ("RGB", "L")),
        ("RGB", "x.png", {"save_all": True, "append_images": [Image.new("RGB", (14, 10))]}),
    ],
)
def test_image_gives_pillows_pixels(mode, name, options, pixels_of, tmp_path):
    Image.fromarray(PIXELS).convert(mode).save(tmp_path / name, **options)
    expected = np.asarray(Image.open(tmp_path / name).convert("RGBA"))[..., :3]
    assert_same(pixels_of(tmp_path / name), expected)


def png_of(width, height, depth, rows, interlaced=False, before=()):
    """An RGB PNG of the kinds that Pillow cannot write."""
    header = struct.pack(">IIBBBBB", width, height, depth, 2, 0, 0, interlaced)
    data = zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows))
    chunks = [b"IHDR" + header, *before, b"IDAT" + data, b"IEND"]
    framed = [struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks]
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


ADAM7 = [(0, 8, 0, 8), (0, 8, 4, 8), (4, 8, 0, 4), (0, 4, 2, 4), (2, 4, 0, 2), (0, 2, 1, 2), (1, 2, 0, 1)]
PNG_VARIANTS = {
    "16_bit": png_of(14, 10, 16, (PIXELS.astype(np.uint16) * 257).astype(">u2")),
    "gamma": png_of(14, 10, 8, PIXELS, before=[b"gAMA" + struct.pack(">I", 100000)]),
    "interlaced": png_of(14, 10, 8, [r for y, dy, x, dx in ADAM7 for r in PIXELS[y::dy, x::dx]], True),
}


@pytest.mark.parametrize("kind", PNG_VARIANTS)
def test_png_variant_gives_the_plain_pixels(kind, pixels_of, tmp_path):
    (tmp_path / "x.png").write_bytes(PNG_VARIANTS[kind])
    assert_same(pixels_of(tmp_path / "x.png"), PIXELS)


def test_ppm_may_have_comments_and_any_white(pixels_of, figure, tmp_path):
    path = tmp_path / "x.ppm"
    samples = (PIXELS.astype(np.uint16) * 4).astype(">u2").tobytes()
    path.write_bytes(b"P6\n# Made by hand\n14 10 # pixels\n1020\n" + samples)
    assert_same(pixels_of(path), PIXELS)
    for header, cause in [
        (b"14 10\r\n1020\r\n", "longer"),
        (b"14 -10 1020 ", "header"),
        (b"99999 99999 9 ", "limit"),
    ]:
        path.write_bytes(b"P6\n" + header + samples)
        assert cause in refusal_of(figure, path)


def test_grey_of_16_bits_is_scaled_and_not_clipped(pixels_of, tmp_path):
    Image.fromarray(PIXELS[..., 0].astype(np.uint16) * 257).save(tmp_path / "x.png")
    assert_same(pixels_of(tmp_path / "x.png"), PIXELS[..., [0, 0, 0]])


@pytest.mark.parametrize("name", ["x.jpg", "x.png"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_applied(orientation, name, pixels_of, tmp_path):
    exif = Image.Exif()
    exif.endian = "<>"[orientation % 2]
    exif[0x112] = orientation
    Image.fromarray(PIXELS).save(tmp_path / name, exif=exif)
    assert_same(pixels_of(tmp_path / name), np.asarray(ImageOps.exif_transpose(Image.open(tmp_path / name))))


@pytest.mark.parametrize(
    ("name", "cause"), [("x.png", "cut short"), ("x.jpg", "Premature end"), ("x.ppm", "cut short")]
)
def test_image_that_is_cut_short_is_refused(name, cause, figure, tmp_path):
    path = tmp_path / name
    Image.fromarray(PIXELS).save(path)
    path.write_bytes(path.read_bytes()[:-40])
    assert cause in refusal_of(figure, path)


def test_huge_and_foreign_images_are_refused(figure, tmp_path):
    (tmp_path / "huge.png").write_bytes(png_of(900000, 900000, 8, []))
    assert "limit" in refusal_of(figure, tmp_path / "huge.png")
    Image.fromarray(PIXELS).save(tmp_path / "really.png", "GIF")
    assert "GIF image" in refusal_of(figure, tmp_path / "really.png")


NORMALISE = ("--mean", "10,20,30", "--std", "2,3,7")
NORMALISED = (PIXELS - F32([10, 20, 30])) / F32([2, 3, 7])
BGR = (PIXELS[..., ::-1] - F32([10, 20, 30])) / F32([2, 3, 7])
GREY = (np.asarray(Image.fromarray(PIXELS).convert("L"), F32) - 100) / 50


@pytest.mark.parametrize(
    ("shape", "flags", "expected"),
    [
        ((1, 3, 10, 14), NORMALISE, NORMALISED.transpose(2, 0, 1)[None]),
        (("n", "h", "w", 3), (*NORMALISE, "--bgr"), BGR[None]),
        (("n", "h", "w", "c"), (*NORMALISE, "--layout", "NHWC"), NORMALISED[None]),
        ((1, 10, 14, 3), NORMALISE, NORMALISED[None].astype(np.float16)),
        ((1, 1, 10, 14), ("--mean", "100", "--std", "50"), GREY[None, None]),
        ((3, 10, 14), (), PIXELS.transpose(2, 0, 1)),
    ],
)
def test_image_is_prepared_as_the_file_records(shape, flags, expected, echo, tmp_path):
    Image.fromarray(PIXELS).save(tmp_path / "x.png")
    run = harness.run(echo(expected.dtype.name, shape, *flags), [tmp_path / "x.png"])
    assert_same(run.arrays[0], expected)
    assert run.stderr == ""


def test_nothing_about_an_image_is_guessed_silently(echo, tmp_path):
    path = tmp_path / "x.png"
    Image.new("RGBA", (4, 4), (200, 0, 0, 9)).save(path)
    warnings = harness.run(echo("float32", (1, 3, 4, 4)), [path]).stderr
    assert "--mean" in warnings and "transparency" in warnings
    assert "--layout" in refusal_of(echo("float32", ("n", "c", "h", "w")), path)
    assert "cannot hold" in refusal_of(echo("int8", (1, 3, 4, 4)), path)
    assert "one image" in refusal_of(echo("float32", (2, 3, 4, 4)), path)


@pytest.mark.parametrize(
    ("mean", "std", "advice"),
    [
        ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225), "multiply both by 255"),
        ((0.485, 0.456, 0.406), (58.395, 57.12, 57.375), "--mean looks as if"),
        ((0.5,), (), "--mean looks as if"),
        ((123.675, 116.28, 103.53), (0.229, 0.224, 0.225), "--std is below 1"),
        ((), (1 / 255,), "invert it"),
    ],
)
def test_mean_and_std_in_the_wrong_units_draw_a_warning(mean, std, advice, tmp_path):
    model = harness.FIGURE / "figure.onnx"
    flags = [f"--{name}={','.join(map(str, v))}" for name, v in (("mean", mean), ("std", std)) if v]
    done = harness.samebit("convert", model, "-o", tmp_path / "x.sbit", *flags)
    assert done.stderr.startswith("warning: ") and advice in done.stderr
    with pytest.warns(samebit.ConversionWarning, match=advice):
        samebit.convert(model, tmp_path / "x.sbit", mean=mean, std=std)


AWKWARD_INPUTS = ("../输入 a/b:0", "file")
AWKWARD_OUTPUTS = ("../掩码:0", "../热图:0")


@pytest.fixture
def awkward(tmp_path):
    """A folder with MODEL.ONNX, whose paths and tensor names are all awkward, and a sample for it."""
    folder = tmp_path / "我的 模型 (1)"
    folder.mkdir()
    nodes = [
        make_node("Conv", [AWKWARD_INPUTS[0], "../w:0"], [AWKWARD_OUTPUTS[0]], name="卷积/Conv:0"),
        make_node("Neg", [AWKWARD_INPUTS[1]], [AWKWARD_OUTPUTS[1]], name="../neg"),
    ]
    inputs = dict.fromkeys(AWKWARD_INPUTS, ("float32", TENSOR.shape))
    model = harness.make_model(nodes, inputs, AWKWARD_OUTPUTS, {"../w:0": np.ones((2, 2, 1, 1), F32)})
    onnx.save(
        model,
        folder / "MODEL.ONNX",
        "protobuf",
        save_as_external_data=True,
        location="权重 1.BIN",
        size_threshold=0,
    )
    (folder / "计划 1.JSON").write_text('{"layers": [{"match": "卷积/*", "precision": "fp16"}]}', "utf-8-sig")
    return folder


def test_awkward_paths_and_names_in_every_command(awkward):
    model, sbit, sample = awkward / "MODEL.ONNX", awkward / "模型 1.SBIT", awkward / "样本 1.NPY"
    with open(sample, "wb") as file:
        np.save(file, TENSOR)
    inputs = ["--input", *(f"{name}={sample}" for name in AWKWARD_INPUTS)]
    harness.samebit("convert", model, "-o", sbit, "--plan", awkward / "计划 1.JSON")
    assert "fp16" in harness.samebit("inspect", sbit).stdout
    harness.samebit("bench", *inputs, sbit, "--seconds", "0.01")
    results = awkward / "结果 1"
    harness.samebit("run", *inputs, sbit, "-o", results)
    assert sorted(path.name for path in results.iterdir()) == ["___掩码_0.npy", "___热图_0.npy"]
    assert_same(np.load(results / "___热图_0.npy"), -TENSOR)

    for path in list(results.iterdir()):
        path.rename(path.with_suffix(".NPY"))
    kind = f"{AWKWARD_OUTPUTS[0]}=logits:1"
    found = harness.validate(model, *inputs, "--reference", results, "--kind", kind)
    assert [(output["name"], output["error"]) for output in found["outputs"]] == [
        (n, 0) for n in AWKWARD_OUTPUTS
    ]
    harness.validate(
        model, *inputs, "--save-reference", awkward / "参考 1", "--report", awkward / "报告 1.HTML"
    )
    harness.validate(model, "--reference", awkward / "参考 1")
    harness.samebit("tune", model, *inputs, "-o", sbit, "--plan-out", awkward / "计划 2.JSON")
    harness.samebit("convert", model, "-o", awkward / "again.sbit", "--plan", awkward / "计划 2.JSON")
    assert (awkward / "again.sbit").read_bytes() == sbit.read_bytes()


def test_awkward_paths_and_names_in_python(awkward):
    model, sbit = awkward / "MODEL.ONNX", awkward / "模型 1.SBIT"
    samebit.convert(model, sbit, plan=awkward / "计划 1.JSON")
    feed = dict(zip(AWKWARD_INPUTS, (np.asfortranarray(TENSOR), TENSOR.astype(">f4")), strict=True))
    assert_same(samebit.InferenceSession(sbit).run([AWKWARD_OUTPUTS[1]], feed)[0], -TENSOR)
    loose = dict(zip(AWKWARD_INPUTS, (TENSOR[0], TENSOR.astype(float)), strict=True))
    assert samebit.validate(model, loose, report=awkward / "报告 1.HTML")
    with pytest.warns(samebit.ConversionWarning, match="batch axis|float64"):
        assert samebit.tune(model, sbit, [feed, loose])["samples"] == 2
