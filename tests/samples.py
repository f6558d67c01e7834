"""Samples for int8 calibration, of which none is the picture that a model is then judged on."""

from pathlib import Path

import numpy as np
from PIL import Image

import harness

# Left, top, right and bottom, as shares of the picture. Every second crop is mirrored.
CROPS = [(0.15, 0, 1, 0.85), (0, 0.1, 0.8, 0.9), (0.1, 0.1, 0.9, 0.9), (0.2, 0.2, 1, 1), (0, 0, 0.9, 0.9)]


def write_samples(folder, target):
    """Writes .npy files for a ModelFolder: five crops of its picture, and five of the photos nearby."""
    photos = [
        path for path in sorted(folder.path.parent.with_name("photos").glob("*")) if path.suffix != ".json"
    ]
    sources = [folder.picture] * len(CROPS) + photos[: len(CROPS)]
    Path(target).mkdir()
    for number, source in enumerate(sources):
        image = Image.open(source)
        box = np.multiply(CROPS[number % len(CROPS)], image.size * 2).round().astype(int)
        image = image.crop(tuple(box))
        image = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if number % 2 else image
        np.save(Path(target, f"{number}.npy"), folder.tensor(image=image))
    return target


def figure_tensor(seed=0):
    """The example's picture, with noise, and moved. At a size far from 256 the model magnifies any error."""
    pixels = np.asarray(
        Image.open(harness.FIGURE / "figure.png").convert("RGB").resize((256, 256)), np.float32
    )
    random = np.random.default_rng(seed)
    pixels = np.roll(pixels, random.integers(-8, 9, 2), (0, 1)) + random.normal(0, 4, pixels.shape)
    return np.float32(pixels.clip(0, 255).transpose(2, 0, 1)[np.newaxis] / 127.5 - 1).copy()


def write_figure_samples(target, count=6):
    Path(target).mkdir()
    for seed in range(1, count + 1):
        np.save(Path(target, f"{seed:03}.npy"), figure_tensor(seed))
    return target


def relative_error(outputs, reference):
    """The worst output's, as a ratio of norms."""
    return max(
        np.linalg.norm(outputs[name] - each) / np.linalg.norm(each) for name, each in reference.items()
    )
