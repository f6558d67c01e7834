"""Times fitting and decoding a 1080p frame with ten people, in samebit and in OpenCV with NumPy.

The model is a stand-in that only hands out stored outputs, of the shapes of YOLO's at 640x384. samebit's
time includes that copy, and OpenCV's does not. Run it as ./dev bench results.
"""

import argparse
import resource
import statistics
import tempfile
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from precision import print_head, print_row

import harness
import samebit
from heads import Head

Array = NDArray[Any]
WIDTH, HEIGHT, PEOPLE = 640, 384, 10
FRAME = np.random.default_rng(0).integers(0, 256, (1080, 1920, 3), np.uint8)
SCALE, TOP = 3, 12


def crowd(kind: str) -> Head:
    head = Head(kind, WIDTH, HEIGHT, classes=1 if kind == "pose" else 80, coefficients=32)
    for person in range(PEOPLE):
        for echo in range(10):  # Several anchors see each person.
            left = 10 + 62 * person + echo / 4
            head.add((left, 90, left + 55, 310), 0.9 - echo / 50)
    return head


def with_opencv(head: Head, outputs: list[Array]) -> list[Any]:
    """What a careful user writes. Like samebit, it makes each mask only inside its box."""
    small = cv2.resize(FRAME, (WIDTH, HEIGHT - 2 * TOP))
    padded = cv2.copyMakeBorder(small, TOP, TOP, 0, 0, cv2.BORDER_CONSTANT, value=(114,) * 3)
    cv2.dnn.blobFromImage(padded, 1 / 255, swapRB=True)
    rows = outputs[0][0]
    scores = rows[4 : 4 + head.classes].max(0)
    good = np.flatnonzero(scores > 0.25)
    rows, scores = rows[:, good].T, scores[good]
    boxes = np.hstack([rows[:, :2] - rows[:, 2:4] / 2, rows[:, 2:4]])
    classes = rows[:, 4 : 4 + head.classes].argmax(1)
    kept = np.asarray(cv2.dnn.NMSBoxesBatched(boxes, scores, classes, 0.25, 0.7))
    rows, corners = rows[kept], np.hstack([boxes[kept, :2], boxes[kept, :2] + boxes[kept, 2:]])
    in_frame = ((corners - (0, TOP, 0, TOP)) * SCALE).clip(0, (1920, 1080) * 2)
    if head.kind == "pose":
        return list(
            zip(
                in_frame,
                (rows[:, 5:].reshape(len(rows), -1, 3) - (0, TOP, 0)) * (SCALE, SCALE, 1),
                strict=True,
            )
        )
    logits = (rows[:, -32:] @ outputs[1][0].reshape(32, -1)).reshape(len(rows), HEIGHT // 4, WIDTH // 4)
    masks = []
    for cells, (x0, y0, x1, y1), box in zip(
        logits, (corners / 4).astype(int), in_frame.astype(int), strict=True
    ):
        masks.append(cv2.resize(cells[y0 : y1 + 1, x0 : x1 + 1], box[2:] - box[:2]) > 0)
    return list(zip(in_frame, masks, strict=True))


def median_times(*calls: Callable[[], object]) -> list[float]:
    """In milliseconds, from short turns."""
    turns = [[min(timeit.repeat(call, repeat=3, number=1)) for call in calls] for _ in range(100)]
    return [1000 * statistics.median(column) for column in zip(*turns, strict=True)]


def resident_kilobytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() // 1024


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench results", description=__doc__)
    parser.add_argument("--frames", type=int, default=10_000, help="over which to watch the memory")
    frames = parser.parse_args().frames
    cv2.setNumThreads(1)
    print_head("Results", "samebit", "OpenCV and NumPy", f"Memory gained over {frames:,} frames")
    for kind, title in ("pose", "Skeletons"), ("segment", "Masks"):
        head = crowd(kind)
        with tempfile.TemporaryDirectory() as folder:
            sbit = harness.convert(head.model(), folder, "--task", "auto")
            predictor = samebit.Predictor(sbit, threads=1, smooth=True)
        ours, theirs = partial(predictor.predict, FRAME, "bgr"), partial(with_opencv, head, head.outputs())
        if not len(ours()) == len(theirs()) == PEOPLE:
            raise RuntimeError(f"not both sides found {PEOPLE} people")
        times = median_times(ours, theirs)
        before = resident_kilobytes()
        for _ in range(frames):
            ours()
        print_row(title, *(f"{time:.2f}" for time in times), f"{resident_kilobytes() - before} kB")


if __name__ == "__main__":
    main()
