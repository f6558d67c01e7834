"""`samebit validate`: its verdicts, its references, its reports and its refusals."""

import contextlib
import os
import pty
import re
import shutil
import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx.helper import make_node
from PIL import Image

import harness
from harness import validate

ONNX, PICTURE = harness.FIGURE / "figure.onnx", harness.FIGURE / "figure.png"
CASES = sorted(path.parent for path in (harness.ROOT / "tests/cases").glob("*/model.onnx"))
NO_PYTHON = {"env": os.environ | {"SAMEBIT_PYTHON": "/no/such/python"}}


def chain(folder, nodes, shape=(1, 8), constants=None, outputs=("y",)):
    model = harness.make_model(nodes, {"x": ("float32", shape)}, outputs, constants)
    return harness.save_model(model, folder)


def saved(folder, array, name="x.npy"):
    np.save(folder / name, np.asarray(array, "float32"))
    return folder / name


def test_a_sound_model_matches_and_each_output_has_its_measure(figure):
    found = validate(ONNX, "--model", figure, "--input", PICTURE)
    assert (found["verdict"], found["first_bad_layer"], found["warnings"]) == ("matches", None, [])
    mask, heatmaps = found["outputs"]
    assert (mask["kind"], mask["agreement"], mask["iou"]) == ("mask", 1, {"0": 1, "1": 1})
    assert (heatmaps["kind"], heatmaps["keypoint_shift"]) == ("heatmaps", 0)
    assert {layer["status"] for layer in found["layers"]} == {"right"}
    assert all(0 < layer["own_error"] < 1e-5 for layer in found["layers"] if "Conv" in layer["operators"])
    nodes = {node.name for node in onnx.load(ONNX).graph.node if node.op_type == "Conv"}
    assert nodes <= {node for layer in found["layers"] for node in layer["nodes"]}


def test_a_kind_can_be_overridden(figure):
    found = validate(ONNX, "--model", figure, "--input", PICTURE, "--kind", "heatmaps=logits:1")
    assert [(o["kind"], o["kind_reason"] == "as asked") for o in found["outputs"]] == [
        ("mask", False),
        ("logits", True),
    ]


@pytest.mark.parametrize("limit", ["--min-agreement", "--max-keypoint-shift"])
def test_a_limit_that_binds_no_output_is_refused(limit, tmp_path):
    model = chain(tmp_path, [make_node("Relu", ["x"], ["y"])])
    assert "applies to no output" in harness.refusal("validate", model, "--kind", "tensor", limit, 1)


def test_an_image_is_not_stretched_where_no_fit_is_asked_for():
    flags = [ONNX, "--input-shape", "1,3,64,64", "--std", 255, "--input", PICTURE]
    assert "choose a fit" in harness.refusal("validate", *flags, "--fit", "none")


def test_numbered_inputs_meet_their_own_references(tmp_path):
    model = chain(tmp_path, [make_node("Relu", ["x"], ["y"])])
    (tmp_path / "inputs").mkdir()
    for number in (2, 10):
        x = np.arange(8)[None] * number
        (tmp_path / f"results/test_data_set_{number}").mkdir(parents=True)
        saved(tmp_path / "inputs", x, f"{number}.npy")
        saved(tmp_path / f"results/test_data_set_{number}", x, "y.npy")
    report = validate(model, "--input", tmp_path / "inputs", "--reference", tmp_path / "results")
    assert report["samples"] == 2


def test_an_output_that_is_empty_at_first_is_read_from_a_later_input(tmp_path):
    nodes = [
        make_node("NonZero", ["x"], ["found"]),
        make_node("Transpose", ["found"], ["rows"]),
        make_node("Cast", ["rows"], ["y"], to=1),
    ]
    flags = ["--kind", "coordinates", "--report", tmp_path / "report.html"]
    for number in (0, 1):
        flags += ["--input", saved(tmp_path, np.full((1, 8), number), f"{number}.npy")]
    (output,) = validate(chain(tmp_path, nodes), *flags)["outputs"]
    assert (output["kind"], output["shape"], output["keypoint_shift"]) == ("coordinates", [8, 2], 0)


