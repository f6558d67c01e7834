"""The first release's digests and names still hold. Its files are in `released`, beside SAMEBIT_MODELS."""

import json
import os
import re
from pathlib import Path

import pytest

import harness
import samebit


@pytest.fixture(scope="module")
def released():
    if not os.environ.get("SAMEBIT_MODELS"):
        pytest.skip("the released files lie beside SAMEBIT_MODELS, which is not set")
    folder = Path(os.environ["SAMEBIT_MODELS"]).resolve().parent / "released"
    if not folder.is_dir():
        pytest.skip(f"there are no released files in {folder}")
    return folder


@pytest.fixture(scope="module")
def state(released):
    return json.loads((released / "state.json").read_text())


def test_files_keep_their_digests(released, state, isas):
    assert state["files"]
    for isa in isas:
        found = {path.name: harness.bench_digest(path, "--isa", isa) for path in released.glob("*.sbit")}
        assert found == state["files"], isa


def test_conversion_plan_keeps_its_digest(released, state, tmp_path):
    model = Path(os.environ["SAMEBIT_MODELS"]) / "sinet_portrait_320/model.onnx"
    sbit = harness.convert(model, tmp_path, "--plan", released / "sinet.plan.json")
    assert harness.bench_digest(sbit) == state["plan"]


def test_python_names_and_flags_remain(state):
    offered = set(dir(samebit))
    for command in {entry.split()[0] for entry in state["surface"] if " " in entry}:
        flags = re.findall(r"--[a-z-]+", harness.samebit(command, "--help").stdout)
        offered |= {f"{command} {flag}" for flag in flags}
    assert state["surface"] and set(state["surface"]) - offered == set()
