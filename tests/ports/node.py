"""Runs the JavaScript package in Node."""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np

import builds
import harness

UNFUSED = "--no-enable-fma3"  # V8 then acts as on a CPU without the instruction.


def package():
    folder = builds.build("web", "samebit_web") / "package"
    harness.require(folder / "fused.wasm", "run ./dev build web samebit_web")
    return folder


def program(name):
    """That of Emscripten's folder in the cache, or else the PATH's."""
    found = shutil.which(name, path=f"{harness.CACHE / 'emscripten/bin'}{os.pathsep}{os.environ['PATH']}")
    return harness.require(found or name, "run ./dev build web samebit_web")


def run(*arguments, **options):
    line = [program("node"), *map(str, arguments)]
    done = subprocess.run(line, capture_output=True, text=True, timeout=harness.TIMEOUT_SECONDS, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def run_models(models, *flags, threads=1, seconds=0):
    """`models` has pairs of a .sbit file and a list of arrays. Returns what run_models.mjs prints."""
    with tempfile.TemporaryDirectory() as name:
        job = {"models": [], "threads": threads, "seconds": seconds}
        for number, (file, arrays) in enumerate(models):
            inputs = []
            for index, array in enumerate(arrays):
                array.tofile(path := f"{name}/{number}-{index}")
                inputs.append({"type": array.dtype.name, "shape": array.shape, "path": path})
            job["models"].append({"file": str(file), "inputs": inputs})
        Path(name, "job.json").write_text(json.dumps(job))
        return json.loads(
            run(*flags, Path(__file__).with_name("run_models.mjs"), package(), f"{name}/job.json")
        )


def noise_for(sbit):
    """The inputs that `samebit bench` makes up. Floats must be float32."""
    arrays = []
    for seed, entry in enumerate(json.loads(harness.samebit("inspect", sbit, "--json").stdout)["inputs"]):
        bits = np.random.RandomState(seed).randint(0, 2**32, entry["shape"], np.uint32)
        noise = {"float32": (bits >> 8).astype(np.float32) * np.float32(2**-23) - 1, "uint8": bits >> 24}
        arrays.append(noise.get(entry["dtype"], np.zeros_like(bits)).astype(entry["dtype"]))
    return arrays
