"""What `convert --task` concludes, and what it refuses."""

import json

import numpy as np
import pytest
from onnx.helper import make_node
from PIL import Image

import harness
import samebit
from heads import FINDER_TASK, MASK_TASK, Head, blank, bright_finder, recurrent, stand_in, with_task


def inspect(sbit, *flags):
    return json.loads(harness.samebit("inspect", sbit, "--json", *flags).stdout)


def refusal(model, task, folder, *flags):
    if not isinstance(task, str):
        (folder / "task.json").write_text(json.dumps(task))
        task = folder / "task.json"
    message = harness.refusal(
        "convert", harness.save_model(model, folder), "--task", task, "-o", folder / "m.sbit", *flags
    )
    assert not (folder / "m.sbit").exists()
    return message


def test_auto_says_what_it_concluded(tmp_path):
    head = Head("pose")
    model = harness.save_model(head.model(outputs=head.outputs(fractions=True)), tmp_path)
    said = harness.samebit("convert", model, "--task", "auto", "-o", tmp_path / "m.sbit").stderr
    for words in (
        'metadata says "pose"',
        "letterbox with the padding 114",
        "mean 0 and std 255",
        "in fractions",
    ):
        assert words in said
    task = inspect(tmp_path / "m.sbit")["task"]
    assert (task["name"], task["classes"], task["keypoint_names"][0], len(task["limbs"])) == (
        "yolo-pose",
        ["person"],
        "nose",
        18,
    )


def test_names_in_the_metadata_are_read_as_python_wrote_them(tmp_path):
    names = ["it's", 'a "b"', "both ' and \"", "back\\slash", "行人", "<b>&\n", "True: (1)", "\x01"]
    model = Head("detect", classes=len(names)).model(names=dict(enumerate(names)))
    assert inspect(with_task(model, "auto", tmp_path))["task"]["classes"] == names


