"""Exports one PyTorch model. Usage: with_torch.py NAME INPUT.npy MODEL.onnx"""

import sys
from pathlib import Path

import numpy as np
import segmentation_models_pytorch as smp
import timm
import torch
from catalogue import EXPORTS, TRAINED_WEIGHTS, Export
from rcnn import Rcnn
from rtmpose import RTMPose
from seeded_weights import batch_norm_statistics, seeded
from torch import Tensor, nn
from transformer_models import Dinov2Segmenter, SamDecoder, SamEncoder
from transformers import SegformerConfig, SegformerForSemanticSegmentation

AXIS_NAMES = ("batch", "channels", "height", "width")
VOC_CLASSES = 21
ADE20K_CLASSES = 150


def build(export: Export) -> tuple[nn.Module, list[nn.Module]]:
    """Returns the model, and those parts of it that have no trained weights."""
    if export.architecture == "resnet50":
        return timm.create_model("hf-hub:" + TRAINED_WEIGHTS["resnet50"], pretrained=True), []
    if export.architecture == "unet":
        model = smp.Unet(TRAINED_WEIGHTS["unet"].replace("timm/", "tu-"), classes=VOC_CLASSES)
        return model, [model.decoder, model.segmentation_head]
    if export.architecture == "dinov2":
        model = Dinov2Segmenter(VOC_CLASSES)
        return model, [model.head]
    if export.architecture.startswith("sam"):
        return SamEncoder() if export.architecture == "sam_encoder" else SamDecoder(), []
    if export.architecture.endswith("rcnn"):
        model = Rcnn(export.architecture)
    elif export.architecture == "segformer_b0":
        model = SegformerForSemanticSegmentation(SegformerConfig(num_labels=ADE20K_CLASSES))  # B0 by default
    else:
        model = {"rtmpose": RTMPose}[export.architecture](*export.shape[2:])
    return model, [model]


def seed_and_calibrate(model: nn.Module, parts: list[nn.Module], image: Tensor) -> None:
    def calibrate(layer: nn.Module, inputs: tuple[Tensor]) -> None:
        layer.running_mean, layer.running_var = map(torch.tensor, batch_norm_statistics(inputs[0].numpy()))

    untrained = nn.ModuleList(parts)
    for name, parameter in untrained.named_parameters():
        parameter.copy_(torch.tensor(seeded(name, tuple(parameter.shape))))
    norms = [layer for layer in untrained.modules() if isinstance(layer, nn.BatchNorm2d)]
    hooks = [norm.register_forward_pre_hook(calibrate) for norm in norms]
    if norms:
        model(image)
    for hook in hooks:
        hook.remove()
    if isinstance(model, Rcnn):
        model.calibrate_scores(image)


def save(model: nn.Module, export: Export, image: Tensor, path: str) -> None:
    if isinstance(model, SamDecoder):
        prompts = model.prompts_for(image)
        np.savez(Path(path).with_name("inputs.npz"), **{name: x.numpy() for name, x in prompts.items()})
        names = {"input_names": list(prompts), "output_names": ["masks", "scores"]}
        torch.onnx.export(
            model, (*prompts.values(),), path, dynamo=False, opset_version=export.opset, **names
        )
        return
    outputs = ["simcc_x", "simcc_y"] if export.architecture == "rtmpose" else ["logits"]
    settings = {
        "input_names": ["image"],
        "output_names": model.outputs if isinstance(model, Rcnn) else outputs,
        "opset_version": export.opset,
    }
    axes = {axis: AXIS_NAMES[axis] for axis in export.dynamic_axes}
    if export.exporter == "dynamo":
        # This exporter takes an extent of 1 for a constant, so it is shown a batch of two.
        torch.onnx.export(
            model, (image.repeat(2, 1, 1, 1),), path, dynamo=True, dynamic_shapes=(axes,), **settings
        )
    else:
        torch.onnx.export(model, (image,), path, dynamo=False, dynamic_axes={"image": axes}, **settings)


def main(name: str, input_path: str, model_path: str) -> None:
    export = EXPORTS[name]
    image = torch.tensor(np.load(input_path))
    model, untrained = build(export)
    model.eval().requires_grad_(False)
    seed_and_calibrate(model, untrained, image)
    save(model, export, image, model_path)


if __name__ == "__main__":
    main(*sys.argv[1:])
