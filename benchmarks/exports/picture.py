"""Draws an export's input.png."""

import numpy as np
from PIL import Image, ImageDraw


def draw_picture(width: int, height: int) -> Image.Image:
    """Returns a picture with edges and, like a photograph, detail at every scale.

    It has no flat area, since equal pixels would tie in TopK and ArgMax and leave the result to rounding.
    """
    rng = np.random.default_rng(0)
    shapes = Image.new("RGB", (width, height), "grey")
    canvas = ImageDraw.Draw(shapes)
    for radius in np.geomspace(0.4, 0.02, 60) * min(width, height):
        circle = rng.uniform(0, width), rng.uniform(0, height), float(radius)
        colour = tuple(rng.integers(30, 226, 3).tolist())
        canvas.regular_polygon(circle, int(rng.integers(3, 12)), rng.uniform(0, 360), colour)
    pixels = np.array(shapes, np.float64)
    for cell in (1, 3, 9, 27, 81):
        noise = Image.fromarray(rng.integers(0, 256, (height // cell + 1, width // cell + 1, 3), np.uint8))
        pixels += 0.12 * (np.array(noise.resize((width, height), Image.Resampling.BICUBIC)) - 127.5)
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
