"""Small graphs that samebit or other runtimes once got wrong, in ONNX's test-data layout."""

import os
from pathlib import Path

import onnx
import pytest

import harness

CASES = sorted(model.parent for model in (harness.ROOT / "tests/cases").glob("*/model.onnx"))


def test_every_case_is_found():
    assert len(CASES) >= 42


def check_stored_outputs(case, sbit, tolerance):
    data_sets = sorted(case.glob("test_data_set_*"))
    assert data_sets
    for folder in data_sets:
        outputs = harness.run(sbit, sorted(folder.glob("input_*.pb"))).outputs
        stored = [
            onnx.numpy_helper.to_array(onnx.load_tensor(path)) for path in sorted(folder.glob("output_*.pb"))
        ]
        harness.assert_close(outputs, dict(zip(outputs, stored, strict=True)), tolerance)


@pytest.mark.parametrize("flags", [[], ["--no-optimize"]], ids=["optimized", "plain"])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_case_gives_its_stored_outputs(case, flags, tmp_path):
    check_stored_outputs(case, harness.convert(case / "model.onnx", tmp_path, *flags), 1e-5)


@pytest.mark.parametrize("precision", ["fp16", "fp16-math"])
@pytest.mark.parametrize("case", [c for c in CASES if c.name.startswith("fp16_")], ids=lambda case: case.name)
def test_case_gives_its_stored_outputs_in_16_bits(case, precision, tmp_path):
    sbit = harness.convert(case / "model.onnx", tmp_path, "--precision", precision)
    check_stored_outputs(case, sbit, 1e-2)
    harness.validate(case / "model.onnx", "--model", sbit, "--reference", case / "test_data_set_0")


def reported_graphs():
    """Graphs modelled on public bug reports, which lie beside the trained models."""
    found = sorted(
        Path(os.environ.get("SAMEBIT_MODELS", os.devnull)).resolve().parent.glob("refused/*/model.onnx")
    )
    if not found:
        return [
            pytest.param(
                None, marks=pytest.mark.skip(reason="there is no folder refused beside SAMEBIT_MODELS")
            )
        ]
    return [pytest.param(model.parent, id=model.parent.name) for model in found]


@pytest.mark.parametrize("case", reported_graphs())
def test_a_reported_graph_gives_its_stored_outputs(case, tmp_path):
    check_stored_outputs(case, harness.convert(case / "model.onnx", tmp_path), 1e-5)
