"""Writes the files of tests/golden/tasks that are missing. Run it with tests on the PYTHONPATH."""

import shutil
import tempfile
from pathlib import Path

import numpy as np

import heads


def crowd(kind):
    head = heads.Head(kind, classes=2, keypoints=3)
    for box, score, class_id in (
        ((4, 20, 24, 44), 0.6, 0),
        ((30, 9, 63, 50), 0.9, 0),
        ((31, 10, 63, 50), 0.8, 0),
        ((9, 30, 50, 60), 0.4, 1),
    ):
        head.add(box, score, class_id)
    return head.model(outputs=head.outputs(fractions=True))


def models():
    random = np.random.default_rng(0)
    anchored = {"boxes": np.float32(random.normal(0, 1, (1, 16, 8)) + [0, 0, 3, 3, 0, 0, 3, -9])}
    anchored["scores"] = np.float32(random.normal(0, 1, (1, 16, 2)))
    boxes = {
        "decoder": "ssd",
        "output": 0,
        "activation": "softmax",
        "background": True,
        "suppression": "blend",
    }
    boxes |= {"anchors": [{"stride": 16, "sizes": [14, 14]}], "variances": [0.1, 0.2], "max_overlap": 0.2}
    keypoints = {"decoder": "rows", "point_size": 2, "names": ["hips", "above"]}
    scores = {"scores": np.float32(random.normal(0, 1, (1, 3, 8, 8)))}
    return {
        "pose": (crowd("pose"), "auto"),
        "segment": (heads.quantized(crowd("segment"), 1 / 64, -3), "auto"),
        "anchors": (
            heads.stand_in(anchored),
            {"std": 255, "min_score": 0.5, "tiles": True, "boxes": boxes, "keypoints": keypoints}
            | {"region": {"centre": "hips", "top": "above"}},
        ),
        "finder": (
            heads.bright_finder(),
            heads.FINDER_TASK | {"region": {"scale": 1.25}},
        ),
        "labels": (heads.stand_in(scores), {"extends": "labels", "std": 255, "fit": "letterbox"}),
        "recurrent": (
            heads.recurrent(),
            heads.RECURRENT_TASK | {"size": 24, "multiple": 8, "fit": "letterbox"},
        ),
    }


if __name__ == "__main__":
    for name, (model, task) in models().items():
        if not (path := Path(__file__).with_name("tasks") / f"{name}.sbit").exists():
            with tempfile.TemporaryDirectory() as folder:
                shutil.copy(heads.with_task(model, task, folder), path)
