"""The judge of `validate` and `tune`: parts of outputs, near-ties, shared defaults, and advice."""

import json
import re
import shlex

import numpy as np
import pytest
from onnx.helper import make_node

import harness
from harness import validate

FIGURE = [harness.FIGURE / "figure.onnx", "--input", harness.FIGURE / "figure.png"]
COLOURS = ["--mean", 127.5, "--std", 127.5]


def noise(*shape, seed=0):
    return np.random.default_rng(seed).uniform(-1, 1, shape).astype("float32")


def prepare(folder, nodes, x, constants, outputs=("y",)):
    """The arguments that name a model and its input."""
    model = harness.make_model(nodes, {"x": ("float32", x.shape)}, outputs, constants)
    np.save(folder / "x.npy", x)
    return [harness.save_model(model, folder), "--input", folder / "x.npy"]


def detector(folder, is_score, bias=0.0, gain=0.3):
    """An output with the shape of `is_score`, which holds scores there and pixels elsewhere."""
    count = is_score.size
    nodes = [
        make_node("MatMul", ["x", "v"], ["h"], "first"),
        make_node("Gemm", ["h", "w", "b"], ["raw"], "head"),
        make_node("Sigmoid", ["raw"], ["unit"], "squash"),
        make_node("Mul", ["unit", "scale"], ["flat"], "scale"),
        make_node("Reshape", ["flat", "shape"], ["y"], "shape"),
    ]
    flat = is_score.ravel()
    constants = {
        "v": noise(16, 16, seed=1),
        "w": noise(16, count, seed=2) * np.where(flat, gain, 0.3).astype("float32"),
        "b": np.where(flat, bias, 0).astype("float32"),
        "scale": np.where(flat, 1, 640).astype("float32"),
        "shape": is_score.shape,
    }
    return prepare(folder, nodes, noise(1, 16), constants)


def reference_of(line):
    return harness.run_onnxruntime(line[0], [np.load(line[2])])["y"]


def tiled(record, *shape):
    return np.resize(np.array(record, bool), shape)


POSE = [0, 0, 0, 0, 1, *[0, 0, 1] * 17]
LAYOUTS = {
    "rows": tiled(POSE, 1, 84, 56).transpose(0, 2, 1),
    "columns": tiled(POSE, 1, 84, 56),
    "maps": tiled([0, 0, 0, 0, 1, 1], 1, 8, 8, 6).transpose(0, 3, 1, 2),
    "triples": tiled([0, 0, 1], 1, 17, 3),
    "flat triples": tiled([0, 0, 1], 1, 51),
    "one record": tiled(POSE, 1, 56),
    "flat records": tiled(POSE, 1, 56 * 20),
    "flat blocks": np.arange(500)[None] >= 400,
    "few boxes": tiled([0, 0, 0, 0, 1], 3, 5),
}


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_wrong_scores_beside_pixels_fail(layout, precision, tmp_path):
    is_score = LAYOUTS[layout]
    line = detector(tmp_path, is_score)
    right, stored = reference_of(line), tmp_path / "y.npy"
    line += ["--precision", precision, "--reference", stored]
    np.save(stored, right)
    validate(*line)
    for factor in (0, 0.9):
        np.save(stored, np.where(is_score, right * np.float32(factor), right))
        found = validate(*line, status=1)
        assert found["verdict_kind"] == "other_reference"
        part = found["outputs"][0]["part"]
        assert is_score.take(part["index"], part["axis"]).all() and part["scale"] <= 1


def test_the_low_scores_of_an_empty_picture_count_too(tmp_path):
    is_score = LAYOUTS["rows"]
    line = detector(tmp_path, is_score, bias=-9)
    right = reference_of(line)
    assert right[is_score].max() < 0.01
    np.save(tmp_path / "y.npy", np.where(is_score, 0, right))
    validate(*line, "--precision", "fp16", "--reference", tmp_path / "y.npy", status=1)


def test_tune_keeps_scores_that_lie_beside_pixels(tmp_path):
    is_score = LAYOUTS["rows"]
    line = detector(tmp_path, is_score, gain=40)
    right, tuned = reference_of(line), tmp_path / "tuned.sbit"

    def score_error(sbit):
        return np.abs(harness.run(sbit, [line[2]]).arrays[0] - right)[is_score].max()

    plain = harness.convert(line[0], tmp_path, "--precision", "fp16")
    assert score_error(plain) > 0.01
    np.save(tmp_path / "y.npy", right)
    found = validate(*line, "--model", plain, "--reference", tmp_path / "y.npy", status=1)
    assert found["verdict_kind"] == "rounding" and found["raise"]
    harness.samebit("tune", *line, "-o", tuned)
    assert score_error(tuned) <= 0.01
    validate(*line, "--model", tuned)


