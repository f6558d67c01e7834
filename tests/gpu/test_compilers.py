"""What the compilers of real GPUs make of the benchmark models' shaders. Nothing is run or timed."""

import json
import os
import platform
import subprocess

import pytest

import harness

MOST_INSTRUCTIONS = 5000


@pytest.mark.thorough
@pytest.mark.skipif(platform.machine() != "x86_64", reason="the drivers are set up only for x86-64")
@pytest.mark.skipif(not os.environ.get("SAMEBIT_MODELS"), reason="set SAMEBIT_MODELS to a folder of models")
def test_shaders_fit_real_gpus(tmp_path):
    command = [
        harness.ROOT / "dev",
        "bench",
        "--gpu-compilers",
        "--json",
        tmp_path / "figures.json",
        "--peers",
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    rows = {(row["gpu"], row["form"]): row for row in json.loads((tmp_path / "figures.json").read_text())}
    for gpu in ("mali", "adreno", "pi5", "rdna2", "nvk"):
        for form in ("fp32", "fp16", "int8"):
            assert rows[gpu, form]["pipelines"] > 0
    assert {key: row["spilling"] for key, row in rows.items() if row["spilling"]} == {}
    assert max(row["longest"] for row in rows.values()) <= MOST_INSTRUCTIONS
    costs = rows["adreno", "tuned-fp16"]["cost_of_exact"]
    assert costs and max(costs.values()) <= 1.5, costs
