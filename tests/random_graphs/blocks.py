"""Steps of several nodes, in the arrangements that graph passes and the memory plan look for."""

import numpy as np
import onnx

from random_graphs import arithmetic, movement, windows


def _finish(b, x):
    for step in (windows.batch_norm, arithmetic.with_constant, arithmetic.activation):
        if b.chance(0.5):
            x = step(b, x) or x
    return x


def conv_block(b, x, channels=None):
    y = windows.conv(b, x, channels)
    return y and _finish(b, y)


def residual(b, x):
    if x.rank < 3:
        return None
    y = conv_block(b, conv_block(b, x, b.pick(*windows.CHANNELS)), x.shape[1])
    return _finish(b, b.commuted("Add", y, conv_block(b, x, x.shape[1]) if b.chance(0.3) else x))


def branches(b, x):
    if x.rank < 3:
        return None
    parts = [conv_block(b, x, b.pick(*windows.CHANNELS[:12])) for _ in range(b.pick(2, 2, 3))]
    y = movement.join(b, parts + [x] * b.chance(0.2), 1)
    return _finish(b, b.commuted("Add", y, conv_block(b, x, y.shape[1])) if b.chance(0.3) else y)


def pyramid(b, x):
    if x.rank != 4 or b.opset < 11:
        return None
    parts = [x] * b.chance(0.8)
    for _ in range(b.pick(1, 1, 2)):
        small = b.pick(windows.global_pool, windows.pool)(b, x) or x
        parts.append(windows.resize_to(b, conv_block(b, small, b.pick(8, 16, 17)), x))
    b.random.shuffle(parts)
    y = movement.join(b, parts, 1)
    count = b.pick(1, 3, 8, 16)
    weights = [b.weights([count, y.shape[1], 1, 1], y.shape[1] ** -0.5), b.weights([count])]
    return _finish(b, b.node("Conv", [y, *weights], [y.shape[0], count, *y.shape[2:]]))


def squeeze_and_excite(b, x):
    if x.rank < 3:
        return None
    gate = conv_block(b, conv_block(b, windows.global_pool(b, x), b.pick(2, 5, 8)), x.shape[1])
    return b.commuted("Mul", x, b.node("Sigmoid", [gate]))


def shuffle_unit(b, x):
    if x.rank != 4 or x.shape[1] < 2:
        return None
    x, half = movement.shuffle(b, x), x.shape[1] // 2
    kept, changed = movement.slice_of(b, x, 1, 0, half), movement.slice_of(b, x, 1, half, x.shape[1])
    return movement.join(b, [kept, conv_block(b, changed, changed.shape[1])], 1)


def in_other_layout(b, x):
    order = (
        [0, *range(2, x.rank), 1] if x.rank > 2 and b.chance(0.6) else b.random.sample(range(x.rank), x.rank)
    )
    y = b.transpose(x, order)
    for _ in range(b.pick(0, 1, 2)):
        y = b.pick(arithmetic.activation, arithmetic.with_constant, arithmetic.softmax)(b, y)
    return b.transpose(y, np.argsort(order).tolist())


def conditional(b, x):
    condition = b.pick(b.input, lambda value: b.constant(value, bool))(np.array(b.chance(0.5)))
    bodies = {}
    for key in ("then_branch", "else_branch"):
        first_node, first_tensor = len(b.nodes), len(b.tensors)
        source = x if b.chance(0.8) else b.weights(x.shape)
        y = conv_block(b, source, x.shape[1]) if x.rank > 2 and b.chance(0.5) else _finish(b, source)
        result = onnx.helper.make_empty_tensor_value_info(b.inner("Identity", [y]).name)
        bodies[key] = onnx.helper.make_graph(b.nodes[first_node:], key, [], [result])
        del b.nodes[first_node:], b.tensors[first_tensor:]
    return b.node("If", [condition], x.shape, **bodies)
