"""Uses a library as its own examples do. Usage: use_library.py RUNTIME LIBRARY RESULTS.npz FILE...

RUNTIME is "samebit" or "onnxruntime", and `install()` is all that differs. This runs in the library's
environment.
"""

import pickle
import sys
from pathlib import Path

import numpy as np


def use_ultralytics(model, picture):
    from ultralytics import YOLO

    yolo = YOLO(model, task="pose" if "pose" in Path(model).name else "segment")
    # A model that is taken for a static one gets the square of its export instead.
    (found,) = yolo.predict(picture, imgsz=320, rect=True, verbose=False)
    results = {
        "dynamic": yolo.predictor.model.dynamic,
        "boxes": found.boxes.xyxy,
        "scores": found.boxes.conf,
        "labels": [found.names[int(label)] for label in found.boxes.cls],
    }
    return results | ({"masks": found.masks.data} if found.masks else {"keypoints": found.keypoints.data})


def use_rtmlib(model, picture):
    import cv2
    from rtmlib import RTMPose

    image = cv2.imread(picture)
    height, width = image.shape[:2]
    boxes = [[0, 0, width, height], [width // 4, height // 8, width // 2, height]]
    keypoints, scores = RTMPose(model, backend="onnxruntime")(image, boxes)
    return {"keypoints": keypoints, "scores": scores}


def use_rembg(model, picture):
    from PIL import Image
    from rembg import new_session, remove

    session = new_session("u2net_custom", model_path=model)
    return {"cutout": remove(Image.open(picture), session=session)}


def use_rapidocr(picture):
    from rapidocr import RapidOCR

    found = RapidOCR()(picture)  # Its wheel holds the models.
    return {"texts": found.txts, "boxes": found.boxes, "scores": found.scores}


def use_insightface(folder, picture):
    import cv2
    from insightface.app import FaceAnalysis

    analysis = FaceAnalysis(folder)
    analysis.prepare(ctx_id=-1, det_size=(320, 256))  # That context calls set_providers.
    analysis.models["recognition"] = pickle.loads(pickle.dumps(analysis.models["recognition"]))
    faces = analysis.get(cv2.imread(picture))
    fields = ("bbox", "kps", "det_score", "embedding", "landmark_2d_106")
    return {field: [face[field] for face in faces] for field in fields}


def forbid_downloads(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        raise RuntimeError(f"the library reached for the network: {arguments}")


def main(runtime, library, results, *files):
    sys.addaudithook(forbid_downloads)
    if runtime == "samebit":
        import samebit.onnxruntime

        samebit.onnxruntime.install()
    found = globals()[f"use_{library}"](*files)
    is_onnxruntime_loaded = "onnxruntime_pybind11_state" in Path("/proc/self/maps").read_text()
    assert is_onnxruntime_loaded == (runtime == "onnxruntime")
    np.savez(results, **{name: np.asarray(value) for name, value in found.items()})


if __name__ == "__main__":
    main(*sys.argv[1:])
