"""Each head gives the instances that were planted in a model's outputs."""

import numpy as np
import onnx
import pytest
from onnx.helper import make_node
from PIL import Image

import harness
import samebit
from heads import FINDER_TASK, Head, blank, bright_finder, quantized, square_at, stand_in, with_task

PLAIN = {"mean": 0, "std": 255}
FRAME = blank(256, 128)  # It lies in a 64x64 input at a quarter of its size, from row 16 on.
ALICE, BOB = (4, 20, 24, 44), (36, 18, 60, 46)


def in_frame(points):
    return (np.reshape(points, (-1, 2)) - (0, 16)) * 4


def predict(model, task, folder, frame=FRAME, **options):
    return samebit.Predictor(with_task(model, task, folder), **options).predict(frame, "rgb")


def assert_boxes(found, expected, tolerance=1e-3):
    assert len(found) == len(expected)
    for instance, box in zip(found, expected, strict=True):
        np.testing.assert_allclose(instance.box, np.ravel(box), atol=tolerance)


@pytest.mark.parametrize("has_metadata", [True, False], ids=["metadata", "bare"])
@pytest.mark.parametrize("transposed", [True, False], ids=["columns", "rows"])
@pytest.mark.parametrize("fractions", [False, True], ids=["pixels", "fractions"])
def test_a_pose_head_in_each_form(fractions, transposed, has_metadata, tmp_path):
    head = Head("pose")
    weaker, stronger = head.add(ALICE, 0.6), head.add(BOB, 0.9)
    head.add(np.add(BOB, 1), 0.8)
    head.add((0, 16, 10, 26), 0.24)
    model = head.model(has_metadata, head.outputs(fractions, transposed))
    found = predict(model, "auto", tmp_path)
    assert_boxes(found, [in_frame(BOB), in_frame(ALICE)])
    assert [(each.label, each.score) for each in found] == [("person", np.float32(s)) for s in (0.9, 0.6)]
    for instance, points in zip(found, (stronger, weaker), strict=True):
        np.testing.assert_allclose(instance.keypoints[:, :2], in_frame(points[:, :2]), atol=1e-3)
        np.testing.assert_array_equal(instance.keypoints[:, 2], points[:, 2])
        assert instance.mask is None


def test_boxes_and_keypoints_may_have_different_units(tmp_path):
    head = Head("pose")
    points = head.add(ALICE, 0.6)
    mixed = np.concatenate([head.outputs(fractions=True)[0][:, :5], head.outputs()[0][:, 5:]], axis=1)
    (found,) = predict(head.model(outputs=[mixed]), "auto", tmp_path)
    assert_boxes([found], [in_frame(ALICE)])
    np.testing.assert_allclose(found.keypoints[:, :2], in_frame(points[:, :2]), atol=1e-3)


def test_suppression_is_by_class_and_the_options_select(tmp_path):
    head = Head("detect", classes=3)
    for box, score, class_id in (BOB, 0.9, 0), (np.add(BOB, 1), 0.8, 0), (BOB, 0.7, 2), (ALICE, 0.3, 1):
        head.add(box, score, class_id)

    def scores(**options):
        return [round(each.score, 2) for each in predict(head.model(), "auto", tmp_path, **options)]

    assert scores() == [0.9, 0.7, 0.3]
    assert scores(max_overlap=0.95) == [0.9, 0.8, 0.7, 0.3]
    assert scores(min_score=0.75) == scores(max_instances=1) == scores(labels=["person"]) == [0.9]
    assert scores(labels="thing 1") == [0.3]
    assert scores(min_score=0.95) == []
    with pytest.raises(samebit.InvalidArgumentError, match='no class "persn"; did you mean "person"'):
        scores(labels=["persn"])


def test_positions_beyond_the_frame_are_clipped_and_nans_give_nothing(tmp_path):
    head = Head("pose")
    head.add((-5, 2, 20, 60), 0.9)
    head.add((40, 20, np.nan, 30), 0.8)
    head.points()[-2, :, :2] = 40
    head.rows[-2, 0] = 40
    (found,) = predict(head.model(), "auto", tmp_path)
    assert_boxes([found], [(0, 0, 80, 128)])
    assert found.keypoints[:, :2].min() == 0 and found.keypoints[:, 1].max() == 128


