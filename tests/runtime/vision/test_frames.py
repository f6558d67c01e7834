"""Frames in and results out, held to Pillow, to the standards' formulas and to known answers.

tests/kernels/frames_test.cpp holds each instruction set to a reference's bits.
"""

import functools
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from onnx.helper import make_node
from PIL import Image

import harness
import samebit
from samebit import Maps

F32 = np.float32
NOISE = np.random.default_rng(0).integers(0, 256, (90, 120, 3), np.uint8)
PICTURE = harness.FIGURE / "figure.png"


@functools.cache
def echo(dtype="uint8", shape=(1, "h", "w", 3)):
    model = harness.make_model([make_node("Identity", ["x"], ["y"])], {"x": (dtype, shape)}, ["y"])
    return samebit.InferenceSession(model.SerializeToString())


def pixels_of(frame, format="rgb", region=None, encoding="bt601", **options):
    return samebit.Preprocessor(echo(), **options).prepare(frame, format, region=region, encoding=encoding)[
        0
    ][0]


def assert_within(levels, actual, expected):
    assert actual.shape == np.shape(expected)
    assert np.abs(actual.astype(float) - expected).max() <= levels


@pytest.mark.parametrize("size", [(37, 29), (64, 200), (251, 133)])
def test_filters_agree_with_pillow(size):
    def resize(filter, picture=NOISE):
        return pixels_of(picture, fit="stretch", filter=filter, width=size[0], height=size[1])

    image = Image.fromarray(NOISE)
    assert_within(1, resize("antialias"), image.resize(size, Image.Resampling.BILINEAR))
    steps = (120 / size[0], 0, 0, 0, 90 / size[1], 0)
    green = image.getchannel("G").convert("F")
    assert_within(
        0.501,
        resize("linear")[..., 1],
        green.transform(size, Image.Transform.AFFINE, steps, Image.Resampling.BILINEAR),
    )
    rows, columns = (
        (2 * np.arange(new) + 1) * old // (2 * new) for new, old in zip(size[::-1], (90, 120), strict=True)
    )
    assert_within(0, resize("nearest"), NOISE[rows][:, columns])
    fine = NOISE[:9, :12].repeat(size[1], 0).repeat(size[0], 1)
    assert_within(
        0.501, resize("area", NOISE[:9, :12]), fine.reshape(size[1], 9, size[0], 12, 3).mean((1, 3))
    )


def test_every_format_and_memory_order_gives_the_same_picture():
    rgba = np.dstack([NOISE, NOISE[..., 0]])
    wide = np.pad(NOISE, ((0, 0), (3, 4), (0, 0)))
    for frame, format in [
        (NOISE[..., ::-1], "BGR"),
        (rgba, "rgba"),
        (rgba[..., [2, 1, 0, 3]], "bgra"),
        (rgba[..., :3], "rgb"),
        (wide[:, 3:-4], "rgb"),
        (np.asfortranarray(NOISE), "rgb"),
        (NOISE[::-1].copy()[::-1], "rgb"),
        (Image.fromarray(NOISE), "rgb"),
    ]:
        assert_within(0, pixels_of(frame, format), NOISE)
    assert_within(0, pixels_of(NOISE[..., 1], "grey"), NOISE[..., [1, 1, 1]])
    assert_within(0, pixels_of(np.broadcast_to(NOISE[:1], (2, 120, 3))), NOISE[[0, 0]])


