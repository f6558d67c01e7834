"""Weights for architectures whose trained ones cannot be fetched, the same in every framework version."""

import math
import zlib

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float32]


def seeded(name: str, shape: tuple[int, ...]) -> Array:
    """Returns values for the parameter of that name.

    The frameworks' own initial values would hide faults: biases are 0, scales are 1, and some heads are so
    small that the output is all but constant.
    """
    rng = np.random.default_rng(zlib.crc32(name.encode()))
    if len(shape) > 1:
        values = rng.normal(0, math.sqrt(1 / math.prod(shape[1:])), shape)
    elif name.endswith("bias"):
        # With few units cut off by ReLU, a deep random network does not amplify rounding errors chaotically.
        values = rng.normal(0.5, 0.2, shape)
    else:
        values = rng.uniform(0.4, 0.8, shape)
    return values.astype(np.float32)


def batch_norm_statistics(x: Array) -> tuple[Array, Array]:
    """Returns the mean and variance to store in a batch norm whose NCHW input is x."""
    axes = (0, *range(2, x.ndim))
    mean, variance = x.mean(axes), x.var(axes)
    # One picture gives no variance at all after global pooling, and other pictures would then blow up.
    return mean, variance + 0.02 * np.mean(mean**2 + variance)
