"""Builds the wheels, and the archives of the command and the C library, in dist/."""

import argparse
import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from scikit_build_core.build import prepare_metadata_for_build_wheel

ROOT = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ.get("SAMEBIT_CACHE") or "~/.cache/samebit").expanduser().absolute()
# The last has the stable ABI, and so serves every later version too.
PYTHONS = {"3.10": "cp310-cp310", "3.11": "cp311-cp311", "3.12": "cp312-abi3"}


@dataclass(frozen=True)
class System:
    tag: str
    conda_platform: str
    compiler: Sequence[str] = ()  # Packages of conda-forge.

    @property
    def module_name(self) -> str:
        return "_native.pyd" if self.tag == "win_amd64" else "_native.so"


# By CMake preset.
SYSTEMS = {
    "manylinux-x86_64": System(
        "manylinux_2_28_x86_64", "linux-64", ["gxx_impl_linux-64=12", "sysroot_linux-64=2.28"]
    ),
    "manylinux-aarch64": System(
        "manylinux_2_28_aarch64", "linux-aarch64", ["gxx_impl_linux-aarch64=14", "sysroot_linux-aarch64=2.28"]
    ),
    "windows": System("win_amd64", "win-64"),
}


def call(*line: str | Path) -> None:
    """Shows the command's output if it fails, and otherwise only its warnings."""
    done = subprocess.run(line, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode != 0:
        sys.exit(f"{done.stdout}\nerror: {line[0]} exited with {done.returncode}")
    sys.stderr.writelines(each for each in done.stdout.splitlines(True) if each.startswith("warning:"))


def from_conda(name: str, platform: str, packages: Sequence[str]) -> Path:
    """A folder of the cache with these packages, which are fetched once."""
    folder = CACHE / "conda" / name
    stamp = folder / "installed-for-samebit"
    if not stamp.exists() or stamp.read_text() != " ".join(packages):
        if not shutil.which("micromamba"):
            sys.exit(f"error: micromamba is needed, to get {' '.join(packages)} from conda-forge")
        shutil.rmtree(folder, ignore_errors=True)
        call("micromamba", "create", "-qyp", folder, f"--platform={platform}", "-cconda-forge", *packages)
        stamp.write_text(" ".join(packages))
    return folder


def python_for(system: System, version: str) -> Path:
    return from_conda(
        f"{system.conda_platform}-python-{version}", system.conda_platform, [f"python={version}"]
    )


def pack_wheel(module: Path, tag: str, system: System, licences: Path) -> None:
    with tempfile.TemporaryDirectory() as name, contextlib.chdir(ROOT):
        tree = Path(name)
        information = tree / prepare_metadata_for_build_wheel(name)
        (information / "WHEEL").write_text(
            f"Wheel-Version: 1.0\nGenerator: samebit\nRoot-Is-Purelib: false\nTag: {tag}-{system.tag}\n"
        )
        shutil.copytree(licences, information / "licenses", dirs_exist_ok=True)
        for file in metadata.files("nanobind") or []:
            if file.name == "LICENSE":
                (information / "licenses/licences/nanobind.txt").write_text(file.read_text())
            elif file.name == "robin_map.h":  # nanobind bundles it, and its licence is its first comment.
                notice = file.read_text().partition("#ifndef")[0]
                (information / "licenses/licences/robin_map.txt").write_text(notice)
        shutil.copytree(
            ROOT / "python/samebit", tree / "samebit", ignore=shutil.ignore_patterns("__pycache__")
        )
        shutil.copy(module, tree / "samebit" / system.module_name)
        call(sys.executable, "-m", "wheel", "pack", tree, "-d", "dist")


def build(preset: str) -> None:
    system, folder = SYSTEMS[preset], ROOT / "build" / preset
    print(f"==> Building in build/{preset}", file=sys.stderr)
    if system.compiler:
        os.environ["PATH"] += os.pathsep + str(from_conda(preset, "linux-64", system.compiler) / "bin")
    pythons = ";".join(str(python_for(system, version)) for version in PYTHONS)
    nanobind = metadata.distribution("nanobind").locate_file("nanobind")
    call("cmake", "--preset", preset, f"-DSAMEBIT_WHEEL_PYTHONS={pythons}", f"-DSAMEBIT_NANOBIND={nanobind}")
    call("cmake", "--build", "--preset", preset, "--target", "samebit", "samebit_wheel_modules")
    with tempfile.TemporaryDirectory() as name:
        staging = Path(name)
        call("cpack", "--config", folder / "CPackConfig.cmake", "-B", staging)
        shutil.copy(next(staging.glob("samebit-*")), ROOT / "dist")
        call("cmake", "--install", folder, "--prefix", staging / "tree")
        for version, tag in PYTHONS.items():
            pack_wheel(
                folder / f"distribution/{version}.module", tag, system, staging / "tree/share/doc/samebit"
            )


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev wheels", description=__doc__)
    parser.add_argument("systems", nargs="*", metavar="SYSTEM", help=f"{', '.join(SYSTEMS)}; default: all")
    presets = parser.parse_args().systems or list(SYSTEMS)
    if unknown := [preset for preset in presets if preset not in SYSTEMS]:
        parser.error(f"{unknown[0]} is none of {', '.join(SYSTEMS)}")
    (ROOT / "dist").mkdir(exist_ok=True)
    for preset in presets:
        build(preset)
    print(*sorted(path.relative_to(ROOT) for path in (ROOT / "dist").iterdir()), sep="\n")


if __name__ == "__main__":
    main()
