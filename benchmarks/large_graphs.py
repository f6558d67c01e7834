"""Graphs of about a given number of nodes. Their tensors are tiny, so that only the graph's size costs."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx
from onnx.helper import make_node

import harness


class Builder:
    def __init__(self, shape: Sequence[int] = (1, 2, 4, 4)) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: dict[str, Any] = {}
        self.inputs: dict[str, Any] = {}
        self.shape = list(shape)
        self.x = self.input()

    def input(self) -> str:
        name = f"x{len(self.inputs)}"
        self.inputs[name] = (np.float32, self.shape)
        return name

    def constant(self, value: Any) -> str:
        name = f"c{len(self.constants)}"
        self.constants[name] = value
        return name

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"t{len(self.nodes)}"
        self.nodes.append(make_node(operator, inputs, [name], **attributes))
        return name

    def branches(self, count: int) -> list[str]:
        """No two are alike, so none can be merged."""
        return [self.node("Mul", self.x, self.constant(np.float32(2 + i / count))) for i in range(count)]

    def model(self, *outputs: str) -> onnx.ModelProto:
        model: onnx.ModelProto = harness.make_model(self.nodes, self.inputs, outputs, self.constants)
        return model


def dynamic_shapes(nodes: int) -> onnx.ModelProto:
    """A chain in which each shape depends on the data before it."""
    graph = Builder([8])
    x, first_axis = graph.x, graph.constant(np.array([0]))
    for _ in range(nodes // 3):
        x = graph.node("Gather", x, graph.node("Squeeze", graph.node("NonZero", x), first_axis))
    return graph.model(x)


def wide_sum(nodes: int) -> onnx.ModelProto:
    graph = Builder()
    # A Softmax keeps each branch from being fused into the sum.
    return graph.model(graph.node("Sum", *(graph.node("Softmax", x) for x in graph.branches(nodes // 2))))


def wide_concat(nodes: int) -> onnx.ModelProto:
    graph = Builder()
    return graph.model(graph.node("Concat", *graph.branches(nodes), axis=1))


def many_outputs(nodes: int) -> onnx.ModelProto:
    graph = Builder()
    return graph.model(*graph.branches(nodes))


def many_inputs(nodes: int) -> onnx.ModelProto:
    """Each has an output of its own."""
    graph = Builder()
    return graph.model(*(graph.node("Relu", graph.input() if i else graph.x) for i in range(nodes)))


def long_chain(nodes: int) -> onnx.ModelProto:
    graph = Builder()
    x, weights = graph.x, graph.constant(np.full((2, 2, 3, 3), 0.05, np.float32))
    for _ in range(nodes):
        x = graph.node("Conv", x, weights, pads=[1] * 4)
    return graph.model(x)


def skip_connections(nodes: int) -> onnx.ModelProto:
    """As in a U-Net, so half of all tensors are alive at once."""
    graph = Builder()
    down = [graph.x]
    for _ in range(nodes // 3):
        down.append(graph.node("Softmax", down[-1]))
    x = down.pop()
    for skipped in reversed(down):
        x = graph.node("Softmax", graph.node("Add", x, skipped))
    return graph.model(x)


def scattered_lives(nodes: int) -> onnx.ModelProto:
    """The tensors of a chain are used up in an order that has nothing to do with their places in memory."""
    graph = Builder()
    made = [graph.x]
    for _ in range(nodes // 2):
        made.append(graph.node("Softmax", made[-1]))
    x = made[-1]
    for index in np.random.default_rng(0).permutation(len(made)):
        x = graph.node("MatMul", x, made[index])
    return graph.model(x)


def transpose_relu(nodes: int) -> onnx.ModelProto:
    graph = Builder()
    x = graph.x
    for _ in range(nodes // 2):
        x = graph.node("Relu", graph.node("Transpose", x, perm=[0, 2, 3, 1]))
    return graph.model(x)


def transposes_that_cancel(nodes: int) -> onnx.ModelProto:
    """Each Relu could move past all the Transposes before it."""
    graph = Builder([4, 4])
    x = graph.x
    for _ in range(nodes // 2):
        x = graph.node("Relu", graph.node("Transpose", x, perm=[1, 0]))
    return graph.model(x)


def chain_after_concat(nodes: int) -> onnx.ModelProto:
    """The whole chain could move onto each branch."""
    graph = Builder()
    x = graph.node("Concat", *graph.branches(nodes // 2), axis=1)
    for _ in range(nodes // 2):
        x = graph.node("Sin", x)
    return graph.model(x)


def identical_relus(nodes: int) -> onnx.ModelProto:
    graph = Builder()
    return graph.model(graph.node("Sum", *(graph.node("Relu", graph.x) for _ in range(nodes))))


def identical_transposes(nodes: int) -> onnx.ModelProto:
    graph = Builder()
    x = graph.x
    for _ in range(nodes):
        x = graph.node("Transpose", x, perm=[0, 2, 3, 1])
    return graph.model(x)


GRAPHS: dict[str, Callable[[int], onnx.ModelProto]] = {
    make.__name__: make
    for make in (
        dynamic_shapes,
        wide_sum,
        wide_concat,
        many_outputs,
        many_inputs,
        long_chain,
        skip_connections,
        scattered_lives,
        transpose_relu,
        transposes_that_cancel,
        chain_after_concat,
        identical_relus,
        identical_transposes,
    )
}
# Their arithmetic itself grows with the square of their nodes, so only their conversion can be in proportion.
CONVERSION_ONLY = {chain_after_concat.__name__}
