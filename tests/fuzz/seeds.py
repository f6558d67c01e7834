"""The files that each fuzz target starts from, made from what the other tests use."""

import io
import itertools
import json
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import external_data_helper, helper, numpy_helper
from onnx.backend.test.loader import load_model_tests
from PIL import Image

import harness
import loop_graphs
import test_onnx_nodes
from random_graphs.generate import random_graph

TESTS = Path(__file__).resolve().parent.parent
RANDOM_GRAPHS = 400


def _node_tests() -> Iterator[onnx.ModelProto]:
    """ONNX's own, with their short inputs as constants, since those decide shapes in real models too."""
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        cases = load_model_tests(kind="node")
    for case in filter(test_onnx_nodes.applies, cases):
        model, inputs = test_onnx_nodes.with_constant_axes(case)
        for name, array in list(inputs.items())[1:]:
            if array.size <= 12:
                model.graph.initializer.append(numpy_helper.from_array(array, name))
        yield model


def _rare_records() -> onnx.ModelProto:
    """A model with what the others lack: functions, their attributes, and a sparse tensor."""
    leaky = helper.make_node("LeakyRelu", ["a"], ["b"])
    leaky.attribute.append(helper.make_attribute_ref("alpha", onnx.AttributeProto.FLOAT))
    inner = helper.make_function("own", "Inner", ["a"], ["b"], [leaky], [], ["alpha"])
    call = helper.make_node("Inner", ["a"], ["b"], domain="own", alpha=0.5)
    outer = helper.make_function("own", "Outer", ["a"], ["b"], [call], [])
    nodes = [
        helper.make_node("Outer", ["x"], ["t"], domain="own"),
        helper.make_node("Add", ["t", "w"], ["y"]),
    ]
    model: onnx.ModelProto = harness.make_model(nodes, {"x": (np.float32, [2, 3])}, ["y"])
    model.functions.extend([inner, outer])
    values, indices = np.array([1, 2], np.float32), np.array([[0, 1], [1, 2]])
    model.graph.sparse_initializer.append(
        helper.make_sparse_tensor(
            numpy_helper.from_array(values, "w"), numpy_helper.from_array(indices), [2, 3]
        )
    )
    return model


def _with_external_data() -> Iterator[onnx.ModelProto]:
    """The places are those that onnx.cpp prepares. The last four lead out of the model's folder."""
    inside = ["model.onnx.data", "below/data", "below/../model.onnx.data"]
    for location in [
        *inside,
        "../model.onnx.data",
        "link",
        "up/model.onnx.data",
        "below/../../model.onnx.data",
    ]:
        weights = {"w": np.zeros((2, 3), np.float32)}
        add = helper.make_node("Add", ["x", "w"], ["y"])
        model = harness.make_model([add], {"x": (np.float32, [2, 3])}, ["y"], weights)
        external_data_helper.set_external_data(model.graph.initializer[0], location, offset=8, length=24)
        model.graph.initializer[0].ClearField("raw_data")
        yield model


def onnx_files() -> Iterator[bytes]:
    yield from (path.read_bytes() for path in sorted(TESTS.glob("cases/*/model.onnx")))
    graphs = (random_graph(seed)[0] for seed in range(RANDOM_GRAPHS))
    loops = [make()[0] for make in loop_graphs.GRAPHS.values() for _ in range(5)]
    models = itertools.chain([_rare_records()], graphs, _node_tests(), loops, _with_external_data())
    for number, model in enumerate(models):
        model.ir_version = 8 + number % 5  # It chooses the options of fuzz_onnx.
        yield model.SerializeToString()


def sbit_files() -> Iterator[bytes]:
    yield from (path.read_bytes() for path in sorted(TESTS.glob("golden/**/*.sbit")))
    options = [(), ("--no-optimize",), ("--precision", "fp16"), (), ("--precision", "fp16-math")]
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "model.onnx"), Path(folder, "model.sbit")
        for model, flags in zip(onnx_files(), itertools.cycle(options)):
            source.write_bytes(model)
            if harness.samebit("convert", source, "-o", target, *flags, status=None).returncode == 0:
                yield target.read_bytes()


def plan_files() -> Iterator[bytes]:
    """Plans by hand and by `tune`, for the cases that plan.cpp converts."""
    yield (TESTS / "golden/planned.json").read_bytes()
    patterns = ["op:Conv", "op:MatMul", "Conv_?*", ["tensor:y", "*"]]
    for version, precision in itertools.product(range(1, 6), ["fp32", "fp16", "fp16-math", "int8"]):
        layers = [{"match": patterns[version % 4], "precision": precision, "convolution": "direct"}]
        plan = {"converter": version, "default": "fp16", "block": 8, "convolution": "auto", "layers": layers}
        yield json.dumps(plan).encode(["utf-8", "utf-8-sig", "utf-16"][version % 3])
    with tempfile.TemporaryDirectory() as folder:
        plan_file = Path(folder, "plan.json")
        case = TESTS / "cases/fp16_instance_norm"
        for lowest in "fp16-math", "int8":
            line = [
                "tune",
                case / "model.onnx",
                "-i",
                case / "test_data_set_0/input_0.pb",
                "--lowest",
                lowest,
            ]
            harness.samebit(*line, "--max-error", 1, "-o", Path(folder, "out.sbit"), "--plan-out", plan_file)
            yield plan_file.read_bytes()


def _saved(save: Any, *arguments: Any, **options: Any) -> bytes:
    file = io.BytesIO()
    save(file, *arguments, **options)
    return file.getvalue()


def tensors_files() -> Iterator[bytes]:
    yield from (path.read_bytes() for path in sorted(TESTS.glob("cases/*/*/input_0.pb")))
    for code, version in zip(["<f4", ">f8", "<f2", "?", "i1", ">u2", "<i8"], itertools.cycle([1, 2, 3])):
        array = np.arange(12).reshape(2, 3, 2).astype(code)
        for ordered in (array, np.asfortranarray(array)):
            yield _saved(np.lib.format.write_array, ordered, version=(version, 0))
        yield _saved(np.savez, a=array, b=array[0, 0, 0])
        yield _saved(np.savez_compressed, array)
        native = array.astype(array.dtype.newbyteorder("="))
        yield helper.make_tensor(
            "t", helper.np_dtype_to_tensor_dtype(native.dtype), [2, 3, 2], native
        ).SerializeToString()

    picture = Image.fromarray(np.arange(9 * 11 * 3, dtype=np.uint8).reshape(9, 11, 3))
    for orientation, mode in enumerate(["1", "L", "LA", "P", "RGB", "RGBA", "I;16", "CMYK"], 1):
        exif = Image.Exif()
        exif[0x112] = orientation
        image = (picture.convert("L") if mode == "I;16" else picture).convert(mode)
        if mode != "CMYK":
            yield _saved(image.save, "PNG", exif=exif)
        if mode in ("RGB", "RGBA"):
            yield _saved(image.save, "WEBP", exif=exif, lossless=mode == "RGB")
        if mode in ("L", "RGB", "I;16"):
            yield _saved(image.save, "PPM")
        for progressive in (False, True) if mode in ("L", "RGB", "CMYK") else ():
            yield _saved(image.save, "JPEG", exif=exif, progressive=progressive)
