"""`samebit run` on pictures, folders and videos, with results and drawings."""

import json
import os
import signal
import subprocess

import numpy as np
import pytest
from PIL import Image

import harness
import samebit
from heads import (
    FINDER_TASK,
    MASK_TASK,
    Head,
    blank,
    bright_finder,
    decode_runs,
    recurrent,
    save_frames,
    square_at,
    with_task,
)

WALK = [square_at(4 + 3 * step, 20, 24) for step in range(10)]


@pytest.fixture(scope="module")
def finder(tmp_path_factory):
    return with_task(
        bright_finder(), MASK_TASK | {"classes": ["-square; $(x) 方"]}, tmp_path_factory.mktemp("finder")
    )


@pytest.fixture
def photo(tmp_path):
    Image.fromarray(WALK[3]).save(tmp_path / "photo.png")
    return tmp_path / "photo.png"


def run(sbit, source, folder, *flags, status=0, **options):
    done = harness.samebit(
        "run", sbit, f"--input={source}", "--results", folder / "r.json", *flags, status=status, **options
    )
    return json.loads((folder / "r.json").read_text()), done


def ffmpeg(*arguments, **options):
    line = [harness.require("ffmpeg", "install ffmpeg"), "-v", "error", *map(str, arguments)]
    return subprocess.check_output(line, **options)


def make_video(path, frames=WALK):
    height, width, _ = frames[0].shape
    raw = ["-f", "rawvideo", "-pix_fmt", "rgb24", "-s", f"{width}x{height}", "-r", 25, "-i", "-"]
    ffmpeg(*raw, "-c:v", "ffv1", "-cluster_time_limit", 1, f"file:{path}", input=np.stack(frames).tobytes())
    return path


def frames_of(video, shape):
    raw = ffmpeg(
        "-i", f"file:{video}", "-f", "rawvideo", "-pix_fmt", "rgba" if shape[2] == 4 else "rgb24", "-"
    )
    return np.frombuffer(raw, np.uint8).reshape(-1, *shape)


def test_the_results_are_those_of_the_library(photo, tmp_path):
    head = Head("segment")
    head.add((0, 0, 64, 64), 0.9), head.add((30, 20, 50, 40), 0.8)
    sbit = with_task(head.model(), "auto", tmp_path)
    results, done = run(
        sbit, photo, tmp_path, "--draw", tmp_path / "drawn.png", "-o", tmp_path / "out", "--json"
    )
    (frame,), predictor = results["frames"], samebit.Predictor(sbit)
    assert json.loads(done.stdout)["instances"] == frame["instances"] and len(frame["instances"]) == 2
    assert json.loads(done.stdout)["digest"] == harness.run(sbit, [photo]).digest
    assert (tmp_path / "out/output1.npy").exists()
    for written, instance in zip(frame["instances"], found := predictor.predict(photo), strict=True):
        assert list(np.float32([*written["box"], written["score"]])) == [*instance.box, instance.score]
        np.testing.assert_array_equal(decode_runs(written["mask"]), instance.mask)
    np.testing.assert_array_equal(Image.open(tmp_path / "drawn.png"), predictor.draw(photo, found))


@pytest.mark.parametrize("corner", [(0, 0), (72, 40), (0, 40)])
def test_run_lengths_reach_the_frames_corners(corner, finder, tmp_path):
    frame = square_at(*corner, 24)
    frame[:, 45:51] = 255
    Image.fromarray(frame).save(tmp_path / "photo.png")
    (instance,) = run(finder, tmp_path / "photo.png", tmp_path)[0]["frames"][0]["instances"]
    np.testing.assert_array_equal(decode_runs(instance["mask"]), frame[..., 0] > 0)


@pytest.mark.parametrize("extension", ["png", "jpg", "webp", "ppm"])
def test_an_overlay_has_the_frames_size_and_its_skeleton(extension, tmp_path):
    frame = blank(192, 128)
    frame[20:110, 20:170] = 150
    frame[60:68, 30:36], frame[60:68, 150:156] = (255, 0, 0), (0, 0, 255)
    Image.fromarray(frame).save(tmp_path / "photo.webp", lossless=True)
    sbit = with_task(bright_finder(), FINDER_TASK, tmp_path)
    harness.samebit(
        "run", sbit, "--input", tmp_path / "photo.webp", "--draw", tmp_path / f"drawn.{extension}"
    )
    drawn = np.int32(Image.open(tmp_path / f"drawn.{extension}"))
    assert drawn.shape == frame.shape and drawn[124, 188].max() < 10
    assert drawn[90, 90, 1] > drawn[90, 90, 0] + 40  # The mask's tint.
    assert drawn[60:68, 90, 0].min() < drawn[90, 90, 0] - 25  # The limb.


def test_a_cutout_has_the_mask_as_alpha(finder, photo, tmp_path):
    harness.samebit("run", finder, "--input", photo, "--draw", tmp_path / "cut.png", "--style", "cutout")
    alpha = np.asarray(Image.open(tmp_path / "cut.png"))[..., 3]
    np.testing.assert_array_equal(alpha >= 128, samebit.Predictor(finder).predict(photo)[0].mask)


