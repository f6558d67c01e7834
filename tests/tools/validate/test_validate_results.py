"""`validate` and `tune` judge a model that has a task by its instances."""

import json

import numpy as np
import pytest
from onnx.helper import make_node
from PIL import Image

import harness
from heads import RECURRENT_TASK, Head, blank, recurrent, save_frames, with_task

FIGURE = [
    harness.FIGURE / "figure.onnx",
    "--task",
    harness.FIGURE / "task.json",
    "--input",
    harness.FIGURE / "figure.png",
]
ALICE, BOB = (4, 10, 30, 54), (34, 8, 60, 56)


def against(theirs, ours, folder, *flags, **changes):
    """Validates a model that gives `ours`, against stored outputs."""
    stored = harness.save_reference(
        folder / "stored", [np.zeros((1, 3, 64, 64), np.float32)], theirs.outputs()
    )
    model = harness.save_model(ours.model(**changes), folder)
    return harness.validate(model, "--task", "auto", "--reference", stored, *flags, status=None)


def crowd(kind, *people):
    head = Head(kind)
    for box, score in people:
        head.add(box, score)
    return head


def test_each_difference_has_its_measure(tmp_path):
    theirs = crowd("pose", (ALICE, 0.9), (BOB, 0.8))
    ours = crowd("pose", (np.add(ALICE, [3, 0, 3, 0]), 0.8), ((0, 0, 9, 9), 0.7))
    found = against(theirs, ours, tmp_path)
    results = found["results"]
    assert not found["passed"] and (results["matched"], results["missed"], results["extra"]) == (1, 1, 1)
    measured = [results[key] for key in ("box_iou", "keypoint_shift", "score_change")]
    assert measured == pytest.approx([23 / 29, 3, 0.1], abs=1e-4)
    assert len([line for line in found["over_budget"] if line.startswith("the results have")]) == 4


def test_an_instance_at_the_threshold_may_come_and_go(tmp_path):
    results = against(
        crowd("pose", (ALICE, 0.9), (BOB, 0.26)), crowd("pose", (ALICE, 0.9), (BOB, 0.24)), tmp_path
    )["results"]
    assert results["missed"] == 1 and results["passed"]


def test_masks_are_compared_and_names_stay_text_in_the_report(tmp_path):
    theirs, ours = crowd("segment", (ALICE, 0.9)), crowd("segment", (ALICE, 0.9))
    ours.prototypes = np.roll(ours.prototypes, 1, axis=2)
    names = {0: "<script>alert(1)</script>"}
    found = against(theirs, ours, tmp_path, "--report", tmp_path / "r.html", "--min-iou", 0.95, names=names)
    assert (
        found["results"]["box_iou"] == 1
        and 0.3 < found["results"]["mask_iou"] < 0.95 == found["results"]["min_iou"]
    )
    page = (tmp_path / "r.html").read_text()
    assert (
        page.count("data:image/jpeg") == 3 and "Only in the reference" in page and "<script>alert" not in page
    )
    assert "data:image/png" not in page  # The prototypes are not painted.


def test_the_example_passes_in_fp16_and_a_limit_can_fail_it():
    found = harness.validate(*FIGURE, "--precision", "fp16")
    assert found["results"]["matched"] == 1 and 0 < found["results"]["keypoint_shift"] < 0.5
    assert [output["max_error"] for output in found["outputs"]] == [None, None]
    strict = harness.validate(*FIGURE, "--precision", "fp16", "--max-keypoint-shift", 0.001, status=1)
    assert strict["verdict"].startswith("the results have a keypoint shift")


def test_limits_on_results_need_a_task():
    assert "needs a model whose --task" in harness.refusal("validate", FIGURE[0], "--min-iou", 0.9)


def test_tune_holds_the_results_to_the_budget(tmp_path):
    flags = ["-o", tmp_path / "m.sbit", "--max-keypoint-shift", 0.004, "--json"]
    tuned = json.loads(harness.samebit("tune", *FIGURE, *flags).stdout)
    assert tuned["results"]["keypoint_shift"] <= 0.004 and set(tuned["layer_counts"]) == {"fp16", "fp32"}
    assert "figure" in harness.samebit("run", tmp_path / "m.sbit", *FIGURE[3:]).stdout


def test_samples_with_nobody_in_them_prove_nothing(tmp_path):
    Image.fromarray(blank(64, 64)).save(tmp_path / "empty.png")
    flags = [*FIGURE[:3], "--input", tmp_path / "empty.png"]
    assert any("neither side finds anything" in warning for warning in harness.validate(*flags)["warnings"])
    assert "finds nothing in any sample" in harness.refusal("tune", *flags, "-o", tmp_path / "m.sbit")


def test_states_are_carried_along_the_samples(tmp_path):
    # One white frame is too little for the mask to appear.
    frames = save_frames([blank(32, 32) + 255] * 4, tmp_path / "frames")
    sbit = with_task(recurrent(), RECURRENT_TASK, tmp_path)
    onnx, task = sbit.with_suffix(".onnx"), sbit.with_name("task.json")
    assert harness.validate(onnx, "--model", sbit, "--input", frames)["results"]["matched"] == 3
    tuned = harness.samebit(
        "tune", onnx, "--task", task, "--input", frames, "-o", tmp_path / "m.sbit", "--json"
    )
    assert json.loads(tuned.stdout)["results"]["matched"] == 3


def test_each_side_carries_its_own_state_so_that_errors_add_up(tmp_path):
    nodes = [make_node("Conv", ["image", "w"], ["now"]), make_node("Add", ["now", "before"], ["after"])]
    inputs = {"image": (np.float32, [1, 3, 8, 8]), "before": (np.float32, [1, 1, 8, 8])}
    model = harness.make_model(nodes, inputs, ["after"], {"w": np.full((1, 3, 1, 1), 0.0011, np.float32)})
    flags = [
        harness.save_model(model, tmp_path),
        "--state",
        "after=before",
        "--std",
        1,
        "--precision",
        "fp16",
    ]
    # After the bright frame, each dim one adds less than half of fp16's step.
    frames = save_frames([blank(8, 8) + 255] * 12 + [blank(8, 8) + 1] * 30, tmp_path / "frames")
    assert harness.validate(*flags, "--input", frames, "--max-error", 1)["outputs"][0]["error"] > 5e-3


def test_constants_stay_out_of_the_layer_table(tmp_path):
    nodes = [
        make_node("DequantizeLinear", ["bytes", "scale"], ["w"], "weights"),
        make_node("Conv", ["x", "w"], ["y"], "conv"),
    ]
    constants = {"bytes": np.arange(-90, 90, dtype=np.int8).reshape(5, 4, 3, 3), "scale": np.float32(0.1)}
    model = harness.make_model(nodes, {"x": (np.float32, [1, 4, 8, 8])}, ["y"], constants)
    assert len(harness.layers_of(harness.convert(model, tmp_path))) == 2
    assert [layer["name"] for layer in harness.validate(tmp_path / "model.onnx")["layers"]] == ["conv"]
