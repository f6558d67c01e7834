"""The benchmark's own workings, on the example model. It asserts nothing about speed."""

import json
import os
import platform
import subprocess
import sys

import pytest

import builds
import harness
from benchmarks.large_graphs import GRAPHS


def bench(*arguments):
    builds.build("release", "fma_peak")
    paths = [harness.ROOT / "tests", builds.build("release", "samebit_python") / "python"]
    return subprocess.run(
        [sys.executable, harness.ROOT / "benchmarks/compare.py", *arguments],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, paths))},
        capture_output=True,
        text=True,
        timeout=harness.TIMEOUT_SECONDS,
    )


def test_reports_checked_figures_and_their_ratios(tmp_path):
    path = tmp_path / "report.json"
    flags = "--peers onnxruntime --threads 2 --seconds 0 --scaling --contention --json"
    done = bench("demo", *flags.split(), path)
    assert done.returncode == 0, done.stderr
    report = json.loads(path.read_text())
    (section,) = report["comparisons"]
    ours, theirs = section["rows"][0]["runtimes"].values()
    assert ours["error"] <= harness.TOLERANCE
    assert ours["runs"] == theirs["runs"]
    speedup = theirs["median_ms"] / ours["median_ms"]
    assert section["summary"]["fastest peer"]["median_ms"] == pytest.approx(speedup)
    assert f"| {speedup:.2f}× |" in done.stdout
    assert list(report["scaling"]) == list(report["contention"]) == ["figure"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [("no_such_model", 'matches "no_such_model"'), ("demo --threads 0", "must be positive")],
)
def test_refuses_what_it_cannot_measure(arguments, message):
    done = bench(*arguments.split())
    assert done.returncode == 2
    assert message in done.stderr


@pytest.mark.parametrize("name", GRAPHS)
def test_large_graphs_are_planned_to_the_bits_of_the_references(name, tmp_path):
    sbit = harness.convert(GRAPHS[name](600), tmp_path, "--no-optimize")
    planned, reference = (
        json.loads(harness.samebit("bench", sbit, "--seconds", "0", "--json", *flags).stdout)["digest"]
        for flags in (["--threads", "2"], ["--isa", "reference"])
    )
    assert planned == reference


@pytest.mark.thorough
@pytest.mark.skipif(platform.machine() != "x86_64", reason="emulates Arm from x86-64")
def test_the_arm_estimate_is_checked_and_adds_up(tmp_path):
    path = tmp_path / "report.json"
    flags = ["--arm", "demo", "--peers", "onnxruntime", "--precision", "fp32", "--layers", "--json", path]
    printed = subprocess.check_output([harness.ROOT / "dev", "bench", *flags], text=True)
    assert "estimates, not timings" in printed
    (row,) = json.loads(path.read_text())["precisions"]["fp32"]
    for core in ("A55", "A76"):
        assert all(found[core]["error"] <= harness.TOLERANCE for found in row["runtimes"].values())
        cycles = row["runtimes"]["samebit"][core]["cycles"][core]
        assert sum(row[f"functions_{core}"].values()) == pytest.approx(cycles, rel=0.01)
        assert sum(step[0] for step in row[f"layers_{core}"]) == pytest.approx(cycles, rel=0.05)