def tied(folder, rows, tail=(), constants=None):
    """Of 64 rows of scores "s", the first `rows` are equal but for rounding. `tail` makes "y" of them."""
    rng = np.random.default_rng(0)
    column = rng.normal(size=600).astype("float32")
    weights = np.stack([rng.permutation(column) for _ in range(16)], axis=1)
    x = noise(64, 600)
    x[:rows] = rng.uniform(1, 1.1, (rows, 1))
    nodes = [make_node("MatMul", ["x", "w"], ["s"]), *tail]
    return prepare(folder, nodes, x, {"w": weights, **(constants or {})})


LABELS = [make_node("ArgMax", ["s"], ["y"], "pick", axis=1)]
LOOKUP = [make_node("ArgMax", ["s"], ["i"], "pick", axis=1), make_node("Gather", ["table", "i"], ["y"])]


def test_a_near_tie_excuses_a_few_labels(tmp_path):
    line = tied(tmp_path, 6, LABELS)
    found = validate(*line)
    assert found["verdict"] == 'a near-tie changed a choice at node "pick"'
    assert (found["first_bad_layer"], found["near_tie"]) == (None, "pick")
    (labels,) = found["outputs"]
    assert labels["near_ties"] == labels["changed"] > 0
    assert f"{labels['changed']} of 64 labels changed" in found["details"][0]
    assert "below 100%" in validate(*line, "--min-agreement", 1, status=1)["verdict"]


def test_a_near_tie_excuses_a_few_rows(tmp_path):
    found = validate(*tied(tmp_path, 6, LOOKUP, {"table": noise(16, 40)}))
    assert found["verdict_kind"] == "near_tie" and found["outputs"][0]["relative"] > 0.1
    assert "of 64 slices of axis 0 changed" in found["details"][0]


@pytest.mark.parametrize("tail", [LABELS, LOOKUP], ids=["labels", "numbers"])
def test_a_near_tie_does_not_excuse_a_ruined_output(tail, tmp_path):
    line = tied(tmp_path, 64, tail, {"table": noise(16, 40)})
    found = validate(*line, status=1)
    assert (found["verdict_kind"], found["near_tie"]) == ("near_tie", "pick")
    assert found["over_budget"] == [found["verdict"]] and not found["outputs"][0]["passed"]
    validate(*line, *(["--min-agreement", 0] if tail is LABELS else ["--max-error", 10]))


def test_a_near_tie_excuses_a_further_detection(tmp_path):
    # The tied row is kept on one side alone.
    line = tied(tmp_path, 1, LABELS)
    constants = {"label": reference_of(line)[0, 0], "first": np.arange(64)[:, None] == 0, "zero": np.int64(0)}
    tail = [
        LOOKUP[0],
        make_node("Equal", ["i", "label"], ["same"]),
        make_node("And", ["same", "first"], ["drop"]),
        make_node("Not", ["drop"], ["keep"]),
        make_node("NonZero", ["keep"], ["found"]),
        make_node("Gather", ["found", "zero"], ["rows"]),
        make_node("Gather", ["x", "rows"], ["y"]),
    ]
    found = validate(*tied(tmp_path, 1, tail, constants))
    assert found["verdict_kind"] == "near_tie" and "1 of 64 slices" in found["details"][0]


def test_one_changed_choice_can_ruin_an_output(tmp_path):
    line = tied(tmp_path, 1, LABELS)
    ours, theirs = harness.convert_and_run(line[0], [line[2]]).arrays[0], reference_of(line)
    assert (ours != theirs).sum() == 1
    # Only the tied row's choice is made large.
    table = np.repeat(noise(1, 16, 4), 64, axis=0)
    table[0, ours[0, 0]] *= 680
    tail = [LOOKUP[0], make_node("GatherND", ["table", "i"], ["y"], batch_dims=1)]
    found = validate(*tied(tmp_path, 1, tail, {"table": table}), status=1)
    assert found["verdict_kind"] == "near_tie" and "relative difference" in found["verdict"]


