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


def compare(folder: harness.ModelFolder, flags: argparse.Namespace, scratch: Path) -> float:
    """Prints a row, and returns the speed of WebAssembly as a share of the native one."""
    sbit, tensor = harness.convert(folder.onnx, scratch), folder.tensor()
    np.save(scratch / "input.npy", tensor)
    line = ["bench", sbit, "-i", scratch / "input.npy", "--isa", "avx2", "--threads", flags.threads, "--json"]
    native = json.loads(harness.samebit(*line, "--seconds", flags.seconds).stdout)
    options = [node.UNFUSED] * flags.unfused
    found = node.run_models([(sbit, [tensor])], *options, threads=flags.threads, seconds=2 * flags.seconds)
    (result,) = found["results"]
    # The engine optimises while the first runs go on.
    milliseconds = statistics.median(result["times"][len(result["times"]) // 2 :])
    share: float = native["median_ms"] / milliseconds
    bits = "same" if result["digests"] == [native["digest"]] else "DIFFERENT"
    print(
        f"| {folder.name} | {native['median_ms']:.2f} | {milliseconds:.2f} | {share:.2f} | {bits} |",
        flush=True,
    )
    return share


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
