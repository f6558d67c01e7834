"""Exports well-known architectures with their own frameworks, into $SAMEBIT_CACHE/exports/NAME."""

import argparse
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import environments
import numpy as np
import onnx
import soundness
from catalogue import EXPORTS, PARTLY_TRAINED, TRAINED_WEIGHTS, Export, Shape
from numpy.typing import NDArray
from picture import draw_picture

MEAN = [123.675, 116.28, 103.53]  # ImageNet's, which the trained weights expect
STD = [58.395, 57.12, 57.375]
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
OFFLINE = {"YOLO_OFFLINE": "1", "YOLO_AUTOINSTALL": "0"}
RECORDED_PACKAGES = (
    *("paddlepaddle", "paddleseg", "paddledet", "paddle2onnx", "onnxsim"),
    *("torch", "onnxscript", "timm", "transformers", "segmentation_models_pytorch"),
    *("torchvision", "ultralytics"),
)


class ExporterError(Exception):
    pass


def normalisation(export: Export) -> tuple[list[float], list[float]]:
    return ([0] * 3, [255] * 3) if export.environment == "ultralytics" else (MEAN, STD)


def input_tensor(export: Export, shape: Shape) -> NDArray[np.float32]:
    batch, _, height, width = shape
    mean, std = normalisation(export)
    image = (np.array(draw_picture(width, height)) - mean) / std
    return np.stack([image.transpose(2, 0, 1)] * batch).astype(np.float32, order="C")


def describe_weights(export: Export) -> str:
    seeded = "seeded, with batch-norm statistics calibrated on input.png"
    if export.architecture not in TRAINED_WEIGHTS:
        return seeded
    trained = f"trained ({TRAINED_WEIGHTS[export.architecture]})"
    return f"encoder {trained}; decoder {seeded}" if export.architecture in PARTLY_TRAINED else trained


def describe(export: Export, model: onnx.ModelProto) -> dict[str, object]:
    versions = environments.pinned_versions(export.environment)
    info: dict[str, object] = {
        "architecture": export.architecture,
        "benchmark": False,
        "input": {
            "name": model.graph.input[0].name,
            "shape": export.shape,
            "layout": "NCHW",
            "channel_order": "RGB",
            "mean": normalisation(export)[0],
            "std": normalisation(export)[1],
        },
        "other_shapes": export.other_shapes,
        "opset": next(entry.version for entry in model.opset_import if entry.domain == ""),
        "exporter": export.exporter + (", then onnxsim" if export.onnxsim else ""),
        "versions": {name: versions[name] for name in RECORDED_PACKAGES if name in versions},
        "weights": describe_weights(export),
    }
    if export.opset not in (None, info["opset"]):
        raise ExporterError(f"the exporter wrote opset {info['opset']} when asked for {export.opset}")
    if export.architecture == "pointrend":
        # The first TopK takes each pixel's two best classes from the coarse logits, and the second picks
        # pixels by the gap between them. Later ones already depend on that pick.
        info["before_pick"] = [node.input[0] for node in model.graph.node if node.op_type == "TopK"][:2]
    return info


def run_exporter(export: Export, python: Path, model: Path) -> None:
    script = Path(__file__).with_name(f"with_{export.environment.rstrip('23')}.py")
    tensor, log = model.with_name("input.npy"), model.with_name("export.log")
    np.save(tensor, input_tensor(export, export.shape))
    with log.open("w") as file:
        command = [str(part) for part in (python, script, export.name, tensor, model)]
        settings = ONE_THREAD | OFFLINE | {"YOLO_CONFIG_DIR": str(python.parents[1])}
        status = subprocess.call(command, stdout=file, stderr=file, env=os.environ | settings)
    tensor.unlink()
    if status != 0 or not model.exists():  # Paddle2ONNX 1.0.6 exits with 0 even when it fails.
        raise ExporterError(f"the exporter failed; see {log}")


def write_inputs(export: Export, folder: Path, name: str) -> list[dict[str, NDArray[np.float32]]]:
    """Writes inputs.npz, unless the exporter has, and blank.npz for a detector. Returns all the inputs."""
    if (folder / "inputs.npz").exists():
        return [dict(np.load(folder / "inputs.npz"))]
    inputs = [{name: input_tensor(export, shape)} for shape in (export.shape, *export.other_shapes)]
    np.savez(folder / "inputs.npz", allow_pickle=False, **inputs[0])
    if export.detects:
        mean, std = (np.reshape(numbers, (3, 1, 1)) for numbers in normalisation(export))
        grey = np.broadcast_to((np.reshape(MEAN, (3, 1, 1)) - mean) / std, export.shape).astype(np.float32)
        np.savez(folder / "blank.npz", allow_pickle=False, **{name: grey})
    return inputs


def make(export: Export, cache: Path) -> None:
    """Makes the export out of sight and then moves it, so that a folder in exports/ is always whole."""
    python = environments.prepare(export.environment, cache / "environments")
    folder = cache / "unfinished-exports" / export.name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    model = folder / "model.onnx"
    run_exporter(export, python, model)
    outline = onnx.load(model, load_external_data=False)
    info = describe(export, outline)
    inputs = write_inputs(export, folder, outline.graph.input[0].name)
    if export.detects:
        soundness.check_detector(model, inputs[0], dict(np.load(folder / "blank.npz")))
    else:
        soundness.check(model, inputs)
    draw_picture(export.shape[3], export.shape[2]).save(folder / "input.png")
    (folder / "info.json").write_text(json.dumps(info, indent=1) + "\n")
    (cache / "exports").mkdir(exist_ok=True)
    folder.rename(cache / "exports" / export.name)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"The exports are: {', '.join(EXPORTS)}.")
    parser.add_argument("names", nargs="*", metavar="NAME", help="the exports to make (default: all)")
    names = parser.parse_args().names or list(EXPORTS)
    if unknown := [name for name in names if name not in EXPORTS]:
        parser.error(f"no export is named {', '.join(unknown)}; choose from {', '.join(EXPORTS)}")
    cache = Path(os.environ.get("SAMEBIT_CACHE") or "~/.cache/samebit").expanduser().absolute()
    status = 0
    for name in names:
        try:
            if not (cache / "exports" / name).exists():
                print(f"Exporting {name}", file=sys.stderr)
                make(EXPORTS[name], cache)
            print(cache / "exports" / name, flush=True)
        except (environments.SetupError, ExporterError, soundness.UnsoundExportError) as error:
            print(f"error: {name}: {error}", file=sys.stderr)
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
