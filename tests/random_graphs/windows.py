"""Steps on pictures [N, C, ...]. A step returns its result, or None if it does not apply to the tensor."""

import numpy as np

CHANNELS = (1, 2, 3, 4, 5, 7, 8, 12, 15, 16, 17, 24, 31, 32, 33, 48, 65)


def _groups(b, x, channels):
    """The number of groups and of output channels."""
    if channels:
        return b.pick(1, int(np.gcd(x.shape[1], channels))), channels
    if b.chance(0.3):
        return x.shape[1], x.shape[1] * b.pick(1, 1, 1, 2, 4)
    if b.chance(0.25):
        groups = b.pick(*(g for g in range(1, 5) if x.shape[1] % g == 0))
        return groups, groups * b.pick(*CHANNELS[:11])
    return 1, b.pick(*CHANNELS)


def _per_axis(b, x, *options):
    same = b.pick(*options)
    uniform = b.chance(0.75)
    return np.array([same if uniform else b.pick(*options) for _ in x.shape[2:]])


def _parameters(b, shape, channels, terms):
    return [b.weights(shape, terms**-0.5)] + ([b.weights([channels], 0.5)] if b.chance(0.7) else [])


def conv(b, x, channels=None):
    """With `channels`, it keeps the picture's size."""
    if x.rank < 3:
        return None
    groups, count = _groups(b, x, channels)
    kernel = _per_axis(b, x, 1, 1, 1, 3, 3, 3, 2, 5, 7)
    strides = _per_axis(b, x, 1) if channels else _per_axis(b, x, 1, 1, 1, 2, 2, 3)
    dilations = _per_axis(b, x, 1, 1, 1, 1, 2, 4)
    reach = (kernel - 1) * dilations
    before, after = reach // 2, reach - reach // 2
    attributes = {"group": groups, "strides": strides.tolist(), "dilations": dilations.tolist()}
    if b.chance(0.15) and dilations.max() == 1:
        attributes["auto_pad"] = b.pick("SAME_UPPER", "SAME_LOWER")
    else:
        if not channels and b.chance(0.4):
            before, after = _per_axis(b, x, 0, 0, 1, 2), _per_axis(b, x, 0, 0, 1, 3)
        attributes["pads"] = [*before.tolist(), *after.tolist()]
    size = (x.shape[2:] + before + after - reach - 1) // strides + 1
    if size.min() < 1:
        return None
    shape = [count, x.shape[1] // groups, *kernel]
    parameters = _parameters(b, shape, count, float(np.prod(shape[1:])))
    return b.node("Conv", [x, *parameters], [x.shape[0], count, *size], **attributes)


def conv_transpose(b, x):
    if x.rank not in (3, 4):
        return None
    groups, count = _groups(b, x, None)
    kernel, strides = _per_axis(b, x, 2, 2, 3, 4, 1), _per_axis(b, x, 2, 2, 2, 1, 3)
    dilations, pads = _per_axis(b, x, 1, 1, 1, 2), _per_axis(b, x, 0, 0, 1)
    extra = np.minimum(_per_axis(b, x, 0, 0, 1), strides - 1)
    size = (np.array(x.shape[2:]) - 1) * strides + (kernel - 1) * dilations + 1 - 2 * pads + extra
    if size.min() < 1:
        return None
    parameters = _parameters(b, [x.shape[1], count // groups, *kernel], count, 2 * x.shape[1] / groups)
    attributes = {
        "strides": strides,
        "dilations": dilations,
        "pads": np.tile(pads, 2),
        "output_padding": extra,
    }
    lists = {key: value.tolist() for key, value in attributes.items()}
    return b.node("ConvTranspose", [x, *parameters], [x.shape[0], count, *size], group=groups, **lists)


def pool(b, x):
    if x.rank < 3:
        return None
    whole = b.chance(0.15)
    kernel = np.array(x.shape[2:]) if whole else _per_axis(b, x, 2, 2, 3, 3, 1, 5)
    strides = _per_axis(b, x, 1, 2, 2, 3)
    before, after = (np.minimum(_per_axis(b, x, 0, 0, 1, 2), 0 if whole else kernel - 1) for _ in range(2))
    room = x.shape[2:] + before + after - kernel
    # Versions of ONNX differ on a last window that would start in the padding, so none does.
    ceil = b.chance(0.2) and bool((-(-room // strides) * strides < x.shape[2:] + before).all())
    if room.min() < 0:
        return None
    size = (-(-room // strides) if ceil else room // strides) + 1
    attributes = {"kernel_shape": kernel.tolist(), "strides": strides.tolist(), "ceil_mode": int(ceil)}
    attributes["pads"] = [*before.tolist(), *after.tolist()]
    operator = b.pick("MaxPool", "AveragePool")
    if operator == "AveragePool" and not ceil:
        attributes["count_include_pad"] = b.pick(0, 1)
    return b.node(operator, [x], [*x.shape[:2], *size], **attributes)


def global_pool(b, x):
    if x.rank < 3:
        return None
    operator = b.pick("GlobalAveragePool", "GlobalAveragePool", "GlobalMaxPool")
    return b.node(operator, [x], [*x.shape[:2]] + [1] * (x.rank - 2))


def resize(b, x):
    if x.rank != 4:
        return None
    mode = b.pick("nearest", "linear", "linear")
    if b.opset < 11 or b.chance(0.5):
        # Powers of two and no odd halves, so that no nearest pixel hangs on a rounding.
        scales = _per_axis(b, x, 2, 2, 4, 1)
        inputs, size = [b.constant([1, 1, *scales])], x.shape[2:] * scales
    else:
        mode, size = b.pick("linear", "linear", "cubic"), _per_axis(b, x, 2, 3, 8, 13, 20)
        inputs = [b.constant([]), b.extents_like(x, [*x.shape[:2], *size])]
    attributes = {"mode": mode}
    if b.opset >= 11:
        inputs = [b.constant([]), *inputs]
        choices = ["half_pixel", "asymmetric", "pytorch_half_pixel"] + ["align_corners"] * (mode != "nearest")
        attributes["coordinate_transformation_mode"] = b.pick(*choices)
        if mode == "nearest":
            attributes["nearest_mode"] = b.pick("floor", "round_prefer_floor", "ceil")
    return b.node("Resize", [x, *inputs], [*x.shape[:2], *size], **attributes)


def resize_to(b, x, like):
    shape = [*x.shape[:2], *like.shape[2:]]
    inputs = [x, b.constant([]), b.constant([]), b.extents_like(like, shape)]
    coordinates = b.pick("half_pixel", "align_corners", "asymmetric")
    return b.node("Resize", inputs, shape, mode="linear", coordinate_transformation_mode=coordinates)


def pad(b, x):
    """Mostly followed by what a Pad may be folded into."""
    if x.rank < 3:
        return None
    mode = b.pick("constant", "constant", "constant", "edge", "reflect")
    pads = np.array([[0, b.pick(0, 0, 0, 0, 3), *_per_axis(b, x, 0, 1, 1, 2)] for _ in range(2)])
    if mode == "reflect":
        pads = np.minimum(pads, np.array(x.shape) - 1)
    y = b.with_list("Pad", x, x.shape + pads.sum(0), "pads", pads.ravel().tolist(), 11, mode=mode)
    return b.pick(conv, conv, pool, lambda *_: y)(b, y) or y


def batch_norm(b, x):
    if x.rank < 2:
        return None
    scale, shift, mean = (b.weights(x.shape[1:2]) for _ in range(3))
    variance = b.constant(0.5 + np.abs(b.noise(x.shape[1:2])))
    return b.node("BatchNormalization", [x, scale, shift, mean, variance])
