"""Runs samebit on lavapipe, and on the devices that vulkan_stand_in.cpp makes of it.

With SAMEBIT_DEVICE set, as to "vulkan:1", the tests of bits run on that device instead.
"""

import json
import os
import platform
import subprocess
from pathlib import Path

import numpy as np
import pytest

import builds
import harness
import mesa

LAVAPIPE = Path(f"/usr/share/vulkan/icd.d/lvp_icd.{platform.machine()}.json")
DEVICE = os.environ.get("SAMEBIT_DEVICE", "vulkan")
EDGE_GPU = "minimal discrete"


def manifest():
    return builds.build("release", "vulkan_stand_in") / "vulkan_stand_in.json"


def settings(stand_in=None, validated=False):
    """The environment variables for lavapipe, or for a stand-in."""
    if not LAVAPIPE.exists():
        harness.require(str(LAVAPIPE), "install mesa-vulkan-drivers and vulkan-validationlayers")
    found = {}
    if stand_in is not None:
        found = {"VK_ICD_FILENAMES": str(manifest()), "STAND_IN": stand_in}
    elif "SAMEBIT_DEVICE" not in os.environ:
        found = {"VK_ICD_FILENAMES": str(LAVAPIPE)}
    if validated:
        found |= {
            "VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation",
            "VK_LAYER_ENABLES": "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT",
            "VK_LOADER_DEBUG": "layer",
        }
    return found


def on(stand_in=None, validated=False):
    """A prefix for the harness. A stand-in with the word "new" is made of the newest lavapipe."""
    found, launcher = settings(stand_in, validated), []
    if "new" in (stand_in or "").split():
        if platform.machine() != "x86_64":
            pytest.skip("the newest lavapipe is set up only for x86-64")
        launcher = mesa.launcher("amd64", manifest())
        if found.pop("VK_LAYER_ENABLES", None):
            found["VK_LAYER_VALIDATE_SYNC"] = "1"
    return ["env", *(f"{name}={value}" for name, value in found.items()), *launcher]


def assert_validated(stdout, stderr):
    assert 'Inserted device layer "VK_LAYER_KHRONOS_validation"' in stderr
    assert "Validation" not in stdout, stdout[:4000]


def run_unit_tests(program, stand_in, share, *flags):
    # Without LLVM's optimiser, lavapipe compiles sooner, and these tensors are small.
    quick = {"GALLIVM_PERF": "nopt", "SAMEBIT_SHARE": share} if share else {}
    device = DEVICE if stand_in is None else "vulkan"
    environment = os.environ | {"SAMEBIT_DEVICE": device} | quick
    done = subprocess.run(
        [*on(stand_in, validated=True), builds.program("release", program), *flags],
        env=environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-8000:]
    assert " 0 passed" not in done.stdout
    assert_validated(done.stdout, done.stderr)


def assert_cpu_digest(sbit, tensor, tmp_path, stand_in=None):
    """Returns the kernels that ran on the CPU."""
    np.save(tmp_path / "x.npy", tensor)
    flags = [sbit, "--input", tmp_path / "x.npy", "--json"]
    expected = json.loads(harness.samebit("run", *flags, "-o", tmp_path).stdout)["digest"]
    device = DEVICE if stand_in is None else "vulkan"
    done = harness.samebit(
        "run", *flags, "-o", tmp_path, "--device", device, prefix=on(stand_in, validated=True)
    )
    assert_validated(done.stdout, done.stderr)
    report = json.loads(done.stdout)
    assert report["digest"] == expected
    return report["layers_on_cpu"]
