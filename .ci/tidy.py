"""Runs clang-tidy on every unit of a finished Ninja build, but for those that passed before unchanged."""

import argparse
import functools
import hashlib
import json
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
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
    """The same in every checkout, though a unity unit names its files by their whole paths."""
    return hashlib.sha256(path.read_bytes().replace(bytes(ROOT), b"")).digest()


def join_sources(unit: Path) -> list[tuple[str, str]]:
    """The lines of all source files of a unit, each with its place as FILE:LINE.

    Clang gives some warnings only in the file that it is given, so a unity unit's includes will not do.
    """
    is_unity = unit.parent.name == "Unity"
    sources = re.findall(r'#include "(.*)"', unit.read_text()) if is_unity else [str(unit)]
    lines = []
    for source in sources:
        # After a line that touches a macro, the check for duplicate includes starts afresh.
        text = ["#undef SAMEBIT_NEXT_FILE", *Path(source).read_text().splitlines()]
        lines += [(line, f"{source}:{number}") for number, line in enumerate(text)]
    return lines


def find_faults(unit: Path, flags: list[str], build: Path) -> str:
    """What clang-tidy says of a unit that fails, with the places in the source files."""
    lines = join_sources(unit)
    # The joined file lies elsewhere than the sources, which may include their neighbours by bare names.
    flags = flags + sorted({f"-iquote{Path(place).parent}" for _, place in lines})
    with tempfile.NamedTemporaryFile("w", suffix=".cpp") as joined:
        joined.writelines(f"{line}\n" for line, _ in lines)
        joined.flush()
        command = [TIDY, "--quiet", f"--config-file={ROOT / '.clang-tidy'}", joined.name, "--", *flags]
        done = subprocess.run(command, cwd=build, capture_output=True, text=True, check=False)
    if done.returncode == 0:
        return ""
    report = done.stdout or done.stderr or f"clang-tidy exited with {done.returncode} on {unit}"
    return re.sub(rf"{re.escape(joined.name)}:(\d+)", lambda place: lines[int(place[1]) - 1][1], report)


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
        "-Wno-unknown-warning-option",  # The flags are GCC's.
    ]
    settings = (
        output_of(TIDY, "--version").encode() + hash_file(ROOT / ".clang-tidy") + hash_file(Path(__file__))
    )

    def check(entry: dict[str, str]) -> bool:
        key = hashlib.sha256(settings + entry["command"].replace(str(ROOT), "").encode())
        words = shlex.split(entry["command"])[1:]
        flags, product = words[: words.index("-o")], words[words.index("-o") + 1]
        # A unit that the build leaves out has no known headers, and is checked every time.
        paths = dependencies.get(product, [])
        for path in paths:
            key.update(hash_file(build / path))
        stamp = cache / key.hexdigest()
        if paths and stamp.exists():
            return True
        if faults := find_faults(Path(entry["file"]), flags + extra, build):
            print(faults, flush=True)
        else:
            stamp.touch()
        return not faults

    entries = json.loads((build / "compile_commands.json").read_text())
    own = [entry for entry in entries if "site-packages" not in Path(entry["file"]).parts]
    if not own:
        parser.error(f"{build} compiles nothing")
    with ThreadPoolExecutor(arguments.jobs) as pool:
        failures = list(pool.map(check, own)).count(False)
    print(f"clang-tidy has findings in {failures} of {len(own)} units")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
