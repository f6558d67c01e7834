"""Exports a YOLO with suppression inside. Usage: with_ultralytics.py NAME INPUT.npy MODEL.onnx"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
from catalogue import EXPORTS
from seeded_weights import batch_norm_statistics, seeded
from ultralytics import YOLO

FOUND_SHARE = 0.02  # Of the anchors.


def seed(model: Any, image: torch.Tensor) -> None:
    """Gives it weights that keep every layer alive, and scores of which a few are high."""
    model.eval().requires_grad_(False)
    for name, parameter in model.named_parameters():
        if "dfl" not in name:
            parameter.copy_(torch.tensor(seeded(name, tuple(parameter.shape))))

    def calibrate(layer: Any, inputs: tuple[torch.Tensor]) -> None:
        layer.running_mean, layer.running_var = map(torch.tensor, batch_norm_statistics(inputs[0].numpy()))

    def lower_scores(layer: Any, inputs: tuple[torch.Tensor]) -> None:
        layer.weight *= 3
        best = torch.nn.functional.conv2d(inputs[0], layer.weight, layer.bias).amax(1)
        layer.bias -= torch.quantile(best, 1 - FOUND_SHARE) + 1.1  # A score of 0.25 has the logit -1.1.

    hooks = []
    for name, layer in model.named_modules():
        is_last = isinstance(layer, torch.nn.Conv2d) and layer.bias is not None and name.endswith(".2")
        if isinstance(layer, torch.nn.BatchNorm2d):
            hooks.append(layer.register_forward_pre_hook(calibrate))
        elif is_last and "cv3" in name:
            hooks.append(layer.register_forward_pre_hook(lower_scores))
        elif is_last and "cv2" in name and layer.out_channels == 4:
            layer.bias += 3  # Without bins, a box's sides are these numbers themselves.
    model(image)
    for hook in hooks:
        hook.remove()


def ignore_flat_areas(model: Any, image: torch.Tensor) -> None:
    """Makes the first class's score high only where a picture is least like a blank one."""
    layers = [branch[-1] for branch in model.model[-1].cv3]
    features: list[torch.Tensor] = []
    hooks = [
        layer.register_forward_pre_hook(lambda _, inputs: features.append(inputs[0])) for layer in layers
    ]
    model(torch.cat([image, torch.full_like(image, 0.45)]))
    for hook in hooks:
        hook.remove()
    for layer, (drawn, blank) in zip(layers, (both.flatten(2) for both in features), strict=True):
        apart = drawn.mean(1) - blank.mean(1)
        apart /= (apart @ drawn).std()
        layer.weight.zero_()[0, :, 0, 0] = apart
        bar = max(torch.quantile(apart @ drawn, 0.998), (apart @ blank).max() + 0.3)
        layer.bias.fill_(-20)[0] = -bar - 1.1


def main(name: str, input_path: str, model_path: str) -> None:
    export = EXPORTS[name]
    model = YOLO(f"{export.architecture}.yaml")
    image = torch.tensor(np.load(input_path))
    seed(model.model, image)
    ignore_flat_areas(model.model, image)
    model.model.pt_path = str(Path(model_path).with_suffix(".pt"))
    model.export(format="onnx", imgsz=export.shape[2:], nms=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
