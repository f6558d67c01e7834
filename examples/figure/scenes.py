"""Draws the training data: one figure in a random pose, in front of random clutter."""

import math
import random
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from skeleton import HEAD, KEYPOINTS, LEFT_ARM, LEFT_LEG, RIGHT_ARM, RIGHT_LEG, TORSO

SIZE = 256
Colour = tuple[int, ...]
Points = NDArray[np.float64]


@dataclass(frozen=True)
class Scene:
    image: Image.Image
    mask: Image.Image
    keypoints: Points  # one (x, y) a keypoint, in pixels


def random_pose(rng: random.Random) -> Points:
    """Returns keypoints in units of the torso's length, with y pointing down."""
    points = np.zeros((len(KEYPOINTS), 2))
    points[HEAD] = rng.uniform(-0.1, 0.1), -1.42
    limbs = (
        # joints, root, bone length, angle away from straight down, bend
        (LEFT_ARM, RIGHT_ARM, (0.33, -1.0), 0.62, (0.4, 2.4), (-1.2, 1.2)),
        (LEFT_LEG, RIGHT_LEG, (0.19, 0.0), 0.78, (0.0, 1.2), (-1.2, 0.2)),
    )
    for left, right, root, length, swing, bend in limbs:
        for joints, side in ((left, -1), (right, 1)):
            points[joints[0]] = side * root[0], root[1]
            angle = 0.0
            for start, end, turn in zip(joints, joints[1:], (swing, bend), strict=False):
                angle += rng.uniform(*turn)
                points[end] = points[start] + length * np.array([side * math.sin(angle), math.cos(angle)])
    lean = rng.uniform(-0.35, 0.35)
    leaning: Points = points @ np.array([[math.cos(lean), math.sin(lean)], [-math.sin(lean), math.cos(lean)]])
    return leaning


def random_colour(rng: random.Random, saturation: tuple[float, float]) -> Colour:
    grey = rng.uniform(50, 220)
    hue, spread = rng.uniform(0, math.tau), 128 * rng.uniform(*saturation)
    return tuple(min(255, max(0, int(grey + spread * math.cos(hue + i * math.tau / 3)))) for i in range(3))


def draw_stroke(canvas: ImageDraw.ImageDraw, points: Points, radius: float, colour: Colour) -> None:
    """Draws a line through the points with round ends and joints; one point makes a disc."""
    canvas.line(points.ravel().tolist(), colour, round(2 * radius))
    for x, y in points:
        canvas.ellipse((x - radius, y - radius, x + radius, y + radius), colour)


def draw_clutter(rng: random.Random, size: int) -> Image.Image:
    wash = np.array([random_colour(rng, (0, 0.3)) for _ in range(9)], np.uint8).reshape(3, 3, 3)
    image = Image.fromarray(wash).resize((size, size), Image.Resampling.BILINEAR)
    canvas = ImageDraw.Draw(image, "RGBA")
    for _ in range(rng.randint(10, 24)):
        colour = (*random_colour(rng, (0, 0.7)), rng.randint(60, 200))
        x, y, radius = rng.uniform(0, size), rng.uniform(0, size), size * rng.uniform(0.02, 0.16)
        kind = rng.randrange(3)
        if kind == 0:
            canvas.ellipse((x - radius, y - radius, x + radius, y + radius), colour)
        elif kind == 1:
            canvas.regular_polygon((x, y, radius), rng.randint(3, 5), rng.uniform(0, 360), colour)
        else:
            end = x + size * rng.uniform(-0.4, 0.4), y + size * rng.uniform(-0.4, 0.4)
            canvas.line((x, y, *end), colour, round(radius / 3))
    return image


def draw_scene(seed: int, oversample: int = 1) -> Scene:
    """Draws the scene that the seed names. Oversampling only smooths its edges."""
    rng = random.Random(seed)
    size = SIZE * oversample
    unit = size * rng.uniform(0.17, 0.235)
    points = random_pose(rng) * unit
    lowest, highest = 0.35 * unit - points.min(0), size - 0.2 * unit - points.max(0)
    points += [rng.uniform(low, high) for low, high in zip(lowest, highest, strict=True)]

    shirt, trousers, skin = (random_colour(rng, (0.3, 1)) for _ in range(3))
    radius = unit * rng.uniform(0.1, 0.14)
    torso = points[[*TORSO, TORSO[0]]]
    strokes = [
        (np.array([points[HEAD], torso[:2].mean(0)]), radius, skin),
        (points[[HEAD]], unit * rng.uniform(0.24, 0.3), skin),
        *((points[list(leg)], 1.2 * radius, trousers) for leg in (LEFT_LEG, RIGHT_LEG)),
        *((points[list(arm[1:])], 0.9 * radius, skin) for arm in (LEFT_ARM, RIGHT_ARM)),
        *((points[list(arm[:2])], radius, shirt) for arm in (LEFT_ARM, RIGHT_ARM)),
        (torso, radius, shirt),
    ]
    image, mask = draw_clutter(rng, size), Image.new("L", (size, size))
    for layer, ink in ((image, None), (mask, (255,))):
        canvas = ImageDraw.Draw(layer)
        for line, line_radius, colour in strokes:
            draw_stroke(canvas, line, line_radius, ink or colour)
        canvas.polygon(torso.ravel().tolist(), ink or shirt)
    return Scene(image.reduce(oversample), mask.reduce(oversample), points / oversample)
