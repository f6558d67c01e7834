"""How closely frames and results agree with OpenCV's and Pillow's, and how long each takes."""

import argparse
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import cv2
import numpy as np
import PIL
from numpy.typing import NDArray
from onnx.helper import make_node
from PIL import Image

import harness
import samebit

Array = NDArray[Any]
Size = tuple[int, int]
SIZES = [(256, 256), (192, 256), (257, 257), (320, 180), (640, 360), (896, 512), (1600, 1100)]


def preprocessor(dtype: str, shape: tuple[int | str, ...], **options: Any) -> samebit.Preprocessor:
    model = harness.make_model([make_node("Identity", ["x"], ["y"])], {"x": (dtype, shape)}, ["y"])
    return samebit.Preprocessor(samebit.InferenceSession(model.SerializeToString()), fit="stretch", **options)


def ours(frame: Array, size: Size, filter: str, format: Any = "rgb") -> Array:
    return preprocessor("uint8", (1, size[1], size[0], 3), filter=filter).prepare(frame, format)[0][0]  # type: ignore[no-any-return]


def to_nv12(rgb: Array) -> Array:
    height, width = rgb.shape[:2]
    planar = cv2.cvtColor(rgb, cv2.COLOR_RGB2YUV_I420)
    return np.vstack([planar[:height], planar[height:].reshape(2, -1).T.reshape(-1, width)])


def pairs(rgb: Array) -> Iterator[tuple[str, Array, Array]]:
    """What is compared, samebit's pixels, and the other library's."""
    nv12 = to_nv12(rgb)
    converted = cv2.cvtColor(nv12, cv2.COLOR_YUV2RGB_NV12)
    own = rgb.shape[1], rgb.shape[0]
    yield "NV12 | OpenCV `COLOR_YUV2RGB_NV12`", ours(nv12, own, "linear", "nv12"), converted
    grey = preprocessor("uint8", (1, "h", "w", 1)).prepare(rgb, "rgb")[0][0, ..., 0]
    yield "Grey | OpenCV `COLOR_RGB2GRAY`", grey, cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    yield 'Grey | Pillow `convert("L")`', grey, np.asarray(Image.fromarray(rgb).convert("L"))
    for size in SIZES:
        grows = [new > old for new, old in zip(size, own, strict=True)]
        way = "enlarging" if all(grows) else "one axis each way" if any(grows) else "shrinking"
        for filter, name, note in [
            ("linear", "INTER_LINEAR", ""),
            ("linear", "INTER_LINEAR_EXACT", ""),
            ("linear", "BILINEAR", f", {way}"),
            ("antialias", "BILINEAR", ""),
            ("area", "INTER_AREA", f", {way}"),
            ("area", "BOX", ""),
            ("nearest", "NEAREST", ""),
            ("nearest", "INTER_NEAREST_EXACT", ""),
            ("nearest", "INTER_NEAREST", ""),
        ]:
            if name.startswith("INTER"):
                library, theirs = "OpenCV", cv2.resize(rgb, size, interpolation=getattr(cv2, name))
            else:
                library, theirs = (
                    "Pillow",
                    np.asarray(Image.fromarray(rgb).resize(size, Image.Resampling[name])),
                )
            yield f"`{filter}` | {library} `{name}`{note}", ours(rgb, size, filter), theirs
        yield (
            "NV12, `linear` | OpenCV, both steps",
            ours(nv12, size, "linear", "nv12"),
            cv2.resize(converted, size),
        )


def report_agreement(pictures: list[Array]) -> None:
    counts: dict[str, Array] = {}
    for picture in pictures:
        for label, found, expected in pairs(
            picture[: picture.shape[0] // 2 * 2, : picture.shape[1] // 2 * 2].copy()
        ):
            counts[label] = counts.get(label, 0) + np.bincount(
                cv2.absdiff(found, expected).ravel(), minlength=256
            )
    print("| samebit | Against | Equal | Largest difference |\n|---|---|---|---|")
    for label, count in sorted(counts.items()):
        print(f"| {label} | {100 * count[0] / count.sum():.2f}% | {count.nonzero()[0].max()} |")


def milliseconds(*calls: Callable[[], object]) -> list[float]:
    """The median of each call, in this thread's own time. The calls take turns."""
    times = np.zeros((31, len(calls)))
    for turn, which in np.ndindex(times.shape):
        start = time.thread_time()
        calls[which]()
        times[turn, which] = time.thread_time() - start
    return list(1000 * np.median(times, 0))


def report_speed(picture: Array, isa: str) -> None:
    rgb = cv2.resize(picture, (1920, 1080))
    nv12, image = to_nv12(rgb), Image.fromarray(rgb)

    def blob(pixels: Array) -> object:
        return cv2.dnn.blobFromImage(pixels, 1 / 127.5, mean=(127.5, 127.5, 127.5))

    def opencv(size: Size, filter: str, format: str) -> object:
        if filter == "antialias":
            return blob(np.asarray(image.resize(size, Image.Resampling.BILINEAR)))
        pixels = cv2.cvtColor(nv12, cv2.COLOR_YUV2RGB_NV12) if format == "nv12" else rgb
        return blob(cv2.resize(pixels, size, interpolation=getattr(cv2, f"INTER_{filter.upper()}")))

    def row(label: str, *calls: Callable[[], object]) -> None:
        print(f"| {label} | {' | '.join(f'{ms:.2f}' for ms in milliseconds(*calls))} |")

    print("\n| 1920×1080 frame | samebit, ms | OpenCV (Pillow for `antialias`), ms |\n|---|---|---|")
    cases: list[tuple[Any, str]] = [
        ("rgb", "linear"),
        ("nv12", "linear"),
        ("rgb", "area"),
        ("rgb", "antialias"),
    ]
    for size in (256, 256), (640, 360):
        for format, filter in cases:
            stage = preprocessor(
                "float32", (1, 3, size[1], size[0]), filter=filter, mean=127.5, std=127.5, isa=isa
            )
            prepare = partial(stage.prepare, nv12 if format == "nv12" else rgb, format)
            row(
                f"{format.upper()} to {size[0]}×{size[1]}, `{filter}`",
                prepare,
                partial(opencv, size, filter, format),
            )

    mapping = samebit.Mapping((1920, 1080), (256, 256), (0, 0, 1920, 1080), (0, 0, 256, 256))
    scores = cv2.resize(
        np.random.default_rng(0).random((4, 4, 21), np.float32), (256, 256), interpolation=cv2.INTER_CUBIC
    )
    mask = scores[..., 0].copy()
    row(
        "Mask from 256×256",
        lambda: samebit.decode_mask(mapping, mask, threshold=0.5),
        lambda: cv2.compare(cv2.resize(mask, (1920, 1080)), np.array(0.5), cv2.CMP_GT),
    )
    row(
        "Labels from 256×256×21",
        lambda: samebit.decode_labels(mapping, scores),
        lambda: cv2.resize(scores, (1920, 1080)).argmax(2),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "pictures", nargs="*", default=[harness.FIGURE / "figure.png"], help="PNG, JPEG or PPM files"
    )
    parser.add_argument("--isa", default="auto", help="for samebit's preprocessor")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    pictures = [samebit.read_image(path) for path in arguments.pictures]
    print(f"OpenCV {cv2.__version__} and Pillow {PIL.__version__}, on one thread\n")
    report_agreement(pictures)
    report_speed(pictures[0], arguments.isa)


if __name__ == "__main__":
    main()
