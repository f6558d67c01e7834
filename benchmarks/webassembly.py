"""Times the JavaScript package in Node against the native command with AVX2, on the benchmark models."""

import argparse
import json
import os
import statistics
import tempfile
from pathlib import Path

import node
import numpy as np

import harness

ROUNDS = 4


def compare(folder: harness.ModelFolder, flags: argparse.Namespace, scratch: Path) -> float:
    """Prints a row, and returns the speed of WebAssembly as a share of the native one."""
    sbit, tensor = harness.convert(folder.onnx, scratch), folder.tensor()
    np.save(scratch / "input.npy", tensor)
    line = ["bench", sbit, "-i", scratch / "input.npy", "--isa", "avx2", "--threads", flags.threads, "--json"]
    options = [node.UNFUSED] * flags.unfused
    native = web = float("inf")
    # They take turns, and each keeps its fastest run, which a slow moment of the machine does not touch.
    for _ in range(ROUNDS):
        report = json.loads(harness.samebit(*line, "--seconds", flags.seconds).stdout)
        found = node.run_models(
            [(sbit, [tensor])], *options, threads=flags.threads, seconds=2 * flags.seconds
        )
        (result,) = found["results"]
        native, web = min(native, report["min_ms"]), min(web, *result["times"])
    bits = "same" if result["digests"] == [report["digest"]] else "DIFFERENT"
    print(f"| {folder.name} | {native:.2f} | {web:.2f} | {native / web:.2f} | {bits} |", flush=True)
    return native / web


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench web", description=__doc__)
    parser.add_argument("words", nargs="*", help="only the models whose names have one of these")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument(
        "--seconds", type=float, default=0.5, help="for the native runs; Node gets twice that"
    )
    parser.add_argument("--unfused", action="store_true", help="as on an engine without a fused multiply-add")
    flags = parser.parse_args()
    home = Path(os.environ.get("SAMEBIT_MODELS", harness.ROOT.parent / "shared/models"))
    folders = [harness.ModelFolder(path.parent) for path in sorted(home.glob("*/info.json"))]
    folders = [folder for folder in folders if folder.info.get("benchmark")]
    folders = [each for each in folders if not flags.words or any(word in each.name for word in flags.words)]
    if not folders:
        parser.error(f"found no such benchmark model in {home}; SAMEBIT_MODELS names the folder")
    print(
        "| Model | Native AVX2, ms | WebAssembly, ms | Share of the speed | Bits |\n|---|---:|---:|---:|---|"
    )
    with tempfile.TemporaryDirectory() as scratch:
        shares = [compare(folder, flags, Path(scratch)) for folder in folders]
    print(f"\nWebAssembly has {statistics.geometric_mean(shares):.2f} of the native speed (geometric mean).")


if __name__ == "__main__":
    main()
