"""The models to time, with their inputs, their expected outputs and their converted files."""

import functools
import hashlib
import importlib.metadata
import json
import math
import os
import shutil
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from PIL import Image
from process import Failed, start_worker
from runtimes import RUNTIMES, Array, Job

import harness

HEAVY = (
    "deeplabv3p_logits_fixed",
    "pointrend_logits_fixed",
    "unet_torchscript",
    "resnet50_torchscript",
    "segformer_b0_torchscript",
    "tinypose",
)
# Part of every cache key. Raise it after changing how a peer's files are made.
CACHE_REVISION = 1
# Far above rounding, so that no peer is left out for its fast arithmetic, and far below a wrong layer.
TOLERANCE = 1e-2


@dataclass(frozen=True)
class Model:
    name: str
    onnx: Path
    tensor: Array
    # Whether it picks points by rank, so that rounding can change a few outputs by any amount.
    picks_points: bool = False
    # The axes of height and width, if they are dynamic.
    free_axes: tuple[int, ...] = ()


def from_folder(path: Path) -> Model:
    folder = harness.ModelFolder(path)
    axes = (1, 2) if folder.info["input"]["layout"] == "NHWC" else (2, 3)
    free = all(len({shape[axis] for shape in folder.shapes}) > 1 for axis in axes)
    return Model(path.name, folder.onnx, folder.tensor(), "before_pick" in folder.info, axes if free else ())


def demo_model() -> Model:
    pixels = np.asarray(Image.open(harness.FIGURE / "figure.png").convert("RGB"), np.float32)
    tensor = np.ascontiguousarray(pixels.transpose(2, 0, 1)[np.newaxis] / 127.5 - 1)
    return Model("figure", harness.FIGURE / "figure.onnx", tensor, free_axes=(2, 3))


def choose_models(wanted: Sequence[str]) -> list[Model]:
    """Each entry is "benchmark", "people", "quantized", "heavy", "demo", a folder, or a part of a name."""
    root = Path(os.environ.get("SAMEBIT_MODELS") or harness.ROOT.parent / "shared/models").resolve()
    exports = harness.CACHE / "exports"
    trained = [info.parent for info in sorted(root.glob("*/info.json"))]
    known = trained + [info.parent for info in sorted(exports.glob("*/info.json"))]
    models = []
    for entry in wanted or ["benchmark" if trained or os.environ.get("SAMEBIT_MODELS") else "demo"]:
        if entry == "demo":
            models.append(demo_model())
            continue
        if entry == "benchmark":
            folders = [path for path in trained if harness.ModelFolder(path).info["benchmark"]]
        elif entry in ("people", "quantized"):
            folders = [info.parent for info in sorted(root.with_name(entry).glob("*/info.json"))]
        elif entry == "heavy":
            folders = [exports / name for name in HEAVY]
            if missing := [path.name for path in folders if path not in known]:
                raise ValueError(f"some heavy models are not exported; run ./dev exports {' '.join(missing)}")
        elif Path(entry, "info.json").exists():
            folders = [Path(entry).resolve()]
        else:
            folders = [path for path in known if path.name == entry]
            folders = folders or [path for path in known if entry in path.name]
        if not folders:
            raise ValueError(f'no model in {root} or {exports} matches "{entry}"')
        models += map(from_folder, folders)
    return models


def spell_out_fused_convolutions(graph: onnx.GraphProto) -> None:
    """Replaces ONNX Runtime's own FusedConv, which other converters do not know, by standard operators."""
    nodes = []
    for node in graph.node:
        attributes = {entry.name: onnx.helper.get_attribute_value(entry) for entry in node.attribute}
        activation = attributes.pop("activation", b"").decode()
        if node.op_type != "FusedConv" or len(node.input) > 3:
            nodes.append(node)
            continue
        between = f"{node.output[0]}_convolved"
        inputs, values = [between], attributes.pop("activation_params", [])
        if activation == "Clip":
            for bound, value in zip(("low", "high"), values, strict=True):
                inputs.append(f"{between}_{bound}")
                graph.initializer.append(
                    onnx.numpy_helper.from_array(np.array(value, np.float32), inputs[-1])
                )
            values = []
        parameters = dict(zip(("alpha", "beta"), values, strict=False))
        nodes.append(onnx.helper.make_node("Conv", node.input, [between], node.name, **attributes))
        nodes.append(onnx.helper.make_node(activation, inputs, node.output, between, **parameters))
    del graph.node[:]
    graph.node.extend(nodes)


