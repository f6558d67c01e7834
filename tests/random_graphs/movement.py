"""Steps that move elements without arithmetic."""

import numpy as np


def transpose(b, x):
    return b.transpose(x, b.random.sample(range(x.rank), x.rank))


def reshape(b, x):
    axis = b.random.randrange(x.rank)
    before, extent, after = list(x.shape[:axis]), x.shape[axis], list(x.shape[axis + 1 :])
    if after and (x.rank > 4 or b.chance(0.5)):
        return b.reshape(x, [*before, extent * after[0], *after[1:]])
    if x.rank > 4:
        return b.node("Flatten", [x], [x.shape[0], x.size // x.shape[0]], axis=1)
    if b.chance(0.3):
        return b.with_list("Unsqueeze", x, [*before, 1, extent, *after], "axes", [axis], 13)
    factor = b.pick(*(f for f in range(1, extent + 1) if extent % f == 0))
    return b.reshape(x, [*before, factor, extent // factor, *after])


def slice_of(b, x, axis, start, end, step=1):
    shape = list(x.shape)
    shape[axis] = len(range(shape[axis])[start:end:step])
    return b.node("Slice", [x, *(b.integers([number]) for number in (start, end, axis, step))], shape)


def slice_any(b, x):
    axis = b.pick(min(1, x.rank - 1), b.random.randrange(x.rank))
    start = b.random.randrange(x.shape[axis] // 2 + 1) % x.shape[axis]
    if b.chance(0.15):
        return slice_of(b, x, axis, -1 - start, -(2**62), b.pick(-1, -2))
    end = b.pick(2**63 - 1, b.random.randint(start + 1, x.shape[axis]))
    return slice_of(b, x, axis, start, end, b.pick(1, 1, 1, 2))


def gather(b, x):
    axis = b.pick(min(1, x.rank - 1), b.random.randrange(x.rank))
    extent = x.shape[axis]
    indices = b.random.sample(range(extent), b.pick(extent, b.random.randint(1, extent)))
    if b.chance(0.3):
        indices = b.random.choices(range(-extent, extent), k=len(indices))
    return b.node(
        "Gather", [x, b.integers(indices)], [*x.shape[:axis], len(indices), *x.shape[axis + 1 :]], axis=axis
    )


def join(b, parts, axis):
    shape = list(parts[0].shape)
    shape[axis] = sum(part.shape[axis] for part in parts)
    return b.node("Concat", parts, shape, axis=b.pick(axis, axis - len(shape)) if b.opset >= 11 else axis)


def concat(b, x):
    axis = b.pick(min(1, x.rank - 1), b.random.randrange(x.rank))

    def fits(other):
        return other.rank == x.rank and np.array_equal(np.delete(other.shape, axis), np.delete(x.shape, axis))

    parts = [x] + [b.earlier(fits) for _ in range(b.pick(1, 1, 2))]
    b.random.shuffle(parts)
    return join(b, parts, axis)


def shuffle(b, x):
    if x.rank != 4:
        return None
    batch, channels, *size = x.shape
    groups = b.pick(*[g for g in (2, 2, 3, 4) if channels % g == 0] or [1])
    split = b.reshape(x, [batch, groups, channels // groups, *b.pick(size, [size[0] * size[1]])])
    return b.reshape(b.transpose(split, [0, 2, 1, *range(3, split.rank)]), x.shape, like=x)


def depth_to_space(b, x):
    if x.rank != 4 or x.shape[1] % 4:
        return None
    batch, channels, height, width = x.shape
    mode = {"mode": b.pick("DCR", "CRD")} if b.opset >= 11 else {}
    return b.node("DepthToSpace", [x], [batch, channels // 4, 2 * height, 2 * width], blocksize=2, **mode)