def test_a_quantized_model_shows_the_measure_that_it_passes_by(tmp_path):
    # Each sum lies on the edge between two levels.
    rng = np.random.default_rng(0)
    weights = rng.uniform(0, 1, (600, 64))
    weights *= (rng.integers(100, 200, 64) + 0.5) / weights.sum(0)
    nodes = [
        make_node("MatMul", ["x", "w"], ["s"]),
        make_node("QuantizeLinear", ["s", "one"], ["q"], "quantize"),
        make_node("DequantizeLinear", ["q", "one"], ["y"]),
    ]
    constants = {"w": weights.astype("float32"), "one": np.float32(1)}
    report = harness.samebit("validate", *prepare(tmp_path, nodes, np.ones((1, 600), "float32"), constants))
    verdict, measure = report.stdout.splitlines()[:2]
    assert "near-tie" in verdict and re.search(r"a relative difference of \d.*, within 0.1", measure)


def test_validate_and_tune_have_the_same_defaults(tmp_path):
    # Close scores, so that the error is within its limit long before the agreement is.
    nodes = [
        make_node("Conv", ["x", "w"], ["features"]),
        make_node("Conv", ["features", "v", "b"], ["logits"]),
        make_node("ArgMax", ["logits"], ["labels"], axis=1),
        make_node("Conv", ["features", "u"], ["points"]),
    ]
    constants = {"w": noise(8, 3, 1, 1), "v": noise(2, 8, 1, 1), "b": np.float32([500, 500])}
    constants["u"] = noise(34, 8, 32, 32)
    line = prepare(tmp_path, nodes, noise(1, 3, 32, 32), constants, ["logits", "labels", "points"])
    assert "agreement" in validate(*line, "--precision", "fp16", status=1)["verdict"]
    tuned = json.loads(harness.samebit("tune", *line, "-o", tmp_path / "tuned.sbit", "--json").stdout)
    found = validate(*line, "--model", tmp_path / "tuned.sbit")
    for report in (tuned, found):
        limits = [(o["max_error"], o["min_agreement"], o["max_keypoint_shift"]) for o in report["outputs"]]
        assert limits == [(0.01, 0.99, None), (None, 0.999, None), (0.01, None, 0.5)]


def advised_flags(found):
    flags = shlex.split(found["details"][-1].partition("choose: ")[2])
    assert len(flags) == 2 * len(found["raise"]) > 0
    return flags


@pytest.mark.parametrize("precision", ["fp16", "fp16-math"])
@pytest.mark.parametrize("converted", [False, True])
def test_advice_meets_the_budget(converted, precision, tmp_path):
    conversion = [*COLOURS, "--precision", precision, "--layer", "op:Sigmoid=fp32"]
    model = ["--model", harness.convert(FIGURE[0], tmp_path, *conversion)] if converted else conversion
    found = validate(*FIGURE, *model, "--max-error", 1e-3, status=1)
    again = validate(*FIGURE, *conversion, *advised_flags(found), "--max-error", 1e-3)
    assert any(layer["precision"] == precision for layer in again["layers"])


def test_advice_holds_for_every_input(tmp_path):
    # Each input needs another layer in fp32, and the reference is saved meanwhile.
    nodes = [
        make_node("Gemm", ["x", "first", "large"], ["a"], "a"),
        make_node("Gemm", ["x", "second", "large"], ["b"], "b"),
        make_node("Softmax", ["a"], ["y"], "y"),
        make_node("Softmax", ["b"], ["z"], "z"),
    ]
    half = (np.arange(8) < 4).astype("float32")
    constants = {"first": noise(8, 8) * half[:, None], "second": noise(8, 8) * (1 - half)[:, None]}
    constants["large"] = np.full(8, 1000, "float32")
    line = prepare(tmp_path, nodes, noise(4, 8) * half, constants, ["y", "z"])
    np.save(tmp_path / "other.npy", noise(4, 8) * (1 - half))
    line += [tmp_path / "other.npy", "--precision", "fp16"]
    found = validate(*line, "--save-reference", tmp_path / "saved", status=1)
    assert {"a", "b"} <= set(found["raise"])
    validate(*line, *advised_flags(found))


def test_advice_is_given_for_a_file_without_winograd(tmp_path):
    flags = [*COLOURS, "--precision", "fp16", "--convolution", "direct"]
    sbit = harness.convert(FIGURE[0], tmp_path, *flags)
    found = validate(*FIGURE, "--model", sbit, "--max-error", 1e-3, status=1)
    validate(*FIGURE, *flags, "--max-error", 1e-3, *advised_flags(found))


