"""Whether conversion and the first run grow in proportion to a graph, in processor time and in memory."""

import argparse
import math
import os
import resource
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from large_graphs import CONVERSION_ONLY, GRAPHS

import harness

SIZES = (2_000, 6_000, 20_000)
# Ten times the nodes may cost twenty times as much, since a larger graph also leaves the caches. Quadratic
# growth has the exponent 2.
LARGEST_EXPONENT = 1.3
# Each command runs up to this often, or for this long, and its best time counts.
REPEATS, REPEAT_SECONDS = 5, 1.0
# These keep a command that has run away from taking the machine with it.
MOST_SECONDS, MOST_BYTES = 60, 4 << 30


class Failed(Exception):
    """A command gave no result."""


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds * 1000:,.0f} ms, {self.megabytes:,.0f} MB"


def restrain() -> None:
    resource.setrlimit(resource.RLIMIT_CPU, (MOST_SECONDS, MOST_SECONDS))
    resource.setrlimit(resource.RLIMIT_AS, (MOST_BYTES, MOST_BYTES))


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure_once(*arguments: str | Path) -> Cost:
    before = children_seconds()
    # GNU time reads the peak, because that of a direct child would start at this process's own.
    done = subprocess.run(
        ["time", "--format=%M", harness.COMMAND, *arguments],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | {"OMP_WAIT_POLICY": "passive"},
        preexec_fn=restrain,
    )
    *messages, kilobytes = done.stderr.splitlines()
    if done.returncode != 0:
        raise Failed(" ".join(messages)[:200])
    return Cost(children_seconds() - before, int(kilobytes) * 1024 / 1e6)


def measure(*arguments: str | Path) -> Cost:
    costs: list[Cost] = []
    while len(costs) < REPEATS and sum(cost.seconds for cost in costs) < REPEAT_SECONDS:
        costs.append(measure_once(*arguments))
    return min(costs, key=lambda cost: cost.seconds)


def exponents(sizes: list[int], costs: list[Cost]) -> tuple[float, float]:
    """Of the time and of the memory, from the smallest graph to the largest."""
    growth = sizes[-1] / sizes[0]
    first, last = costs[0], costs[-1]
    return math.log(last.seconds / first.seconds, growth), math.log(last.megabytes / first.megabytes, growth)


def examine(name: str, sizes: list[int], flags: list[str], folder: Path) -> bool:
    """Prints a row for each stage, and returns whether all grow in proportion."""
    source, converted = folder / "model.onnx", folder / "model.sbit"
    stages: dict[str, list[Cost]] = {"Conversion": []}
    if name not in CONVERSION_ONLY:
        stages["First run"] = []
    failure = ""
    try:
        for size in sizes:
            source.write_bytes(GRAPHS[name](size).SerializeToString())
            stages["Conversion"].append(measure("convert", source, "-o", converted, *flags))
            if "First run" in stages:
                stages["First run"].append(measure("bench", converted, "--seconds", "0", "--threads", "2"))
    except Failed as error:
        failure = f"**failed**: {error}"
    passed = not failure
    for stage, costs in stages.items():
        verdict = failure
        if len(costs) == len(sizes):
            time, memory = exponents(sizes, costs)
            verdict = f"{time:.2f}, {memory:.2f}"
            if max(time, memory) > LARGEST_EXPONENT:
                verdict += ": **out of proportion**"
                passed = False
        cells = [*map(str, costs), *[""] * (len(sizes) - len(costs))]
        print("|", " | ".join([name, stage, *cells, verdict]), "|", flush=True)
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench scaling", description=__doc__)
    parser.add_argument("graphs", nargs="*", metavar="GRAPH", help=f"by default all: {', '.join(GRAPHS)}")
    parser.add_argument("--nodes", type=int, nargs="+", default=SIZES, metavar="N", help="two sizes or more")
    parser.add_argument("--precision", default="fp32", choices=["fp32", "fp16", "fp16-math"])
    parser.add_argument("--no-optimize", action="store_true", help="leave out the graph passes")
    arguments = parser.parse_args()
    sizes = sorted(set(arguments.nodes))
    if len(sizes) < 2 or sizes[0] < 10:
        parser.error("--nodes takes two sizes or more, each of at least 10")
    if unknown := [name for name in arguments.graphs if name not in GRAPHS]:
        parser.error(f'there is no graph "{unknown[0]}"; there are {", ".join(GRAPHS)}')
    flags = ["--precision", arguments.precision] + ["--no-optimize"] * arguments.no_optimize

    heads = ["Graph", "Stage", *(f"{size:,} nodes" for size in sizes), "Exponents of time, memory"]
    print("|", " | ".join(heads), "|\n" + "|---" * len(heads) + "|")
    with tempfile.TemporaryDirectory() as folder:
        passed = [examine(name, sizes, flags, Path(folder)) for name in arguments.graphs or GRAPHS]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
