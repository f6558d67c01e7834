"""convert_for_litert.py MODEL.onnx INPUT.npy FOLDER writes FOLDER/model.tflite, with onnx2tf's own Python.

onnx2tf would run a quantized model in floats. So its float form is converted, and LiteRT's own quantizer
makes that int8 again. The result has the model's layers and so its speed, but not its outputs.
"""

import importlib
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

QUANTIZERS = ("QuantizeLinear", "DequantizeLinear")


def remove_quantization(graph: onnx.GraphProto) -> None:
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    for node in graph.node:
        attributes = {entry.name: entry for entry in node.attribute}
        if node.op_type in QUANTIZERS and node.input[0] in constants:
            levels, scale, *zero = (constants[name].astype(np.float32) for name in node.input)
            axis = attributes["axis"].i if "axis" in attributes else 1
            shape = [-1 if index == axis else 1 for index in range(levels.ndim)]
            weights = (levels - (zero[0].reshape(shape) if zero else 0)) * scale.reshape(shape)
            node.CopyFrom(
                helper.make_node("Constant", [], node.output, value=numpy_helper.from_array(weights))
            )
        elif node.op_type in QUANTIZERS:
            node.CopyFrom(helper.make_node("Identity", node.input[:1], node.output))
        elif node.op_type == "Resize" and attributes["mode"].s == b"nearest":
            # onnx2tf lacks the mode that tf2onnx writes. At whole scales, this one picks the same pixels.
            attributes["coordinate_transformation_mode"].s = b"asymmetric"
    for value in (*graph.input, *graph.output):
        if value.type.tensor_type.elem_type in (onnx.TensorProto.INT8, onnx.TensorProto.UINT8):
            value.type.tensor_type.elem_type = onnx.TensorProto.FLOAT


def quantize(file: Path) -> None:
    """Every tensor gets one range, which changes no speed. LiteRT cannot calibrate some of the models."""
    library = importlib.import_module("ai_edge_quantizer")
    model = importlib.import_module("ai_edge_litert.tools.flatbuffer_utils").read_model(str(file))
    ranges = {}
    for tensor in model.subgraphs[0].tensors:
        if model.buffers[tensor.buffer].data is None:
            most = np.full([1] * len(tensor.shape), 8, np.float32)
            ranges[tensor.name.decode()] = {"min": -most, "max": most}
    quantizer = library.quantizer.Quantizer(str(file))
    quantizer.load_quantization_recipe(library.recipe.static_wi8_ai8())
    # onnx2tf divides indices as floats.
    quantizer.update_quantization_recipe(".*", "DIV", algorithm_key="no_quantize")
    file.write_bytes(quantizer.quantize(ranges).quantized_model)


def main(source: str, sample_file: str, folder: str) -> None:
    model, sample = onnx.load(source), np.load(sample_file)
    is_channels_last = sample.shape[-1] <= 4
    is_quantized = any(node.op_type in QUANTIZERS for node in model.graph.node)
    if is_quantized:
        remove_quantization(model.graph)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        # onnx2tf simplifies the file that it is given in place.
        copy, result = Path(scratch, "model.onnx"), Path(scratch, "model_float32.tflite")
        onnx.save(model, copy)
        importlib.import_module("onnx2tf").convert(
            str(copy),
            output_folder_path=scratch,
            keep_shape_absolutely_input_names=[model.graph.input[0].name] * is_channels_last,
            verbosity="error",
        )
        if is_quantized:
            quantize(result)
        result.rename(Path(folder, "model.tflite"))


if __name__ == "__main__":
    main(*sys.argv[1:])
