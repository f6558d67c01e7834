"""The raw output of Paddle2ONNX and of both PyTorch exporters, which `./dev exports` makes."""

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


def test_matches_onnxruntime_at_each_shape(export, converted):
    for shape in export.shapes:
        tensor = export.tensor(shape)
        outputs = harness.run(converted(export), [tensor]).outputs
        reference = harness.run_onnxruntime(export.onnx, [tensor])
        if "before_pick" in export.info or EXPORTS[export.name].argmax:
            assert list(outputs) == list(reference)
            for name in reference:
                assert harness.label_agreement(outputs[name], reference[name]) >= LEAST_AGREEMENT, shape
        else:
            harness.assert_close(outputs, reference)


@pytest.mark.parametrize("export", [name for name in EXPORTS if name.startswith("pointrend")], indirect=True)
def test_pointrend_matches_by_error_before_its_pick(export, tmp_path):
    names = export.info["before_pick"]
    sbit = harness.convert(export.onnx, tmp_path, "--outputs", ",".join(names))
    model = onnx.load(export.onnx)
    del model.graph.output[:]
    model.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, names))
    for shape in export.shapes:
        tensor = export.tensor(shape)
        harness.assert_close(harness.run(sbit, [tensor]).outputs, harness.run_onnxruntime(model, [tensor]))


def test_one_digest_across_instruction_sets_and_threads(export, isas, converted):
    tensor = export.tensor(min(export.shapes, key=lambda shape: shape[2] * shape[3]))
    *slower, fastest = isas
    settings = [(isa, 2) for isa in slower] + [(fastest, threads) for threads in (1, 2, 3, 7)]
    digests = {
        (isa, threads): harness.run(converted(export), [tensor], "--isa", isa, "--threads", threads).digest
        for isa, threads in settings
    }
    assert len(set(digests.values())) == 1, digests
