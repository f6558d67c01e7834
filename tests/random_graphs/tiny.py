"""Tiny graphs at the edges of what passes expect: extents of 1, constants that broadcast a tensor up, views,
dynamic extents, and tensors that are read twice or are outputs as well."""

import numpy as np
from onnx import TensorProto

from random_graphs import arithmetic, blocks, movement, windows
from random_graphs.builder import Builder

EXTENTS = (1, 1, 1, 2, 2, 3, 4)
FEWEST_NODES, MOST_NODES = 3, 12
MAX_ELEMENTS = 2000
CAST_TYPES = (
    TensorProto.UINT8,
    TensorProto.INT8,
    TensorProto.INT16,
    TensorProto.INT64,
    TensorProto.BOOL,
    TensorProto.FLOAT16,
)


def _partner_shape(b, x):
    """A shape that broadcasts with x's. It may stretch x's extents of 1, or have more axes."""
    shape = [b.pick(*EXTENTS) if extent == 1 else b.pick(extent, 1) for extent in x.shape]
    if x.rank > 1 and b.chance(0.5):
        shape = [1, b.pick(2, 3) if x.shape[1] == 1 and b.chance(0.5) else x.shape[1]] + [1] * (x.rank - 2)
    if x.rank < 5 and b.chance(0.1):
        return [b.pick(1, 2), *shape]
    return shape[b.pick(0, 0, 1, b.random.randint(0, x.rank)) :]


def with_constant(b, x):
    shape = _partner_shape(b, x)
    values = b.noise(shape) if b.chance(0.85) else np.full(shape, b.pick(0, 1, -1, 6))
    operator = b.pick("Add", "Add", "Mul", "Mul", "Sub", "Sub", "Div", "Max", "Min")
    if operator == "Div":
        return b.binary(operator, x, b.constant(np.abs(values) + 0.5))
    return b.commuted(operator, x, b.constant(values))


def with_input(b, x):
    shape = _partner_shape(b, x)
    other = b.input(b.noise(shape), [axis for axis in range(len(shape)) if b.chance(0.3)])
    return b.commuted(b.pick("Add", "Mul", "Sub"), x, other)


def with_itself(b, x):
    return b.binary(b.pick("Add", "Mul", "Sub", "Max"), x, x)


