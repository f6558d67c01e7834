"""Times runtimes on one model, in short turns, so that a slow moment of the machine hits them all alike."""

import statistics
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace

import numpy as np
from process import Failed, Process, start_worker
from runtimes import RUNTIMES, Job

from cases import Case

ROUNDS = 8
# After these rounds, only each runtime's fastest route goes on.
HEATS = 3


@dataclass(frozen=True)
class Entrant:
    runtime: str
    precision: str = "fp32"
    device: str = "cpu"
    numerics: str = "relaxed"

    @property
    def title(self) -> str:
        marks = [
            word for word in (self.numerics, self.precision) if word in ("exact", "fp16", "fp16-math", "int8")
        ]
        return " ".join([RUNTIMES[self.runtime].title, *marks])


@dataclass
class Result:
    route: str = ""
    failure: str | None = None
    error: float = 0
    first_result_ms: float = 0
    memory_bytes: int = 0
    times_ms: list[float] = field(default_factory=list)

    @property
    def median_ms(self) -> float:
        return statistics.median(self.times_ms)


def start(stack: ExitStack, case: Case, job: Job) -> tuple[Process, Result]:
    """Loads the model in a new process and checks its outputs. Raises Failed."""
    process = stack.enter_context(closing(start_worker(job)))
    outputs_file = case.scratch / "outputs.npz"
    result = Result(job.route, **process.ask("load", str(outputs_file)))
    with np.load(outputs_file) as outputs:
        result.error = case.error(list(outputs.values()))
    if not result.error <= case.tolerance(job.precision):
        raise Failed(f"wrong outputs, with an error of {result.error:.1e}")
    return process, result


def race(
    case: Case, entrants: Sequence[Entrant], threads: int, isa: str, seconds: float
) -> dict[Entrant, Result]:
    """Gives each entrant about `seconds` in all."""
    # On a software driver, one call can take seconds.
    heats, rounds = (HEATS, ROUNDS) if entrants[0].device == "cpu" else (1, 3)
    results: dict[Entrant, Result] = {}
    running: list[tuple[Entrant, Process, Result]] = []

    def keep_fastest_routes() -> None:
        for entrant, _, result in sorted(running, key=lambda entry: -entry[2].median_ms):
            results[entrant] = result
        running[:] = [entry for entry in running if results[entry[0]] is entry[2]]

    with ExitStack() as stack:
        for entrant in entrants:
            for route in RUNTIMES[entrant.runtime].routes:
                try:
                    job = case.job(entrant.runtime, route, entrant.precision)
                    job = replace(
                        job, threads=threads, isa=isa, device=entrant.device, numerics=entrant.numerics
                    )
                    running.append((entrant, *start(stack, case, job)))
                except Failed as failure:
                    results[entrant] = Result(route, str(failure))

        for turn in range(1, rounds + 1):
            for entry in running[:: 1 if turn % 2 else -1]:
                entrant, process, result = entry
                try:
                    result.times_ms += process.ask("time", seconds / rounds)
                except Failed as failure:
                    results[entrant] = Result(result.route, str(failure))
                    running.remove(entry)
            if turn in (heats, rounds):
                keep_fastest_routes()
    return {entrant: results[entrant] for entrant in entrants}
