"""Trained models find the three players in a photograph, with one digest everywhere."""

import json
import os
import platform
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

import builds
import harness
import samebit
from heads import with_task

SHARED = Path(os.environ.get("SAMEBIT_MODELS", "nowhere/models")).parent
PHOTO = SHARED / "photos/full_body_soccer.jpg"
pytestmark = pytest.mark.skipif(
    not PHOTO.exists(), reason="needs the photos and models beside SAMEBIT_MODELS"
)

# Model-labelled, from left to right.
BOXES = np.array([[57, 200, 325, 775], [260, 180, 815, 782], [760, 190, 1108, 786]])
NOSES = np.array([[180, 258], [555, 260], [1025, 258]])
YOLO_POSE = "people/yolo26n_pose_256", "auto"
MODELS = {
    "pose": [YOLO_POSE],
    "segment": [("people/yolov8n_seg_256", "auto")],
    "pose qdq": [("quantized/yolo26n_pose_256_qdq", "auto")],
    "pose uint8": [("quantized/yolov8n_pose_256_uint8", "yolo-pose")],
    "segment int8": [("quantized/yolov8n_seg_256_int8", "yolo-seg")],
    "blazepose": [
        ("people/blazepose_landmarks_256", "blazepose"),
        ("models/blazepose_detector", "blazepose-detector"),
    ],
    "movenet": [("quantized/movenet_lightning_uint8", "movenet"), YOLO_POSE],
}


@pytest.fixture(scope="module", params=MODELS)
def files(request, tmp_path_factory):
    """The model, and its detector if it has one."""
    return [
        with_task(SHARED / folder / "model.onnx", task, tmp_path_factory.mktemp("people"))
        for folder, task in MODELS[request.param]
    ]


def run(files, folder, *flags):
    detector = ["--detector", files[1]] if files[1:] else []
    harness.samebit("run", files[0], *detector, "--input", PHOTO, "--results", folder / "r.json", *flags)
    return json.loads((folder / "r.json").read_text())["frames"][0]


def test_the_three_players_are_found(files):
    predictor = samebit.Predictor(files[0], detector=files[1] if files[1:] else None)
    players = [each for each in predictor.predict(PHOTO) if each.label == "person" and each.score > 0.5]
    players.sort(key=lambda each: each.box)
    np.testing.assert_allclose([each.box for each in players], BOXES, atol=35)
    for player, nose in zip(players, NOSES, strict=True):
        assert player.mask is not None or len(player.keypoints) > 0
        if len(player.keypoints) > 0:
            assert np.hypot(*(player.keypoints[0, :2] - nose)) < 30
        if player.mask is not None:
            assert player.mask[nose[1], nose[0]] and 0.04 < player.mask.mean() < 0.12
    assert predictor.predict(SHARED / "photos/road_highway.jpg") == [] or len(predictor.classes) > 1


def test_one_digest_on_each_instruction_set(files, isas, tmp_path):
    assert len({run(files, tmp_path, "--isa", isa)["digest"] for isa in isas}) == 1


@pytest.mark.thorough
@pytest.mark.skipif(platform.machine() != "x86_64", reason="emulates Arm from x86-64")
def test_the_same_digest_on_aarch64(files, tmp_path):
    onnx.save_tensor(onnx.numpy_helper.from_array(samebit.read_image(PHOTO)), tmp_path / "frame.pb")
    program = builds.program("aarch64", "convert_and_digest")
    line = [*builds.QEMU_AARCH64, program, files[0], "neon", 2, "--frame", tmp_path / "frame.pb", *files[1:]]
    assert subprocess.check_output(list(map(str, line)), text=True).strip() == run(files, tmp_path)["digest"]


def test_a_quantized_label_map_covers_the_players(tmp_path):
    sbit = with_task(SHARED / "quantized/deeplabv3_mnv2_513_uint8/model.onnx", "deeplab-voc", tmp_path)
    (people,) = samebit.Predictor(sbit).predict(PHOTO)
    assert (
        people.label == "person" and people.mask[NOSES[:, 1], NOSES[:, 0]].all() and people.mask.mean() < 0.25
    )


@pytest.mark.thorough
@pytest.mark.parametrize("name", [name for name, stages in MODELS.items() if len(stages) == 1])
def test_the_detections_agree_with_onnx_runtime(name):
    folder, task = MODELS[name][0]
    results = harness.validate(SHARED / folder / "model.onnx", "--task", task, "--input", PHOTO)["results"]
    assert results["matched"] >= 3 and results["missed"] == results["extra"] == 0
