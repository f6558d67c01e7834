"""The forms in which the models are compiled."""

import functools
from pathlib import Path

import numpy as np

import harness
from cases import Model

# A tuned form is what `tune --target gpu-emulated` writes if its budget binds no layer.
FORMS = ("fp32", "fp16", "fp16-math", "int8", "tuned-fp16", "tuned-int8")


@functools.cache
def convert(model_file: Path, sample: Path, form: str) -> Path:
    result = sample.with_suffix(f".{form}.sbit")
    shape = ",".join(map(str, np.load(sample).shape))
    command = ["convert", "--precision", form, *(["--calibrate", str(sample)] if form == "int8" else [])]
    if form.startswith("tuned-"):
        command = ["tune", "--target", "gpu-emulated", "--lowest", form.removeprefix("tuned-")]
        command += ["--input", str(sample), "--max-error", "1000"]
    harness.samebit(command[0], model_file, *command[1:], "--input-shape", shape, "-o", result)
    return result


def file_of(model: Model, form: str, folder: Path) -> Path:
    sample = folder / f"{model.name}.npy"
    if not sample.exists():
        np.save(sample, model.tensor)
    return convert(model.onnx, sample, form)
