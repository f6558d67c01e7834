"""Runs clang-tidy on every C++ file of a finished Ninja build, but for those that passed before unchanged."""

import argparse
import functools
import hashlib
import json
import shlex
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# Earlier versions spend a third of their time on system headers, and cannot read GCC's omp.h.
TIDY = "clang-tidy-22" if shutil.which("clang-tidy-22") else "clang-tidy"


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def read_dependencies(build: Path) -> dict[str, list[str]]:
    """For each object file, every file that its compiler read."""
    records = (
        record.split("\n    ") for record in output_of("ninja", "-C", build, "-t", "deps").split("\n\n")
    )
    return {record[0].split(": #deps")[0]: record[1:] for record in records}


@functools.cache
def hash_file(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest()


def split_command(command: str, build: Path) -> tuple[list[str], list[str]]:
    """The flags of a compile command, and what Ninja calls its object file and its precompiled header.

    clang-tidy cannot read that header, so the flags leave it out. A missing include then shows, too.
    """
    words = shlex.split(command)[1:]
    flags, products = words[: words.index("-o")], [words[words.index("-o") + 1]]
    if "-Winvalid-pch" in flags:
        header = Path(flags[-1]).resolve().relative_to(build)
        products.append(f"{header}.pch" if "-include-pch" in flags else f"{header}.gch")
        flags = flags[: flags.index("-Winvalid-pch")]
    return flags, products


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--cache", type=Path, required=True, help="the folder that records passes")
    parser.add_argument("--jobs", type=int, default=1)
    arguments = parser.parse_args()
    build: Path = arguments.build.resolve()
    cache: Path = arguments.cache
    cache.mkdir(parents=True, exist_ok=True)
    dependencies = read_dependencies(build)
    # The compiler has omp.h. Deprecations are left to it, since Clang finds one in GCC 12's stable_sort.
    extra = [
        "-idirafter",
        output_of("c++", "-print-file-name=include").strip(),
        "-Wno-deprecated-declarations",
    ]
    settings = (output_of(TIDY, "--version") + shlex.join(extra)).encode() + hash_file(ROOT / ".clang-tidy")

    def check(entry: dict[str, str]) -> bool:
        key = hashlib.sha256(settings + entry["command"].replace(str(ROOT), "").encode())
        flags, products = split_command(entry["command"], build)
        # A file that the build leaves out has no known headers, and is checked every time.
        is_built = products[0] in dependencies
        paths = [path for product in products for path in dependencies[product]] if is_built else []
        for path in paths:
            key.update(hash_file(build / path))
        stamp = cache / key.hexdigest()
        if paths and stamp.exists():
            return True
        command = [TIDY, "--quiet", entry["file"], "--", *flags, *extra]
        done = subprocess.run(command, cwd=build, capture_output=True, text=True, check=False)
        if done.returncode == 0:
            stamp.touch()
        else:
            print(done.stdout or done.stderr, flush=True)
        return done.returncode == 0

    entries = json.loads((build / "compile_commands.json").read_text())
    own = [entry for entry in entries if is_own(Path(entry["file"]).resolve())]
    if not own:
        parser.error(f"{build} compiles no file of {ROOT}")
    with ThreadPoolExecutor(arguments.jobs) as pool:
        failures = list(pool.map(check, own)).count(False)
    print(f"clang-tidy has findings in {failures} of {len(own)} files")
    return 1 if failures else 0


def is_own(source: Path) -> bool:
    return (
        source.is_relative_to(ROOT) and "site-packages" not in source.parts and "cmake_pch" not in source.name
    )


if __name__ == "__main__":
    sys.exit(main())