@pytest.mark.parametrize("form", ["nchw", "nhwc", "int8"])
def test_masks_are_the_prototypes_weighted_and_cut_to_the_box(form, tmp_path):
    head = Head("segment", classes=2)
    weights = head.add(BOB, 0.9, 1)
    rows, prototypes = head.outputs(fractions=form == "int8")
    model = head.model(
        outputs=[rows, prototypes.transpose(0, 2, 3, 1).copy() if form == "nhwc" else prototypes]
    )
    (found,) = predict(quantized(model, 1 / 64, -3) if form == "int8" else model, "auto", tmp_path)
    logits = Image.fromarray(np.tensordot(weights, head.prototypes, 1)[4:12])
    expected = np.zeros((128, 256), bool)
    (x0, y0), (x1, y1) = in_frame(BOB)
    expected[y0:y1, x0:x1] = (
        np.asarray(logits.resize((256, 128), Image.Resampling.BILINEAR))[y0:y1, x0:x1] > 0
    )
    assert found.label == "thing 1" and 0.1 < expected[y0:y1, x0:x1].mean() < 0.9
    assert (found.mask & expected).sum() / (found.mask | expected).sum() > (0.97 if form == "int8" else 0.999)


def end_to_end(divisor, threshold=None):
    """Rows of corners, a score and a class. With a threshold, only a bright picture passes it."""
    rows = np.float32([[[*BOB, 0.9, 1], [*np.add(BOB, 1), 0.8, 1], [*ALICE, 0.1, 0]]])
    rows[..., :4] /= divisor
    nodes = [
        make_node("ReduceMean", ["image"], ["brightness"], keepdims=0),
        make_node("Greater", ["brightness", "threshold"], ["is_bright"]),
        make_node("Where", ["is_bright", "rows", "nothing"], ["output0"]),
    ]
    constants = {"rows": rows, "nothing": np.float32(0), "threshold": np.float32(threshold or -1)}
    model = harness.make_model(nodes, {"image": (np.float32, [1, 3, 64, 64])}, ["output0"], constants)
    onnx.helper.set_model_props(model, Head("detect", classes=2).metadata(args={"nms": True}))
    return model


@pytest.mark.parametrize("threshold", [None, 0.6], ids=["always", "nothing on grey"])
@pytest.mark.parametrize("divisor", [1, 64], ids=["pixels", "fractions"])
def test_an_end_to_end_head_is_not_suppressed_again(divisor, threshold, tmp_path):
    found = predict(end_to_end(divisor, threshold), "auto", tmp_path, FRAME + 255)
    assert_boxes(found, [in_frame(BOB), in_frame(np.add(BOB, 1))])
    assert [each.class_id for each in found] == [1, 1]


def test_a_unit_that_no_run_shows_is_asked_for(tmp_path):
    model = harness.save_model(end_to_end(1, threshold=2.0), tmp_path)
    assert "did not show it" in harness.refusal("convert", model, "--task", "auto", "-o", tmp_path / "m.sbit")


def test_ssd_anchors_with_variances_and_a_background(tmp_path):
    offsets, logits = np.zeros((1, 8, 4), np.float32), np.float32([[[5, 0, 0]] * 8])
    offsets[0, 3], logits[0, 3] = (
        (1, -2, np.log(2) / 0.2, 0),
        (0, 1, 3),
    )  # The second anchor of the top right cell.
    boxes = {
        "decoder": "ssd",
        "output": "boxes",
        "activation": "softmax",
        "background": True,
        "variances": [0.1, 0.2],
    }
    task = PLAIN | {
        "classes": ["a", "b"],
        "boxes": boxes | {"anchors": [{"stride": 32, "sizes": [8, 8, 10, 20]}]},
    }
    (found,) = predict(stand_in({"boxes": offsets, "scores": logits}), task, tmp_path, blank(64, 64))
    assert_boxes([found], [(49 - 10, 12 - 10, 49 + 10, 12 + 10)])
    assert (found.label, found.score) == ("b", pytest.approx(np.exp(3) / np.exp([0, 1, 3]).sum()))