def test_noise_and_a_constant_reference_are_pointed_out(tmp_path):
    model = chain(tmp_path, [make_node("Mul", ["x", "zero"], ["y"])], constants={"zero": np.float32(0)})
    noise, constant = validate(model)["warnings"]
    assert "seeded noise" in noise and "proves nothing" in constant


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_float64_agrees_on_the_stored_cases_with_no_python(case):
    found = validate(case / "model.onnx", "--reference", case, **NO_PYTHON)
    assert found["verdict"] == "matches"
    assert {layer["status"] for layer in found["layers"]} <= {"right"}


def test_onnxruntime_is_blamed_where_it_departs(tmp_path):
    # Its saved result is replaced by one that pads at the wrong end.
    def pool(padding):
        node = make_node("AveragePool", ["x"], ["y"], "pool", kernel_shape=[2], auto_pad=padding)
        return harness.make_model([node], {"x": ("float32", (1, 1, 8))}, ["y"])

    path = harness.save_model(pool("SAME_LOWER"), tmp_path)
    validate(path, "--save-reference", tmp_path / "saved")
    run = tmp_path / "saved/test_data_set_0"
    x = onnx.numpy_helper.to_array(onnx.load_tensor(run / "input_0.pb"))
    ((name, y),) = harness.run_onnxruntime(pool("SAME_UPPER"), [x]).items()
    onnx.save_tensor(onnx.numpy_helper.from_array(y, name), run / "output_0.pb")
    found = validate(path, "--reference", tmp_path / "saved", status=1)
    assert found["verdict"] == 'ONNX Runtime departs from the specification at "pool"'
    assert found["first_bad_layer"] == "pool"


def test_float64_stands_in_where_onnxruntime_refuses():
    found = validate(harness.ROOT / "tests/cases/conv_same_dilated/model.onnx")
    assert found["verdict"] == "matches" and "float64" in found["reference"]
    assert any("refuses the model" in warning for warning in found["warnings"])


def test_a_nan_is_traced_to_its_start(tmp_path):
    nodes = [
        make_node("Softmax", ["x"], ["p"], "first"),
        make_node("Sub", ["p", "half"], ["d"], "shift"),
        make_node("ReduceMax", ["d"], ["m"], "top"),
        make_node("Log", ["m"], ["l"], "log"),
        make_node("Concat", ["l", "p"], ["y"], "last", axis=1),
    ]
    found = validate(chain(tmp_path, nodes, constants={"half": np.float32(0.9)}), status=1)
    assert found["verdict_kind"] == "overflow"
    (layer,) = (layer for layer in found["layers"] if "log" in layer["nodes"])
    assert found["first_bad_layer"] == layer["name"]


def test_an_fp16_overflow_that_ends_in_zeros_is_found_and_its_advice_mends_it(tmp_path):
    nodes = [
        make_node("MatMul", ["x", "w"], ["h"], "widen"),
        make_node("MatMul", ["h", "w"], ["g"], "overflow"),
        make_node("ReduceMax", ["g"], ["m"], "top"),
        make_node("Div", ["h", "m"], ["y"], "divide"),
    ]
    model = chain(tmp_path, nodes, constants={"w": np.full((8, 8), 90, "float32")})
    flags = ["--input", saved(tmp_path, np.arange(1, 9)[None]), "--precision", "fp16"]
    found = validate(model, *flags, status=1)
    assert (found["verdict"], found["raise"][0]) == ('overflow or NaN starts at "overflow"', "overflow")
    validate(model, *flags, *(word for name in found["raise"] for word in ("--layer", f"{name}=fp32")))


@pytest.mark.parametrize("precision", ["fp16", "fp16-math"])
def test_each_layer_is_judged_by_its_own_precision(precision):
    flags = ["--input", PICTURE, "--mean", 127.5, "--std", 127.5, "--precision", precision]
    found = validate(ONNX, *flags, "--max-error", 1e-4, status=1)
    assert (found["verdict_kind"], found["first_bad_layer"]) == ("rounding", None)
    assert {layer["status"] for layer in found["layers"]} == {"right"}
    lowered = {node for layer in found["layers"] if layer["precision"] != "fp32" for node in layer["nodes"]}
    assert found["raise"] and set(found["raise"]) <= lowered


