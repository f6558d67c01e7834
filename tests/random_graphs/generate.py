"""Draws a whole graph."""

from random_graphs import arithmetic, blocks, movement, windows
from random_graphs.builder import Builder

# Each step, and how often it is drawn.
STEPS = {
    blocks.conv_block: 14,
    blocks.residual: 4,
    blocks.branches: 4,
    blocks.pyramid: 2,
    blocks.squeeze_and_excite: 2,
    blocks.shuffle_unit: 2,
    blocks.in_other_layout: 3,
    blocks.conditional: 1,
    windows.conv_transpose: 3,
    windows.pool: 4,
    windows.global_pool: 1,
    windows.resize: 4,
    windows.pad: 3,
    windows.batch_norm: 2,
    arithmetic.activation: 5,
    arithmetic.with_constant: 5,
    arithmetic.with_tensor: 6,
    arithmetic.reduce: 2,
    arithmetic.softmax: 2,
    arithmetic.matmul: 3,
    movement.transpose: 2,
    movement.reshape: 3,
    movement.slice_any: 3,
    movement.gather: 2,
    movement.concat: 4,
    movement.shuffle: 2,
    movement.depth_to_space: 1,
}
# A larger tensor is not built upon, to keep the scalar references quick.
MAX_ELEMENTS = 30_000


def _input(b):
    spatial_rank = b.pick(1, 2, 2, 2, 2, 2, 2, 2, 2, 3)
    extents = (1, 2, 3, 5, 6) if spatial_rank == 3 else (1, 2, 4, 5, 7, 8, 9, 13, 16, 17, 23, 30, 41)
    shape = [b.pick(1, 1, 1, 2, 3), b.pick(3, *windows.CHANNELS[:12])] + [
        b.pick(*extents) for _ in range(spatial_rank)
    ]
    rank = len(shape)
    dynamic = b.pick((), (), (0,), range(2, rank), (0, *range(2, rank)), range(rank))
    if b.chance(0.8):
        return b.input(b.noise(shape), dynamic)
    order = [0, *range(2, rank), 1]
    x = b.input(b.noise([shape[axis] for axis in order]), [order.index(axis) for axis in dynamic])
    return b.transpose(x, [0, rank - 1, *range(1, rank - 1)])


def random_graph(seed):
    """A ModelProto, and its inputs by name."""
    b = Builder(seed)
    x = _input(b)
    outputs = []
    steps = b.random.randint(2, 9)
    while steps:
        if x.size > MAX_ELEMENTS or b.chance(0.12):
            outputs.append(x)
            x = b.earlier(lambda tensor: tensor.size <= MAX_ELEMENTS) or b.tensors[0]
        [step] = b.random.choices(list(STEPS), list(STEPS.values()))
        if result := step(b, x):
            x, steps = result, steps - 1
    outputs += [x] + [tensor for tensor in b.tensors if b.chance(0.04)]
    return b.model([tensor for tensor in outputs if tensor.name not in b.inputs]), b.inputs