def test_webp_is_turned_upright_and_its_damage_is_named(tmp_path):
    exif = Image.Exif()
    exif[0x112] = 6
    Image.fromarray(WALK[0]).save(tmp_path / "a.webp", lossless=True, exif=exif)
    np.testing.assert_array_equal(samebit.read_image(tmp_path / "a.webp"), np.rot90(WALK[0], -1))
    (tmp_path / "b.webp").write_bytes((tmp_path / "a.webp").read_bytes()[:60])
    with pytest.raises(samebit.InvalidArgumentError, match=r"b\.webp: the WebP image is damaged"):
        samebit.read_image(tmp_path / "b.webp")


def test_a_damaged_picture_is_named_and_the_rest_are_done(finder, tmp_path):
    folder = save_frames([WALK[0], WALK[1], blank(40, 30)], tmp_path / "photos")
    (folder / "1.png").write_bytes((folder / "1.png").read_bytes()[:50])
    Image.fromarray(WALK[0]).save(folder / "0.JPG")
    (folder / "holiday.heic").touch()
    results, done = run(finder, folder, tmp_path, "--draw", tmp_path / "drawn", status=2)
    assert "1.png: the PNG image is damaged" in done.stderr and "holiday.heic is left out" in done.stderr
    assert [(frame["index"], len(frame["instances"])) for frame in results["frames"]] == [
        (0, 1),
        (1, 1),
        (3, 0),
    ]
    assert len(results["errors"]) == 1 and "id" not in results["frames"][0]["instances"][0]
    assert sorted(os.listdir(tmp_path / "drawn")) == ["0.png", "0_2.png", "2.png"]


def test_a_video_is_tracked_and_drawn_whatever_its_name(finder, tmp_path):
    make_video(tmp_path / "-y http:%d 方.mkv")
    results, done = run(finder, "-y http:%d 方.mkv", tmp_path, "--draw=-x%d:.mp4", cwd=tmp_path)
    assert "10 frames at" in done.stdout and "frames per second" in done.stdout
    assert [frame["seconds"] for frame in results["frames"]] == pytest.approx(np.arange(10) / 25)
    instances = [frame["instances"][0] for frame in results["frames"]]
    assert {(each["id"], each["label"]) for each in instances} == {(1, "-square; $(x) 方")}
    assert [each["box"][0] for each in instances] == pytest.approx(range(4, 34, 3), abs=1.5)
    assert len(frames_of(tmp_path / "-x%d:.mp4", (64, 96, 3))) == 10
    assert sorted(os.listdir(tmp_path)) == ["-x%d:.mp4", "-y http:%d 方.mkv", "r.json"]


@pytest.mark.parametrize(
    ("name", "style"), [("out.mp4", "overlay"), ("out.mkv", "cutout"), ("out.mov", "cutout")]
)
def test_a_video_of_an_odd_size_keeps_it(name, style, finder, tmp_path):
    video = make_video(tmp_path / "in.mkv", [frame[:63, :95] for frame in WALK[:3]])
    harness.samebit(
        "run", finder, "--input", video, "--draw", tmp_path / name, "--style", style, "--max-frames", 2
    )
    frames = frames_of(tmp_path / name, (63, 95, 4))
    assert (
        len(frames) == 2 and frames[0, 30, 15, 3] > 250 and (frames[0, 0, 90, 3] < 5) == (style == "cutout")
    )