class Case:
    """A model at the fixed shape of its input, which is what every runtime is fastest at."""

    def __init__(self, model: Model, scratch: Path) -> None:
        self.model = model
        self.scratch = scratch
        proto = onnx.load(model.onnx)  # With any external data, so that the copies below stand alone.
        source = proto.SerializeToString()
        key = hashlib.sha256(source + repr((model.tensor.shape, CACHE_REVISION)).encode()).hexdigest()[:12]
        self.cache: Path = harness.CACHE / "bench" / f"{model.name}-{key}"

        constants = {tensor.name for tensor in proto.graph.initializer}
        (entry,) = (entry for entry in proto.graph.input if entry.name not in constants)
        kind = entry.type.tensor_type.elem_type
        entry.CopyFrom(onnx.helper.make_tensor_value_info(entry.name, kind, model.tensor.shape))
        self.input_name: str = entry.name
        self.is_quantized = any(node.op_type == "DequantizeLinear" for node in proto.graph.node)
        self.expected: dict[str, Array] = harness.run_onnxruntime(model.onnx, [model.tensor])
        # Shapes stored in exports are often stale, and mislead converters.
        del proto.graph.value_info[:]
        for output in proto.graph.output:
            kind, shape = output.type.tensor_type.elem_type, self.expected[output.name].shape
            output.CopyFrom(onnx.helper.make_tensor_value_info(output.name, kind, shape))
        onnx.save(proto, scratch / "model.onnx")
        spell_out_fused_convolutions(proto.graph)
        onnx.save(proto, scratch / "standard.onnx")
        np.save(scratch / "input.npy", model.tensor)

    def job(self, runtime: str, route: str = "default", precision: str = "fp32") -> Job:
        """For one thread. Raises Failed if the model does not convert."""
        kind = RUNTIMES[runtime]
        parts = [runtime, *map(importlib.metadata.version, kind.distributions)]
        parts += [route] if kind.converts_per_route else []
        name = "-".join(parts + ([precision] if kind.converts_for_fp16 and precision != "fp32" else []))
        # samebit's own converter changes too often to be cached.
        folder = self.scratch / precision if runtime == "samebit" else self.cache / name
        source = "model.onnx" if runtime in ("samebit", "onnxruntime") else "standard.onnx"
        job = Job(
            runtime=runtime,
            route=route,
            onnx=str(self.scratch / source),
            folder=str(folder),
            tensor=str(self.scratch / "input.npy"),
            input_name=self.input_name,
            output_names=list(self.expected),
            output_shapes=[list(expected.shape) for expected in self.expected.values()],
            precision=precision,
        )
        if not folder.exists():
            convert(job, self.samebit_flags(precision) if runtime == "samebit" else [])
        if (folder / "failure.txt").exists():
            raise Failed((folder / "failure.txt").read_text())
        return job

    def samebit_flags(self, precision: str) -> list[str]:
        if precision == "fp32" or (precision == "int8" and self.is_quantized):
            return []
        if precision != "int8":
            return ["--precision", precision]
        # Its speed hardly depends on the samples, so its own input serves.
        return ["--precision", precision, "--calibrate", str(self.scratch / "input.npy")]

    def tolerance(self, precision: str) -> float:
        """Lower precisions are meant to differ, and so are quantized models: a tie may flip a byte."""
        return TOLERANCE if precision == "fp32" and not self.is_quantized else math.inf

    def samebit_report(self, *command: str, precision: str = "fp32") -> Any:
        sbit = self.job("samebit", precision=precision).file("model.sbit")
        return json.loads(harness.samebit(*command, sbit, "--json").stdout)

    @functools.cached_property
    def flops(self) -> int | None:
        try:
            return int(self.samebit_report("inspect")["flops"] or 0) or None
        except Failed:
            return None

    def error(self, outputs: Sequence[Array]) -> float:
        """The largest error of any output. For labels, it is the share that differ."""
        if [found.size for found in outputs] != [expected.size for expected in self.expected.values()]:
            raise Failed("outputs of the wrong sizes")
        errors = []
        for found, expected in zip(outputs, self.expected.values(), strict=True):
            found = found.reshape(expected.shape).astype(expected.dtype)
            by_labels = self.model.picks_points or (expected.dtype.kind != "f" and expected.itemsize > 1)
            errors.append(
                1 - harness.label_agreement(found, expected) if by_labels else harness.error(found, expected)
            )
        return float(max(errors))


def convert(job: Job, flags: Sequence[str]) -> None:
    """Fills job.folder, which appears whole or not at all. A failure is kept there too."""
    partial = Path(f"{job.folder}.{os.getpid()}")
    partial.mkdir(parents=True)
    try:
        try:
            if job.runtime == "samebit":
                done = harness.samebit("convert", job.onnx, "-o", partial / "model.sbit", *flags, status=None)
                if done.returncode:
                    raise Failed(" ".join(done.stderr.split())[:200])
            else:
                with closing(start_worker(replace(job, folder=str(partial)))) as process:
                    process.ask("convert")
        except Failed as failure:
            (partial / "failure.txt").write_text(f"conversion failed: {failure}")
        partial.rename(job.folder)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
