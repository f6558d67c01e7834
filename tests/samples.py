"""Samples for int8 calibration, of which none is the picture that a model is then judged on."""

from pathlib import Path

import numpy as np
from PIL import Image

# Left, top, right and bottom, as shares of the picture. Every second crop is mirrored.
CROPS = [(0.15, 0, 1, 0.85), (0, 0.1, 0.8, 0.9), (0.1, 0.1, 0.9, 0.9), (0.2, 0.2, 1, 1), (0, 0, 0.9, 0.9)]


def write_samples(folder, target):
    """Ten .npy files for a ModelFolder: five crops of its picture, and five of the photos beside the models."""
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
