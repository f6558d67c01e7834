"""The Arm estimates as Markdown."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from report import Data, geometric_mean, show, table
from runtimes import RUNTIMES

from arm.cycles import CORES

FUNCTIONS_SHOWN = 15


def on_each_core(value: Callable[[str], float | None], form: str) -> str:
    return " / ".join(show(value(core), form) for core in CORES)


def cycles(row: Data, runtime: str, core: str) -> float | None:
    found = row["runtimes"][runtime][core]
    return None if found["failure"] else found["cycles"][core] / 1e6


def ratio(theirs: Iterable[float | None], ours: float | None) -> float | None:
    best = min(filter(None, theirs), default=None)
    return best / ours if best and ours else None


def speed_up(rows: Sequence[Data]) -> str:
    def of(row: Data, core: str) -> float | None:
        peers = (cycles(row, name, core) for name in row["runtimes"] if name != "samebit")
        return ratio(peers, cycles(row, "samebit", core))

    return on_each_core(lambda core: geometric_mean(of(row, core) for row in rows), "{:.2f}×")


def cycles_table(rows: Sequence[Data]) -> str:
    def cell(row: Data, name: str) -> str:
        return on_each_core(lambda core: cycles(row, name, core), "{:.1f}")

    names = list(rows[0]["runtimes"])
    lines = [[row["model"], *(cell(row, name) for name in names), speed_up([row])] for row in rows]
    lines.append(["Geometric mean", *[""] * len(names), speed_up(rows)])
    return table(["Model", *(RUNTIMES[name].title for name in names), "Speed-up"], lines)


def instructions_table(rows: Sequence[Data]) -> str:
    def cell(found: Data) -> str:
        error = "unchecked" if found["error"] is None else f"{found['error']:.0e}"
        return "failed" if found["failure"] else f"{found['instructions'] / 1e6:.1f} / {error}"

    lines = ([row["model"], *(cell(found["A76"]) for found in row["runtimes"].values())] for row in rows)
    return table(["Model", *(RUNTIMES[name].title for name in rows[0]["runtimes"])], lines)


def functions_table(rows: Sequence[Data]) -> str:
    shares: dict[str, dict[str, float]] = {core: defaultdict(float) for core in CORES}
    for row in rows:
        for core in CORES:
            parts = row.get(f"functions_{core}", {})
            for name, part in parts.items():
                shares[core][name] += part / sum(parts.values()) / len(rows)
    names = sorted(shares["A76"], key=lambda name: -shares["A76"][name])[:FUNCTIONS_SHOWN]
    lines = ([f"`{name}`", *(f"{shares[core][name]:.1%}" for core in CORES)] for name in names)
    return table(["Function", *CORES], lines)


def layers_table(row: Data) -> str:
    steps = zip(*(row[f"layers_{core}"] for core in CORES), strict=True)
    lines = ([step[0][2], step[0][1], *(f"{on_core[0] / 1e6:.3f}" for on_core in step)] for step in steps)
    return table(["Layer", "Kernel", *CORES], lines)


def gain(results: dict[str, list[Data]], precision: str) -> str:
    def on(core: str) -> float | None:
        pairs = zip(results["fp32"], results[precision], strict=True)
        return geometric_mean(
            ratio([cycles(a, "samebit", core)], cycles(b, "samebit", core)) for a, b in pairs
        )

    return on_each_core(on, "{:.2f}×")


def markdown(results: dict[str, list[Data]]) -> str:
    parts = ["**These figures are estimates, not timings.** Every load is taken to hit the L1 cache."]
    failures = set()
    for precision, rows in results.items():
        parts += [
            f"## {precision}",
            "Estimated millions of cycles on a Cortex-A55 / A76. The speed-up is over the best peer.",
            cycles_table(rows),
            "Millions of instructions / error against ONNX Runtime.",
            instructions_table(rows),
            "The mean share of samebit's estimated cycles in each function.",
            functions_table(rows),
        ]
        for row in rows:
            if "layers_A76" in row:
                parts += [f"Estimated millions of cycles in each step of {row['model']}.", layers_table(row)]
            for name, found in row["runtimes"].items():
                if failure := found["A76"]["failure"]:
                    failures.add(f"- {RUNTIMES[name].title} on {row['model']} in {precision}: {failure}")
    for precision in [name for name in results if name != "fp32" and "fp32" in results]:
        parts.append(f"samebit's {precision} is an estimated {gain(results, precision)} as fast as its fp32.")
    if failures:
        parts += ["## Failures", "\n".join(sorted(failures))]
    return "\n\n".join(parts)