def test_a_list_of_boxes_blends_with_its_keypoints(tmp_path):
    outputs = {
        "boxes": np.float32([[[10, 20, 30, 40], [14, 20, 34, 40]]]),
        "scores": np.float32([[0.9, 0.3]]),
    }
    outputs["points"] = np.float32([[[[20, 30]], [[24, 38]]]])
    boxes = {
        "decoder": "list",
        "output": "boxes",
        "scores": "scores",
        "suppression": "blend",
        "y_first": True,
    }
    task = PLAIN | {"boxes": boxes, "keypoints": {"decoder": "rows", "output": "points"}}
    (found,) = predict(stand_in(outputs), task, tmp_path, blank(64, 64))
    assert_boxes([found], [(20, 11, 40, 31)])
    np.testing.assert_allclose(found.keypoints, [[21, 32, 1]], atol=1e-4)


def test_tiles_cover_a_long_frame_and_give_each_instance_once(tmp_path):
    rows = np.float32([[[40, 8, 56, 24, 0.9, 0], [8, 8, 24, 24, 0.8, 0]]])
    task = PLAIN | {"tiles": True, "boxes": {"decoder": "list"}}
    found = predict(stand_in({"rows": rows}), task, tmp_path, blank(96, 64))  # The tiles start at 0 and 32.
    assert_boxes(found, [(40, 8, 56, 24), (72, 8, 88, 24), (8, 8, 24, 24)])
    assert len(predict(stand_in({"rows": rows}), task, tmp_path, blank(66, 64))) == 2


@pytest.mark.parametrize(
    ("boxes", "width", "expected"),
    [
        ([(0, 8, 64, 56)], 192, [(0, 8, 192, 56)]),
        ([(0, 8, 14, 56), (20, 8, 46, 56)], 96, [(0, 8, 14, 56), (20, 8, 46, 56), (52, 8, 78, 56)]),
    ],
    ids=["in every tile", "whole in one"],
)
def test_an_instance_that_tiles_cut_is_given_once(boxes, width, expected, tmp_path):
    rows = np.float32([[[*box, 0.9, 0] for box in boxes]])
    task = PLAIN | {"tiles": True, "boxes": {"decoder": "list"}}
    found = predict(stand_in({"rows": rows}), task, tmp_path, blank(width, 64))
    assert sorted(each.box for each in found) == expected


def test_a_mask_and_heatmaps_are_one_instance_or_none(tmp_path):
    frame = square_at(20, 10, 30, (64, 64))
    frame[12:14, 22:24], frame[36:38, 44:46] = (255, 0, 0), (0, 0, 255)
    (found,) = predict(bright_finder(), FINDER_TASK, tmp_path, frame)
    assert found.box == (20, 10, 50, 40)
    np.testing.assert_allclose(found.keypoints, [[23, 13, 1], [45, 37, 1]], atol=0.01)
    assert found.mask.sum() == 900 and 0 < found.mask_levels.min() < 128
    assert predict(bright_finder(), FINDER_TASK, tmp_path, blank(64, 64)) == []


def test_a_label_map_gives_an_instance_for_each_class(tmp_path):
    labels = np.zeros((1, 64, 64), np.int64)
    labels[0, 2:10, 4:20], labels[0, 30:64, 60:64] = 15, 7
    task = PLAIN | {"extends": "labels", "classes": "voc"}
    found = predict(stand_in({"labels": labels}), task, tmp_path, blank(64, 64))
    assert [(each.label, each.box) for each in found] == [
        ("car", (60, 30, 64, 64)),
        ("person", (4, 2, 20, 10)),
    ]
    np.testing.assert_array_equal(found[1].mask, labels[0] == 15)


def test_simcc_and_a_score_of_presence(tmp_path):
    x, y = np.zeros((1, 2, 64), np.float32), np.zeros((1, 2, 128), np.float32)
    x[0, [0, 1], [20, 40]], y[0, [0, 1], [30, 100]] = 0.9, 0.8
    model = stand_in({"y": y, "x": x, "present": np.float32([[2]])}, (1, 3, 64, 32))
    (found,) = predict(model, {"extends": "rtmpose", "score": {}}, tmp_path, blank(32, 64))
    np.testing.assert_allclose(found.keypoints, [[10.5, 15.5, 0.8], [20.5, 50.5, 0.8]], atol=1e-6)
    assert found.score == pytest.approx(1 / (1 + np.exp(-2)))


