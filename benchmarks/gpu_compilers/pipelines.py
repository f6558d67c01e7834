"""Reads what layer.cpp and compile.cpp print."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from gpu_compilers.drivers import Assembly, Driver


@dataclass(frozen=True)
class Loop:
    lines: frozenset[int]
    instructions: int
    loads: int
    multiply_adds: int

    def holds(self, other: "Loop") -> bool:
        return other.lines < self.lines


@dataclass(frozen=True)
class Pipeline:
    instructions: int
    registers: int
    spills: int
    loops: tuple[Loop, ...]  # In the order of their ends.
    whole: Loop  # All its code, counted in the same way.

    @property
    def innermost(self) -> list[Loop]:
        found = [loop for loop in self.loops if not any(loop.holds(other) for other in self.loops)]
        return sorted(found, key=lambda loop: min(loop.lines))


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
        repeated = (
            pipeline.loops[-1].instructions * (self.epilogue_rounds - 1) if self.epilogue_rounds > 1 else 0
        )
        return self.rounds * main + self.invocations * (pipeline.instructions - main + repeated)


def slots(line: str) -> int:
    """Adreno's assembly folds repeats and waits into an instruction."""
    return 1 + sum(map(int, re.findall(r"\((?:rpt|nop)(\d)\)", line)))


def reachable(start: int, edges: Mapping[int, list[int]], barred: int = -1) -> set[int]:
    seen, waiting = {start}, [start]
    while waiting:
        if (line := waiting.pop()) != barred:
            waiting += set(edges[line]) - seen
            seen.update(edges[line])
    return seen


def find_loops(listing: list[str], assembly: Assembly) -> Iterator[Loop]:
    """Gives the whole code last."""
    code: list[str] = []
    labels: dict[str, int] = {}
    for line in listing:
        if assembly.label and (label := re.search(assembly.label, line)):
            labels[label[1]] = len(code)
        elif re.search(assembly.instruction, line):
            code.append(line)

    after: dict[int, list[int]] = defaultdict(list)
    before: dict[int, list[int]] = defaultdict(list)
    for number, line in enumerate(code):
        targets = [] if re.search(assembly.stop, line) else [number + 1]
        if branch := re.search(assembly.branch, line):
            distance = 0 if assembly.label else assembly.origin + int(branch[1]) // assembly.unit
            targets.append(labels[branch[1]] if assembly.label else number + distance)
        for target in targets:
            after[number].append(target)
            before[target].append(number)

    def count(lines: Iterable[int]) -> Loop:
        kinds = ("", assembly.load, assembly.multiply_add)
        own = frozenset(lines)
        return Loop(
            own, *(sum(slots(code[line]) for line in own if re.search(kind, code[line])) for kind in kinds)
        )

    live, bodies = reachable(0, after), []
    for head in [line for line, sources in before.items() if len(sources) > 1]:
        # A step closes a loop if nothing reaches it but through the loop's head.
        if ends := (set(before[head]) & live) - reachable(0, after, barred=head):
            delay_slots = range(max(ends), max(ends) + assembly.origin)
            bodies.append({head}.union(delay_slots, *(reachable(end, before, barred=head) for end in ends)))
    yield from map(count, sorted(bodies, key=max))
    yield count(range(len(code)))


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
            dispatches.append(
                Dispatch(report.pipelines[handle], invocations, multiply_adds, in_round, rounds, name)
            )
    return report