def test_a_saved_reference_serves_a_device_with_no_python(figure, tmp_path):
    pictures = tmp_path / "pictures"
    pictures.mkdir()
    shutil.copy(PICTURE, pictures / "1.png")
    Image.open(PICTURE).rotate(90).save(pictures / "2.jpg")
    flags = [ONNX, "--model", figure]
    live = validate(*flags, "--input", pictures, "--save-reference", tmp_path / "saved")
    stored = validate(*flags, "--reference", tmp_path / "saved", **NO_PYTHON)
    assert stored["samples"] == 2 and (stored["outputs"], stored["layers"]) == (
        live["outputs"],
        live["layers"],
    )
    assert onnx.load_tensor(tmp_path / "saved/test_data_set_1/output_0.pb").name == "mask"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["pictures", "saved"]
    assert "other than a saved reference" in harness.refusal("validate", *flags, "--save-reference", pictures)


def test_a_later_input_that_differs_is_examined(tmp_path):
    def model(limit):
        return chain(
            tmp_path, [make_node("Min", ["x", "c"], ["y"], "cap")], constants={"c": np.float32(limit)}
        )

    sbit = harness.convert(model(5), tmp_path)
    inputs = [saved(tmp_path, np.arange(8)[None] * scale, f"{scale}.npy") for scale in (0.1, 0.2, 1)]
    found = validate(model(6), "--model", sbit, "--input", *inputs, status=1)
    assert (found["first_bad_layer"], found["samples_examined"]) == ("cap", 2)
    assert found["sample_shown"] == str(inputs[2])


def pixels(image):
    return np.asarray(image, "float32")


def usual(array):
    return ((array - 127.5) / 127.5).transpose(2, 0, 1)[None]


def stretched(image, how=Image.Resampling.BILINEAR):
    return pixels(image.resize((96, 96), how))


def padded(image):
    return np.pad(pixels(image.resize((96, 60), Image.Resampling.BILINEAR)), ((18, 18), (0, 0), (0, 0)))


SLIPS = {
    "BGR, not RGB": lambda image: usual(stretched(image)[..., ::-1]),
    "scaled to 0..1": lambda image: (usual(stretched(image)) + 1) / 2,
    "stay in 0..255": lambda image: (usual(stretched(image)) + 1) * 127.5,
    "1/std as std": lambda image: usual(stretched(image)) * 127.5**2,
    "ImageNet's mean and std are used": lambda image: (
        (stretched(image) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    ).transpose(2, 0, 1)[None],
    "the layout differs": lambda image: usual(stretched(image)).transpose(0, 2, 3, 1).reshape(1, 3, 96, 96),
    "padded with black on both sides": lambda image: usual(padded(image)),
    "nearest-neighbour": lambda image: usual(stretched(image, Image.Resampling.NEAREST)),
    "BGR, not RGB, and the picture is padded": lambda image: usual(padded(image)[..., ::-1]),
    "is not this ONNX file's result": lambda image: usual(stretched(image)[::-1]),
    "matches": lambda image: usual(stretched(image)),
}


@pytest.mark.parametrize("words", SLIPS)
def test_a_preprocessing_slip_is_named(words, tmp_path):
    image = Image.open(PICTURE).convert("RGB").crop((0, 48, 256, 208))
    image.save(tmp_path / "photo.png")
    tensor = np.ascontiguousarray(SLIPS[words](image), "float32")
    np.savez(tmp_path / "framework.npz", **harness.run_onnxruntime(ONNX, [tensor]))
    flags = ["--input-shape", "1,3,96,96", "--mean", 127.5, "--std", 127.5, "--input", tmp_path / "photo.png"]
    flags += ["--threads", 1]
    found = validate(ONNX, *flags, "--reference", tmp_path / "framework.npz", status=int(words != "matches"))
    assert words in found["verdict"] and found["first_bad_layer"] is None


def test_the_report_is_one_page_where_names_stay_text(tmp_path):
    name = "<script>alert('x')</script>\"&"
    model = onnx.load(ONNX)
    next(node for node in model.graph.node if node.op_type == "Conv").name = name
    page = tmp_path / "report.html"
    validate(harness.save_model(model, tmp_path), "--input", PICTURE, "--std", 255, "--report", page)
    html = page.read_text()
    assert name not in html and "&#60;script&#62;alert" in html and html.count("<script>") == 1
    assert all(link.startswith(("data:", "#")) for link in re.findall(r"(?:src|href)='([^']*)", html))
    assert html.count("data:image/png") == 4 and html.count("class=dot") == 13 and "<polyline" in html


def test_progress_shows_on_a_terminal_only(figure):
    line = [harness.COMMAND, "validate", ONNX, "--model", figure, "--input", PICTURE]
    assert harness.samebit(*line[1:]).stderr == ""
    ours, theirs = pty.openpty()
    with subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=theirs) as process:
        os.close(theirs)
        shown = b""
        with contextlib.suppress(OSError):  # How a terminal says that the other side has ended.
            while part := os.read(ours, 4096):
                shown += part
    os.close(ours)
    assert process.returncode == 0 and b"input 1 of 1, layer: 2 of" in shown


