"""Exports one PaddleSeg or PaddleDetection model. Usage: with_paddle.py NAME INPUT.npy MODEL.onnx"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import paddle
import pointrend_patches
from catalogue import EXPORTS, Export
from paddle import nn
from paddleseg import models
from paddleseg.deploy.export import WrappedModel
from seeded_weights import batch_norm_statistics, seeded

CITYSCAPES_CLASSES = 19


class TinyPose(nn.Layer):
    """PP-TinyPose as deployed: returns the heatmaps and the index of each one's peak."""

    def __init__(self) -> None:
        super().__init__()
        # Imported here because only one of the Paddle environments has it.
        from ppdet.modeling import LiteHRNet, TopDownHRNet

        backbone = LiteHRNet("wider_naive", freeze_at=-1, freeze_norm=False, return_idx=[0])
        self.model = TopDownHRNet(width=40, num_joints=17, backbone=backbone)
        self.model.deploy = True

    def forward(self, image: paddle.Tensor) -> list[paddle.Tensor]:
        return list(self.model({"image": image})["keypoint"])


def build(architecture: str) -> nn.Layer:
    if architecture == "pointrend":
        return models.PointRend(CITYSCAPES_CLASSES, models.ResNet50_vd(output_stride=8), [0, 1, 2, 3])
    if architecture == "deeplabv3p":
        backbone = models.ResNet50_vd(output_stride=8, multi_grid=[1, 2, 4])
        return models.DeepLabV3P(CITYSCAPES_CLASSES, backbone, aspp_ratios=[1, 12, 24, 36])
    if architecture == "ppliteseg":
        backbone = models.STDC1()
        return models.PPLiteSeg(
            CITYSCAPES_CLASSES, backbone, arm_out_chs=[32, 64, 128], seg_head_inter_chs=[32, 64, 64]
        )
    return {"tinypose": TinyPose}[architecture]()


def seed_and_calibrate(model: nn.Layer, image: paddle.Tensor) -> None:
    def calibrate(layer: nn.Layer, inputs: tuple[paddle.Tensor]) -> None:
        mean, variance = batch_norm_statistics(inputs[0].numpy())
        layer._mean.set_value(mean)
        layer._variance.set_value(variance)

    for name, parameter in model.named_parameters():
        parameter.set_value(seeded(name, tuple(parameter.shape)))
    hooks = [x.register_forward_pre_hook(calibrate) for x in model.sublayers() if hasattr(x, "_variance")]
    with paddle.no_grad():
        model(image)
    for hook in hooks:
        hook.remove()


def run_tool(name: str, *arguments: object) -> None:
    subprocess.run([Path(sys.executable).with_name(name), *map(str, arguments)], check=True)


def save(model: nn.Layer, export: Export, path: Path) -> None:
    shape = [None if i in export.dynamic_axes else size for i, size in enumerate(export.shape)]
    static = paddle.jit.to_static(model, [paddle.static.InputSpec(shape, "float32", "x")], full_graph=True)
    with tempfile.TemporaryDirectory() as folder:
        paddle.jit.save(static, f"{folder}/model")
        program = "model.json" if Path(folder, "model.json").exists() else "model.pdmodel"
        run_tool(
            "paddle2onnx",
            f"--model_dir={folder}",
            f"--model_filename={program}",
            "--params_filename=model.pdiparams",
            f"--opset_version={export.opset}",
            f"--save_file={path}",
        )
    if export.onnxsim:
        run_tool("onnxsim", path, path)


def main(name: str, input_path: str, model_path: str) -> None:
    export = EXPORTS[name]
    if export.architecture == "pointrend":
        if export.opset == 11:
            pointrend_patches.keep_to_opset_11()
        else:
            pointrend_patches.allow_scalar_extents()
    model = build(export.architecture)
    model.eval()
    seed_and_calibrate(model, paddle.to_tensor(np.load(input_path)))
    if export.argmax:
        model = WrappedModel(model, "argmax")
        model.eval()
    save(model, export, Path(model_path))


if __name__ == "__main__":
    main(*sys.argv[1:])
