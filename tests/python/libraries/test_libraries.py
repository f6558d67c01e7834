"""Libraries from PyPI that import onnxruntime give the same results after `install()`, unchanged."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import face_models
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

import harness
from benchmarks.exports import environments

pytest.importorskip("samebit._native", reason="the package is not built; run ./dev test")
import samebit  # noqa: E402

pytestmark = [pytest.mark.thorough, pytest.mark.without_command]

SCRIPT = Path(__file__).with_name("use_library.py")
PHOTO = Path(os.environ.get("SAMEBIT_MODELS", "nowhere/models")).with_name("photos") / "full_body_soccer.jpg"
needs_photo = pytest.mark.skipif(not PHOTO.exists(), reason="needs the photos beside SAMEBIT_MODELS")


def run_python(environment, folder, *arguments):
    """Runs an environment's interpreter, with `folder` as the home of every library."""
    version = environments.PYTHON_VERSIONS[environment]
    if not sys.version.startswith(f"{version}."):
        pytest.skip(f"the libraries are pinned for Python {version}, and the package is built for another")
    python = environments.prepare(environment, harness.CACHE / "environments")
    paths = [Path(samebit.__file__).parents[1], harness.ROOT / "benchmarks/exports"]
    variables = {"PYTHONPATH": os.pathsep.join(map(str, paths)), "YOLO_OFFLINE": "1", "YOLO_AUTOINSTALL": "0"}
    variables |= dict.fromkeys(["YOLO_CONFIG_DIR", "U2NET_HOME"], str(folder))
    line = [python, *arguments]
    subprocess.run(line, cwd=folder, env=os.environ | variables, check=True, timeout=harness.TIMEOUT_SECONDS)


def same_results(library, folder, files, distances):
    """What the library gives on samebit. Only the results in `distances` may differ, and by that much."""
    environment, found = "ultralytics" if library == "ultralytics" else "libraries", []
    for runtime in ("samebit", "onnxruntime"):
        run_python(environment, folder, SCRIPT, runtime, library, f"{runtime}.npz", *files)
        found.append(dict(np.load(folder / f"{runtime}.npz")))
    ours, theirs = found
    assert ours.keys() == theirs.keys()
    for name, wanted in theirs.items():
        assert ours[name].shape == wanted.shape, name
        if callable(distance := distances.get(name)):
            assert distance(ours[name], wanted), name
        elif distance:
            np.testing.assert_allclose(ours[name], wanted, rtol=0, atol=distance, err_msg=name)
        else:
            np.testing.assert_array_equal(ours[name], wanted, err_msg=name)
    return ours


EXPORT = """
import pathlib, sys, against_ultralytics
against_ultralytics.export(*sys.argv[1:3], *map(pathlib.Path, sys.argv[3:]))
"""


@needs_photo
@pytest.mark.parametrize("form", ["static", "dynamic"])
@pytest.mark.parametrize("kind", ["pose", "seg"])
def test_ultralytics(kind, form, tmp_path):
    run_python("ultralytics", tmp_path, "-c", EXPORT, kind, form, tmp_path, PHOTO)
    distances = {"boxes": 0.1, "keypoints": 0.1, "scores": 1e-3}
    distances["masks"] = lambda ours, theirs: np.sum(ours != theirs) <= 1e-3 * np.count_nonzero(theirs)
    found = same_results("ultralytics", tmp_path, [tmp_path / f"{kind}_{form}.onnx", PHOTO], distances)
    assert len(found["boxes"]) >= 5 and found["dynamic"] == (form == "dynamic")


@needs_photo
def test_rtmlib(tmp_path):
    model = harness.CACHE / "exports/rtmpose_torchscript/model.onnx"
    if not model.exists():
        pytest.skip("not exported; run ./dev exports rtmpose_torchscript")
    found = same_results("rtmlib", tmp_path, [model, PHOTO], {"scores": 1e-3})
    assert len(np.unique(found["keypoints"].reshape(-1, 2), axis=0)) > 17


def test_rembg(tmp_path):
    model = shutil.copy(harness.FIGURE / "figure.onnx", tmp_path)  # It opens models only in its own folder.
    found = same_results("rembg", tmp_path, [model, harness.FIGURE / "figure.png"], {"cutout": 1})
    opacity = found["cutout"][..., 3]
    assert opacity.min() < 10 and opacity.max() > 245


def test_rapidocr(tmp_path):
    lines = ["The same bits", "on every device", "Invoice 20417"]
    page = Image.new("RGB", (480, 240), "white")
    for row, line in enumerate(lines):
        ImageDraw.Draw(page).text((30, 25 + 70 * row), line, "black", ImageFont.load_default(40))
    page.save(tmp_path / "page.png")
    found = same_results("rapidocr", tmp_path, [tmp_path / "page.png"], {"scores": 1e-3})
    assert list(found["texts"]) == lines


@needs_photo
def test_insightface(tmp_path):
    pack = face_models.write_pack(tmp_path / "pack")
    distances = {"bbox": 0.01, "kps": 0.01, "det_score": 1e-5, "embedding": 0.01, "landmark_2d_106": 0.5}
    found = same_results("insightface", tmp_path, [pack, PHOTO], distances)
    assert len(found["bbox"]) >= 5 and np.ptp(found["embedding"], axis=0).max() > 0.1
