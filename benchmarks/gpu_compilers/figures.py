"""Sums up the pipelines of some models on one driver."""

import statistics
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from gpu_compilers.drivers import NATIVE, Driver
from gpu_compilers.pipelines import Dispatch, read_report


@dataclass(frozen=True)
class Figures:
    pipelines: int
    longest: int  # The instructions of any shader.
    spilling: list[str]  # The kernels of convolutions and matrix products that spill, with their constants.
    others_spilling: list[str]
    # These are weighted by each dispatch's multiply-adds, and the last two are of its innermost loop.
    registers: float
    instructions_per_multiply_add: float | None
    loads_per_multiply_add: float | None
    # By model: the instructions that a run is estimated to execute, over those with relaxed numerics.
    cost_of_exact: dict[str, float]

    @property
    def mean_cost_of_exact(self) -> float | None:
        return statistics.geometric_mean(self.cost_of_exact.values()) if self.cost_of_exact else None


def compile_models(driver: Driver, arithmetic: str, files: Mapping[str, Path]) -> dict[str, list[Dispatch]]:
    done = driver.run([driver.build / "bin/gpu_compile", arithmetic, *files.values()])
    if done.returncode:
        raise RuntimeError(f"{driver.title} ended with status {done.returncode}: {done.stderr[-1000:]}")
    models = read_report(done.stdout, driver).models
    return {name: models[str(path)] for name, path in files.items()}


def measure(driver: Driver, files: Mapping[str, Path]) -> Figures:
    whole = compile_models(driver, driver.arithmetic, files)
    models = compile_models(driver, f"usual,{driver.arithmetic}", files) if driver.counts_emulation else whole
    dispatches = [dispatch for model in whole.values() for dispatch in model]
    loops = [
        (dispatch, loop) for model in models.values() for dispatch in model if (loop := dispatch.main_loop)
    ]
    work = sum(dispatch.multiply_adds for dispatch, _ in loops)
    spilling = [dispatch for dispatch in dispatches if dispatch.pipeline.spills]
    relaxed = compile_models(driver, f"relaxed,{NATIVE}", files) if driver.counts_emulation else {}
    return Figures(
        len({id(dispatch.pipeline) for dispatch in dispatches}),
        max(dispatch.pipeline.instructions for dispatch in dispatches),
        sorted({dispatch.name for dispatch in spilling if dispatch.is_product}),
        sorted({dispatch.name for dispatch in spilling if not dispatch.is_product}),
        statistics.fmean(
            [each.pipeline.registers for each in dispatches], [each.multiply_adds for each in dispatches]
        ),
        sum(dispatch.rounds * loop.instructions for dispatch, loop in loops) / work if work else None,
        sum(dispatch.rounds * loop.loads for dispatch, loop in loops) / work if work else None,
        {
            name: sum(each.executed for each in models[name]) / sum(each.executed for each in model)
            for name, model in relaxed.items()
        },
    )
