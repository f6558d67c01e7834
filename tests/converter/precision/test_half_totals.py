"""What the converter chooses in fp16-math, and what plans and older releases make of it."""

import json

import numpy as np
import pytest
from onnx.helper import make_node

import harness

F32 = np.float32


def conv_model(depth, channels=32, taps=1, side=24):
    """Two convolutions, of which the second is too short to matter."""
    random = np.random.default_rng(0)
    constants = {
        "w": random.normal(0, 0.1, (channels, depth, taps, taps)).astype(F32),
        "v": random.normal(0, 0.1, (1, channels, 1, 1)).astype(F32),
    }
    nodes = [
        make_node("Conv", ["x", "w"], ["h"], "wide", pads=[taps // 2] * 4),
        make_node("Relu", ["h"], ["r"]),
        make_node("Conv", ["r", "v"], ["y"], "head"),
    ]
    model = harness.make_model(nodes, {"x": (F32, [1, depth, side, side])}, ["y"], constants)
    return model, random.uniform(-1, 1, (1, depth, side, side)).astype(F32)


def convert(model, folder, **plan):
    (folder / "plan.json").write_text(json.dumps({"default": "fp16-math", **plan}))
    return harness.convert(model, folder, "--plan", folder / "plan.json")


def format_version(sbit):
    return int.from_bytes(sbit.read_bytes()[4:8], "little")


def test_only_a_file_that_needs_the_newer_format_states_it(tmp_path):
    model, _ = conv_model(64)
    assert format_version(harness.convert(model, tmp_path, "--precision", "fp16")) == 1
    assert format_version(harness.convert(model, tmp_path, "--precision", "fp16-math")) == 2


def test_a_block_length_or_an_earlier_converter_keeps_fp32_totals(tmp_path):
    model, x = conv_model(64)
    digests = []
    for plan in [{}, {"converter": 2}, {"converter": 3, "block": 32}, {"converter": 3}]:
        sbit = convert(model, tmp_path, **plan)
        digests.append((format_version(sbit), harness.run(sbit, [x]).digest))
    assert digests[0] == digests[1] == digests[2] != digests[3]
    assert digests[0][0] == 1


@pytest.mark.parametrize(
    ("channels", "converter", "expected"), [(32, 3, "winograd"), (32, 2, "direct"), (12, 3, "direct")]
)
def test_winograd_stays_where_it_beats_fp16(channels, converter, expected, tmp_path):
    sbit = convert(conv_model(channels, channels, taps=3)[0], tmp_path, converter=converter)
    layer = json.loads(harness.samebit("inspect", sbit, "--json").stdout)["layers"][0]
    assert (layer["precision"], layer["algorithm"]) == ("fp16-math", expected)


def test_a_very_long_sum_keeps_small_terms(tmp_path):
    """In fp16 totals, each block of these would be lost beside the first."""
    weights = np.full((4096, 1), 2**-7, F32)
    weights[0] = 2048
    model = harness.make_model(
        [make_node("MatMul", ["x", "w"], ["y"])], {"x": (F32, [1, 4096])}, ["y"], {"w": weights}
    )
    (y,) = harness.run(convert(model, tmp_path, converter=3), [np.ones((1, 4096), F32)]).arrays
    assert y.item() == 2080


@pytest.mark.parametrize(("depth", "taps"), [(3, 5), (40, 1), (600, 1), (32, 3)])
def test_the_validator_takes_the_difference_for_rounding(depth, taps, tmp_path):
    model, x = conv_model(depth, taps=taps)
    np.save(tmp_path / "x.npy", x)
    harness.validate(
        harness.save_model(model, tmp_path), "--precision", "fp16-math", "-i", tmp_path / "x.npy"
    )
