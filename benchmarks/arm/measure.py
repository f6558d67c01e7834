"""The estimates for one model: samebit's, and those of each peer's fastest route that is correct."""

import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import numpy as np
from process import Failed
from runtimes import RUNTIMES, Job

from arm.cycles import CORES, Block, Costs, by_function, count_instructions
from arm.guests import SAMEBIT, Guests
from cases import Case

# A hollow run stands for the real one if their numbers of instructions differ by no more than this.
HOLLOW_TOLERANCE = 0.02
# Part of the name of each cached estimate. Raise it after changing the method.
METHOD_REVISION = 1


@dataclass
class Estimate:
    route: str = ""
    pose: str = "A76"  # The core that the runtime took itself to be on.
    instructions: int = 0
    cycles: dict[str, int] = field(default_factory=dict)
    first_instructions: int = 0  # Of the first run, which is the one that is checked.
    error: float | None = None  # None until it is checked.
    failure: str | None = None


class Estimator:
    def __init__(self, guests: Guests, checks: bool) -> None:
        self.guests = guests
        self.checks = checks
        self.costs = Costs()

    def count(self, case: Case, job: Job, pose: str, hollow: bool = True) -> tuple[Estimate, list[Block]]:
        first, second = self.guests.trace(case, job, pose, 2, hollow).runs
        cycles = {
            core: round(sum(cost * block.count for cost, block in zip(costs, second, strict=True)))
            for core, costs in self.costs.of(second).items()
        }
        return Estimate(
            job.route, pose, count_instructions(second), cycles, count_instructions(first)
        ), second

    def checked(self, case: Case, job: Job, estimate: Estimate) -> Estimate:
        """Runs the real program once, for its outputs and to see that the hollow one took the same path."""
        real = self.guests.trace(case, job, estimate.pose, 1, False)
        error = case.error(real.outputs)
        if not (np.isfinite(error) and error <= case.tolerance(job.precision)):
            raise Failed(f"wrong outputs, with an error of {error:.1e}")
        strayed = abs(count_instructions(real.runs[0]) - estimate.first_instructions)
        if strayed > HOLLOW_TOLERANCE * estimate.instructions:
            estimate = self.count(case, job, estimate.pose, hollow=False)[0]
        return replace(estimate, error=error)

    def samebit(self, case: Case, precision: str, by_layer: bool) -> tuple[Estimate, dict[str, object]]:
        """Also returns where the cycles go on each core, by function and perhaps by layer."""
        parts: dict[str, object] = {}
        try:
            job = case.job("samebit", precision=precision)
            estimate, blocks = self.count(case, job, "A76")
            for core, costs in self.costs.of(blocks).items():
                parts[f"functions_{core}"] = dict(by_function(SAMEBIT, blocks, costs).most_common())
                if by_layer:
                    prices = {block.address: cost for block, cost in zip(blocks, costs, strict=True)}
                    parts[f"layers_{core}"] = self.guests.samebit_layers(case, job, prices)
            return self.checked(case, job, estimate) if self.checks else estimate, parts
        except Failed as failure:
            return Estimate(failure=str(failure)), parts

    def cached(self, case: Case, job: Job, pose: str, checks: bool) -> Estimate:
        file = Path(job.file(f"arm-{METHOD_REVISION}-{job.route}-{job.precision}-{pose}.json"))
        try:
            estimate = (
                Estimate(**json.loads(file.read_text())) if file.exists() else self.count(case, job, pose)[0]
            )
            if checks and estimate.error is None and not estimate.failure:
                estimate = self.checked(case, job, estimate)
        except Failed as failure:
            estimate = Estimate(job.route, pose, failure=str(failure))
        file.write_text(json.dumps(asdict(estimate)))
        return estimate

    def peer(self, case: Case, runtime: str, precision: str) -> dict[str, Estimate]:
        """For each core, the best of the peer's routes and of its sets of kernels."""
        kind = RUNTIMES[runtime]
        jobs, failure = [], ""
        for route in kind.routes:
            try:
                jobs.append(case.job(runtime, route, precision))
            except Failed as problem:
                failure = str(problem)
        found = [(job, self.cached(case, job, "A76", False)) for job in jobs]
        best = {}
        for core in CORES:
            best[core] = Estimate(failure=failure)
            for job, estimate in sorted(found, key=lambda entry: entry[1].cycles.get(core, 0)):
                poses = {"A76", core} if kind.has_kernels_per_core and not estimate.failure else {"A76"}
                pose = min(
                    poses, key=lambda pose: self.cached(case, job, pose, False).cycles.get(core, np.inf)
                )
                best[core] = self.cached(case, job, pose, self.checks)
                if not best[core].failure:
                    break
        return best
