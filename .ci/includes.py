"""Fails on an include in the product that points up or goes round in a circle.

The compiler refuses a header of any folder that a target does not use. This finds what it lets through.
"""

import argparse
import graphlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path

PUBLIC = "runtime/include/"
# What the files of a folder must not reach, even through other headers.
OUT_OF_REACH = {
    "kernels/": ("runtime/", "gpu/", "converter/", "tools/", "python/"),
    "runtime/": ("converter/", "tools/", "python/"),
    "runtime/plan/": ("runtime/cpu/", "gpu/"),
    "runtime/cpu/": ("gpu/",),
    "gpu/": ("runtime/cpu/", "converter/", "tools/", "python/"),
    "converter/": ("tools/", "python/"),
    "tools/": ("python/",),
    "python/": (),
}
SUFFIXES = (".cpp", ".hpp", ".h", ".inc", ".comp", ".glsl")


def read_includes(root: Path) -> dict[str, list[str]]:
    """For each file of the product, the names that it includes, as they are written."""
    paths = {path for folder in OUT_OF_REACH for path in (root / folder).rglob("*")}
    return {
        str(path.relative_to(root)): re.findall(r'^\s*#\s*include\s*["<]([^">]+)', path.read_text(), re.M)
        for path in sorted(paths)
        if path.suffix in SUFFIXES
    }


def find_faults(includes: dict[str, list[str]]) -> Iterator[str]:
    graph: dict[str, list[str]] = {file: [] for file in includes}
    for file, names in includes.items():
        for name in names:
            beside = str(Path(file).parent / name)
            # The compiler looks beside the including file first, where no subfolder is hidden from it.
            is_relative = "/" in name and beside in includes
            if is_relative or name.startswith("/") or ".." in Path(name).parts:
                yield f"{file} includes {name}; give the path from the top of the repository"
            graph[file] += [found for found in (beside, name, PUBLIC + name) if found in includes]

    for file, headers in graph.items():
        for header in headers:
            if file.startswith(PUBLIC) and not header.startswith(PUBLIC):
                yield f"{file} is public, but includes the private {header}"
        for folder, forbidden in OUT_OF_REACH.items():
            if file.startswith(folder) and (route := route_out(graph, file, folder, forbidden)):
                yield f"{folder} must not depend on {route[-1]}: {' -> '.join(route)}"

    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        yield f"these include each other in a circle: {' -> '.join(reversed(error.args[1]))}"


def route_out(graph: dict[str, list[str]], file: str, folder: str, forbidden: tuple[str, ...]) -> list[str]:
    """The shortest chain of includes to a forbidden folder that leaves `folder` at once; empty if none."""
    routes, seen = [[file]], {file}
    for route in routes:
        if route[-1].startswith(forbidden):
            return route
        onward = [
            header for header in graph[route[-1]] if header not in seen and not header.startswith(folder)
        ]
        seen.update(onward)
        routes += [[*route, header] for header in onward]
    return []


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path, help="the top of the repository")
    includes = read_includes(parser.parse_args().root)
    if not includes:
        parser.error("found no source file")
    faults = list(find_faults(includes))
    print(*faults, f"{len(faults)} faults in the includes of {len(includes)} files", sep="\n")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
