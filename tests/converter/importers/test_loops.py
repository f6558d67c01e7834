"""Loops give ONNX Runtime's outputs and one digest, `validate` examines them, and a limit ends them."""

import json

import numpy as np
import pytest

import harness
import loop_graphs


@pytest.mark.parametrize("name", loop_graphs.GRAPHS)
def test_loop_gives_onnxruntimes_outputs_and_one_digest(name, tmp_path):
    model, inputs = loop_graphs.GRAPHS[name]()
    sbit = harness.convert(model, tmp_path)
    done = harness.run(sbit, inputs)
    harness.assert_close(done.outputs, harness.run_onnxruntime(model, inputs), 1e-5)
    for isa, threads in ("reference", 1), ("scalar", 3):
        assert harness.run(sbit, inputs, "--isa", isa, "--threads", threads).digest == done.digest


@pytest.mark.parametrize("name", loop_graphs.GRAPHS)
def test_validate_passes_a_loop_and_fails_other_outputs(name, tmp_path):
    model, inputs = loop_graphs.GRAPHS[name]()
    onnx_file = harness.save_model(model, tmp_path)
    first, *others = harness.run_onnxruntime(model, inputs).values()
    for status, given in enumerate([first, first + np.float32(0.1)]):
        reference = harness.save_reference(tmp_path / str(status), inputs.values(), [given, *others])
        harness.validate(onnx_file, "--reference", reference, status=status)


@pytest.mark.parametrize(
    ("name", "count"), [("over_rows", 0), ("over_rows", 50), ("counted", 1), ("lstm_of_any_length", 300)]
)
def test_one_file_takes_any_number_of_rounds(name, count, tmp_path):
    model, _ = loop_graphs.GRAPHS[name]()
    _, inputs = loop_graphs.GRAPHS[name](count)
    done = harness.run(harness.convert(model, tmp_path), inputs)
    harness.assert_close(done.outputs, harness.run_onnxruntime(model, inputs), 1e-5)


@pytest.mark.parametrize("rounds", [0, -3])
def test_loop_without_rounds_gives_back_what_it_was_given(rounds):
    model, inputs = loop_graphs.counted(rounds)
    outputs = harness.convert_and_run(model, inputs).outputs
    assert np.array_equal(outputs["y"], inputs["x"])
    assert len(outputs["all"]) == 0


def refusal_to_run(sbit, inputs, *flags):
    np.savez(sbit.with_suffix(".npz"), **inputs)
    return harness.refusal("run", sbit, "-i", sbit.with_suffix(".npz"), "-o", sbit.parent / "out", *flags)


def test_limit_counts_the_rounds_of_inner_loops_too(tmp_path):
    model, inputs = loop_graphs.nested(outer=3, inner=4)
    sbit = harness.convert(model, tmp_path)
    harness.run(sbit, inputs, "--limit", "loop_rounds=15")
    message = refusal_to_run(sbit, inputs, "--limit", "loop_rounds=14")
    assert "loop_rounds" in message and "round_loop" in message


def test_endless_loop_meets_the_default_limit(tmp_path):
    model, inputs = loop_graphs.nested(outer=1, inner=2**62)
    message = refusal_to_run(harness.convert(model, tmp_path), inputs)
    assert "loop_rounds" in message and "100001 rounds" in message


def test_body_stays_fp32_and_the_converter_says_so(tmp_path):
    model, inputs = loop_graphs.convolving()
    source = harness.save_model(model, tmp_path)
    done = harness.samebit("convert", source, "-o", tmp_path / "half.sbit", "--precision", "fp16")
    assert "kept fp32 inside" in done.stdout + done.stderr
    assert harness.run(tmp_path / "half.sbit", inputs).digest == harness.convert_and_run(model, inputs).digest


def test_bench_has_a_row_for_the_loop(tmp_path):
    model, inputs = loop_graphs.convolving()
    np.savez(tmp_path / "inputs.npz", **inputs)
    line = ["bench", harness.convert(model, tmp_path), "-i", tmp_path / "inputs.npz", "--seconds", 0]
    assert '"loop"' in json.dumps(json.loads(harness.samebit(*line, "--layers", "--json").stdout)["layers"])
