"""Runs the programs of the windows preset under Wine, in a prefix of the tests' own."""

import fcntl
import functools
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import builds
import harness
from distribution import wheels

PREFIX = harness.CACHE / "wine"
# Wine 8 lacks functions that NumPy 2 calls.
PYTHON, PYTHON_PACKAGES = "3.11", ["numpy==1.26.4", "onnxruntime==1.32.0"]


def environment(**settings: str) -> dict[str, str]:
    """Wine takes file names and arguments in the locale's encoding, and would offer to install Mono."""
    own = {
        "WINEPREFIX": str(PREFIX),
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe=",
    }
    return {**os.environ, **own, "LC_ALL": "C.UTF-8", **settings}


@functools.cache
def command() -> str:
    """Wine, once its prefix is made."""
    wine = str(harness.require("wine", "install wine and wine64"))
    PREFIX.mkdir(parents=True, exist_ok=True)
    with open(PREFIX / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        quiet = subprocess.DEVNULL
        subprocess.run([wine, "wineboot"], env=environment(), stdout=quiet, stderr=quiet, check=True)
    return wine


def built(target: str, file: str | None = None) -> Path:
    path = Path(builds.build("windows", target), "bin", file or f"{target}.exe")
    if not path.exists():
        harness.require(str(path), f"run ./dev build windows {target}")
    return path


def path_of(path: Path) -> str:
    """As Windows writes it. Wine's drive Z: is the root."""
    return "Z:" + str(path.absolute()).replace("/", "\\")


def words(*arguments: object) -> list[str]:
    return [command(), *(path_of(word) if isinstance(word, Path) else str(word) for word in arguments)]


def run(*arguments: object, status: int = 0, cwd: Path | None = None, **settings: str) -> tuple[str, str]:
    """A program's output and messages, which must be UTF-8. Each Path is given to it as Windows writes it."""
    line = words(*arguments)
    # Wine's services inherit the streams and outlive the program, so nothing may wait for their ends.
    # Python does not start if its standard error is a file of Linux's.
    reader, writer = os.pipe()
    os.set_blocking(reader, False)
    with tempfile.TemporaryFile() as output, open(reader, "rb") as messages, open(writer, "wb"):
        done = subprocess.run(
            line,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=writer,
            cwd=cwd,
            env=environment(**settings),
            timeout=harness.TIMEOUT_SECONDS,
        )
        output.seek(0)
        printed = output.read().decode(), (messages.read() or b"").decode()
    assert done.returncode == status, f"{line} exited {done.returncode}:\n{printed[0]}{printed[1]}"
    return printed


def python() -> Path:
    """A Python for Windows with ONNX Runtime, which is fetched into the cache once."""
    if shutil.which("micromamba") is None:
        pytest.skip("needs micromamba, to get a Python for Windows from conda-forge")
    name = "-".join(["windows-python", PYTHON, *PYTHON_PACKAGES]).replace("==", "-")
    with open(harness.CACHE / "windows-python.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        folder = wheels.from_conda(name, "win-64", [f"python={PYTHON}"])
        if not (folder / "complete").exists():
            pip = [sys.executable, "-m", "pip", "install", "-qU", "--no-deps", "--only-binary=:all:"]
            target = [
                f"--target={folder}/Lib/site-packages",
                "--platform=win_amd64",
                f"--python-version={PYTHON}",
            ]
            subprocess.run([*pip, *target, *PYTHON_PACKAGES], check=True)
            (folder / "complete").touch()
    return Path(folder, "python.exe")