@pytest.mark.parametrize("encoding", ["bt601", "bt601-full", "bt709", "bt709-full"])
def test_yuv_inverts_its_standard(encoding):
    rgb = NOISE[:45, :60].repeat(2, 0).repeat(2, 1)
    y = rgb @ ([0.299, 0.587, 0.114] if "601" in encoding else [0.2126, 0.7152, 0.0722])
    uv = (rgb[..., [2, 0]] - y[..., None]) / ([1.772, 1.402] if "601" in encoding else [1.8556, 1.5748])
    if not encoding.endswith("full"):
        y, uv = 16 + y * 219 / 255, uv * 224 / 255
    luma, chroma = np.rint(y).astype(np.uint8), np.rint(128 + uv[::2, ::2]).clip(0, 255).astype(np.uint8)
    found = pixels_of(np.vstack([luma, chroma.reshape(45, 120)]), "nv12", encoding=encoding)
    assert_within(2, found, rgb)  # What storing luma and chroma in bytes loses.
    assert_within(
        0, pixels_of((luma[:-1, :-1], chroma[..., ::-1]), "nv21", encoding=encoding), found[:-1, :-1]
    )


@pytest.mark.parametrize(
    ("options", "input_size", "placed"),
    [
        ({"fit": "stretch", "width": 40, "height": 40}, (40, 40), (0, 0, 40, 40)),
        ({"fit": "letterbox", "width": 40, "height": 41}, (40, 41), (0, 5, 40, 30)),
        ({"fit": "letterbox", "width": 80, "height": 30}, (80, 30), (20, 0, 40, 30)),
        ({"fit": "letterbox-top-left", "width": 40, "height": 41}, (40, 41), (0, 0, 40, 30)),
        ({"fit": "crop", "width": 29, "height": 30}, (29, 30), (-5, 0, 40, 30)),
        ({"fit": "crop", "height": 30}, (40, 30), (0, 0, 40, 30)),
        ({"fit": "stretch", "width": 50}, (50, 38), (0, 0, 50, 38)),
        ({"fit": "letterbox"}, (120, 90), (0, 0, 120, 90)),
    ],
)
def test_fit_places_the_picture_and_says_where(options, input_size, placed):
    tensor, mapping = samebit.Preprocessor(echo(), padding=(1, 2, 3), **options).prepare(NOISE, "rgb")
    assert mapping == samebit.Mapping((120, 90), input_size, (0, 0, 120, 90), placed)
    x, y, width, height = placed
    expected = Image.new("RGB", input_size, (1, 2, 3))
    expected.paste(Image.fromarray(pixels_of(NOISE, fit="stretch", width=width, height=height)), (x, y))
    assert_within(0, tensor[0], expected)
    corners = [[x, y], [x + width, y + height]]
    assert mapping.to_frame(corners).tolist() == [[0, 0], [120, 90]]
    assert mapping.to_input([[0, 0], [120, 90]]).tolist() == corners


def test_region_is_cut_out_before_it_is_fitted_and_padded_beyond_the_frame():
    options = {"fit": "crop", "filter": "antialias", "width": 16, "height": 16}
    assert_within(
        0, pixels_of(NOISE, region=(7, 9, 50, 40), **options), pixels_of(NOISE[9:49, 7:57], **options)
    )
    assert_within(0, pixels_of(NOISE, region=(-4, 80, 10, 20)), Image.fromarray(NOISE).crop((-4, 80, 6, 100)))


def test_normalisation_is_the_files_unless_another_is_given(figure):
    session = samebit.InferenceSession(figure)
    planes = NOISE.transpose(2, 0, 1)[None]
    recorded = samebit.Preprocessor(session)
    first, _ = recorded.prepare(NOISE, "rgb")
    recorded.prepare(~NOISE, "rgb")
    assert_within(0, first, (planes - F32(127.5)) / F32(127.5))
    other = samebit.Preprocessor(session, "image", std=2, bgr=True)
    assert_within(0, other.prepare(NOISE, "rgb")[0], (planes[:, ::-1] - 127.5) / 2)
    with pytest.warns(UserWarning, match="multiply both by 255"):
        samebit.Preprocessor(session, mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225))


