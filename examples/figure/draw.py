"""Draws the demo model's mask and keypoints beside its input."""

import argparse
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageEnhance, ImageFont
from scenes import draw_stroke
from skeleton import HEAD, KEYPOINTS, LEFT_ARM, LEFT_LEG, RIGHT_ARM, RIGHT_LEG, TORSO, locate

PANEL_HEIGHT = 384
MARGIN = 16
CAPTION_HEIGHT = 32
OVERSAMPLE = 3  # Pillow does not smooth the edges that it draws.
DARK, WHITE = (22, 25, 32), (255, 255, 255)
TEAL, AMBER, BLUE = (45, 212, 191), (251, 176, 59), (96, 165, 250)


def dimmed(image: Image.Image) -> Image.Image:
    return Image.blend(ImageEnhance.Color(image).enhance(0.3), Image.new("RGB", image.size, DARK), 0.65)


def draw_mask(image: Image.Image, mask: NDArray[np.float32]) -> Image.Image:
    smooth = Image.fromarray(mask).resize(image.size, Image.Resampling.BICUBIC)
    panel = dimmed(image)
    panel.paste(TEAL, mask=Image.fromarray(np.array(smooth) > 0.5))
    return panel


def draw_skeleton(image: Image.Image, heatmaps: NDArray[np.float32]) -> Image.Image:
    points = locate(heatmaps, *image.size)
    panel = dimmed(image)
    canvas = ImageDraw.Draw(panel)
    radius = image.height / 150
    torso = points[[*TORSO, TORSO[0]]]
    for line in (torso, np.array([points[HEAD], torso[:2].mean(0)])):
        draw_stroke(canvas, line, radius, TEAL)
    for limb, colour in ((LEFT_ARM, AMBER), (LEFT_LEG, AMBER), (RIGHT_ARM, BLUE), (RIGHT_LEG, BLUE)):
        draw_stroke(canvas, points[list(limb)], radius, colour)
    for point in points:
        draw_stroke(canvas, point[None], 2.6 * radius, DARK)
        draw_stroke(canvas, point[None], 1.9 * radius, WHITE)
    return panel


def draw_results(image: Image.Image, mask: NDArray[np.float32], heatmaps: NDArray[np.float32]) -> Image.Image:
    width = round(image.width * PANEL_HEIGHT / image.height)
    large = image.resize((width * OVERSAMPLE, PANEL_HEIGHT * OVERSAMPLE), Image.Resampling.BICUBIC)
    panels = {"image": large, "mask": draw_mask(large, mask), "keypoints": draw_skeleton(large, heatmaps)}
    size = MARGIN + len(panels) * (width + MARGIN), MARGIN + PANEL_HEIGHT + CAPTION_HEIGHT + MARGIN // 2
    sheet = Image.new("RGB", size, DARK)
    canvas, font = ImageDraw.Draw(sheet), ImageFont.load_default(18)
    for i, (caption, panel) in enumerate(panels.items()):
        left = MARGIN + i * (width + MARGIN)
        sheet.paste(panel.reduce(OVERSAMPLE), (left, MARGIN))
        canvas.text((left + width / 2, size[1] - CAPTION_HEIGHT), caption, WHITE, font, anchor="ma")
    return sheet


def load_output(path: Path, channels: int) -> NDArray[np.float32]:
    output: NDArray[np.float32] = np.load(path)
    if output.ndim != 4 or output.shape[:2] != (1, channels):
        raise ValueError(f"{path} has shape {output.shape}; expected (1, {channels}, rows, columns)")
    return output.squeeze(0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image", type=Path, help="the picture that the model was run on")
    parser.add_argument("outputs", type=Path, help="the folder with mask.npy and heatmaps.npy")
    parser.add_argument("picture", type=Path, help="the picture to write")
    arguments = parser.parse_args()
    try:
        image = Image.open(arguments.image).convert("RGB")
        mask = load_output(arguments.outputs / "mask.npy", 1)[0]
        heatmaps = load_output(arguments.outputs / "heatmaps.npy", len(KEYPOINTS))
        draw_results(image, mask, heatmaps).save(arguments.picture)
    except (OSError, ValueError) as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
