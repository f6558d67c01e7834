"""Trained models, as they were published, against ONNX Runtime."""

import numpy as np
import onnx
import pytest

import harness

every_model = pytest.mark.parametrize("folder", harness.model_folders())
benchmark_models = pytest.mark.parametrize("folder", harness.model_folders(lambda f: f.info["benchmark"]))
batched_models = pytest.mark.parametrize(
    "folder", harness.model_folders(lambda f: any(shape[0] > 1 for shape in f.shapes))
)


@every_model
def test_matches_onnxruntime_at_each_shape(folder, converted):
    is_quantized = any(node.op_type == "QuantizeLinear" for node in onnx.load(folder.onnx).graph.node)
    for shape in folder.shapes:
        tensor = folder.tensor(shape)
        outputs = harness.run(converted(folder), [tensor]).outputs
        reference = harness.run_onnxruntime(folder.onnx, [tensor])
        if is_quantized:  # One value that rounds to the next step changes many after it.
            assert list(outputs) == list(reference)
            for name in reference:
                assert harness.label_agreement(outputs[name], reference[name]) >= 0.98, name
        else:
            harness.assert_close(outputs, reference)


@every_model
def test_picture_gives_the_bits_of_its_tensor(folder, converted):
    from_picture = harness.run(converted(folder), [folder.picture])
    assert from_picture.digest == harness.run(converted(folder), [folder.tensor()]).digest


@batched_models
def test_image_gives_the_same_bits_alone_and_in_a_batch(folder, converted):
    batch = folder.tensor(max(folder.shapes))
    together = harness.run(converted(folder), [batch]).outputs
    for slot in range(len(batch)):
        for name, alone in harness.run(converted(folder), [batch[slot : slot + 1]]).outputs.items():
            assert alone.tobytes() == together[name][slot].tobytes(), name
    assert not all(np.array_equal(output[0], output[1]) for output in together.values())


@benchmark_models
def test_file_is_no_larger_than_the_onnx_file(folder, converted):
    assert converted(folder).stat().st_size <= folder.onnx.stat().st_size * 1.02


@benchmark_models
def test_makes_no_subnormal_activation(folder, converted):
    report = harness.run(converted(folder), [folder.picture], "--count-subnormals").report
    assert report["subnormals"] == {"total": 0, "layers": []}