def test_memory_does_not_grow_with_the_inputs(figure, tmp_path):
    script = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, capture_output=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )

    def peak(*flags):
        line = ["validate", ONNX, "--model", figure, *flags]
        return int(harness.samebit(*line, prefix=[sys.executable, "-c", script]).stdout)

    # The larger of the command and ONNX Runtime's process, and then the command alone.
    live = [peak("--input", *[PICTURE] * n, "--save-reference", tmp_path / str(n)) for n in (3, 40)]
    alone = [peak("--reference", tmp_path / str(n)) for n in (3, 40)]
    assert live[1] < 1.15 * live[0] and alone[1] < 1.15 * alone[0]


def test_a_missing_onnxruntime_says_how_to_install_it(tmp_path):
    (tmp_path / "onnxruntime.py").write_text("raise ImportError")
    hidden = {"env": os.environ | {"PYTHONPATH": str(tmp_path), "TMPDIR": str(tmp_path)}}
    for options in (NO_PYTHON, hidden):
        assert "pip install onnxruntime" in harness.refusal("validate", ONNX, **options)
    assert not list(tmp_path.glob("samebit-*"))


def test_bad_usage_is_refused(figure, tmp_path):
    other = harness.convert(chain(tmp_path, [make_node("Relu", ["x"], ["y"])]), tmp_path)
    (tmp_path / "empty").mkdir()
    for words, flags in {
        "was not converted from": ["--model", other],
        "converted already": ["--model", figure, "--bgr"],
        "is not one of": ["--kind", "mask=picture"],
        'no output "masks"': ["--kind", "masks=mask"],
        "share from 0 to 1": ["--min-agreement", 99],
        "holds none of the outputs": ["--input", PICTURE, "--reference", tmp_path / "empty"],
        "give the reference's input": ["--reference", tmp_path / "empty"],
        "nowhere": ["--reference", tmp_path / "nowhere"],
        "give only one": ["--reference", tmp_path, "--save-reference", tmp_path],
        "the model itself": ["--model", other, "--report", other],
    }.items():
        assert words in harness.refusal("validate", ONNX, *flags)


def test_python_gives_what_the_command_does(figure):
    samebit = pytest.importorskip("samebit", reason="the Python package is not built; run ./dev test")
    tensor = usual(stretched(Image.open(PICTURE).convert("RGB")))
    result = samebit.validate(ONNX, PICTURE, model=figure)
    assert result and result.json == validate(ONNX, "--model", figure, "-i", PICTURE)
    theirs = list(harness.run_onnxruntime(ONNX, [tensor[:, ::-1].copy()]).values())
    result = samebit.validate(ONNX, tensor, reference=theirs)
    assert not result and result.verdict_kind == "preprocessing" and "BGR" in str(result)
    with pytest.raises(samebit.NotFoundError):
        samebit.validate(ONNX, "nowhere.png")
