"""The results, as plain data for JSON and as Markdown."""

import statistics
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from race import Result

Data = dict[str, Any]
OURS = "samebit"
FASTEST = "fastest peer"


def describe(result: Result) -> Data:
    if result.failure:
        return {"failure": result.failure}
    least, lower, median, upper = map(float, np.quantile(result.times_ms, (0, 0.25, 0.5, 0.75)))
    return {
        "route": result.route,
        "median_ms": median,
        "min_ms": least,
        "spread": (upper - lower) / median,
        "runs": len(result.times_ms),
        "first_result_ms": result.first_result_ms,
        "memory_bytes": result.memory_bytes,
        "error": result.error if np.isfinite(result.error) else None,
    }


def figure(row: Data, title: str, key: str) -> float | None:
    """None where the runtime failed. The fastest peer's figure is the lowest of any peer."""
    chosen = [name for name in row["runtimes"] if not name.startswith(OURS)] if title == FASTEST else [title]
    return min((row["runtimes"][name][key] for name in chosen if key in row["runtimes"][name]), default=None)


def ratio(row: Data, title: str, key: str = "median_ms") -> float | None:
    """A runtime's figure over samebit's."""
    theirs, ours = figure(row, title, key), figure(row, OURS, key)
    return theirs / ours if theirs and ours else None


def geometric_mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value]
    return statistics.geometric_mean(known) if known else None


def rivals(rows: Sequence[Data]) -> list[str]:
    return [title for title in rows[0]["runtimes"] if title != OURS] + [FASTEST]


def summarize(rows: Sequence[Data]) -> Data:
    """Each runtime's figures over samebit's, on the models that both of them ran."""
    summary = {}
    for title in rivals(rows):
        speedups = [value for row in rows if (value := ratio(row, title))]
        summary[title] = {"models": len(speedups), "least_time": min(speedups, default=None)} | {
            key: geometric_mean(ratio(row, title, key) for row in rows)
            for key in ("median_ms", "min_ms", "first_result_ms", "memory_bytes", "arena_bytes")
        }
    return summary


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] + ["---:"] * (len(header) - 1), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def show(value: float | None, form: str = "{:.2f}") -> str:
    return "–" if value is None else form.format(value)


def cells(row: Data, text: Callable[[Data], str]) -> list[str]:
    return ["failed" if "failure" in entry else text(entry) for entry in row["runtimes"].values()]


def speed_table(rows: Sequence[Data], peak_gflops: float) -> str:
    def share_of_peak(row: Data, title: str) -> float | None:
        time = figure(row, title, "median_ms")
        return row["flops"] / time / 1e6 / peak_gflops if time and row["flops"] else None

    def comparisons(some: Sequence[Data]) -> list[str]:
        shares = [geometric_mean(share_of_peak(row, title) for row in some) for title in (OURS, FASTEST)]
        speedup = geometric_mean(ratio(row, FASTEST) for row in some)
        return [show(speedup, "{:.2f}×"), " / ".join(show(share, "{:.0%}") for share in shares)]

    titles = list(rows[0]["runtimes"])
    lines = [
        [row["model"], show(row["flops"] and row["flops"] / 1e9)]
        + cells(row, lambda entry: f"{entry['median_ms']:.2f} ±{entry['spread'] / 2:.0%}")
        + comparisons([row])
        for row in rows
    ]
    lines.append(["Geometric mean", *[""] * (len(titles) + 1), *comparisons(rows)])
    return table(["Model", "GFLOP", *titles, "Speed-up", "Share of peak"], lines)


def loading_table(rows: Sequence[Data]) -> str:
    def text(entry: Data) -> str:
        return f"{entry['first_result_ms']:.0f} / {entry['memory_bytes'] / 1e6:.1f}"

    return table(["Model", *rows[0]["runtimes"]], ([row["model"], *cells(row, text)] for row in rows))


def precision_table(rows: Sequence[Data]) -> str:
    def text(entry: Data) -> str:
        return f"{entry['arena_bytes'] / 1e6:.2f} / {show(entry['error'], '{:.0e}')}"

    titles = [title for title in rows[0]["runtimes"] if title.startswith(OURS)]
    ours: list[Data] = [
        row | {"runtimes": {title: row["runtimes"][title] for title in titles}} for row in rows
    ]
    return table(["Model", *titles], ([row["model"], *cells(row, text)] for row in ours))


def summary_table(summary: Data) -> str:
    columns = {
        "Time": "median_ms",
        "On samebit's worst model": "least_time",
        "Shortest call": "min_ms",
        "First result": "first_result_ms",
        "Memory": "memory_bytes",
    }
    if any(entry["arena_bytes"] for entry in summary.values()):
        columns["Arena"] = "arena_bytes"
    lines = (
        [title, str(entry["models"]), *(show(entry[key], "{:.2f}×") for key in columns.values())]
        for title, entry in summary.items()
    )
    return table(["Runtime", "Models", *columns], lines)


def factor_table(factors: Data) -> str:
    lines = ([model, *(f"{value:.2f}×" for value in row.values())] for model, row in factors.items())
    return table(["Model", *next(iter(factors.values()))], lines)


def markdown(report: Data) -> str:
    machine = report["machine"]
    versions = ", ".join(f"{name} {version}" for name, version in report["versions"].items())
    parts = [
        f"{machine['cpu']}, {machine['cores']} cores, instruction set {machine['isa']}, measured FMA peak "
        f"{machine['peak_gflops']:.0f} GFLOP/s per core. {versions}."
    ]
    if gpu := report.get("gpu"):
        parts.append(
            f"On {gpu['name']} ({gpu['driver']}; {', '.join(gpu['features'])}). "
            "The column samebit has relaxed numerics, and the peak is the CPU's."
        )
    failures = {}
    for section in report["comparisons"]:
        threads, rows = section["threads"], section["rows"]
        parts += [
            f"## {threads} thread{'s' * (threads > 1)}",
            "Median milliseconds, ± half the interquartile range. The speed-up is over the fastest peer, and "
            "the shares of the peak are samebit's and that peer's.",
            speed_table(rows, machine["peak_gflops"] * min(threads, machine["cores"])),
            "Milliseconds from file to first result / megabytes that loading and running add.",
            loading_table(rows),
        ]
        if any(entry["arena_bytes"] for entry in section["summary"].values()):
            parts += ["Megabytes of arena / error against ONNX Runtime.", precision_table(rows)]
        parts += [
            "Each runtime's figures over samebit's, as geometric means.",
            summary_table(section["summary"]),
        ]
        for row in rows:
            for title, entry in row["runtimes"].items():
                if "failure" in entry:
                    failures[title, row["model"]] = f"- {title} on {row['model']}: {entry['failure']}"
    if report["scaling"]:
        parts += ["## At ten times the pixels", factor_table(report["scaling"])]
    if report["contention"]:
        parts += ["## Mean time of a call with the cores overbooked", factor_table(report["contention"])]
    if failures:
        parts += ["## Failures", "\n".join(failures.values())]
    return "\n\n".join(parts)
