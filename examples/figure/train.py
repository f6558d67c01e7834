"""Trains the demo model on drawn figures, and writes figure.onnx and figure.png beside this file."""

import argparse
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from scenes import SIZE, draw_scene
from skeleton import KEYPOINTS, locate
from torch import Tensor, nn
from torch.nn import functional

BATCH = 16
TRAINING_SEEDS = range(10_000)
HELD_OUT_SEEDS = range(10_000, 10_500)
PICTURE_SEED = 20_007
SHRINK = 2  # The figures are plain enough to be read at half size, for a quarter of the work.
MASK_STRIDE = 4
HEATMAP_STRIDE = 8


def convolution(inputs: int, outputs: int, size: int = 1, stride: int = 1, groups: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, size // 2, groups=groups, bias=False),
        nn.BatchNorm2d(outputs),
    )


def separable(inputs: int, outputs: int, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        convolution(inputs, inputs, 3, stride, groups=inputs), convolution(inputs, outputs), nn.ReLU()
    )


def resize(x: Tensor, like: Tensor) -> Tensor:
    return functional.interpolate(x, like.shape[2:], mode="bilinear")


class InvertedResidual(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        wide = 2 * channels
        self.layers = nn.Sequential(
            convolution(channels, wide),
            nn.ReLU(),
            convolution(wide, wide, 3, groups=wide),
            nn.ReLU(),
            convolution(wide, channels),
        )

    def forward(self, x: Tensor) -> Tensor:
        return x + self.layers(x)


class FigureNet(nn.Module):
    """A MobileNet-like encoder and a decoder with skips. A layer's number is its stride in the image."""

    def __init__(self) -> None:
        super().__init__()
        self.down4 = nn.Sequential(convolution(3, 16, 3, 2), nn.ReLU())
        self.down8 = nn.Sequential(convolution(16, 32, 3, 2), nn.ReLU())
        self.down16 = nn.Sequential(separable(32, 32, 2), InvertedResidual(32))
        self.down32 = nn.Sequential(
            separable(32, 48, 2), *(InvertedResidual(48) for _ in range(3)), convolution(48, 32)
        )
        self.up16 = InvertedResidual(32)
        self.up8 = nn.Sequential(separable(32, 32), separable(32, 32))
        self.narrow = nn.Conv2d(32, 16, 1)
        self.mask = nn.Sequential(nn.ReLU(), nn.Conv2d(16, 1, 3, padding=1))
        self.heatmaps = nn.Conv2d(32, len(KEYPOINTS), 1)

    def logits(self, shrunk: Tensor) -> tuple[Tensor, Tensor]:
        x4 = self.down4(shrunk)
        x8 = self.down8(x4)
        x16 = self.down16(x8)
        y16 = self.up16(x16 + resize(self.down32(x16), x16))
        y8 = self.up8(x8 + resize(y16, x8))
        return self.mask(x4 + resize(self.narrow(y8), x4)), self.heatmaps(y8)

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        mask, heatmaps = self.logits(functional.avg_pool2d(image, SHRINK))
        return resize(mask, image).sigmoid(), heatmaps.flatten(2).softmax(2).reshape(heatmaps.shape)


def pixels(image: Image.Image) -> Tensor:
    return torch.from_numpy(np.atleast_3d(np.array(image)))


def normalise(images: Tensor) -> Tensor:
    """Turns NHWC bytes into the model's input."""
    return (images.permute(0, 3, 1, 2) - 127.5) / 127.5


def heatmap_targets(keypoints: Tensor) -> Tensor:
    """Returns a flattened Gaussian that sums to 1 around each keypoint."""
    centres = (torch.arange(SIZE // HEATMAP_STRIDE) + 0.5) * HEATMAP_STRIDE
    bells = (-0.5 * ((centres - keypoints[..., None]) / (0.7 * HEATMAP_STRIDE)) ** 2).softmax(-1)
    return (bells[:, :, 1, :, None] * bells[:, :, 0, None, :]).flatten(2)


def train(model: FigureNet, steps: int) -> None:
    samples = [
        (
            pixels(s.image.reduce(SHRINK)),
            pixels(s.mask.reduce(MASK_STRIDE)),
            torch.tensor(s.keypoints).float(),
        )
        for s in map(draw_scene, TRAINING_SEEDS)
    ]
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=0.02, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 1e-2, total_steps=steps, pct_start=0.1)
    model.to(memory_format=torch.channels_last).train()
    for step in range(steps):
        batch = [samples[i] for i in torch.randint(len(samples), (BATCH,))]
        images, masks, keypoints = map(torch.stack, zip(*batch, strict=True))
        mask, heatmaps = model.logits(
            normalise(images.roll(step, 3))
        )  # Rolling the channels varies the hues.
        mask_loss = functional.binary_cross_entropy_with_logits(mask, masks.permute(0, 3, 1, 2) / 255)
        keypoint_loss = -(heatmap_targets(keypoints) * heatmaps.flatten(2).log_softmax(2)).sum(2).mean()
        optimiser.zero_grad()
        (10 * mask_loss + keypoint_loss).backward()
        optimiser.step()
        schedule.step()
        if step % 250 == 0:
            print(f"step {step}: mask loss {mask_loss.item():.4f}, keypoint loss {keypoint_loss.item():.3f}")
    model.eval().requires_grad_(False)


def evaluate(model: FigureNet) -> None:
    overlaps, errors = [], []
    for scene in map(draw_scene, HELD_OUT_SEEDS):
        mask, heatmaps = model(normalise(pixels(scene.image)[None]))
        found, truth = mask[0, 0].numpy() > 0.5, np.array(scene.mask) > 127
        overlaps.append((found & truth).sum() / (found | truth).sum())
        errors.append(np.linalg.norm(locate(heatmaps[0].numpy(), SIZE, SIZE) - scene.keypoints, axis=1))
    print(
        f"{len(overlaps)} held-out scenes: mean mask IoU {np.mean(overlaps):.3f}; "
        f"keypoint error in pixels: mean {np.mean(errors):.2f}, median {np.median(errors):.2f}"
    )


def export(model: FigureNet, path: Path) -> None:
    torch.onnx.export(
        model,
        (torch.zeros(1, 3, SIZE, SIZE),),
        path,
        input_names=["image"],
        output_names=["mask", "heatmaps"],
        dynamic_axes={
            "image": {0: "batch", 2: "height", 3: "width"},
            "mask": {0: "batch", 2: "height", 3: "width"},
            "heatmaps": {0: "batch", 2: "rows", 3: "columns"},
        },
        opset_version=17,
        dynamo=False,  # The newer exporter stores stack traces, with local paths, in the file.
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=4500, help="training steps (default: %(default)s)")
    steps = parser.parse_args().steps
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)  # The tails of the Gaussians would slow some CPUs down.
    torch.manual_seed(0)
    model = FigureNet()
    train(model, steps)
    evaluate(model)
    folder = Path(__file__).parent
    export(model, folder / "figure.onnx")
    draw_scene(PICTURE_SEED, oversample=4).image.save(folder / "figure.png", optimize=True)


if __name__ == "__main__":
    main()
