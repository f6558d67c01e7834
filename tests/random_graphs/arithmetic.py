"""Element-wise steps, reductions and products. All are continuous, so rounding cannot flip a result."""

import numpy as np


def _hard_sigmoid(b, x):
    if b.chance(0.3):
        return b.node("HardSigmoid", [x], alpha=b.pick(1 / 6, 0.2), beta=0.5)
    return _sixth(b, _relu6(b, b.commuted("Add", x, b.constant(3))))


def _relu6(b, x):
    if b.chance(0.6):
        return b.clip(x, 0, 6)
    if b.chance(0.5):
        return b.node("Relu", [b.commuted("Min", x, b.constant(6))])
    return b.commuted("Min", b.commuted("Max", x, b.constant(0)), b.constant(6))


def _sixth(b, x):
    return b.binary("Div", x, b.constant(6)) if b.chance(0.5) else b.commuted("Mul", x, b.constant(1 / 6))


def _hard_swish(b, x):
    if b.chance(0.5):
        return b.commuted("Mul", x, _hard_sigmoid(b, x))
    return _sixth(b, b.commuted("Mul", x, _relu6(b, b.commuted("Add", x, b.constant(3)))))


def _gelu(b, x):
    gate = b.commuted("Add", b.node("Erf", [b.binary("Div", x, b.constant(2**0.5))]), b.constant(1))
    return b.commuted("Mul", b.commuted("Mul", x, gate), b.constant(0.5))


def _prelu(b, x):
    return b.node("PRelu", [x, b.weights([x.shape[1]] + [1] * (x.rank - 2) if x.rank > 1 else [1], 0.5)])


def _silu(b, x):
    return b.commuted("Mul", x, b.node("Sigmoid", [x]))


def activation(b, x):
    if b.chance(0.55):
        operators = ["Relu"] * 6 + [
            "Sigmoid",
            "Tanh",
            "LeakyRelu",
            "Elu",
            "Softplus",
            "Abs",
            "Neg",
            "Identity",
        ]
        return b.node(b.pick(*operators), [x])
    return b.pick(_relu6, _hard_sigmoid, _hard_swish, _hard_swish, _gelu, _prelu, _prelu, _silu)(b, x)


def _broadcast_shape(b, x):
    if x.rank > 1 and b.chance(0.5):
        return [1] * b.pick(0, 1) + [x.shape[1]] + [1] * (x.rank - 2)
    return [b.pick(extent, 1, 1) for extent in x.shape][b.random.randint(0, x.rank) :]


def with_constant(b, x):
    operator = b.pick("Add", "Add", "Mul", "Mul", "Sub", "Div", "Max", "Min")
    values = b.noise(_broadcast_shape(b, x)) if b.chance(0.85) else np.float32(b.pick(0, 1))
    if operator == "Div":
        return b.binary(operator, x, b.constant(np.abs(values) + 0.5))
    constant = b.constant(values)
    if b.chance(0.15):
        constant = b.inner("Expand", [constant, b.extents_like(x, x.shape)], x.shape)
    return b.commuted(operator, x, constant)


def _broadcasts(a, b):
    return all(p == q or 1 in (p, q) for p, q in zip(a.shape[::-1], b.shape[::-1], strict=False))


def with_tensor(b, x):
    other = b.earlier(lambda t: t != x and t.shape == x.shape) if b.chance(0.7) else None
    other = other or b.earlier(
        lambda t: _broadcasts(t, x) and np.prod(np.broadcast_shapes(t.shape, x.shape)) < 1e5
    )
    if other is None:
        return None
    if b.chance(0.15):
        other = b.node("Expand", [other, b.inner("Shape", [x])], np.broadcast_shapes(other.shape, x.shape))
    if b.chance(0.1):
        shape = np.broadcast_shapes(other.shape, x.shape)
        return b.node("Where", [b.inner("Less", [x, other], shape), other, x], shape)
    return b.commuted(b.pick("Add", "Add", "Add", "Mul", "Sub", "Max"), x, other)


def reduce(b, x):
    axes = sorted(b.random.sample(range(x.rank), b.random.randint(1, max(1, x.rank - 2))))
    keep = x.rank == len(axes) or b.chance(0.7)
    shape = [1 if axis in axes else extent for axis, extent in enumerate(x.shape) if keep or axis not in axes]
    operator = b.pick("ReduceMean", "ReduceMean", "ReduceSum", "ReduceMax", "ReduceMin", "ReduceL2")
    y = b.with_list(
        operator, x, shape, "axes", axes, 13 if operator == "ReduceSum" else 18, keepdims=int(keep)
    )
    return (
        b.binary("Div", y, b.constant((x.size / y.size) ** 0.5))
        if operator in ("ReduceSum", "ReduceL2")
        else y
    )


def softmax(b, x):
    return b.node(b.pick("Softmax", "Softmax", "LogSoftmax"), [x], axis=b.random.randrange(x.rank))


def matmul(b, x):
    depth, width = x.shape[-1], b.pick(1, 2, 5, 16, 19, 40)
    if x.rank == 2 and b.chance(0.6):
        inputs = [x, b.weights([width, depth], depth**-0.5), b.weights([width])]
        return b.node("Gemm", inputs, [x.shape[0], width], transB=1, alpha=b.pick(1.0, 0.5))
    if x.rank >= 2 and b.chance(0.3) and x.shape[-2] <= 40:
        other = b.transpose(b.node("Tanh", [x]), [*range(x.rank - 2), x.rank - 1, x.rank - 2])
        return b.binary("Div", b.node("MatMul", [x, other], [*x.shape[:-1], x.shape[-2]]), b.constant(depth))
    return b.node("MatMul", [x, b.weights([depth, width], depth**-0.5)], [*x.shape[:-1], width])
