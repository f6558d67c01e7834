"""What the Python tests share: the `samebit` command, ONNX Runtime, the error measure and model folders."""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from PIL import Image

from builds import ROOT
from builds import require as require
from machine import instruction_sets as instruction_sets

COMMAND = Path(os.environ.get("SAMEBIT_COMMAND", ROOT / "build/release/bin/samebit"))
CACHE = Path(os.environ.get("SAMEBIT_CACHE", Path.home() / ".cache/samebit"))
FIGURE = ROOT / "examples/figure"
TOLERANCE = 3e-4
TIMEOUT_SECONDS = 900
os.environ.setdefault("SAMEBIT_PYTHON", sys.executable)  # Where `samebit validate` finds ONNX Runtime.


def samebit(*arguments, status=0, prefix=(), **options):
    """Runs the command, under `prefix` if given, and checks its exit status unless that is None."""
    line = [str(word) for word in (*prefix, COMMAND, *arguments)]
    done = subprocess.run(
        line, capture_output=True, text=True, errors="replace", timeout=TIMEOUT_SECONDS, **options
    )
    assert status in (None, done.returncode), f"{' '.join(line)} exited {done.returncode}:\n{done.stderr}"
    return done


def refusal(*arguments, **options):
    """The message of a command that must fail for bad usage or input, and print no result."""
    done = samebit(*arguments, status=2, **options)
    assert done.stdout == ""
    return done.stderr


def save_model(model, folder):
    """The path of a model that is given as a path or as an onnx.ModelProto."""
    if not isinstance(model, onnx.ModelProto):
        return Path(model)
    path = Path(folder) / "model.onnx"
    path.write_bytes(model.SerializeToString())
    return path


def convert(model, folder, *flags):
    """Converts a path or a ModelProto to `folder`/model.sbit, and returns that path."""
    path = Path(folder) / "model.sbit"
    samebit("convert", save_model(model, folder), "-o", path, *flags)
    return path


@dataclass
class Run:
    outputs: dict  # Arrays by name, in the model's order.
    digest: str
    report: dict  # All that `run --json` printed.
    stderr: str

    @property
    def arrays(self):
        return list(self.outputs.values())


def run(sbit, inputs, *flags, prefix=()):
    """Runs a .sbit file. `inputs` is a dict by name or a list in order, of arrays or paths."""
    with tempfile.TemporaryDirectory() as folder:
        pairs = inputs.items() if isinstance(inputs, dict) else ((None, value) for value in inputs)
        arguments = []
        for number, (name, value) in enumerate(pairs):
            path = value
            if not isinstance(value, str | Path):
                path = Path(folder) / f"{number}.npy"
                np.save(path, value)
            arguments += ["--input", path if name is None else f"{name}={path}"]
        done = samebit("run", sbit, *arguments, "-o", Path(folder) / "out", "--json", *flags, prefix=prefix)
        report = json.loads(done.stdout)
        outputs = {entry["name"]: np.load(entry["file"]) for entry in report["outputs"]}
    return Run(outputs, report["digest"], report, done.stderr)


def layers_of(sbit):
    """What `inspect --json` says of each layer."""
    return json.loads(samebit("inspect", sbit, "--json").stdout)["layers"]


def bench_digest(sbit, *flags):
    """The digest for the fixed input that `bench` makes up."""
    return json.loads(samebit("bench", sbit, "--seconds", 0, "--json", *flags).stdout)["digest"]


def convert_and_run(model, inputs, convert_flags=(), run_flags=()):
    with tempfile.TemporaryDirectory() as folder:
        return run(convert(model, folder, *convert_flags), inputs, *run_flags)


def run_onnxruntime(model, inputs):
    """ONNX Runtime's outputs by name, with its optimisations off. `inputs` is a dict or a list in order."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else str(model)
    session = onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])
    if not isinstance(inputs, dict):
        inputs = {entry.name: value for entry, value in zip(session.get_inputs(), inputs, strict=True)}
    names = [entry.name for entry in session.get_outputs()]
    return dict(zip(names, session.run(None, inputs), strict=True))


def validate(*arguments, status=0, **options):
    """What `samebit validate --json` prints."""
    done = samebit("validate", *arguments, "--json", status=None, **options)
    assert done.returncode in ((0, 1) if status is None else (status,)), done.stderr + done.stdout[:2000]
    found = json.loads(done.stdout)
    assert found["passed"] == (done.returncode == 0)
    return found


def save_reference(folder, inputs, outputs, with_layers=False):
    """Writes ONNX's test-data layout. `with_layers` says that no layer gives more than the outputs."""
    run = Path(folder) / "test_data_set_0"
    run.mkdir(parents=True)
    for kind, arrays in ("input", inputs), ("output", outputs):
        for number, array in enumerate(arrays):
            onnx.save_tensor(onnx.numpy_helper.from_array(np.asarray(array)), run / f"{kind}_{number}.pb")
    if with_layers:
        (run / "with_layers").touch()
    return folder


