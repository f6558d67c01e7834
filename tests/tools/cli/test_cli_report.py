"""`samebit report`, and the choice of cores."""

import json
import os

import harness

SMALL = ["--input-shape", "1,3,32,32", "--seconds", 0]


def test_a_report_has_the_machine_the_self_test_and_each_layer(figure):
    report = json.loads(harness.samebit("report", figure, *SMALL, "--json").stdout)
    assert [core["id"] for core in report["machine"]["cores"]] == sorted(os.sched_getaffinity(0))
    assert report["selftest"]["passed"]
    assert report["bench"]["digest"] == harness.bench_digest(figure, *SMALL[:2])
    page = harness.samebit("report", figure, *SMALL).stdout
    assert "Every path gives the stored bits." in page
    assert all(layer["name"] in page for layer in report["bench"]["layers"] if layer["name"])


def test_one_core_gives_one_thread_and_the_same_bits(figure):
    run = json.loads(
        harness.samebit("bench", figure, *SMALL, "--cores", max(os.sched_getaffinity(0)), "--json").stdout
    )
    assert (run["threads"], run["digest"]) == (1, harness.bench_digest(figure, *SMALL[:2]))


def test_cores_that_cannot_be_had_are_named(figure):
    assert "no core 999" in harness.refusal("bench", figure, *SMALL, "--cores", 999)
    assert '"fast" is not a choice of cores' in harness.refusal(
        "bench", figure, *SMALL, "--threads", 1, "--cores", "fast"
    )