def conv(b, x):
    if x.rank < 3:
        return None
    spatial, channels = x.rank - 2, x.shape[1]
    groups = b.pick(1, 1, channels)
    count, kernel = b.pick(*EXTENTS) if groups == 1 else groups * b.pick(1, 1, 2), b.pick(1, 1, 1, 3)
    pad, stride = b.pick(kernel // 2, kernel // 2, kernel // 2, 0, 1), b.pick(1, 1, 1, 2)
    size = [(extent + 2 * pad - kernel) // stride + 1 for extent in x.shape[2:]]
    if min(size) < 1:
        return None
    shape = [count, channels // groups] + [kernel] * spatial
    # Weights may be shared with another convolution, or be computed.
    weights = b.earlier(lambda tensor: list(tensor.shape) == shape) if b.chance(0.1) else None
    weights = weights or b.weights(shape, float(np.prod(shape[1:])) ** -0.5)
    inputs = [x, weights] + [b.weights([count])] * b.pick(0, 1)
    window = {"pads": [pad] * 2 * spatial, "strides": [stride] * spatial}
    y = b.node("Conv", inputs, [x.shape[0], count, *size], group=groups, **window)
    if b.chance(0.1):
        return b.binary("Add", y, b.inner("Conv", inputs[:2], y.shape, group=groups, **window))
    return y


def conv_transpose(b, x):
    if x.rank != 4:
        return None
    groups, each, kernel = b.pick(1, x.shape[1]), b.pick(1, 2), b.pick(1, 2)
    shape = [x.shape[0], groups * each, *(extent * kernel for extent in x.shape[2:])]
    weights = b.weights([x.shape[1], each, kernel, kernel], 0.5)
    return b.node("ConvTranspose", [x, weights], shape, group=groups, strides=[kernel] * 2)


def matmul(b, x):
    if x.rank == 0:
        return None
    width = b.pick(*EXTENTS)
    batch = [b.pick(*EXTENTS) if extent == 1 else b.pick(extent, 1) for extent in x.shape[:-2]] * b.pick(0, 1)
    weights = b.weights([*batch, x.shape[-1], width], 0.5)
    return b.node(
        "MatMul", [x, weights], np.matmul(np.empty(x.shape, bool), np.empty(weights.shape, bool)).shape
    )


def resize(b, x):
    """Of any axis, and with every way to place the pixels."""
    if x.rank < 3 or b.opset < 11:
        return None
    scales = [b.pick(1, 1, 1, 1, 1, 1, 2), b.pick(1, 1, 1, 1, 1, 1, 1.25, 2)]
    scales += [b.pick(1, 1.5, 2, 2, 3) for _ in x.shape[2:]]
    shape = [int(extent * scale) for extent, scale in zip(x.shape, scales, strict=True)]
    places = ["half_pixel", "asymmetric", "pytorch_half_pixel", "align_corners"]
    places += ["tf_half_pixel_for_nn"] * (b.opset < 13) + ["half_pixel_symmetric"] * (b.opset >= 19)
    target = [b.constant(scales)] if b.chance(0.5) else [b.constant([]), b.extents_like(x, shape)]
    mode = b.pick("nearest", "linear", "linear", "cubic")
    inputs = [x, b.constant([]), *target]
    return b.node("Resize", inputs, shape, mode=mode, coordinate_transformation_mode=b.pick(*places))


def pad(b, x):
    if x.rank == 0 or b.opset < 11:
        return None
    pads = np.array(
        [[b.pick(0, 1, 1, 2) if axis >= 2 or b.chance(0.1) else 0 for axis in range(x.rank)] for _ in "ab"]
    )
    if x.shape[-1] > 1 and b.chance(0.1):
        pads[0, -1] = -1
    inputs = [x, b.integers(pads.ravel())] + [b.constant(b.pick(0, 0, 1.5))] * b.pick(0, 1)
    return b.node(
        "Pad", inputs, x.shape + pads.sum(0), mode=b.pick("constant", "constant", "constant", "edge")
    )


def expand(b, x):
    target = _partner_shape(b, x)
    return b.node("Expand", [x, b.integers(target)], np.broadcast_shapes(x.shape, target))


def view(b, x):
    """Any shape of as many elements, spelled with 0 and -1 as well."""
    ones = [axis for axis, extent in enumerate(x.shape) if extent == 1]
    if ones and b.chance(0.25):
        axis = b.pick(*ones)
        return b.with_list("Squeeze", x, x.shape[:axis] + x.shape[axis + 1 :], "axes", [axis], 13)
    if x.rank < 5 and b.chance(0.25):
        axis = b.random.randint(0, x.rank)
        return b.with_list("Unsqueeze", x, [*x.shape[:axis], 1, *x.shape[axis:]], "axes", [axis], 13)
    same_size = b.earlier(lambda tensor: tensor.size == x.size and tensor.rank > 0) if b.chance(0.6) else None
    shape = list(same_size.shape) if same_size else b.random.sample([*x.shape, 1], x.rank + 1)[:5]
    if np.prod(shape) != x.size:
        return None
    request = [
        0 if x.shape[i : i + 1] == (extent,) and b.chance(0.3) else extent for i, extent in enumerate(shape)
    ]
    if b.chance(0.4):
        request[b.random.randrange(len(shape))] = -1
    return b.node("Reshape", [x, b.integers(request)], shape)


def there_and_back(b, x):
    if x.rank < 2:
        return None
    order = b.random.sample(range(x.rank), x.rank)
    y = b.pick(with_constant, with_itself, arithmetic.activation, arithmetic.softmax)(
        b, b.transpose(x, order)
    )
    return b.transpose(y, np.argsort(order).tolist()) if y.rank == x.rank else y


def pick_one(b, x):
    if x.rank == 0:
        return None
    axis = b.pick(min(1, x.rank - 1), b.random.randrange(x.rank))
    index = np.full(
        b.pick([], [1], [1], [1], [1, 1]) if x.rank < 5 else [1], b.random.randrange(x.shape[axis])
    )
    return b.node(
        "Gather", [x, b.integers(index)], [*x.shape[:axis], *index.shape, *x.shape[axis + 1 :]], axis=axis
    )


def branches(b, x):
    """A Concat whose parts have each just been computed, often by upsampling."""
    if x.rank < 2:
        return None
    parts = [b.pick(conv, conv, resize, expand, with_constant)(b, x) or x for _ in range(2)]
    axis = b.pick(1, 1, b.random.randrange(x.rank))
    first, second = ((part.rank, part.shape[:axis], part.shape[axis + 1 :]) for part in parts)
    return movement.join(b, parts if first == second else [parts[0], b.node("Tanh", parts[:1])], axis)


def cast(b, x):
    return b.node(
        "Cast", [b.inner("Cast", [x], to=b.pick(TensorProto.FLOAT, TensorProto.DOUBLE))], to=TensorProto.FLOAT
    )


def with_integers(b, x):
    """Integer arithmetic and lossy casts, on an input of their own, so that no rounding can flip them."""
    shape = _partner_shape(b, x)
    y = b.input(np.asarray(b.numbers.integers(-300, 300, shape), np.int32))
    for _ in range(b.pick(1, 2)):
        if b.chance(0.5):
            y = b.inner("Cast", [b.inner("Cast", [y], to=b.pick(*CAST_TYPES))], to=TensorProto.INT32)
        else:
            constant = b.constant(np.full(b.pick([], [1], shape), b.pick(1, -1, 7)), np.int32)
            y = b.inner(
                b.pick("Add", "Mul", "Div"), [y, constant], np.broadcast_shapes(y.shape, constant.shape)
            )
    return b.commuted("Add", x, b.inner("Sin", [b.inner("Cast", [y], to=TensorProto.FLOAT)]))


def with_empty_part(b, x):
    if x.rank == 0:
        return None
    axis = b.random.randrange(x.rank)
    empty = b.inner(
        "Slice", [x, *(b.integers([n]) for n in (0, 0, axis))], [*x.shape[:axis], 0, *x.shape[axis + 1 :]]
    )
    return movement.join(b, b.random.sample([x, b.inner("Relu", [empty])], 2), axis)


def _with_axes(step):
    return lambda b, x: step(b, x) if x.rank > 0 else None


# Each step, and how often it is drawn.
STEPS = {
    with_constant: 16,
    with_input: 2,
    with_itself: 1,
    conv: 14,
    conv_transpose: 2,
    matmul: 3,
    resize: 5,
    pad: 3,
    expand: 4,
    view: 6,
    there_and_back: 3,
    pick_one: 4,
    branches: 4,
    cast: 1,
    with_integers: 1,
    with_empty_part: 1,
    arithmetic.activation: 4,
    arithmetic.with_tensor: 8,
    windows.pool: 3,
    windows.global_pool: 1,
    windows.batch_norm: 2,
    movement.shuffle: 2,
    _with_axes(blocks.conditional): 1,
    _with_axes(arithmetic.reduce): 1,
    _with_axes(arithmetic.softmax): 1,
    _with_axes(movement.transpose): 4,
    _with_axes(movement.slice_any): 3,
    _with_axes(movement.gather): 5,
    _with_axes(movement.concat): 2,
}


def _draw(b):
    shape = [b.pick(1, 1, 2)] + [b.pick(*EXTENTS) for _ in range(b.pick(0, 1, 2, 3, 3, 3, 3, 3, 4))]
    share = b.pick(0, 0, 0.3, 1)
    x = b.input(b.noise(shape), [axis for axis in range(len(shape)) if b.chance(share)])
    outputs = []
    wanted = b.random.randint(FEWEST_NODES, MOST_NODES)
    while len(b.nodes) < wanted and x.size <= MAX_ELEMENTS:
        if b.chance(0.1):
            outputs.append(x)
            x = b.pick(*b.tensors)
        [step] = b.random.choices(list(STEPS), list(STEPS.values()))
        x = step(b, x) or x
    outputs += [x] + [tensor for tensor in b.tensors if b.chance(0.05)]
    return [tensor for tensor in outputs if tensor.name not in b.inputs]


def tiny_graph(seed):
    """A ModelProto, and its inputs by name."""
    for attempt in range(100):
        b = Builder(100 * seed + attempt)
        outputs = _draw(b)
        if outputs and FEWEST_NODES <= len(b.nodes) <= MOST_NODES:
            return b.model(outputs), b.inputs
    raise AssertionError(f"seed {seed} gives no graph of {FEWEST_NODES} to {MOST_NODES} nodes")
