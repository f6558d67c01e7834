"""A graph under construction, which knows the shape that each tensor has for the one input it comes with."""

import itertools
import random
from dataclasses import dataclass

import numpy as np
import onnx

import harness


@dataclass(frozen=True)
class Tensor:
    name: str
    shape: tuple

    @property
    def rank(self):
        return len(self.shape)

    @property
    def size(self):
        return int(np.prod(self.shape))


class Builder:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.opset = self.random.choice([10, 11, 12, 13, 14, 17, 18, 19, 20])
        self.counter = itertools.count()
        self.nodes = []
        self.constants = {}
        self.declared = {}
        self.inputs = {}
        self.tensors = []  # All float32 inputs and results, in order.

    def chance(self, probability):
        return self.random.random() < probability

    def pick(self, *options):
        return self.random.choice(options)

    def noise(self, shape, scale=1.0):
        return np.asarray(self.numbers.standard_normal(shape) * scale, np.float32)

    def input(self, value, dynamic_axes=()):
        name = f"input{len(self.inputs)}"
        self.inputs[name] = value
        extents = [f"{name}_{i}" if i in dynamic_axes else extent for i, extent in enumerate(value.shape)]
        self.declared[name] = (value.dtype, extents)
        tensor = Tensor(name, value.shape)
        if value.dtype == np.float32:
            self.tensors.append(tensor)
        return tensor

    def constant(self, value, dtype=np.float32):
        name = f"c{len(self.constants)}"
        self.constants[name] = np.asarray(value, dtype)
        return Tensor(name, self.constants[name].shape)

    def integers(self, values):
        return self.constant(values, np.int64)

    def weights(self, shape, scale=1.0):
        return self.constant(self.noise(shape, scale))

    def inner(self, operator, inputs, shape=None, **attributes):
        """Adds a node whose result later steps are not offered. It has the first input's shape by default."""
        name = f"t{next(self.counter)}"
        names = ["" if tensor is None else tensor.name for tensor in inputs]
        self.nodes.append(onnx.helper.make_node(operator, names, [name], **attributes))
        return Tensor(name, tuple(int(extent) for extent in (inputs[0].shape if shape is None else shape)))

    def node(self, operator, inputs, shape=None, **attributes):
        self.tensors.append(self.inner(operator, inputs, shape, **attributes))
        return self.tensors[-1]

    def with_list(self, operator, x, shape, key, values, since, **attributes):
        """For a list that was an attribute before opset `since`, and is an input from then on."""
        if self.opset >= since:
            return self.node(operator, [x, self.integers(values)], shape, **attributes)
        return self.node(operator, [x], shape, **attributes, **{key: values})

    def binary(self, operator, a, b):
        return self.node(operator, [a, b], np.broadcast_shapes(a.shape, b.shape))

    def commuted(self, operator, a, b):
        return self.binary(operator, *self.pick((a, b), (b, a)))

    def clip(self, x, low, high):
        if self.opset < 11:
            return self.node("Clip", [x], min=float(low), max=float(high))
        return self.node("Clip", [x, self.constant(low), self.constant(high)])

    def transpose(self, x, order):
        return self.node("Transpose", [x], [x.shape[axis] for axis in order], perm=order)

    def extents_like(self, x, shape):
        """`shape` as a tensor. Often its extents are read from x, where x has them, as exporters do it."""
        if self.chance(0.5):
            return self.integers(shape)
        whole = self.inner("Shape", [x], [x.rank])
        parts = []
        for axis, extent in enumerate(shape):
            sources = [i for i in (axis, axis + x.rank - len(shape)) if x.shape[i : i + 1] == (extent,)]
            parts.append(
                self.inner("Gather", [whole, self.integers(sources[:1])], [1])
                if sources
                else self.integers([extent])
            )
        return self.inner("Concat", parts, [len(shape)], axis=0)

    def reshape(self, x, shape, like=None):
        return self.node("Reshape", [x, self.extents_like(like or x, shape)], shape)

    def earlier(self, keep):
        """A tensor that satisfies `keep`, or None."""
        candidates = [tensor for tensor in self.tensors if keep(tensor)]
        return self.random.choice(candidates[-6:]) if candidates else None

    def model(self, outputs):
        names = list(dict.fromkeys(tensor.name for tensor in outputs))
        return harness.make_model(self.nodes, self.declared, names, self.constants, self.opset)
