"""Models with random weights, and the inputs and outputs of those in insightface's packs."""

import numpy as np
import onnx
from onnx.helper import make_node, make_tensor_value_info

import harness


def save(path, nodes, input_shape, output_shapes, weights):
    model = harness.make_model(nodes, {"input.1": (np.float32, input_shape)}, [], weights, opset=11)
    for name, shape in output_shapes.items():
        model.graph.output.append(make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape))
    onnx.save(model, path)


def random_weights(random, *shape):
    return (random.standard_normal(shape) / np.sqrt(np.prod(shape[1:]))).astype(np.float32)


def write_detector(path, random):
    """As SCRFD: scores, distances to a box's sides and five points, for two anchors at three strides."""
    nodes, weights, outputs = [], {}, {}
    for kind, width, bias in (("score", 1, -0.5), ("box", 4, 2), ("points", 10, 0)):
        weights |= {f"{kind} bias": np.full(2 * width, bias, np.float32), f"{kind} rows": [-1, width]}
        for stride in (8, 16, 32):
            name = f"{kind} {stride}"
            weights[f"{name} weights"] = random_weights(random, 2 * width, 3, stride, stride)
            operands = ["input.1", f"{name} weights", f"{kind} bias"]
            nodes += [
                make_node("Conv", operands, [f"{name} maps"], strides=[stride, stride]),
                make_node("Transpose", [f"{name} maps"], [f"{name} cells"], perm=[2, 3, 0, 1]),
                make_node("Reshape", [f"{name} cells", f"{kind} rows"], [f"{name} rows"]),
                make_node("Sigmoid" if kind == "score" else "Identity", [f"{name} rows"], [name]),
            ]
            outputs[name] = [None, width]
    save(path, nodes, [1, 3, "?", "?"], outputs, weights)


def write_regressor(path, random, side, count):
    """insightface tells what a model is for by the side of its input."""
    nodes = [
        make_node("Conv", ["input.1", "filters"], ["maps"], strides=[16, 16]),
        make_node("Relu", ["maps"], ["active"]),
        make_node("Flatten", ["active"], ["row"]),
        make_node("Gemm", ["row", "matrix"], ["fc1"], transB=1),
    ]
    weights = {
        "filters": random_weights(random, 8, 3, 16, 16),
        "matrix": random_weights(random, count, 8 * (side // 16) ** 2),
    }
    save(path, nodes, ["None", 3, side, side], {"fc1": ["None", count]}, weights)


def write_pack(folder):
    random = np.random.default_rng(0)
    folder.mkdir()
    write_detector(folder / "detector.onnx", random)
    write_regressor(folder / "recogniser.onnx", random, 112, 512)
    write_regressor(folder / "landmarks.onnx", random, 192, 2 * 106)
    return folder
