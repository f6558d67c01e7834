"""Precisions chosen by hand: what the rules match, which roundings result, and one digest everywhere."""

import json
import platform
import subprocess

import numpy as np
import onnx
import pytest
from onnx.helper import make_node

import builds
import harness
import samebit

RANDOM = np.random.default_rng(5)
FIGURE = harness.FIGURE / "figure.onnx"


def noise(*shape):
    return RANDOM.uniform(-1, 1, shape).astype(np.float32)


def half(array):
    return array.astype(np.float16).astype(np.float32)


def node(kind, inputs, name, **attributes):
    return make_node(kind, inputs, [f"{name}_out"], name, **attributes)


def precisions(sbit):
    """The precision of each node, as `inspect` gives it."""
    layers = json.loads(harness.samebit("inspect", sbit, "--json").stdout)["layers"]
    return {each: layer["precision"] for layer in layers for each in layer["nodes"]}


def chain(*steps, constants=None, shape=(1, 4, 6, 6)):
    """A model whose nodes, given as (type, name, further inputs), each read the one before."""
    nodes = []
    for kind, name, *others in steps:
        nodes.append(node(kind, [nodes[-1].output[0] if nodes else "x", *others], name))
    return harness.make_model(nodes, {"x": (np.float32, shape)}, nodes[-1].output, constants)


NET = chain(
    ("Conv", "body/conv", "w"),
    ("Relu", "body/relu"),
    ("Identity", "alias"),
    ("Conv", "head[0]", "v"),
    ("Sigmoid", "head/sigmoid"),
    constants={"w": noise(4, 4, 1, 1), "v": noise(4, 4, 3, 3)},
)


@pytest.mark.parametrize(
    ("flags", "lowered"),
    [
        (["--precision", "fp16"], {"body/conv", "body/relu", "head[0]", "head/sigmoid"}),
        (["--layer", "body/*=fp16"], {"body/conv", "body/relu"}),
        (["--layer", "head[?]=FP16"], {"head[0]"}),
        (["--layer", "op:Conv=fp16"], {"body/conv", "head[0]"}),
        (["--layer", "body/relu_out=fp16"], {"body/relu"}),
        (["--layer", "tensor:alias_out=fp16"], {"body/relu"}),
        (["--layer", "v=fp16"], {"head[0]"}),
        (
            ["--layer", "*=fp16", "--layer", "op:Conv=fp32", "--layer", "head[0]=fp16"],
            {"body/relu", "head[0]", "head/sigmoid"},
        ),
    ],
)
def test_rules_match_and_the_last_wins(flags, lowered, tmp_path):
    found = precisions(harness.convert(NET, tmp_path, *flags))
    assert {name for name, precision in found.items() if precision == "fp16"} == lowered


@pytest.mark.parametrize(
    ("rule", "hint"),
    [
        ("body/covn=fp16", 'did you mean "body/conv"'),
        ("op:conv=fp16", 'did you mean "op:Conv"'),
        ("Conv=fp16", 'write "op:Conv"'),
        ("zzz*=fp16", "samebit inspect"),
        ("body/conv=half", "not a precision"),
        ("body/conv", "PATTERN=PRECISION"),
    ],
)
def test_a_bad_rule_is_refused_with_a_hint(rule, hint, tmp_path):
    model = harness.save_model(NET, tmp_path)
    assert hint in harness.refusal("convert", model, "-o", tmp_path / "out.sbit", "--layer", rule)
    assert not (tmp_path / "out.sbit").exists()