def test_read_image_turns_it_upright_and_names_other_files(tmp_path):
    exif = Image.Exif()
    exif[0x112] = 6
    Image.fromarray(NOISE).save(tmp_path / "照片 1.PNG", exif=exif)
    assert_within(0, samebit.read_image(tmp_path / "照片 1.PNG"), np.rot90(NOISE, -1))
    Image.new("LA", (2, 2)).save(tmp_path / "clear.png")
    with pytest.warns(UserWarning, match="transparency"):
        samebit.read_image(tmp_path / "clear.png")
    Image.fromarray(NOISE).save(tmp_path / "x.png", "BMP")
    with pytest.raises(samebit.InvalidArgumentError, match="x.png: this is a BMP image"):
        samebit.read_image(tmp_path / "x.png")


# A 200x100 frame at half its size, with 7 rows of padding above it.
BOXED = samebit.Mapping((200, 100), (100, 64), (0, 0, 200, 100), (0, 7, 100, 50))
POINTS = np.array([[51.3, 40.2], [140.9, 71.6], [100.0, 22.7]])
IN_INPUT = POINTS / 2 + (0, 7)


def cell_positions(cells, pixels, alignment):
    return {
        "centres": (np.arange(cells) + 0.5) * pixels / cells,
        "corners": np.linspace(0.5, pixels - 0.5, cells),
        "origin": np.arange(cells) * pixels / cells + 0.5,
    }[alignment]


def grid(alignment="centres"):
    """The x and y in BOXED's input of the cells of a 25x16 map."""
    return np.array(np.meshgrid(cell_positions(25, 100, alignment), cell_positions(16, 64, alignment)))


def gaussians(alignment="centres"):
    return np.exp(-((grid(alignment) - IN_INPUT[..., None, None]) ** 2).sum(1) / 72).astype(F32)


@pytest.mark.parametrize("alignment", ["centres", "corners", "origin"])
@pytest.mark.parametrize("channels_last", [False, True])
def test_maps_lie_where_their_alignment_says(alignment, channels_last):
    def maps(planes, **options):
        return Maps(
            np.moveaxis(planes, 0, -1)[None] if channels_last else planes, alignment=alignment, **options
        )

    x, y = np.meshgrid(np.arange(200) + 0.5, np.arange(100) + 0.5)
    inner = np.s_[:, 4:-8]
    assert_within(1e-4, samebit.decode_values(BOXED, maps(grid(alignment)), 0)[inner], x[inner] / 2)
    assert_within(1e-4, samebit.decode_values(BOXED, maps(grid(alignment)), 1), y / 2 + 7)

    sides = grid(alignment) - [[[20.1]], [[0]]]
    assert_within(0, samebit.decode_labels(BOXED, maps(sides))[inner], (y / 2 + 7 > x / 2 - 20.1)[inner])
    assert_within(
        0, samebit.decode_mask(BOXED, maps(sides, activation="sigmoid"), 0, threshold=0.5), 255 * (x > 40.2)
    )
    softmax = 255 / (1 + np.exp((x / 2 - 20.1) - (y / 2 + 7)))
    assert_within(
        0.51, samebit.decode_mask(BOXED, maps(sides, activation="softmax"), 1)[inner], softmax[inner]
    )

    assert_within(1e-3, samebit.decode_heatmaps(BOXED, maps(gaussians(alignment)))[:, :2], POINTS)


def test_labels_are_not_blended_and_pixels_that_the_model_did_not_see_are_marked():
    cropped = samebit.Mapping((8, 2), (2, 1), (0, 0, 8, 2), (-1, 0, 4, 1))
    found = samebit.decode_labels(cropped, np.array([[3, 200]]), outside=255)
    assert found.tolist() == [[255, 255, 3, 3, 200, 200, 255, 255]] * 2