def test_offsets_move_the_peaks_of_heatmaps(tmp_path):
    heatmaps, offsets = np.zeros((1, 1, 4, 4), np.float32), np.zeros((1, 2, 4, 4), np.float32)
    heatmaps[0, 0, 1, 2], offsets[0, :, 1, 2] = 0.7, (3, -5)
    task = PLAIN | {"keypoints": {"decoder": "offsets", "output": 0, "offsets": 1, "y_first": True}}
    (found,) = predict(stand_in({"heatmaps": heatmaps, "offsets": offsets}), task, tmp_path, blank(64, 64))
    np.testing.assert_allclose(found.keypoints, [[40 - 5, 24 + 3, 0.7]], atol=1e-6)


def detector(folder, turns):
    """It finds one person, who leans to the right, and a dog."""
    rows = np.float32([[[30, 30, 70, 70, 0.9, 0, 50, 50, 68, 26], [5, 5, 25, 25, 0.8, 1, 15, 15, 15, 5]]])
    keypoints = {"decoder": "rows", "point_size": 2, "names": ["hips", "above"]}
    task = PLAIN | {"classes": ["person", "dog"], "boxes": {"decoder": "list"}, "keypoints": keypoints}
    task["region"] = {"centre": "hips", "top": "above"} if turns else None
    return with_task(stand_in({"rows": rows}, (1, 3, 100, 100)), task, folder, name="detector")


@pytest.mark.parametrize("turns", [True, False], ids=["turned", "upright"])
def test_top_down_finds_points_and_masks_where_they_are_in_the_frame(turns, tmp_path):
    frame = square_at(70, 80, 50, (200, 200))
    frame[88:92, 78:82], frame[118:122, 108:112] = (255, 0, 0), (0, 0, 255)
    task = FINDER_TASK | {"region": {"scale": 1.1}}
    predictor = samebit.Predictor(
        with_task(bright_finder(64), task, tmp_path), detector=detector(tmp_path, turns)
    )
    (found,) = predictor.predict(frame, "rgb")
    assert (found.label, found.score) == ("person", np.float32(0.9))
    np.testing.assert_allclose(found.keypoints[:, :2], [[80, 90], [110, 120]], atol=1)
    square = frame.max(2) > 0
    assert (found.mask & square).sum() / (found.mask | square).sum() > 0.95
    assert_boxes([found], [(70, 80, 120, 130) if turns else (60, 60, 140, 140)], tolerance=1)
    with_alpha = np.dstack([frame[..., ::-1], np.zeros((200, 200), np.uint8)])
    np.testing.assert_array_equal(predictor.predict(with_alpha, "bgra")[0].keypoints, found.keypoints)


def test_a_turned_region_has_its_top_keypoint_straight_above_the_centre(tmp_path):
    straight_up = {"points": np.float32([[[32, 0], [64, 32]]])}
    task = PLAIN | {"keypoints": {"decoder": "coordinates"}}
    sbit = with_task(stand_in(straight_up), task, tmp_path)
    (found,) = samebit.Predictor(sbit, detector=detector(tmp_path, True)).predict(blank(100, 100), "rgb")
    np.testing.assert_allclose(found.keypoints[:, :2], [[68, 26], [74, 68]], atol=1e-3)


def test_models_that_do_not_go_together_are_refused(figure, tmp_path):
    finder, boxes = with_task(bright_finder(), FINDER_TASK, tmp_path), detector(tmp_path, False)
    for model, options, words in [
        (boxes, {"detector": finder}, "swapped"),
        (boxes, {"detector": boxes}, "finds its instances itself"),
        (figure, {}, "has no task"),
        (finder, {"max_overlap": 0.5}, "suppresses no boxes"),
        (finder, {"min_score": 2}, "from 0 to 1"),
        (finder, {"detector": figure}, "the detector has no task"),
        (finder, {"labels": "person"}, "names no classes"),
        (finder, {"beta": 1}, "need smooth"),
    ]:
        with pytest.raises(samebit.InvalidArgumentError, match=words):
            samebit.Predictor(model, **options)
    with pytest.raises(samebit.InvalidArgumentError, match="needs its format"):
        samebit.Predictor(finder).predict(FRAME)
    with pytest.raises(samebit.InvalidArgumentError, match="frame is None"):
        samebit.Predictor(finder).predict(None, "bgr")
    (tmp_path / "frame.ppm").write_bytes(b"P6 40 40 255 " + bytes(4800))
    with pytest.raises(samebit.Error, match="image_pixels"):
        samebit.Predictor(finder, limits={"image_pixels": 1000}).predict(tmp_path / "frame.ppm")