PLAN = """{
  "Default": "FP16",  // The head is sensitive.
  "layers": [{"match": ["head[0]", "head/*"], "Precision": "fp32", "why": "Köpfe"}]
}"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_a_plan_gives_the_same_file_as_flags_and_python(encoding, tmp_path):
    model = harness.save_model(NET, tmp_path)
    expected = harness.convert(model, tmp_path, "--precision", "fp16", "--layer", "head*=fp32").read_bytes()
    plan = tmp_path / "plan.json"
    plan.write_bytes(PLAN.replace("\n", "\r\n").encode(encoding))
    assert harness.convert(model, tmp_path, "--plan", plan).read_bytes() == expected
    for options in ({"plan": plan}, {"precision": "fp16", "layers": {"head*": "fp32"}}):
        samebit.convert(model, tmp_path / "python.sbit", **options)
        assert (tmp_path / "python.sbit").read_bytes() == expected
    on_top = precisions(harness.convert(model, tmp_path, "--plan", plan, "--layer", "head[0]=fp16-math"))
    assert (on_top["body/conv"], on_top["head[0]"], on_top["head/sigmoid"]) == ("fp16", "fp16-math", "fp32")


@pytest.mark.parametrize(
    ("plan", "hint"),
    [
        ('{"defualt": "fp16"}', 'did you mean "default"'),
        ('{"default": "fp16",\n}', "line 2"),
        ('{"default": "fp16", "DEFAULT": "fp32"}', "twice"),
        ('{"layers": {"a": "fp16"}}', "not a list"),
        ('{"layers": [{"match": "*"}]}', 'entry 1 of "layers" lacks "precision"'),
        ('{"layers": [{"match": 12, "precision": "fp16"}]}', "quotes"),
        ('{"converter": 99, "calibration": 1}', "upgrade samebit"),
        ('{"converter": "2"}', "whole number from 1"),
        ('{"convolution": "fast"}', "none of auto, direct"),
        ('{"block": 0}', "from 1"),
        ('{"block": 32.5}', "whole number"),
        ('{"block": 32.0, "layers": 1}', "not a list"),
        ("default: fp16", "A plan is JSON"),
    ],
)
def test_a_bad_plan_is_refused_with_a_hint(plan, hint, tmp_path):
    path = tmp_path / "plan.json"
    path.write_text(plan)
    message = harness.refusal("convert", FIGURE, "-o", tmp_path / "out.sbit", "--plan", path)
    assert hint in message
    assert "plan.json" in message


A, B = noise(6), noise(6)


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        (["*=fp16"], lambda x: half(half(x) * half(A) + half(B))),
        (["*=fp16-math"], lambda x: half(half(half(x) * half(A)) + half(B))),
        (["mul=fp16"], lambda x: half(half(x) * half(A)) + B),
        (["add=fp16"], lambda x: half(half(x * A) + half(B))),
        (["*=fp16", "same=fp32"], lambda x: half(half(half(x) * half(A)) + half(B))),
        # On its own this Reshape is dropped, but not the rounding that it stands for.
        (["same=fp16"], lambda x: half(x * A) + B),
    ],
)
def test_fusion_keeps_exactly_the_roundings_asked_for(rules, expected):
    constants = {"a": A, "b": B, "shape": [1, 4, 6, 6]}
    model = chain(("Mul", "mul", "a"), ("Reshape", "same", "shape"), ("Add", "add", "b"), constants=constants)
    x = noise(1, 4, 6, 6)
    flags = [word for rule in rules for word in ("--layer", rule)]
    np.testing.assert_array_equal(harness.convert_and_run(model, [x], flags).arrays[0], expected(x))


def test_a_scale_in_fp32_is_not_folded_into_fp16_weights():
    weights, scale, x = noise(4, 1, 1, 1), noise(4, 1, 1) * 1e6, noise(1, 1, 6, 6)
    model = chain(
        ("Conv", "conv", "w"), ("Mul", "mul", "s"), constants={"w": weights, "s": scale}, shape=x.shape
    )
    found = harness.convert_and_run(model, [x], ["--layer", "conv=fp16"]).arrays[0]
    np.testing.assert_array_equal(found, half(half(x) * half(weights).reshape(4, 1, 1)) * scale)


@pytest.mark.parametrize(("scale", "words"), [(1e6, "beyond fp16's largest"), (1e-7, "below fp16's normal")])
def test_a_weight_that_does_not_fit_is_reported_and_kept(scale, words, tmp_path):
    model = harness.save_model(
        chain(("Conv", "conv", "w"), constants={"w": noise(4, 4, 1, 1) * scale}), tmp_path
    )
    done = harness.samebit("convert", model, "-o", tmp_path / "half.sbit", "--precision", "fp16")
    assert 'Conv "conv" stays fp32: its weight "w"' in done.stderr
    assert words in done.stderr
    assert (tmp_path / "half.sbit").read_bytes() == harness.convert(model, tmp_path).read_bytes()


@pytest.mark.parametrize(("kind", "expected"), [("Add", "fp16"), ("Mul", "fp32")])
def test_tiny_numbers_matter_as_factors_but_not_as_a_bias(kind, expected, tmp_path):
    model = chain((kind, "layer", "tiny"), constants={"tiny": noise(6) * 1e-7})
    assert precisions(harness.convert(model, tmp_path, "--precision", "fp16")) == {"layer": expected}


def test_a_constant_that_fp16_math_would_lose_keeps_its_layer_in_fp16(tmp_path):
    model = harness.save_model(chain(("Add", "add", "eps"), constants={"eps": np.float32(1e-12)}), tmp_path)
    done = harness.samebit("convert", model, "-o", tmp_path / "half.sbit", "--precision", "fp16-math")
    assert "is zero in fp16" in done.stderr
    assert precisions(tmp_path / "half.sbit") == {"add": "fp16"}


def test_indices_and_shapes_computed_in_floats_stay_wide(tmp_path):
    nodes = [
        node("Mul", ["place", "length"], "scale"),
        node("Cast", ["scale_out"], "index", to=onnx.TensorProto.INT64),
        node("Gather", ["x", "index_out"], "pick"),
        node("Shape", ["x"], "shape"),
        node("Cast", ["shape_out"], "extent", to=onnx.TensorProto.FLOAT),
    ]
    inputs = {"x": (np.float32, ["n"]), "place": (np.float32, [50])}
    model = harness.make_model(nodes, inputs, ["pick_out", "extent_out"], {"length": np.float32(5001)})
    x, place = noise(5001), np.abs(noise(50))
    picked, extent = harness.convert_and_run(model, [x, place], ["--precision", "fp16"]).arrays
    np.testing.assert_array_equal(picked, half(x)[(place * np.float32(5001)).astype(np.int64)])
    assert extent == 5001
    done = harness.samebit(
        "convert", harness.save_model(model, tmp_path), "-o", tmp_path / "m.sbit", "--layer", "scale=fp16"
    )
    assert "has no effect" in done.stderr


def test_weights_are_stored_in_16_bits(tmp_path):
    def weight_bytes(*flags):
        sbit = harness.convert(NET, tmp_path, *flags)
        return json.loads(harness.samebit("inspect", sbit, "--json").stdout)["weight_bytes"]

    assert weight_bytes("--precision", "fp16") * 2 == weight_bytes() == 4 * (16 + 144)


@pytest.mark.parametrize("case", sorted((harness.ROOT / "tests/cases").iterdir()), ids=lambda case: case.name)
def test_every_case_runs_in_fp16_math_as_its_references_do(case, tmp_path):
    inputs = sorted(case.glob("test_data_set_0/input_*.pb"))
    sbit = harness.convert(case / "model.onnx", tmp_path, "--precision", "fp16-math")
    assert harness.run(sbit, inputs).digest == harness.run(sbit, inputs, "--isa", "reference").digest


def kinds_of_block():
    """Convolutions of each block shape, a long matrix product and element-wise layers, at ragged sizes."""
    shapes = {"stem": (37, 3, 3, 3), "depthwise": (37, 1, 7, 7), "dense": (20, 37, 3, 3), "up": (20, 9, 3, 3)}
    constants = {name: noise(*shape) / 4 for name, shape in shapes.items()} | {
        "matrix": noise(81, 11),
        "rows": [9, 81],
        "bias": noise(37),
    }
    nodes = [
        node("Conv", ["x", "stem", "bias"], "a", pads=[1] * 4, strides=[2, 2]),
        node("HardSwish", ["a_out"], "b"),
        node("Conv", ["b_out", "depthwise"], "c", pads=[3] * 4, group=37),
        node("Add", ["c_out", "b_out"], "d"),
        node("Conv", ["d_out", "dense"], "e", pads=[1] * 4),
        node("ConvTranspose", ["e_out", "up"], "f", strides=[2, 2]),
        node("MaxPool", ["f_out"], "g", kernel_shape=[3, 3]),
        node("Reshape", ["g_out", "rows"], "h"),
        node("MatMul", ["h_out", "matrix"], "i"),
        node("LayerNormalization", ["i_out", "gain", "gain"], "j"),
        node("Tanh", ["j_out"], "k"),
        node("Softmax", ["k_out"], "l"),
    ]
    return harness.make_model(
        nodes, {"x": (np.float32, [1, 3, 9, 10])}, ["i_out", "l_out"], constants | {"gain": noise(11)}
    )


MODELS = {"blocks": (kinds_of_block(), noise(1, 3, 9, 10)), "figure": (FIGURE, noise(1, 3, 43, 37))}
PLANS = {"fp16": ["*=fp16"], "fp16-math": ["*=fp16-math"], "mixed": ["op:Conv=fp16-math", "op:Add=fp16"]}


@pytest.fixture(scope="module", params=[(m, p) for m in MODELS for p in PLANS], ids="-".join)
def lowered(request, tmp_path_factory):
    """The ONNX file, its rules, the .sbit file, an input, and the references' digest."""
    folder = tmp_path_factory.mktemp("lowered")
    (model, x), rules = MODELS[request.param[0]], PLANS[request.param[1]]
    model = harness.save_model(model, folder)
    exact = harness.convert_and_run(model, [x])
    sbit = harness.convert(model, folder, *(word for rule in rules for word in ("--layer", rule)))
    reference = harness.run(sbit, [x], "--isa", "reference")
    assert reference.digest != exact.digest
    assert harness.error(reference.arrays[0], exact.arrays[0]) < 2e-2
    return model, rules, sbit, x, reference.digest