@pytest.mark.parametrize(
    ("model", "task", "words"),
    [
        (Head("pose").model(), "yolo-seg", "no output is shaped like mask prototypes"),
        (Head("pose").model(False), "yolo", "for keypoints the task is yolo-pose"),
        (Head("detect", classes=80).model(False), "yolo-pose", "has no keypoints"),
        (Head("pose").model(kpt_shape=[5, 3]), "auto", "has no keypoints"),
        (Head("pose").model(task="obb"), "auto", 'says "obb"'),
        (Head("pose").model(names="{0: 'person'"), "auto", '"names" cannot be read'),
        (Head("pose").model(), "yolo-post", 'did you mean "yolo-pose"'),
        (Head("pose").model(), "missing.json", "missing.json"),
        (
            Head("pose").model(),
            {"extends": "auto", "classes": ["a", "b"]},
            "has 2 names, but the model has 1 class",
        ),
        (Head("pose").model(), {"extends": "auto", "min_scor": 1}, 'did you mean "min_score"'),
        (Head("pose").model(), {"extends": "auto", "min_score": 50}, "a number from 0 to 1"),
        (Head("pose").model(), {"extends": "auto", "size": 320}, "cannot have a height of 320"),
        (
            Head("pose").model(),
            {"extends": "auto", "keypoints": {"limbs": [[0, 17]]}},
            "a number from 0 to 16",
        ),
        (
            Head("pose").model(),
            {"extends": "auto", "keypoints": {"refinement": "none"}},
            "has no meaning here",
        ),
        (Head("pose").model(), "blazepose-detector", "scores"),
        (bright_finder(), "auto", "no Ultralytics metadata"),
        (bright_finder(), "mask", "give --mean and --std"),
        (bright_finder(), {"extends": "mask", "std": 255}, "several outputs are shaped like a map"),
        (bright_finder(), MASK_TASK | {"mask": {"decoder": "mask", "output": "masc"}}, 'did you mean "mask"'),
        (bright_finder(), MASK_TASK | {"mask": {"decoder": "labels", "output": "mask"}}, "has no labels"),
        (bright_finder(), {"std": 255}, "must be there"),
        (recurrent(), MASK_TASK, "Make each of the others a state"),
        (recurrent(), MASK_TASK | {"state": {"before": "after"}}, "OUTPUT=INPUT"),
        (recurrent(), MASK_TASK | {"state": {"after": "image"}}, "the output is float32 [1, 1,"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_task_that_does_not_fit_is_refused(model, task, words, tmp_path):
    assert words in refusal(model, task, tmp_path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_people_save_it_gives_the_same_bytes(encoding, tmp_path):
    clean = with_task(bright_finder(), FINDER_TASK, tmp_path).read_bytes()
    text = "// Mine\r\n" + json.dumps(FINDER_TASK, indent=1).replace('"decoder": "mask"', '"Decoder": "MASK"')
    (tmp_path / "my task.txt").write_text(text, encoding=encoding)
    assert (
        harness.convert(bright_finder(), tmp_path, "--task", tmp_path / "my task.txt").read_bytes() == clean
    )
    samebit.convert(tmp_path / "model.onnx", tmp_path / "python.sbit", task=FINDER_TASK)
    assert (tmp_path / "python.sbit").read_bytes() == clean


def test_flags_take_the_place_of_the_tasks_settings(tmp_path):
    found = inspect(with_task(Head("pose").model(), "auto", tmp_path, "--std", 2, "--bgr", "--fit", "crop"))
    assert found["task"]["fit"] == "crop"
    assert found["inputs"][0]["image"] == {"mean": [0] * 3, "std": [2] * 3, "bgr": True, "layout": "nchw"}


@pytest.mark.parametrize(("dtype", "zero_point", "mean"), [(np.uint8, 0, 0), (np.int8, -128, 128)])
def test_a_quantized_input_gets_pixels_in_its_own_steps(dtype, zero_point, mean, tmp_path):
    nodes = [
        make_node("DequantizeLinear", ["image", "scale", "zero"], ["numbers"]),
        make_node("ReduceMax", ["numbers"], ["mask"], axes=[1]),
    ]
    constants = {"scale": np.float32(1 / 255), "zero": dtype(zero_point)}
    model = harness.make_model(nodes, {"image": (dtype, [1, 3, 8, 8])}, ["mask"], constants)
    sbit = with_task(model, MASK_TASK, tmp_path)
    assert inspect(sbit)["inputs"][0]["image"]["mean"] == [mean] * 3
    assert samebit.Predictor(sbit).predict(blank(8, 8) + 200, "rgb")[0].mask_levels.max() == 200


def test_logits_are_told_from_probabilities(tmp_path):
    logits = np.full((1, 1, 64, 64), -6, np.float32)
    logits[..., :32] = 1
    (found,) = samebit.Predictor(with_task(stand_in({"mask": logits}), MASK_TASK, tmp_path)).predict(
        blank(64, 64), "rgb"
    )
    assert found.mask_levels.max() == round(255 / (1 + np.exp(-1)))


def halves_and_doubles():
    """It takes only multiples of 8."""
    nodes = [
        make_node("MaxPool", ["image"], ["small"], kernel_shape=[8, 8], strides=[8, 8]),
        make_node("Resize", ["small", "", "scales"], ["large"]),
        make_node("Add", ["large", "image"], ["sum"]),
        make_node("ReduceMax", ["sum"], ["mask"], axes=[1]),
    ]
    return harness.make_model(
        nodes, {"image": (np.float32, [1, 3, "h", "w"])}, ["mask"], {"scales": np.float32([1, 1, 8, 8])}
    )


def test_a_size_that_the_model_cannot_take_gets_the_nearest_that_it_can(tmp_path):
    Image.fromarray(blank(100, 53)).save(tmp_path / "photo.png")
    sbit = harness.convert(halves_and_doubles(), tmp_path, "--std", 255)
    message = harness.refusal("run", sbit, "--input", tmp_path / "photo.png", "-o", tmp_path)
    assert "multiples of 8, of which the nearest are [1, 3, 48, 96] and [1, 3, 56, 104]" in message


@pytest.mark.parametrize(
    ("fitting", "size", "placed"),
    [
        ({"fit": "letterbox"}, [104, 56], [2, 1, 100, 53]),
        ({"fit": "letterbox", "size": 50}, [56, 32], [3, 3, 50, 26]),  # 26.5 goes to the even side.
        ({"fit": "stretch"}, [104, 56], [0, 0, 104, 56]),
        ({"fit": "stretch", "size": [0, 16]}, [32, 16], [0, 0, 32, 16]),
    ],
)
def test_dynamic_sizes_are_rounded_to_the_multiple(fitting, size, placed, tmp_path):
    Image.fromarray(blank(100, 53)).save(tmp_path / "photo.png")
    sbit = with_task(halves_and_doubles(), MASK_TASK | fitting | {"multiple": 8}, tmp_path)
    (image,) = harness.run(sbit, [tmp_path / "photo.png"]).report["images"]
    assert (image["input_size"], image["placed"]) == (size, placed)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"mask": {"decoder": "mask", "threshold": 128}}, '"threshold"'),
        ({"multiple": 16}, "size is fixed"),
        ({"fit": "stretch", "padding": 114}, "without a letterbox"),
        ({"region": {"centre": "hips"}}, "has no meaning here"),
        ({"classes": ["two\nlines"]}, "line break"),
    ],
)
def test_keys_that_cannot_do_what_they_say_are_refused(keys, words, tmp_path):
    model = stand_in({"mask": np.full((1, 1, 16, 16), 0.5, np.float32)})
    assert words in refusal(model, {"extends": "mask", "std": 255} | keys, tmp_path)


def test_a_detectors_region_names_its_own_keypoints(tmp_path):
    task = {"extends": "auto", "region": {"centre": "nose", "top": "left_eyes"}}
    assert "left_eye" in refusal(Head("pose").model(), task, tmp_path)


def test_an_output_that_is_a_state_is_not_taken_for_the_mask(tmp_path):
    flags = ["--task", "mask", "--std", 255, "--state", "after=before", "-o", tmp_path / "m.sbit"]
    assert '"mask"' in harness.samebit("convert", harness.save_model(recurrent(), tmp_path), *flags).stderr