def test_a_video_that_breaks_off_keeps_the_frames_before(finder, tmp_path):
    noisy = [frame | np.random.default_rng(0).integers(0, 64, frame.shape, np.uint8) for frame in WALK]
    whole = make_video(tmp_path / "whole.mkv", noisy).read_bytes()
    (tmp_path / "cut.mkv").write_bytes(whole[: len(whole) * 2 // 3])
    results, done = run(finder, tmp_path / "cut.mkv", tmp_path, "--draw", tmp_path / "out.mp4", status=2)
    assert "breaks off" in done.stderr and 4 <= len(results["frames"]) <= 7
    assert len(frames_of(tmp_path / "out.mp4", (64, 96, 3))) == len(results["frames"])
    (tmp_path / "junk.mp4").write_text("junk")
    assert "can read no frame" in harness.refusal("run", finder, "--input", tmp_path / "junk.mp4")


def test_without_ffmpeg_it_says_how_to_install_it(finder, photo, tmp_path):
    (tmp_path / "in.mp4").write_text("video")
    for flags in (
        ["--input", tmp_path / "in.mp4"],
        ["--input", "camera"],
        ["--input", photo, "--draw", tmp_path / "out.mp4"],
    ):
        assert "apt-get install ffmpeg" in harness.refusal("run", finder, *flags, env={"PATH": str(tmp_path)})
    assert sorted(os.listdir(tmp_path)) == ["in.mp4", "photo.png"]


def test_ctrl_c_ends_a_camera_and_keeps_its_frames(finder, tmp_path):
    Image.fromarray(WALK[0]).save(tmp_path / "frame.ppm")
    # No socket holds that many frames, so some have been run by the time that it says so.
    first = " frame.ppm" * 300
    camera = f'echo "$@" > arguments; cat{first}; echo > started; while cat frame.ppm; do :; done'
    (tmp_path / "ffmpeg").write_text(f"#!/bin/sh\n{camera}\n")
    (tmp_path / "ffmpeg").chmod(0o755)
    os.mkfifo(tmp_path / "started")
    line = [harness.COMMAND, "run", finder, "--input", "camera:2", "--results", "r.json"]
    with subprocess.Popen(line, cwd=tmp_path, env={"PATH": f"{tmp_path}:/usr/bin:/bin"}) as process:
        (tmp_path / "started").read_text()
        process.send_signal(signal.SIGINT)
    assert process.returncode == 0 and "-f v4l2 -i /dev/video2" in (tmp_path / "arguments").read_text()
    assert json.loads((tmp_path / "r.json").read_text())["frames"][0]["instances"][0]["id"] == 1


def test_a_model_with_no_task_saves_each_frames_outputs_and_carries_its_state(tmp_path):
    sbit = harness.convert(recurrent(), tmp_path, "--std", 255, "--state", "after=before")
    folder = save_frames([blank(8, 8) + 255] * 3, tmp_path / "frames")
    harness.samebit("run", sbit, "--input", folder, "-o", tmp_path / "out")
    levels = [np.load(tmp_path / f"out/{number}/after.npy").max() for number in range(3)]
    assert levels == pytest.approx([0.3, 0.51, 0.657])
    assert harness.run(sbit, [folder / "0.png"]).outputs["after"].max() == pytest.approx(0.3)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--input photos --draw out.png", "is one picture"),
        ("--input photos --draw photos", "holds the input's pictures"),
        ("--input photos/0.png --draw photos/0.png", "reads or writes that file already"),
        ("--input photos/0.png --draw out.tiff", "writes no .tiff"),
        ("--input photos/0.png --draw out.jpg --style cutout", "has no alpha"),
        ("--input photos --draw out.mp4 --style cutout", "has no alpha"),
        ("--input photos/0.png --style cutout", "needs --draw"),
        ("--input photos/0.png --smooth", "more than one picture"),
        ("--input photos/0.png --max-overlap 0.5", "suppresses no boxes"),
        ("--input photos/0.png --results nowhere/r.json", "nowhere"),
        ("--input x.npy --results r.json", "a tensor has no frame"),
    ],
)
def test_flags_that_cannot_be_honoured_are_refused(flags, words, finder, tmp_path):
    before = save_frames(WALK[:2], tmp_path / "photos").joinpath("0.png").read_bytes()
    assert words in harness.refusal("run", finder, *flags.split(), cwd=tmp_path)
    assert os.listdir(tmp_path) == ["photos"] and (tmp_path / "photos/0.png").read_bytes() == before


def test_results_need_a_task(figure, photo, tmp_path):
    assert "Convert it with --task" in harness.refusal(
        "run", figure, "--input", photo, "--results", tmp_path / "r.json"
    )


def test_a_video_of_a_varying_rate_gives_each_frame_once_at_its_time(finder, tmp_path):
    some = ["-vf", "select='lt(n,3)+gt(n,7)'", "-vsync", "vfr", "-c:v", "ffv1"]
    ffmpeg("-i", make_video(tmp_path / "all.mkv"), *some, tmp_path / "some.mkv")
    results, _ = run(finder, tmp_path / "some.mkv", tmp_path, "--draw", tmp_path / "out.mp4")
    assert [frame["seconds"] for frame in results["frames"]] == [0, 0.04, 0.08, 0.32, 0.36]
    assert len(frames_of(tmp_path / "out.mp4", (64, 96, 3))) == 10


def test_a_drawn_video_names_its_colours_and_keeps_the_shape_of_its_pixels(finder, tmp_path):
    video, out = tmp_path / "wide.mkv", tmp_path / "out.mp4"
    ffmpeg("-i", make_video(tmp_path / "in.mkv"), "-vf", "setsar=2", "-c:v", "ffv1", video)
    run(finder, video, tmp_path, "--draw", out)
    said = subprocess.check_output(["ffprobe", "-v", "error", "-show_streams", out], text=True)
    assert "sample_aspect_ratio=2:1" in said and "color_space=smpte170m" in said


def test_no_command_writes_over_a_picture_that_it_reads(finder, photo, tmp_path):
    before, onnx = photo.read_bytes(), harness.save_model(bright_finder(), tmp_path)
    (tmp_path / "chosen").mkdir()
    (tmp_path / "chosen/photo.png").symlink_to(photo)
    for line in [
        ["run", finder, "--input", tmp_path / "chosen", "--draw", tmp_path],
        ["tune", onnx, "--input", photo, "-o", photo],
        ["validate", onnx, "--input", tmp_path / "chosen", "--report", photo],
        ["convert", onnx, "--precision", "int8", "--calibrate", tmp_path / "chosen", "-o", photo],
    ]:
        assert "input" in harness.refusal(*line) and photo.read_bytes() == before
    with pytest.raises(samebit.InvalidArgumentError, match="one of the inputs"):
        samebit.convert(onnx, photo, precision="int8", calibrate=photo)
