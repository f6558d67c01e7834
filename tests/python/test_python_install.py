"""The package installs as users install it, and then works in a clean environment outside the checkout."""

import os
import subprocess
import sys

import numpy as np
import pytest

import harness

SCRIPT = """
import importlib.resources, sys, numpy, samebit
assert samebit.__file__.startswith(sys.prefix)
assert all((importlib.resources.files(samebit) / name).is_file() for name in ("py.typed", "_native.pyi"))
samebit.convert(sys.argv[1], "python.sbit")
session = samebit.InferenceSession("python.sbit")
assert samebit.validate(sys.argv[1], model="python.sbit").verdict == "matches"
numpy.save("mask.npy", session.run(["mask"], {"image": numpy.ones((1, 3, 32, 32), "float32")})[0])
"""


@pytest.mark.parametrize("route", ["wheel", pytest.param("git", marks=pytest.mark.thorough)])
def test_installed_package_converts_runs_and_validates(route, figure, tmp_path):
    environment = {
        name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "SAMEBIT_PYTHON")
    }
    # With the release preset's settings, ccache has nearly every object already.
    environment |= {
        "CMAKE_CXX_COMPILER_LAUNCHER": harness.require("ccache", "run ./dev test"),
        "CXX": os.environ.get("CXX", "c++"),
        "SKBUILD_CMAKE_DEFINE": "SAMEBIT_WERROR=ON",
    }

    def call(*line, **more):
        done = subprocess.run(line, cwd=tmp_path, env=environment | more, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    programs = tmp_path / "environment/bin"
    call(sys.executable, "-m", "venv", programs.parent)
    if route == "wheel":
        call(programs / "pip", "wheel", "--no-deps", harness.ROOT)
        call(programs / "pip", "install", *tmp_path.glob("samebit-*.whl"))
    else:
        source = f"git+{harness.ROOT.as_uri()}"
        call(programs / "pip", "install", source, TMPDIR=str(tmp_path), CCACHE_BASEDIR=str(tmp_path))

    model, picture = harness.FIGURE / "figure.onnx", harness.FIGURE / "figure.png"
    call(programs / "samebit", "convert", model, "-o", "command.sbit")
    printed = call(programs / "samebit", "run", figure, "--input", picture, "-o", "out")
    assert harness.run(figure, [picture]).digest in printed
    validation = [programs / "samebit", "validate", model, "--model", figure, "--input", picture]
    refused = subprocess.run(validation, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert refused.returncode == 2 and "pip install onnxruntime" in refused.stderr
    call(programs / "pip", "install", "onnxruntime")
    assert "Verdict: matches" in call(*validation)
    call(programs / "python", "-c", SCRIPT, model)
    assert (tmp_path / "python.sbit").read_bytes() == (tmp_path / "command.sbit").read_bytes()
    mask = harness.run(figure, [np.ones((1, 3, 32, 32), "float32")]).outputs["mask"]
    assert np.load(tmp_path / "mask.npy").tobytes() == mask.tobytes()