def test_refinements_and_activations_of_heatmaps():
    heat = 0.9 * gaussians()
    peaks = heat.max((1, 2))
    for maps, scores in [
        (Maps(np.log(heat / (1 - heat) + 1e-30), activation="sigmoid"), peaks),
        (Maps(np.log(heat + 1e-30), activation="softmax"), peaks / heat.sum((1, 2))),
        (Maps(np.concatenate([heat[:1] * 0, heat, heat]), first=1, count=3), peaks),
    ]:
        assert_within(1e-3, samebit.decode_heatmaps(BOXED, maps), np.column_stack([POINTS, scores]))
    assert samebit.decode_heatmaps(BOXED, heat, refinement="none")[0, :2].tolist() == [52, 38]
    assert samebit.decode_heatmaps(BOXED, heat, refinement="quarter")[0, :2].tolist() == [50, 40]


def test_offsets_in_each_order_and_unit():
    heat = Maps(gaussians("origin"), alignment="origin")
    offsets = IN_INPUT[..., None, None] - grid("origin")  # Keypoint, x or y, row, column.
    by_axis = offsets.swapaxes(0, 1)
    nearest = np.take_along_axis(offsets, heat.tensor.argmax(0)[None, None], 0)
    for tensor, options in [
        (by_axis, {}),
        (by_axis[::-1], {"y_first": True}),
        (offsets[:, ::-1] / 4, {"y_first": True, "paired": True, "unit": "cells"}),
        (offsets / [[[100]], [[64]]], {"paired": True, "unit": "fractions"}),
        (nearest, {}),
        (
            1 / (1 + np.exp(-np.concatenate([by_axis[:1], by_axis]) / 14)),
            {"first": 3, "logit": True, "scale": 14},
        ),
    ]:
        assert_within(
            1e-3, samebit.decode_offsets(BOXED, heat, tensor.reshape(-1, 16, 25), **options)[:, :2], POINTS
        )


def test_simcc():
    x, y = (
        np.exp(-((cell_positions(2 * n, n, "origin") - at[:, None]) ** 2) / 8)[None]
        for n, at in zip((100, 64), IN_INPUT.T, strict=True)
    )
    found = samebit.decode_simcc(BOXED, x, y / 2)
    assert_within(1e-3, found, np.column_stack([POINTS, y[0].max(1) / 2]))
    assert_within(0, samebit.decode_simcc(BOXED, x, y, refinement="none")[:, :2], POINTS.round())


def test_coordinates():
    flat = np.column_stack([IN_INPUT, [7, 8, 9]]).reshape(1, 9)
    assert_within(
        1e-4, samebit.decode_coordinates(BOXED, flat, point_size=3), np.column_stack([POINTS, [1, 1, 1]])
    )
    rows = np.column_stack([(IN_INPUT / (100, 64))[:, ::-1], [0, 0, 0]])[None, None]
    found = samebit.decode_coordinates(
        BOXED, rows, y_first=True, score=2, unit="fractions", activation="sigmoid"
    )
    assert_within(1e-4, found, np.column_stack([POINTS, [0.5] * 3]))
    assert samebit.decode_coordinates(BOXED, np.zeros((1, 0, 3), F32)).shape == (0, 3)


def test_white_stays_white_however_many_pixels_are_summed():
    white = np.full((1, 400_000), 255, np.uint8)
    assert (pixels_of(white, "grey", fit="stretch", filter="area", width=2, height=1) == 255).all()


