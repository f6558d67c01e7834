"""Prints the figures of docs/int8.md, for the models in SAMEBIT_MODELS. Run it as ./dev bench int8."""

import argparse
import json
import statistics
import tempfile
import time
import timeit
from functools import partial
from pathlib import Path

import numpy as np
from precision import Model, print_head, print_row

import harness
import samebit
from cases import choose_models
from samples import write_samples


def timed(*arguments: object) -> tuple[str, float]:
    start = time.monotonic()
    return harness.samebit(*arguments).stdout, time.monotonic() - start


def speed_up(model: Model, sbit: Path, options: argparse.Namespace) -> float:
    """The median ratio over short turns of the two files, so that a busy spell slows both."""
    sessions = [samebit.InferenceSession(file, threads=1, isa=options.isa) for file in (model.fp32, sbit)]
    feed = {sessions[0].get_inputs()[0].name: np.load(model.input)}
    ratios: list[float] = []
    end = time.monotonic() + 2 * options.seconds
    while len(ratios) < 5 or time.monotonic() < end:
        # The first call of a turn refills the caches.
        wide, narrow = (
            min(timeit.repeat(partial(each.run, None, feed), repeat=3, number=1)) for each in sessions
        )
        ratios.append(wide / narrow)
    return statistics.median(ratios)


def measure(model: Model, options: argparse.Namespace) -> list[float]:
    samples = write_samples(model.folder, model.scratch / "samples")
    sbit = model.scratch / "int8.sbit"
    if options.tune:
        flags = ["--lowest", "int8", "--target", options.tune, "--input", samples]
        flags += ["--max-error", options.max_error]
        _, seconds = timed("tune", model.folder.onnx, "-o", sbit, *flags)
    else:
        _, seconds = timed(
            "convert", model.folder.onnx, "-o", sbit, "--precision", "int8", "--calibrate", samples
        )
    flags = ["--input", model.input, "--threads", 1, "--isa", options.isa, "--seconds", 0, "--json"]
    wide, narrow = (json.loads(harness.samebit("bench", file, *flags).stdout) for file in (model.fp32, sbit))
    return [
        model.deviation(sbit),
        sbit.stat().st_size / model.fp32.stat().st_size,
        narrow["arena_bytes"] / wide["arena_bytes"],
        speed_up(model, sbit, options),
        seconds,
    ]


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench int8", description=__doc__)
    parser.add_argument("models", nargs="*", metavar="MODEL", help="as for ./dev bench")
    parser.add_argument("--isa", default="auto", help="the instruction set to time")
    parser.add_argument("--seconds", type=float, default=1, help="to time each file for")
    parser.add_argument("--tune", metavar="TARGET", help="tune for this target, in place of calibrating")
    parser.add_argument("--max-error", type=float, default=0.05, help="the budget of --tune")
    options = parser.parse_args()
    try:
        folders = [harness.ModelFolder(model.onnx.parent) for model in choose_models(options.models)]
    except ValueError as error:
        parser.error(str(error))

    forms = "{:.4f}", "{:.0%}", "{:.0%}", "{:.2f}×", "{:.1f} s"
    print_head("Model", "Error", "Size", "Arena", "Speed", "Tuning" if options.tune else "Calibration")
    rows = []
    for folder in folders:
        with tempfile.TemporaryDirectory() as scratch:
            rows.append(measure(Model(folder, Path(scratch)), options))
        print_row(folder.name, *map(str.format, forms, rows[-1]))
    means = (statistics.geometric_mean(column) for column in zip(*rows, strict=True))
    print_row("Geometric mean", *map(str.format, forms, means))


if __name__ == "__main__":
    main()