def test_one_digest_on_each_instruction_set(lowered, isas):
    _, _, sbit, x, digest = lowered
    for isa in isas:
        for threads in (1, 3):
            assert harness.run(sbit, [x], "--isa", isa, "--threads", threads).digest == digest, (isa, threads)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="emulates Arm from x86-64")
@pytest.mark.parametrize("cpu", ["cortex-a53", "cortex-a76"])  # Without and with fp16 arithmetic.
def test_one_digest_on_arm(cpu, lowered, tmp_path):
    model, rules, sbit, x, digest = lowered
    program = builds.program("aarch64", "convert_and_digest")
    onnx.save_tensor(onnx.numpy_helper.from_array(x), tmp_path / "input.pb")
    line = [*builds.QEMU_AARCH64, "-cpu", cpu, program, *rules, model]
    line += [tmp_path / "arm.sbit", "neon", "2", tmp_path / "input.pb"]
    assert subprocess.check_output(line, text=True, timeout=harness.TIMEOUT_SECONDS).split() == [digest]
    assert (tmp_path / "arm.sbit").read_bytes() == sbit.read_bytes()


@pytest.mark.thorough
@pytest.mark.parametrize("precision", ["fp16", "fp16-math"])
@pytest.mark.parametrize("folder", harness.model_folders())
def test_model_has_one_digest(folder, precision, isas, tmp_path):
    sbit = harness.convert(folder.onnx, tmp_path, "--precision", precision)
    digests = {harness.run(sbit, [folder.tensor()], "--isa", isa).digest for isa in isas}
    assert len(digests) == 1