HEAT = np.zeros((1, 3, 16, 25), F32)
SQUARE = samebit.Mapping((9, 9), (9, 9), (0, 0, 9, 9), (0, 0, 9, 9))
REFUSALS = {
    "120x90.*takes 8x8.*choose a fit": lambda: pixels_of(NOISE, width=8, height=8),
    'did you mean "letterbox"': lambda: pixels_of(NOISE, fit="leterbox"),
    "uint8, not float32": lambda: pixels_of(F32(NOISE)),
    r"\(height, width, 4\), not \(90, 120, 3\)": lambda: pixels_of(NOISE, "rgba"),
    "both even": lambda: pixels_of(NOISE[:, :-1, 0], "nv12"),
    "0x90, and must have pixels": lambda: pixels_of(NOISE[:, :0]),
    "region is 5x0": lambda: pixels_of(NOISE, region=(0, 0, 5, 0)),
    "whole numbers": lambda: pixels_of(NOISE, region=(0.5, 0, 5, 5)),
    "0 to 255": lambda: pixels_of(NOISE, padding=256),
    "another number of values": lambda: pixels_of(NOISE, mean=(1, 2)),
    "cannot hold": lambda: pixels_of(NOISE, std=255),
    "a number, or one for each": lambda: pixels_of(NOISE, mean="127"),
    "std cannot be 0": lambda: pixels_of(NOISE, std=0),
    "give mean and std": lambda: samebit.Preprocessor(echo("float32")),
    "cannot have a width of 8": lambda: samebit.Preprocessor(echo(shape=(1, 4, 4, 3)), width=8),
    'no input "y"': lambda: samebit.Preprocessor(echo(), "y"),
    "give its layout": lambda: samebit.decode_heatmaps(SQUARE, np.zeros((1, 3, 3, 3), F32)),
    "one picture's maps": lambda: samebit.decode_labels(BOXED, HEAT.repeat(2, 0)),
    "as a mask": lambda: samebit.decode_labels(BOXED, HEAT[:, :1]),
    "not from 0 to 255": lambda: samebit.decode_labels(BOXED, np.full((16, 25), -1)),
    "300 channels": lambda: samebit.decode_labels(BOXED, HEAT.repeat(100, 1)),
    "no channel 3 among 3": lambda: samebit.decode_mask(BOXED, HEAT, 3),
    "no channel 4 among 3": lambda: samebit.decode_heatmaps(BOXED, Maps(HEAT, first=2, count=3)),
    "3 channels; say which": lambda: samebit.decode_mask(BOXED, HEAT, threshold=0.5),
    "give its activation": lambda: samebit.decode_mask(BOXED, HEAT * 0 + 2.5, 1),
    "decode its values": lambda: samebit.decode_mask(BOXED, np.full((16, 25), 20, np.uint8)),
    "not a probability": lambda: samebit.decode_mask(
        BOXED, Maps(HEAT, activation="sigmoid"), 0, threshold=128
    ),
    "use a sigmoid": lambda: samebit.decode_mask(BOXED, Maps(HEAT[:, :1], activation="softmax")),
    "3 channels of offsets for 3": lambda: samebit.decode_offsets(BOXED, HEAT, HEAT),
    "but the heatmaps are": lambda: samebit.decode_offsets(BOXED, HEAT, HEAT[:, :2, :8]),
    "same keypoints": lambda: samebit.decode_simcc(BOXED, HEAT[0, 0], HEAT[0, 0, :3]),
    "give the point size": lambda: samebit.decode_coordinates(BOXED, np.zeros((1, 63), F32)),
    "position 3": lambda: samebit.decode_coordinates(BOXED, np.zeros((5, 3), F32), score=3),
    "mapping's region": lambda: samebit.decode_labels(
        samebit.Mapping((9, 9), (9, 9), (0,) * 4, (0,) * 4), HEAT
    ),
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_refusal_names_its_cause(cause):
    with pytest.raises(samebit.InvalidArgumentError, match=cause):
        REFUSALS[cause]()


def test_commands_fit_an_image_as_python_does_but_only_when_asked(tmp_path):
    model, photo = harness.FIGURE / "figure.onnx", tmp_path / "photo.png"
    Image.open(PICTURE).resize((300, 200)).save(photo)
    conversion = ["--input-shape", "1,3,64,64", "--mean", "127.5", "--std", "127.5"]
    sbit = harness.convert(model, tmp_path, *conversion)
    flags = ["--fit", "Letterbox", "--filter", "area", "--padding", "1,2,3"]
    options = {"fit": "letterbox", "filter": "area", "padding": (1, 2, 3)}
    session = samebit.InferenceSession(sbit)
    tensor, _ = samebit.Preprocessor(session, **options).prepare(samebit.read_image(photo), "rgb")

    run = harness.run(sbit, [photo], *flags)
    assert run.digest == harness.run(sbit, [tensor]).digest
    assert run.report["images"] == [
        {"name": "image", "frame_size": [300, 200], "input_size": [64, 64], "placed": [0, 10, 64, 43]}
    ]
    bench = harness.samebit("bench", sbit, "-i", photo, *flags, "--seconds", "0.01", "--json")
    assert json.loads(bench.stdout)["digest"] == run.digest
    reference = session.run(None, {"image": tensor})
    np.savez(tmp_path / "reference.npz", *reference)
    found = harness.validate(
        model, "--model", sbit, "-i", photo, *flags, "--reference", tmp_path / "reference.npz"
    )
    assert [output["error"] for output in found["outputs"]] == [0, 0]
    assert (
        samebit.validate(model, photo, model=sbit, reference=reference, **options).json["outputs"]
        == found["outputs"]
    )
    loose = ["--max-error", "1", "-o", tmp_path / "tuned.sbit", "--json"]
    tuned = json.loads(harness.samebit("tune", model, *conversion, "-i", photo, *flags, *loose).stdout)
    settings = {"input_shapes": {"image": (1, 3, 64, 64)}, "mean": [127.5], "std": [127.5], "max_error": 1}
    assert samebit.tune(model, tmp_path / "tuned.sbit", photo, **settings, **options) == tuned

    for wrong, cause in [
        ([], "--fit"),
        (["--fit", "fill"], "none of"),
        (["--filter", "area"], "need --fit"),
        (["--fit", "crop", "--padding", "1,2"], "R,G,B"),
        (["--fit", "crop", "--padding", "256"], "0 to 255"),
    ]:
        assert cause in harness.refusal("run", sbit, "-i", photo, "-o", tmp_path / "out", *wrong)


def test_results_stay_put_however_the_frame_is_fitted(figure):
    session = samebit.InferenceSession(figure)
    picture = samebit.read_image(PICTURE)

    def results(frame, region=None, **options):
        tensor, mapping = samebit.Preprocessor(session, **options).prepare(frame, "rgb", region=region)
        mask, heatmaps = session.run(None, {"image": tensor})
        return samebit.decode_mask(mapping, mask, threshold=0.5), samebit.decode_heatmaps(mapping, heatmaps)

    mask, points = results(picture)
    large = np.pad(picture.repeat(2, 0).repeat(2, 1), ((0, 0), (64, 64), (0, 0)), "edge")
    for options in (
        {"fit": "crop", "width": 256, "height": 256},
        {"fit": "letterbox", "width": 320, "height": 320},
        {"fit": "stretch", "width": 256, "region": (64, 0, 512, 512)},
    ):
        found_mask, found = results(large, **options)
        assert_within(2, (found[:, :2] - (64, 0)) / 2, points[:, :2])
        seen = found_mask[::2, 64:-64:2]
        assert np.sum(seen & mask) > 0.93 * np.sum(seen | mask)


@pytest.mark.parametrize(("output", "kind"), [("mask", "mask"), ("heatmaps", "heatmaps")])
def test_frame_rate_example_plays_every_frame(output, kind, figure):
    line = [
        sys.executable,
        harness.ROOT / "examples/frame_rate.py",
        figure,
        output,
        kind,
        PICTURE,
        PICTURE,
        "--seconds=0",
    ]
    package = {"PYTHONPATH": str(Path(samebit.__file__).parent.parent)}
    done = subprocess.run(line, env=os.environ | package, capture_output=True, text=True, check=True)
    assert re.match(r"[\d.]+ frames per second over 2 frames\n +prepare.*\n +run.*\n +decode", done.stdout)
