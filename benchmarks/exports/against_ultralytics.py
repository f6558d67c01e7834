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
from ultralytics import YOLO
from with_ultralytics import seed

SIZE = 320
KINDS = {"pose": "pose", "seg": "segment"}
FORMS: dict[str, tuple[str, dict[str, Any]]] = {
    "static": ("yolo11n", {}),
    "dynamic": ("yolo11n", {"dynamic": True}),
    "suppression": ("yolo11n", {"nms": True}),
    "end_to_end": ("yolo26n", {"nms": False}),
}


def export(kind: str, form: str, folder: Path, picture: Path) -> Path:
    architecture, options = FORMS[form]
    model = YOLO(f"{architecture}-{kind}.yaml")
    pixels = cv2.resize(cv2.imread(str(picture)), (SIZE, SIZE))[..., ::-1].transpose(2, 0, 1)
    seed(model.model, torch.tensor(pixels[np.newaxis] / 255, dtype=torch.float32))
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