def error(actual, reference):
    """The largest absolute difference over the reference's largest absolute value.

    Differences up to 1e-6 count as none. Where NaNs or infinities do not coincide, the error is infinite.
    """
    assert actual.shape == reference.shape
    actual, reference = actual.astype(np.float64), reference.astype(np.float64)
    finite = np.isfinite(reference) & np.isfinite(actual)
    if not np.array_equal(actual[~finite], reference[~finite], equal_nan=True):
        return np.inf
    difference = np.abs(actual[finite] - reference[finite]).max(initial=0)
    if difference <= 1e-6:
        return 0.0
    scale = np.abs(reference[finite]).max()
    return difference / scale if scale > 0 else np.inf


def assert_close(outputs, reference, tolerance=TOLERANCE):
    """Holds two dicts of outputs to the same names, order, types and shapes, and to an error bound."""
    assert list(outputs) == list(reference)
    for name, expected in reference.items():
        assert outputs[name].dtype == expected.dtype, name
        found = error(outputs[name], expected)
        assert found <= tolerance, f"{name} has an error of {found:.2e}"


def label_agreement(actual, reference):
    """The share of pixels with the same label. Floats are scores, with the classes on axis 1."""
    assert (actual.dtype, actual.shape) == (reference.dtype, reference.shape)
    if reference.dtype.kind == "f":
        actual, reference = actual.argmax(1), reference.argmax(1)
    return np.mean(actual == reference)


def make_model(nodes, inputs, outputs, constants=None, opset=17):
    """A ModelProto. `inputs` maps names to (NumPy type, shape), and `outputs` lists names."""
    helper = onnx.helper
    declared = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)
        for name, (dtype, shape) in inputs.items()
    ]
    weights = [onnx.numpy_helper.from_array(np.asarray(v), name) for name, v in (constants or {}).items()]
    results = [helper.make_empty_tensor_value_info(name) for name in outputs]
    graph = helper.make_graph(nodes, "test", declared, results, weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=8)


@dataclass(frozen=True)
class ModelFolder:
    """A folder with model.onnx, input.png at the model's size, and info.json."""

    path: Path

    @property
    def name(self):
        return self.path.name

    @property
    def onnx(self):
        return self.path / "model.onnx"

    @property
    def picture(self):
        return self.path / "input.png"

    @property
    def info(self):
        return json.loads((self.path / "info.json").read_text())

    @property
    def shapes(self):
        """The input's own shape, then the others that the model takes."""
        return [self.info["input"]["shape"], *self.info["other_shapes"]]

    def image_flags(self):
        """The flags of `convert` that make `run` turn the picture into `self.tensor()`."""
        spec = self.info["input"]
        flags = ["--layout", spec["layout"].lower()]
        for key in ("mean", "std"):
            flags += [f"--{key}", ",".join(map(str, spec[key]))]
        return flags + (["--bgr"] if spec["channel_order"] == "BGR" else [])

    def tensor(self, shape=None, image=None):
        """The picture as the input. For another `shape` it is resized, and mirrored in odd batch slots."""
        spec = self.info["input"]
        shape = shape or spec["shape"]
        channels_last = spec["layout"] == "NHWC"
        height, width = shape[1:3] if channels_last else shape[2:4]
        image = (image or Image.open(self.picture)).convert("RGB")
        image = image.resize((width, height), Image.Resampling.BILINEAR)
        pixels = np.asarray(image, np.float32)[..., :: -1 if spec["channel_order"] == "BGR" else 1]
        pixels = (pixels - np.float32(spec["mean"])) / np.float32(spec["std"])
        batch = np.stack([pixels[:, :: -1 if slot % 2 else 1] for slot in range(shape[0])])
        batch = batch if channels_last else batch.transpose(0, 3, 1, 2)
        return np.ascontiguousarray(batch, spec.get("dtype", np.float32))


def model_folders(keep=lambda folder: True, beside=None):
    """Values for pytest.mark.parametrize: the folders in SAMEBIT_MODELS, or a skip that says why.

    `beside` names another folder of models, which lies next to that one.
    """
    if not os.environ.get("SAMEBIT_MODELS"):
        reason = "set SAMEBIT_MODELS to a folder of models (see docs/development.md)"
        return [pytest.param(None, id="models", marks=pytest.mark.skip(reason=reason))]
    root = Path(os.environ["SAMEBIT_MODELS"]).resolve()
    root = root.with_name(beside or root.name)
    if beside and not root.exists():
        return [pytest.param(None, id=beside, marks=pytest.mark.skip(reason=f"there is no folder {root}"))]
    folders = [ModelFolder(info.parent) for info in sorted(root.glob("*/info.json"))]
    assert folders, f"SAMEBIT_MODELS is {root}, which has no NAME/info.json"
    return [pytest.param(folder, id=folder.name) for folder in folders if keep(folder)]
