"""The raw output of Paddle2ONNX, both PyTorch exporters and Ultralytics, which `./dev exports` makes."""

import numpy as np
import onnx
import pytest

import harness
from benchmarks.exports.catalogue import EXPORTS

# Rounding can change a near-tie in an argmax or in PointRend's pick of points.
LEAST_AGREEMENT = 0.999

pytestmark = pytest.mark.thorough


@pytest.fixture(params=EXPORTS)
def export(request):
    path = harness.CACHE / "exports" / request.param
    if not path.exists():
        pytest.skip(f"not exported; run ./dev exports {request.param}")
    return harness.ModelFolder(path)


@pytest.fixture
def sbit(export, tmp_path):
    return harness.convert(export.onnx, tmp_path)


def inputs_of(export):
    """The picture at each shape from the smallest, or a decoder's prompts. A detector also gets a blank."""
    stored = dict(np.load(export.path / "inputs.npz")) if export.name == "sam_decoder" else None
    inputs = [stored or [export.tensor(shape)] for shape in sorted(export.shapes, key=lambda s: s[2] * s[3])]
    return [*inputs, dict(np.load(export.path / "blank.npz"))] if EXPORTS[export.name].detects else inputs


def test_matches_onnxruntime_at_each_shape(export, sbit):
    for number, inputs in enumerate(inputs_of(export)):
        outputs = harness.run(sbit, inputs).outputs
        reference = harness.run_onnxruntime(export.onnx, inputs)
        if "before_pick" in export.info or EXPORTS[export.name].argmax:
            assert list(outputs) == list(reference)
            for name in reference:
                assert harness.label_agreement(outputs[name], reference[name]) >= LEAST_AGREEMENT, number
        else:
            harness.assert_close(outputs, reference)


@pytest.mark.parametrize("export", [name for name in EXPORTS if name.startswith("pointrend")], indirect=True)
def test_pointrend_matches_by_error_before_its_pick(export, tmp_path):
    names = export.info["before_pick"]
    cut = harness.convert(export.onnx, tmp_path, "--outputs", ",".join(names))
    model = onnx.load(export.onnx)
    del model.graph.output[:]
    model.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, names))
    for shape in export.shapes:
        tensor = export.tensor(shape)
        harness.assert_close(harness.run(cut, [tensor]).outputs, harness.run_onnxruntime(model, [tensor]))


def test_one_digest_across_instruction_sets_and_threads(export, isas, sbit):
    inputs = inputs_of(export)[0]
    *slower, fastest = isas
    if EXPORTS[export.name].is_heavy:
        slower = [isa for isa in slower if isa not in ("reference", "scalar")]
    settings = [(isa, 2) for isa in slower] + [(fastest, threads) for threads in (1, 2, 3, 7)]
    digests = {
        (isa, threads): harness.run(sbit, inputs, "--isa", isa, "--threads", threads).digest
        for isa, threads in settings
    }
    assert len(set(digests.values())) == 1, digests
