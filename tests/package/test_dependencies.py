"""A build from source says all that it lacks at once."""

import re
import subprocess
from pathlib import Path

import pytest

from builds import ROOT

pytestmark = pytest.mark.without_command

RUNTIME = {"libxsimd-dev", "libxxhash-dev", "libflatbuffers-dev"}
COMMAND = {"libprotozero-dev", "libcli11-dev", "libstb-dev", "nlohmann-json3-dev"}
FILES = {"libjpeg-dev", "libpng-dev", "libzip-dev", "libwebp-dev"}


@pytest.mark.parametrize(
    ("preset", "packages"),
    [
        ("runtime", RUNTIME),
        ("release", RUNTIME | COMMAND | FILES | {"libvulkan-dev", "spirv-headers", "doctest-dev"}),
    ],
    ids=["runtime", "release"],
)
def test_every_missing_package_is_named(preset: str, packages: set[str], tmp_path: Path) -> None:
    """CMake looks for headers and libraries only in an empty folder."""
    hidden = [f"-DCMAKE_FIND_ROOT_PATH_MODE_{kind}=ONLY" for kind in ("INCLUDE", "LIBRARY", "PACKAGE")]
    line = [
        "cmake",
        "--preset",
        preset,
        "-B",
        f"{tmp_path}/build",
        f"-DCMAKE_FIND_ROOT_PATH={tmp_path}/empty",
    ]
    done = subprocess.run([*line, *hidden], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode != 0
    assert done.stderr.count("CMake Error") == 1, done.stderr
    (named,) = re.findall(r"sudo apt-get install (.*)", done.stderr)
    assert set(named.split()) == packages
    assert packages <= set(re.findall(r"[\w-]+", (ROOT / "dev").read_text()))