def test_no_advice_is_given_that_cannot_be_shown_to_work(tmp_path):
    found = validate(*tied(tmp_path, 64, LABELS), "--precision", "fp16", status=1)
    assert found["raise"] == [] and "even with every layer in fp32" in found["details"][-1]
    sbit = harness.convert(FIGURE[0], tmp_path, *COLOURS, "--precision", "fp16", "--no-optimize")
    found = validate(*FIGURE, "--model", sbit, "--max-error", 1e-3, status=1)
    assert found["raise"] == [] and "flags that made this file are not known" in found["details"][-1]


def test_an_overflow_inside_a_layer_is_no_misreading(tmp_path):
    # The sum is small, but it passes 65504 on its way, and the Min makes that finite again.
    nodes = [make_node("MatMul", ["x", "w"], ["sum"], "product"), make_node("Min", ["sum", "cap"], ["y"])]
    constants = {"w": np.float32([[200, 200, -200, -199]] * 4).T, "cap": np.float32(20000)}
    line = [*prepare(tmp_path, nodes, np.full((2, 4), 200, "float32"), constants), "--precision", "fp16-math"]
    found = validate(*line, status=1)
    assert found["verdict"] == 'overflow or NaN starts at "product"'
    assert "it is right in fp32" in found["details"][0] and "misread" not in " ".join(found["details"])
    validate(*line, *advised_flags(found))


def test_the_report_leads_with_what_failed_and_marks_it(tmp_path):
    page = tmp_path / "report.html"
    line = [*FIGURE, *COLOURS, "--precision", "fp16", "--report", page, "--kind", "heatmaps=tensor"]
    text = harness.samebit("validate", *line, "--min-agreement", 0.5, "--max-error", 1e-4, status=1).stdout
    assert re.match(r'FAILED: output "\w+" has an error of .*, above 1.0e-04', text)
    assert re.search(r"mask +mask +FAIL \d", text) and text.count("FAIL ") == 2
    html = page.read_text()
    assert "<h1>Output &#34;" in html and html.count("class='number fails'") == 2
    assert "rounding only" not in text + html

    text = harness.samebit("validate", *line).stdout
    assert text.startswith("Verdict: differs by rounding only\n  Nearest to its limit: output")
    assert "FAIL" not in text and "fails'" not in page.read_text()

    text = harness.samebit("validate", *tied(tmp_path, 64, LABELS), "--report", page, status=1).stdout
    assert "FAIL agreement" in text and "<td class=fails>agreement" in page.read_text()


def masked(folder, sentinel):
    hidden = noise(1, 8, 16, 16, seed=3) > 0.8
    nodes = [
        make_node("Conv", ["x", "w"], ["logits"]),
        make_node("Where", ["hidden", "mask", "logits"], ["y"]),
    ]
    constants = {"w": noise(8, 8, 1, 1), "hidden": hidden, "mask": np.float32(sentinel)}
    return prepare(folder, nodes, noise(1, 8, 16, 16), constants), hidden


@pytest.mark.parametrize("sentinel", [-1e4, -1e9, -np.inf])
def test_a_mask_neither_hides_wrong_logits_nor_counts_as_overflow(sentinel, tmp_path):
    line, hidden = masked(tmp_path, sentinel)
    validate(*line)
    validate(*line, "--precision", "fp16")
    np.savez(tmp_path / "zeroed.npz", y=np.where(hidden, reference_of(line), np.float32(0)))
    validate(*line, "--reference", tmp_path / "zeroed.npz", status=1)


@pytest.mark.parametrize("ruined", ["scores", "indices"])
def test_one_choice_may_not_change_a_whole_plane_or_every_index(ruined, tmp_path):
    line = tied(tmp_path, 1, LABELS)
    ours = harness.convert_and_run(line[0], [line[2]]).arrays[0][0, 0]
    table = np.repeat(np.abs(noise(1, 5, 1000)) if ruined == "scores" else np.array([[10, 20]]), 16, axis=0)
    table[ours] = table[ours] * (np.float32([[1], [1], [1], [1], [0]]) if ruined == "scores" else 30)
    tail = [
        LOOKUP[0],
        make_node("GatherND", ["i", "corner"], ["pick0"]),
        make_node("Gather", ["table", "pick0"], ["y"]),
    ]
    found = validate(*tied(tmp_path, 1, tail, {"table": table, "corner": [0, 0]}), status=1)
    assert found["verdict_kind"] == "near_tie"
