"""Whether samebit slows in proportion when the input grows, or when the cores are overbooked."""

import os
import statistics
import tempfile
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np
from race import ROUNDS, start
from runtimes import Job

from cases import Case

# Ten times the pixels.
TILES = (2, 5)


def samebit_job(case: Case, threads: int, isa: str) -> Job:
    return replace(case.job("samebit"), threads=threads, isa=isa)


def scaling(case: Case, threads: int, isa: str, seconds: float) -> dict[str, float]:
    """Each figure at ten times the pixels, over the same at the model's own size."""
    tiles = dict(zip(case.model.free_axes, TILES, strict=True))
    tensor = np.tile(case.model.tensor, [tiles.get(axis, 1) for axis in range(case.model.tensor.ndim)])
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        sizes = case, Case(replace(case.model, tensor=tensor), scratch)
        entries = [start(stack, size, samebit_job(size, threads, isa)) for size in sizes]
        for _ in range(ROUNDS):
            for process, result in entries:
                result.times_ms += process.ask("time", seconds / ROUNDS)
    (_, small), (_, large) = entries
    return {
        "time": large.median_ms / small.median_ms,
        "first result": large.first_result_ms / small.first_result_ms,
        "memory": large.memory_bytes / small.memory_bytes,
    }


def contention(case: Case, isa: str, seconds: float) -> dict[str, float]:
    """The time of a call in each setting, over that of one session with a thread per core.

    These are means, since a median would hide the calls that wait for a thread which has lost its core.
    """
    cores = len(os.sched_getaffinity(0))
    with ExitStack() as stack:
        alone, other, double, quadruple = (
            start(stack, case, samebit_job(case, cores * factor, isa))[0] for factor in (1, 1, 2, 4)
        )
        settings = {
            "alone": [alone],
            "2 threads per core": [double],
            "4 threads per core": [quadruple],
            "two sessions at once": [alone, other],
        }
        times: dict[str, list[float]] = {name: [] for name in settings}
        for _ in range(ROUNDS):
            for name, processes in settings.items():
                for process in processes:
                    process.send("time", seconds / ROUNDS)
                for process in processes:
                    times[name] += process.receive()
    baseline = statistics.mean(times.pop("alone"))
    return {name: statistics.mean(samples) / baseline for name, samples in times.items()}
