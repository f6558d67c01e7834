"""Small models with known outputs, for the tests of tasks."""

import json
from pathlib import Path

import numpy as np
import onnx
from onnx.helper import make_node
from PIL import Image

import harness

STRIDES = 8, 16, 32


def stand_in(outputs, shape=(1, 3, 64, 64), dtype=np.float32, metadata=None):
    """A model that gives these arrays, by name, for any picture."""
    nodes = [make_node("Identity", [f"stored_{name}"], [name]) for name in outputs]
    constants = {f"stored_{name}": value for name, value in outputs.items()}
    model = harness.make_model(nodes, {"image": (dtype, list(shape))}, list(outputs), constants)
    onnx.helper.set_model_props(model, metadata or {})
    return model


class Head:
    """The outputs of a YOLO model of Ultralytics' kind, to which detections are added, in pixels."""

    def __init__(self, kind, width=64, height=64, classes=1, keypoints=17, coefficients=4):
        self.kind, self.width, self.height, self.classes = kind, width, height, classes
        self.keypoints = keypoints if kind == "pose" else 0
        self.coefficients = coefficients if kind == "segment" else 0
        grids = [(np.mgrid[: height // s, : width // s].reshape(2, -1).T[:, ::-1] + 0.5) * s for s in STRIDES]
        centres = np.concatenate(grids)
        self.rows = np.zeros((len(centres), 4 + classes + 3 * self.keypoints + self.coefficients), np.float32)
        self.rows[:, :2], self.rows[:, 2:4] = centres, 12
        self.points()[..., :2] = centres[:, np.newaxis]
        y, x = np.mgrid[: height // 4, : width // 4]
        waves = [np.sin(x * (0.3 + i / 9) + i) * np.cos(y * (0.4 + i / 11)) for i in range(self.coefficients)]
        self.prototypes = np.float32(waves)
        self.unused = len(centres) - 1

    def points(self):
        start = 4 + self.classes
        return self.rows[:, start : start + 3 * self.keypoints].reshape(len(self.rows), self.keypoints, 3)

    def add(self, box, score, class_id=0):
        """Returns the keypoints, or the coefficients, that it makes up."""
        row, self.unused = self.unused, self.unused - 1
        random, start, size = np.random.default_rng(row), np.array(box[:2]), np.subtract(box[2:], box[:2])
        self.rows[row, :4], self.rows[row, 4 + class_id] = [*(start + size / 2), *size], score
        if self.kind == "segment":
            self.rows[row, -self.coefficients :] = random.normal(size=self.coefficients)
            return self.rows[row, -self.coefficients :]
        self.points()[row] = [*start, 0] + random.random((self.keypoints, 3)) * [*size, 1]
        return self.points()[row].copy()

    def outputs(self, fractions=False, transposed=True):
        saved = self.rows.copy()
        if fractions:
            self.rows[:, :4] /= [self.width, self.height] * 2
            self.points()[..., :2] /= [self.width, self.height]
        rows, self.rows = self.rows, saved
        first = np.ascontiguousarray((rows.T if transposed else rows)[np.newaxis])
        return [first, self.prototypes[np.newaxis]] if self.kind == "segment" else [first]

    def metadata(self, **changes):
        entries = {"task": self.kind, "imgsz": [self.height, self.width], "stride": 32}
        entries["names"] = {i: "person" if i == 0 else f"thing {i}" for i in range(self.classes)}
        entries |= {"kpt_shape": [self.keypoints, 3]} if self.keypoints else {}
        return {key: str(value) for key, value in (entries | changes).items()}

    def model(self, has_metadata=True, outputs=None, **changes):
        named = {f"output{i}": value for i, value in enumerate(outputs or self.outputs())}
        metadata = self.metadata(**changes) if has_metadata else None
        return stand_in(named, (1, 3, self.height, self.width), metadata=metadata)


def bright_finder(size=32):
    """A model whose mask is the picture's bright pixels, and whose heatmaps are its red and its blue."""
    nodes = [
        make_node("ReduceMax", ["image"], ["mask"], axes=[1]),
        make_node("Conv", ["image", "colours"], ["heatmaps"]),
    ]
    colours = np.float32([[1, -1, -1], [-1, -1, 1]])[..., np.newaxis, np.newaxis]
    return harness.make_model(
        nodes, {"image": (np.float32, [1, 3, size, size])}, ["mask", "heatmaps"], {"colours": colours}
    )


def recurrent(size=None):
    """A model whose mask is a moving average of brightness, with a state that starts as one number."""
    nodes = [
        make_node("Conv", ["image", "grey"], ["now"]),
        make_node("Mul", ["before", "keep"], ["kept"]),
        make_node("Add", ["now", "kept"], ["after"]),
        make_node("Clip", ["after", "zero", "one"], ["mask"]),
    ]
    extents = [size or "height", size or "width"]
    inputs = {"before": (np.float32, [1, 1, *extents]), "image": (np.float32, [1, 3, *extents])}
    constants = {"grey": np.full((1, 3, 1, 1), 0.1, np.float32), "keep": np.float32(0.7)}
    constants |= {"zero": np.float32(0), "one": np.float32(1)}
    return harness.make_model(nodes, inputs, ["mask", "after"], constants)


def decode_runs(mask):
    """COCO's run-length text as an array, read as its format is described."""
    runs, value, shift = [], 0, 0
    for code in (ord(letter) - 48 for letter in mask["counts"]):
        value, shift = value | (code & 31) << shift, shift + 5
        if code < 32:
            value -= (code & 16) << (shift - 4)
            runs.append(value + (runs[-2] if len(runs) > 2 else 0))
            value = shift = 0
    return np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(mask["size"], order="F")


def with_task(model, task, folder, *flags, name="model"):
    """Converts a model with a task that is a name, or the contents of a JSON file."""
    folder = Path(folder) / name
    folder.mkdir(exist_ok=True)
    if not isinstance(task, str):
        (folder / "task.json").write_text(json.dumps(task))
        task = folder / "task.json"
    return harness.convert(model, folder, "--task", task, *flags)


def quantized(model, scale, zero_point):
    """The same model with int8 outputs."""
    for output in model.graph.output:
        next(node for node in model.graph.node if node.output[0] == output.name).output[0] += "_float"
        model.graph.node.append(
            make_node("QuantizeLinear", [f"{output.name}_float", "scale", "zero"], [output.name])
        )
    for name, value in ("scale", np.float32(scale)), ("zero", np.int8(zero_point)):
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(value), name))
    return model


def blank(width, height):
    return np.zeros((height, width, 3), np.uint8)


def square_at(x, y, side=12, size=(96, 64)):
    """A black frame with a white square, whose top left corner is given."""
    frame = blank(*size)
    frame[y : y + side, x : x + side] = 255
    return frame


def save_frames(frames, folder):
    Path(folder).mkdir()
    for number, frame in enumerate(frames):
        Image.fromarray(frame).save(Path(folder) / f"{number}.png")
    return folder


FINDER_TASK = {
    "mean": 0,
    "std": 255,
    "min_score": 0,
    "mask": {"decoder": "mask", "output": "mask"},
    "keypoints": {
        "decoder": "heatmaps",
        "output": "heatmaps",
        "names": ["red", "blue"],
        "limbs": [["red", "blue"]],
    },
}
MASK_TASK = {"mean": 0, "std": 255, "mask": {"decoder": "mask", "output": "mask"}}
RECURRENT_TASK = MASK_TASK | {"state": {"after": "before"}}
