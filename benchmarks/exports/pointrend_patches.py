"""What PaddleSeg's PointRend needs in order to run on today's Paddle, and to export at opset 11."""

import paddle
from paddle.nn import functional
from paddleseg.models import pointrend

paddle_concat = paddle.concat


def concat_allowing_scalars(x: list[paddle.Tensor], axis: int = 0) -> paddle.Tensor:
    if x[0].ndim == 0:
        x = [scalar.reshape([1]).astype("int32") for scalar in x]
    return paddle_concat(x, axis)


def allow_scalar_extents() -> None:
    """PointRend concatenates extents, which were 1-D tensors when it was written and are now scalars."""
    paddle.concat = concat_allowing_scalars


def extent(x: paddle.Tensor, axis: int) -> paddle.Tensor:
    return paddle.shape(x)[axis : axis + 1]


def pick_points(
    head: pointrend.PointHead, logits: paddle.Tensor, _uncertainty: object
) -> tuple[paddle.Tensor, paddle.Tensor]:
    """Returns the flat indices of the least certain pixels, and their centres as (x, y) in 0..1."""
    height, width = extent(logits, 2), extent(logits, 3)
    limit = head.subdivision_num_points.reshape([1]).astype("float32")  # Min takes no integers at opset 11.
    count = paddle.minimum((height * width).astype("float32"), limit).astype("int32")
    indices = paddle.topk(pointrend.calculate_uncertainty(logits).flatten(1), count, axis=1)[1]
    rows = indices // width.astype("int64")
    columns = indices - rows * width.astype("int64")
    x = (columns.astype("float32") + 0.5) / width.astype("float32")
    y = (rows.astype("float32") + 0.5) / height.astype("float32")
    return indices, paddle.stack([x, y], axis=2)


def sample_points(features: paddle.Tensor, points: paddle.Tensor, align_corners: bool) -> paddle.Tensor:
    """Samples NCHW features bilinearly at points inside the unit square, with zeros beyond the edge."""
    assert not align_corners
    # In the padded map every point has four neighbours, so no index needs clipping.
    padded = functional.pad(features, [1, 1, 1, 1]).transpose([0, 2, 3, 1])
    x = points[:, :, 0:1] * extent(features, 3).astype("float32") + 0.5
    y = points[:, :, 1:2] * extent(features, 2).astype("float32") + 0.5
    left, top = x.floor(), y.floor()
    batch = paddle.ones_like(x).cumsum(0) - 1

    def tap(row: paddle.Tensor, column: paddle.Tensor) -> paddle.Tensor:
        weight = (1 - (x - column).abs()) * (1 - (y - row).abs())
        return weight * paddle.gather_nd(padded, paddle.concat([batch, row, column], 2).astype("int64"))

    samples = tap(top, left) + tap(top, left + 1) + tap(top + 1, left) + tap(top + 1, left + 1)
    return samples.transpose([0, 2, 1])


def keep_to_opset_11() -> None:
    """Paddle2ONNX needs opset 12 for assignment to a slice and 16 for grid_sample, so this avoids both."""
    pointrend.PointHead.get_points_test = pick_points
    pointrend.point_sample = sample_points
