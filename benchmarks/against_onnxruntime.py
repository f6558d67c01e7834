"""Times samebit against ONNX Runtime, on single layers or the framework exports, and checks the outputs."""

import argparse
import statistics
import sys
import time
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import onnxruntime
from layer_cases import Array, all_cases

import harness
import samebit

ROUNDS = 5
SLOWEST_LAYER = 3.0  # The most that one layer may take, as a multiple of ONNX Runtime's time.

# The kind, the name, the model's bytes or path, and its inputs.
Entry = tuple[str, str, bytes | str, dict[str, Array]]


def layers() -> Iterator[Entry]:
    for case in all_cases():
        yield case.kind, case.name, case.model.SerializeToString(), case.feed


def exports() -> Iterator[Entry]:
    folders = sorted((harness.CACHE / "exports").glob("*/"))
    if not folders:
        sys.exit("there are no exports; make some with ./dev exports")
    for folder in folders:
        for kind, file in (("Picture", folder / "inputs.npz"), ("Blank", folder / "blank.npz")):
            if file.exists():
                yield kind, folder.name, str(folder / "model.onnx"), dict(np.load(file))


def median_seconds(sessions: Sequence[Any], feed: dict[str, Array], seconds: float) -> list[float]:
    """The sessions take turns, so that a slow moment of the machine hits them alike."""
    times: list[list[float]] = [[] for _ in sessions]
    for round_ in range(ROUNDS):
        for session, own in zip(sessions, times, strict=True):
            end = time.perf_counter() + seconds / ROUNDS
            while len(own) <= round_ or time.perf_counter() < end:
                start = time.perf_counter()
                session.run(None, feed)
                own.append(time.perf_counter() - start)
        if round_ > 0 and sum(times[-1]) > 10 * seconds:
            break
    return [statistics.median(own) for own in times]


def compare(entry: Entry, threads: int, seconds: float) -> float:
    """Prints a row, and returns samebit's time over ONNX Runtime's."""
    kind, name, model, feed = entry
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    sessions = samebit.InferenceSession(model, threads=threads), onnxruntime.InferenceSession(model, options)
    pairs = zip(*(session.run(None, feed) for session in sessions), strict=True)
    error = max(harness.error(a, b) if a.shape == b.shape else np.inf for a, b in pairs)
    ours, theirs = median_seconds(sessions, feed, seconds)
    row = f"| {kind} | {name} | {ours * 1e3:.3f} | {theirs * 1e3:.3f} | {ours / theirs:.2f} | {error:.0e} |"
    print(row, flush=True)
    return ours / theirs


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", choices=("layers", "exports"))
    parser.add_argument("words", nargs="*", help="only the cases whose names have one of these")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=0.2, help="for each runtime on each case")
    flags = parser.parse_args()

    print("| Kind | Case | samebit, ms | ONNX Runtime, ms | Ratio | Error |\n|---|---|---:|---:|---:|---:|")
    ratios = [
        compare(entry, flags.threads, flags.seconds)
        for entry in (layers() if flags.set == "layers" else exports())
        if not flags.words or any(word in entry[1] for word in flags.words)
    ]
    if not ratios:
        parser.error(f"no case has any of {flags.words} in its name")
    mean, limit = statistics.geometric_mean(ratios), SLOWEST_LAYER if flags.set == "layers" else 1
    print(
        f"\nsamebit takes {mean:.2f} of ONNX Runtime's time (geometric mean), and at most {max(ratios):.2f}."
    )
    verdict = "met" if mean < 1 and max(ratios) <= limit else "missed"
    print(f"The targets, below 1 and at most {limit:g}, are {verdict}.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
