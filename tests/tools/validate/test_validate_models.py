"""`samebit validate` raises no false alarm on real models."""

import onnx
import pytest

import harness
from benchmarks.exports.catalogue import EXPORTS

# The others take up to 10 seconds each.
QUICK = {
    "blazeface_short_decoded",
    "deeplabv3_mnv2_voc_257",
    "mediapipe_face_mesh",
    "mediapipe_selfie_256",
    "openseeface_landmarks_66",
    "picodet_s_320",
    "sinet_portrait_320",
}


def check(folder, *flags, status=0):
    found = harness.validate(
        folder.onnx, "--input", folder.picture, *folder.image_flags(), *flags, status=status
    )
    assert found["first_bad_layer"] is None
    assert [layer for layer in found["layers"] if layer["status"] != "right"] == []


@pytest.mark.parametrize("folder", harness.model_folders(lambda folder: folder.name in QUICK))
def test_small_model(folder):
    check(folder)


@pytest.mark.thorough
@pytest.mark.parametrize("folder", harness.model_folders(lambda folder: folder.name not in QUICK))
def test_large_model(folder):
    if folder.name == "twinlitenet_320_int8_qdq":
        # In int8 an early near-tie changes 1.3% of its labels, which fails with no layer at fault.
        check(folder, status=1)
        check(folder, "--precision", "fp32")
    else:
        check(folder)


@pytest.mark.thorough
@pytest.mark.parametrize("folder", harness.model_folders())
def test_validate_accepts_what_tune_wrote(folder, tmp_path):
    line = [folder.onnx, "--input", folder.picture]
    if any(node.op_type == "QuantizeLinear" for node in onnx.load(folder.onnx).graph.node):
        pytest.skip("tuning is for float models")
    harness.samebit("tune", *line, *folder.image_flags(), "-o", tmp_path / "tuned.sbit")
    found = harness.validate(*line, "--model", tmp_path / "tuned.sbit")
    assert any(layer["precision"] == "fp16" for layer in found["layers"])


@pytest.mark.thorough
@pytest.mark.parametrize("name", EXPORTS)
def test_export(name):
    path = harness.CACHE / "exports" / name
    if not path.exists():
        pytest.skip(f"not exported; run ./dev exports {name}")
    check(harness.ModelFolder(path))
