"""Runs clang-tidy on every C++ file of a finished Ninja build, but for those that passed before unchanged."""

import argparse
import functools
import hashlib
import json
import re
import shlex
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# Earlier versions spend a third of their time on system headers.
TIDY = "clang-tidy-22" if shutil.which("clang-tidy-22") else "clang-tidy"
# clang-tidy cannot read the compiler's precompiled header. Without it, a missing include shows, too.
PRECOMPILED = re.compile(r" -Winvalid-pch .*-include (?:-Xclang )?(\S+cmake_pch\.hxx)")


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
    settings = output_of(TIDY, "--version").encode() + hash_file(ROOT / ".clang-tidy")
    # The compiler has omp.h. Deprecations are left to it, since Clang finds one in GCC 12's stable_sort.
    extra = [
        "-idirafter",
        output_of("c++", "-print-file-name=include").strip(),
        "-Wno-deprecated-declarations",
    ]

    def check(entry: dict[str, str]) -> bool:
        key = hashlib.sha256(settings + entry["command"].replace(str(ROOT), "").encode())
        # A file that the build leaves out has no known headers, and is checked every time.
        paths = dependencies.get(entry["command"].split(" -o ")[1].split(" -c ")[0], [])
        if paths and (header := PRECOMPILED.search(entry["command"])):
            stem = Path(header[1]).relative_to(build)
            paths = paths + (dependencies.get(f"{stem}.gch") or dependencies[f"{stem}.pch"])
        for path in paths:
            key.update(hash_file(build / path))
        stamp = cache / key.hexdigest()
        if paths and stamp.exists():
            return True
        flags = shlex.split(PRECOMPILED.sub("", entry["command"]).split(" -o ")[0])[1:]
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
