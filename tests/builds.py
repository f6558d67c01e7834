"""The build folders. Under ./dev test, each program is built when a test first asks for it."""

import contextlib
import functools
import importlib
import json
import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
QEMU_AARCH64 = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"]

# conftest.py replaces this, so that pytest lets a build's progress through.
uncaptured = contextlib.nullcontext


def require(program, remedy):
    """Skips the test without a program, or fails it where SAMEBIT_REQUIRE_TOOLS is set, as ./dev does."""
    if shutil.which(program) is None:
        stop = pytest.fail if os.environ.get("SAMEBIT_REQUIRE_TOOLS") else pytest.skip
        stop(f"{program} is missing; {remedy}")
    return program


def build(preset, target):
    """Brings a CMake target up to date if SAMEBIT_BUILD_ON_DEMAND is set, and returns the build folder."""
    if preset in ("aarch64", "arm32", "windows") and platform.machine() != "x86_64":
        pytest.skip("cross-compiles from x86-64")
    if os.environ.get("SAMEBIT_BUILD_ON_DEMAND") and not _builds(preset, target):
        pytest.fail(f"./dev build {preset} {target} failed", pytrace=False)
    return ROOT / "build" / preset


@functools.cache
def _builds(preset, target):
    with uncaptured():
        return subprocess.run([ROOT / "dev", "build", preset, target]).returncode == 0


def program(preset, name):
    return require(build(preset, name) / "bin" / name, f"run ./dev build {preset} {name}")


def setting(preset, variable):
    """A CMake variable as CMakePresets.json sets it, or None."""
    presets = json.loads((ROOT / "CMakePresets.json").read_text())["configurePresets"]
    (found,) = (entry for entry in presets if entry["name"] == preset)
    value = found.get("cacheVariables", {}).get(variable)
    return setting(found["inherits"], variable) if value is None and "inherits" in found else value


class PackageBuilder:
    """For sys.meta_path. It builds the Python package before that is imported, and finds nothing itself."""

    def find_spec(self, name, path, target=None):
        if name == "samebit":
            build("release", "samebit_python")
            importlib.invalidate_caches()
        return None


def build_package_on_import():
    sys.meta_path.insert(0, PackageBuilder())
