"""Holds samebit's decoders to Ultralytics' own. Usage: against_ultralytics.py SAMEBIT FOLDER PICTURE...

It exports stock models with seeded weights into FOLDER, runs each with samebit, and gives the very same
outputs to Ultralytics' post-processing. It writes how far the instances are apart to FOLDER/found.json.
"""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from pycocotools import mask as coco_masks
from seeded_weights import batch_norm_statistics, seeded
from ultralytics import YOLO

SIZE = 320
KINDS = {"pose": "pose", "seg": "segment"}
FORMS: dict[str, tuple[str, dict[str, Any]]] = {
    "static": ("yolo11n", {}),
    "dynamic": ("yolo11n", {"dynamic": True}),
    "suppression": ("yolo11n", {"nms": True}),
    "end_to_end": ("yolo26n", {"nms": False}),
}
FOUND_SHARE = 0.02  # Of the anchors, on the first picture.


def seed(model: Any, picture: Path) -> None:
    """Gives it weights that keep every layer alive, and scores of which a few are high."""
    pixels = cv2.resize(cv2.imread(str(picture)), (SIZE, SIZE))[..., ::-1].transpose(2, 0, 1)
    image = torch.tensor(pixels[np.newaxis] / 255, dtype=torch.float32)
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


def export(kind: str, form: str, folder: Path, picture: Path) -> Path:
    architecture, options = FORMS[form]
    model = YOLO(f"{architecture}-{kind}.yaml")
    seed(model.model, picture)
    model.model.pt_path = str(folder / f"{kind}_{form}.pt")
    return Path(model.export(format="onnx", imgsz=SIZE, **options))


def their_results(onnx: Path, kind: str, picture: Path, outputs: list[Any]) -> Any:
    model, image = YOLO(onnx, task=KINDS[kind]), cv2.imread(str(picture))
    model.predict(image, imgsz=SIZE, retina_masks=True, verbose=False)
    tensors = [torch.tensor(output) for output in outputs]
    given = tensors if len(tensors) > 1 else tensors[0]
    return model.predictor.postprocess(given, model.predictor.preprocess([image]), [image])[0]


def compare(ours: list[Any], theirs: Any) -> dict[str, Any]:
    found: dict[str, Any] = {
        "ours": len(ours),
        "theirs": len(theirs),
        "distances": [],
        "ious": [],
        "labels": True,
    }
    for index, instance in enumerate(ours if len(ours) == len(theirs) else []):
        found["labels"] &= instance["label"] == theirs.names[int(theirs.boxes.cls[index])]
        differences = [np.subtract(instance["box"], theirs.boxes.xyxy[index].numpy())]
        if theirs.keypoints is not None:
            differences.append(np.subtract(instance["keypoints"], theirs.keypoints.data[index].numpy()))
        found["distances"].append(max(float(np.abs(each).max()) for each in differences))
        if theirs.masks is not None:
            own, wanted = coco_masks.decode(instance["mask"]) > 0, theirs.masks.data[index].numpy() > 0
            found["ious"].append(float((own & wanted).sum() / (own | wanted).sum()))
    return found


def main(samebit: str, folder: Path, pictures: list[Path]) -> None:
    def call(*arguments: object) -> str:
        return subprocess.check_output([samebit, *map(str, arguments)], text=True)

    found = {}
    for kind in KINDS:
        for form in FORMS:
            onnx = export(kind, form, folder, pictures[0])
            sbit = onnx.with_suffix(".sbit")
            call("convert", onnx, "--task", "auto", "-o", sbit)
            for picture in pictures:
                flags = ["-o", folder / "outputs", "--results", folder / "results.json", "--json"]
                run = json.loads(call("run", sbit, "--input", picture, *flags))
                outputs = [np.load(output["file"]) for output in run["outputs"]]
                theirs = their_results(onnx, kind, picture, outputs)
                found[f"{kind} {form} {picture.name}"] = compare(run["instances"], theirs)
    (folder / "found.json").write_text(json.dumps(found))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), [Path(picture) for picture in sys.argv[3:]])
