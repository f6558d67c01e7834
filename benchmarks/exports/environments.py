"""The Python environments of the frameworks, whose requirements cannot be met in one."""

import shutil
import subprocess
import sys
from pathlib import Path

REQUIREMENTS = Path(__file__).with_name("requirements")
# The requirement files are locked for these versions. Paddle2ONNX 1.0.6 has no wheel beyond 3.10.
PYTHON_VERSIONS = {
    "libraries": "3.11",
    "onnx2tf": "3.12",
    "paddle2": "3.10",
    "paddle3": "3.11",
    "torch": "3.11",
    "ultralytics": "3.11",
}


class SetupError(Exception):
    pass


def pinned_versions(name: str) -> dict[str, str]:
    lines = (REQUIREMENTS / f"{name}.txt").read_text().splitlines()
    return dict(line.split("==") for line in lines if not line.startswith("#"))


def run_step(*command: str | Path) -> None:
    if subprocess.run(command, stdout=sys.stderr, check=False).returncode != 0:
        raise SetupError(f"this command failed: {' '.join(map(str, command))}")


def find_python(version: str, root: Path) -> str:
    """Returns an interpreter of that version, from conda-forge if the machine has none."""
    prefix = root / f"python{version}"
    installed = str(prefix / "bin/python")
    for python in filter(None, map(shutil.which, (sys.executable, f"python{version}", installed))):
        # Asked rather than trusted by name: a version manager's shim may lead nowhere.
        answer = subprocess.run([python, "--version"], capture_output=True, text=True, check=False)
        if answer.stdout.startswith(f"Python {version}."):
            return python
    if not shutil.which("micromamba"):
        raise SetupError(f"Python {version} is needed: put python{version} or micromamba on the PATH")
    print(f"Installing Python {version} from conda-forge in {prefix}", file=sys.stderr)
    run_step("micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", f"python={version}")
    return installed


def prepare(name: str, root: Path) -> Path:
    """Returns the environment's interpreter, after building the environment if it is missing or stale."""
    folder, requirements = root / name, REQUIREMENTS / f"{name}.txt"
    python, stamp = folder / "bin/python", folder / "installed.txt"
    if not (python.exists() and stamp.exists() and stamp.read_text() == requirements.read_text()):
        base = find_python(PYTHON_VERSIONS[name], root)
        print(f"Installing the packages of {requirements} in {folder}", file=sys.stderr)
        run_step(base, "-m", "venv", "--clear", folder)
        # The files are complete. Paddle's own lists would bring trackers, and an OpenCV that needs OpenGL.
        run_step(python, "-m", "pip", "install", "-q", "--no-deps", "--no-compile", "-r", requirements)
        shutil.copyfile(requirements, stamp)
    return python
