"""Reads what layer.cpp and compile.cpp print."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from gpu_compilers.drivers import Assembly, Driver


@dataclass(frozen=True)
class Loop:
    first: int
    last: int
    instructions: int
    loads: int
    multiply_adds: int

    def holds(self, other: "Loop") -> bool:
        return self != other and self.first <= other.first and other.last <= self.last


@dataclass(frozen=True)
class Pipeline:
    instructions: int
    registers: int
    spills: int
    loops: tuple[Loop, ...]  # In the order of their ends.
    whole: Loop  # All its code, counted in the same way.

    @property
    def innermost(self) -> list[Loop]:
        return [loop for loop in self.loops if not any(loop.holds(other) for other in self.loops)]


@dataclass(frozen=True)
class Dispatch:
    pipeline: Pipeline
    invocations: int
    multiply_adds: int
    multiply_adds_in_round: int
    epilogue_rounds: int
    name: str  # Of its kernel, with the constants of its shader.

    @property
    def is_product(self) -> bool:
        """Whether it is a convolution or a matrix product, or a part of one."""
        return self.multiply_adds > 0 or self.name.startswith("winograd")

    @property
    def main_loop(self) -> Loop | None:
        return self.pipeline.innermost[0] if self.multiply_adds_in_round else None

    @property
    def rounds(self) -> float:
        return self.multiply_adds / self.multiply_adds_in_round if self.multiply_adds_in_round else 0

    @property
    def executed(self) -> float:
        """Its instructions, as if each invocation took every branch once."""
        pipeline = self.pipeline
        main = self.main_loop.instructions if self.main_loop else 0
        repeated = pipeline.loops[-1].instructions * (self.epilogue_rounds - 1) if self.epilogue_rounds > 1 else 0
        return self.rounds * main + self.invocations * (pipeline.instructions - main + repeated)


def slots(line: str) -> int:
    """Adreno's assembly folds repeats and waits into an instruction."""
    return 1 + sum(map(int, re.findall(r"\((?:rpt|nop)(\d)\)", line)))


def find_loops(listing: list[str], assembly: Assembly) -> Iterator[Loop]:
    """Gives the whole code last."""
    code: list[str] = []
    labels: dict[str, int] = {}
    ends: dict[int, int] = {}  # By the start of a loop.
    for line in listing:
        if assembly.label and (label := re.search(assembly.label, line)):
            labels[label[1]] = len(code)
        elif re.search(assembly.instruction, line):
            if branch := re.search(assembly.branch, line):
                if not assembly.label:
                    ends[len(code) + assembly.origin + int(branch[1]) // assembly.unit] = len(code)
                elif branch[1] in labels:
                    ends[labels[branch[1]]] = len(code)
            code.append(line)
    for first, last in [*sorted(ends.items(), key=lambda pair: pair[1]), (0, len(code))]:
        body = code[first : last + max(assembly.origin, 1)]
        counts = [
            sum(slots(line) for line in body if re.search(kind, line))
            for kind in ("", assembly.load, assembly.multiply_add)
        ]
        yield Loop(first, last, *counts)


@dataclass
class Report:
    pipelines: dict[str, Pipeline] = field(default_factory=dict)  # By handle.
    models: dict[str, list[Dispatch]] = field(default_factory=dict)  # By file.
    pipelines_by_model: dict[str, list[Pipeline]] = field(default_factory=dict)  # Those compiled for it.


def read_pipeline(text: str, driver: Driver) -> Pipeline:
    figures = {name: float(value) for name, value in re.findall(r"^statistic (.*)=(.*)$", text, re.MULTILINE)}
    listing = text.partition(f"\nlisting {driver.assembly.listing}")[2].partition("\nlisting ")[0]
    lines = [line[1:] for line in listing.splitlines() if line.startswith("|")]
    if not lines:
        raise ValueError(f"{driver.title} gave no assembly")
    *loops, whole = find_loops(lines, driver.assembly)
    return Pipeline(
        round(figures[driver.instructions]),
        driver.count_registers(figures[driver.registers]),
        round(sum(figures[name] for name in driver.spills)),
        tuple(loops),
        whole,
    )


def read_report(output: str, driver: Driver) -> Report:
    report = Report()
    dispatches: list[Dispatch] = []
    compiled: list[Pipeline] = []
    for record in re.split(r"^(?=pipeline |dispatch |model )", output, flags=re.MULTILINE):
        kind, _, rest = record.partition("\n")[0].partition(" ")
        if kind == "pipeline":
            report.pipelines[rest] = read_pipeline(record, driver)
            compiled.append(report.pipelines[rest])
        elif kind == "model":
            compiled = report.pipelines_by_model[rest] = []
            dispatches = report.models[rest] = []
        elif kind == "dispatch":
            handle, *figures, name = rest.split(" ", 5)
            invocations, multiply_adds, in_round, rounds = map(int, figures)
            dispatches.append(Dispatch(report.pipelines[handle], invocations, multiply_adds, in_round, rounds, name))
    return report
