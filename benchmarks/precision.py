"""Prints the figures of docs/precision.md and docs/reference/fp16.md, for the models in SAMEBIT_MODELS.

PYTHONPATH=tests python benchmarks/precision.py [--blocks] [NAME...]
"""

import argparse
import json
import os
import statistics
import tempfile
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

import harness

BLOCKS = (8, 16, 32, 64, 128, 65535)
ROUNDS = 5


class Model:
    """A model folder, with its input and its fp32 file in `scratch`."""

    def __init__(self, folder: Any, scratch: Path) -> None:
        self.folder, self.scratch = folder, scratch
        self.input = scratch / "input.npy"
        np.save(self.input, folder.tensor())
        self.fp32 = self.convert("fp32")
        self.reference = harness.run(self.fp32, [self.input]).arrays

    def convert(self, name: str, *flags: object) -> Path:
        path = self.scratch / f"{name}.sbit"
        harness.samebit("convert", self.folder.onnx, "-o", path, *flags)
        return path

    def pairs(self, sbit: Path) -> Iterable[tuple[Any, Any]]:
        return zip(harness.run(sbit, [self.input]).arrays, self.reference, strict=True)

    def error(self, sbit: Path) -> float:
        return max(float(harness.error(actual, expected)) for actual, expected in self.pairs(sbit))

    def deviation(self, sbit: Path) -> float:
        """The relative RMS difference, which is steadier than the largest."""
        return max(
            float(np.linalg.norm(a - b) / np.linalg.norm(b)) for a, b in self.pairs(sbit) if b.size > 1
        )

    def bench(self, files: Sequence[Path], seconds: float, *more: str) -> list[dict[str, float]]:
        """The files take turns, so that a busy spell slows them all."""
        flags = ["--input", self.input, "--threads", 1, "--seconds", seconds / ROUNDS, "--json", *more]
        rounds = [
            [json.loads(harness.samebit("bench", f, *flags).stdout) for f in files] for _ in range(ROUNDS)
        ]
        return [min(reports, key=lambda report: report["median_ms"]) for reports in zip(*rounds, strict=True)]


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_head(*cells: object) -> None:
    print_row(*cells)
    print("|---" * len(cells) + "|")


def print_tuning(models: Iterable[Model], seconds: float) -> None:
    print_head(
        "Model",
        "fp16 error",
        "fp16 arena",
        "fp16 speed",
        "Tuned error",
        "Layers in fp32",
        "Tuned size",
        "Tuned speed",
        "Tuning time",
    )
    speeds = []
    for model in models:
        half, tuned = model.convert("fp16", "--precision", "fp16"), model.scratch / "tuned.sbit"
        start = time.monotonic()
        done = harness.samebit("tune", model.folder.onnx, "--input", model.input, "-o", tuned, "--json")
        elapsed, report = time.monotonic() - start, json.loads(done.stdout)
        wide, narrow, mixed = model.bench([model.fp32, half, tuned], seconds)
        speeds.append([wide["median_ms"] / other["median_ms"] for other in (narrow, mixed)])
        print_row(
            model.folder.name,
            f"{model.error(half):.1e}",
            f"{narrow['arena_bytes'] / wide['arena_bytes']:.0%}",
            f"{speeds[-1][0]:.2f}×",
            f"{model.error(tuned):.1e}",
            f"{report['layer_counts'].get('fp32', 0)} of {sum(report['layer_counts'].values())}",
            f"{report['bytes'] / report['fp32_bytes']:.0%}",
            f"{speeds[-1][1]:.2f}×",
            f"{elapsed:.1f} s",
        )
    means = [f"{statistics.geometric_mean(column):.2f}×" for column in zip(*speeds, strict=True)]
    print_row("Geometric mean", "", "", means[0], "", "", "", means[1], "")


def print_blocks(models: Iterable[Model]) -> None:
    print_head("Model", *BLOCKS, "Default")
    rows = []
    for model in models:
        base = model.deviation(model.convert("fp16", "--precision", "fp16"))
        plan, row = model.scratch / "plan.json", []
        for block in BLOCKS:
            plan.write_text(json.dumps({"converter": 3, "default": "fp16-math", "block": block}))
            row.append(model.deviation(model.convert("math", "--plan", plan)) / base)
        row.append(model.deviation(model.convert("math", "--precision", "fp16-math")) / base)
        rows.append(row)
        print_row(model.folder.name, *(f"{ratio:.2f}" for ratio in row))
    print_row(
        "Geometric mean", *(f"{statistics.geometric_mean(column):.2f}" for column in zip(*rows, strict=True))
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "names", nargs="*", help="parts of the names of the models; default: the benchmark set"
    )
    parser.add_argument(
        "--blocks", action="store_true", help="fp16-math's error over fp16's, by block length"
    )
    parser.add_argument("--seconds", type=float, default=1, help="to time each file for")
    arguments = parser.parse_args()
    root = Path(
        os.environ.get("SAMEBIT_MODELS") or parser.error("set SAMEBIT_MODELS; see docs/development.md")
    )
    folders = [harness.ModelFolder(info.parent) for info in sorted(root.glob("*/info.json"))]
    if arguments.names:
        folders = [folder for folder in folders if any(name in folder.name for name in arguments.names)]
    else:
        folders = [folder for folder in folders if folder.info["benchmark"]]
    if not folders:
        parser.error(f"{root} has no such model")
    with tempfile.TemporaryDirectory() as scratch:
        models = (Model(folder, Path(scratch)) for folder in folders)
        if arguments.blocks:
            print_blocks(models)
        else:
            print_tuning(models, arguments.seconds)


if __name__ == "__main__":
    main()
