"""The validator's float64 evaluator, where ONNX's node tests (in test_onnx_nodes.py) do not reach."""

import re

import numpy as np
import onnx
import pytest
from onnx import TensorProto, parser
from onnx.helper import make_node
from onnx.reference import ReferenceEvaluator

import harness
import test_onnx_nodes
from test_operators import COMPOSITES, OLD_OPSETS, ROIS, X, case, floats, fused_conv, ints, microsoft, noise

PIXELS = np.random.default_rng(0).integers(0, 256, (1, 3, 23, 37), np.uint8)


def one_node(node, opset, inputs, constants):
    declared = {name: (x.dtype, x.shape) for name, x in inputs.items()}
    model = harness.make_model([node], declared, node.output, constants, opset)
    if node.domain:
        model.opset_import.append(onnx.helper.make_opsetid(node.domain, 1))
    return model


def parse(graph):
    return parser.parse_model(f'<ir_version: 10, opset_import: ["": 19, "local": 1]> {graph}')


def input_flags(folder, inputs):
    flags = []
    for name, array in inputs.items():
        np.save(folder / f"{name}.npy", array)
        flags += ["--input", f"{name}={folder / name}.npy"]
    return flags


def against(expected, model, inputs, folder, *flags, with_layers=False, status=0):
    stored = harness.save_reference(folder / "stored", inputs.values(), expected, with_layers)
    return harness.validate(harness.save_model(model, folder), "--reference", stored, *flags, status=status)


def against_onnxruntime(model, inputs, folder, *flags, status=0):
    path = harness.save_model(model, folder)
    return harness.validate(path, *input_flags(folder, inputs), *flags, status=status)


def against_itself(model, inputs, folder, *flags):
    """With samebit's own outputs as the reference, only float64 can object."""
    outputs = harness.convert_and_run(model, inputs, flags).arrays
    return against(outputs, model, inputs, folder, *flags)


def statuses(found):
    return {layer["status"] for layer in found["layers"]}


def crop(x, roi, **attributes):
    mode = {"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 7.0}
    return case("Resize", 19, x, roi, None, ints(5, 9), axes=[2, 3], **mode, **attributes)


def quantized(operator, x, scale, zero, **attributes):
    return case(operator, 23, x, np.abs(noise(*scale)) + np.float32(0.01), zero, **attributes)


BYTES = noise(2, 4, 6, 5, dtype=np.int8)
WORDS = noise(3, 4, dtype=np.int32)
PLACES = np.int64([[0, 2, 2, 1], [0, 0, 1, 1]])
BOXES = np.abs(noise(2, 30, 4)) + np.float32(1)

# The modes and types that neither ONNX's node tests nor test_operators.py have.
RARE_FORMS = [
    case("Add", 14, 5 * BYTES, 5 * BYTES[0]),
    case("Cast", 19, 50 * WORDS, to=TensorProto.INT8),
    case("Cast", 19, 40 * X, to=TensorProto.INT16),
    case("Div", 14, WORDS, np.int32([3, -3, 7, -1])),
    case("Dropout", 7, X, outputs=2),
    case("Einsum", 12, WORDS, WORDS, fed=2, equation="ij,kj->ik"),
    case("Einsum", 12, noise(2, 1), noise(3, 4), fed=2, equation="ij,jk->ik"),
    case("Erf", 9, np.int32([-9, -1, 0, 1, 9])),
    case("Gemm", 13, WORDS, WORDS, np.int32([1, 2, 3]), transB=1, alpha=0.37),
    case("GridSample", 20, BYTES, noise(2, 3, 3, 2), padding_mode="border"),
    case("GridSample", 20, noise(2, 3, 7), noise(2, 9, 1), mode="cubic", padding_mode="border"),
    case("GridSample", 20, X, 1e9 * noise(2, 3, 3, 2), padding_mode="border"),
    case("MaxPool", 12, BYTES, outputs=2, kernel_shape=[3, 2], pads=[1, 1, 1, 0], storage_order=1),
    case("Mod", 13, WORDS, np.int32([3, -3, 7, -5])),
    case("NonMaxSuppression", 11, BOXES, noise(2, 3, 30), ints(9), floats(0.3), fed=2, center_point_box=1),
    case("OneHot", 9, floats(-1, 1.7, 2), ints(3), np.int32([3, 4]), axis=0),
    case("Pow", 15, np.abs(WORDS), np.float32(0.5)),
    case("Pow", 15, WORDS, np.int64(3)),
    case("ReduceLogSumExp", 18, WORDS, ints(1)),
    case("ReduceMean", 18, WORDS, ints(0)),
    case("Resize", 19, BYTES, None, None, ints(4, 9), axes=[2, 3], mode="cubic", antialias=1),
    case("Resize", 19, X, None, None, ints(9, 4), axes=[2, 3], keep_aspect_ratio_policy="not_smaller"),
    case("RoiAlign", 16, X, 3 * noise(2, 4), ROIS[1], output_height=3, mode="max", spatial_scale=0.7),
    case("ScatterElements", 29, WORDS, PLACES, WORDS[:2], reduction="mean"),
    case("ScatterElements", 18, WORDS > 0, PLACES, WORDS[:2] < 9, reduction="add"),
    case("TopK", 11, X, ints(3), outputs=2, sorted=0),
    case("Upsample", 9, PIXELS, floats(1, 1, 1.5, 2), mode="linear"),
    crop(X, floats(-0.2, 0.1, 0.9, 1.3), mode="cubic"),
    crop(BYTES, floats(0.8, -0.3, 0.1, 0.6)),
    fused_conv(activation="HardSwish"),
    quantized("DequantizeLinear", BYTES, (2, 4, 2, 5), BYTES[:, :, :2], axis=2, block_size=4),
    quantized("QuantizeLinear", X, (2, 4, 6, 2), None, axis=-1, block_size=3, output_dtype=TensorProto.INT16),
    quantized("QuantizeLinear", X, (4,), np.uint8([0, 9, 128, 255]), precision=TensorProto.FLOAT16),
    case(
        "DeformConv",
        19,
        X,
        noise(6, 2, 2, 2),
        noise(2, 16, 3, 4),
        noise(6),
        noise(2, 8, 3, 4),
        group=2,
        offset_group=2,
        strides=[2, 1],
    ),
]
SCALE, ZERO = np.float32(0.0213), np.uint8(119)
LEVELS = np.random.default_rng(1).integers(0, 256, (2, 4, 6, 5), np.uint8)
QUANTIZED, MATRIX = (LEVELS, SCALE, ZERO), LEVELS[0, :, :5, 0].T.copy()


MICROSOFT_QUANTIZED = [
    microsoft("DequantizeLinear", *QUANTIZED),
    microsoft("DynamicQuantizeMatMul", X, MATRIX, SCALE, ZERO),
    microsoft("MatMulIntegerToFloat", LEVELS, MATRIX, SCALE, SCALE, ZERO, ZERO),
    microsoft("QGemm", LEVELS[0, 0], SCALE, ZERO, MATRIX, SCALE, ZERO),
    microsoft("QLinearAdd", *QUANTIZED, LEVELS[0], SCALE / 3, ZERO, SCALE * 1.7, ZERO),
    microsoft("QLinearAveragePool", *QUANTIZED, SCALE * 0.77, ZERO, kernel_shape=[3, 3]),
    microsoft("QLinearConcat", SCALE * 1.3, ZERO, *QUANTIZED, *QUANTIZED, axis=1, fed=3),
    microsoft("QLinearGlobalAveragePool", *QUANTIZED, SCALE * 0.77, ZERO, channels_last=0),
    microsoft("QLinearLeakyRelu", *QUANTIZED, SCALE * 0.77, ZERO, alpha=0.13),
    microsoft("QLinearMul", *QUANTIZED, LEVELS[0], SCALE, ZERO, SCALE * 3, ZERO),
    microsoft("QLinearSigmoid", *QUANTIZED, np.float32(1 / 256), np.uint8(0)),
    microsoft("QLinearSoftmax", *QUANTIZED, np.float32(1 / 256), np.uint8(0), axis=1, opset=13),
    microsoft("QLinearWhere", X > 0, *QUANTIZED, LEVELS[0], SCALE / 3, ZERO, SCALE * 1.3, ZERO),
    microsoft("QuantizeLinear", X, SCALE, ZERO),
]
FORMS = OLD_OPSETS + COMPOSITES + RARE_FORMS + MICROSOFT_QUANTIZED


def test_every_operator_meets_the_evaluator():
    """An operator that has no evaluator fails in test_onnx_nodes.py, or in the test below."""
    supported = re.findall(r"^\| ([\w.]+) \| \d", harness.samebit("operators").stdout, re.MULTILINE)
    here = {f"{form.values[0].domain}.{form.values[0].op_type}".lstrip(".") for form in FORMS}
    assert (
        len(supported) >= 138
        and set(supported) <= here | set(test_onnx_nodes.OPERATORS) | test_onnx_nodes.SEQUENCES
    )


@pytest.mark.parametrize(
    "precision", ["fp32", *(pytest.param(p, marks=pytest.mark.thorough) for p in ("fp16", "fp16-math"))]
)
@pytest.mark.parametrize(("node", "opset", "inputs", "constants", "reference"), FORMS)
def test_each_form_of_an_operator_is_judged(node, opset, inputs, constants, reference, precision, tmp_path):
    model = one_node(node, opset, inputs, constants)
    found = against_itself(model, inputs, tmp_path, "--precision", precision)
    assert statuses(found) <= ({"right"} if precision == "fp32" else {"right", "unchecked"}), found["layers"]


BRANCHES = """g (float[2,3] x, bool p, bool q) => (float[?,?] y) {{
    e = Exp(x)
    y = If(p) <
        then_branch = a () => (float[?,?] t) {{
            t = If(q) <
                then_branch = b () => (float[?,?] v) {{ v = Concat<axis = 0>(e, x) }},
                else_branch = c () => (float[?,?] v) {{ v = local.Leak<slope = {}>(x) }}>
        }},
        else_branch = d () => (float[?,?] t) <float[3,1] w = {{1, 2, 3}}> {{ t = MatMul(e, w) }}>
    }}
    <domain: "local", opset_import: ["": 19]>
    Leak <slope> (a, high) => (b) {{ t = LeakyRelu<alpha: float = @slope>(a) b = Clip(t, , high) }}"""


@pytest.mark.parametrize(("p", "q"), [(False, True), (True, True), (True, False)])
def test_only_the_branch_that_is_taken_is_judged(p, q, tmp_path):
    inputs = {"x": np.float32([[-3, -2, -1], [0, 1, 2]]), "p": np.array(p), "q": np.array(q)}
    model = parse(BRANCHES.format(0.5))
    assert statuses(against_itself(model, inputs, tmp_path)) == {"right"}
    other = harness.convert(parse(BRANCHES.format(0.51)), tmp_path)
    flags = [harness.save_model(model, tmp_path), "--model", other, "--reference", tmp_path / "stored"]
    assert ("wrong" in statuses(harness.validate(*flags, status=None))) == (p and not q)


def test_float16_tensors_between_layers_keep_their_type(tmp_path):
    model = parse("""g (float16[4,5] x, float[4,4] z) => (float16[4,4] y, float[4,4] w) {
        t = Transpose(x) m = MatMul(x, t) s = Softmax(m) y = MatMul(s, m)
        c = CastLike(z, s) w = Cast<to = 1>(c) }""")
    inputs = {"x": noise(4, 5, dtype=np.float16), "z": noise(4, 4)}
    assert statuses(against_itself(model, inputs, tmp_path)) == {"right"}


def test_what_the_specification_does_not_rank_is_compared_with_the_reference(tmp_path):
    def model(axis):
        node = make_node("ArgMax", ["x"], ["y"], "pick", axis=axis, keepdims=0)
        return harness.make_model([node], {"x": ("float32", (2, 2))}, ["y"])

    inputs = {"x": np.float32([[np.nan, 1], [3, 2]])}
    (layer,) = against_onnxruntime(model(1), inputs, tmp_path)["layers"]
    assert layer["status"] == "unchecked" and "NaN" in layer["note"]
    found = against_onnxruntime(
        model(1), inputs, tmp_path, "--model", harness.convert(model(0), tmp_path), status=1
    )
    assert (found["verdict_kind"], found["first_bad_layer"]) == ("layer_differs", "pick")


def test_a_near_tie_that_decides_a_shape_is_no_fault(tmp_path):
    # The quotient that counts the elements is 29 in float32, and a little more in float64.
    model = parse("g (float a, float b, float c) => (float[?] y) { y = Range(a, b, c) }")
    inputs = {"a": np.float32(0.1), "b": np.float32(3), "c": np.float32(0.1)}
    (layer,) = against_itself(model, inputs, tmp_path)["layers"]
    assert layer["status"] == "unchecked" and "near-tie" in layer["note"]


def test_a_wrong_selection_of_boxes_is_found(tmp_path):
    inputs = {"boxes": BOXES, "scores": noise(2, 3, 30)}

    def model(overlap):
        node = make_node("NonMaxSuppression", [*inputs, "most", "overlap"], ["y"], center_point_box=1)
        return one_node(node, 11, inputs, {"most": ints(30), "overlap": floats(overlap)})

    other = harness.convert(model(0.35), tmp_path)
    found = against(
        harness.run(other, inputs).arrays, model(0.3), inputs, tmp_path, "--model", other, status=1
    )
    assert statuses(found) == {"wrong"}


def test_squares_that_overflow_inside_an_operator_are_called_an_overflow(tmp_path):
    def model(body):
        return parse(f"g (float[2,8] x) => (float[2,1] y) <int64[1] last = {{1}}> {{ {body} }}")

    # Spelt out, the norm stores its squares in 16 bits.
    spelt_out = model("n = Neg(x) q = Mul(x, n) s = ReduceSum(q, last) p = Abs(s) y = Sqrt(p)")
    other = harness.convert(spelt_out, tmp_path, "--precision", "fp16")
    inputs = {"x": np.full((2, 8), 270, np.float32)}
    found = against_onnxruntime(model("y = ReduceL2(x, last)"), inputs, tmp_path, "--model", other, status=1)
    assert found["verdict_kind"] == "overflow" and "its numbers reach 583200" in found["details"][0]


# Integer results


def resize(x, sizes, axes=(2, 3), **attributes):
    node = make_node(
        "Resize", ["x", "", "", "sizes"], ["y"], "resize", axes=axes, **{"mode": "linear"} | attributes
    )
    return one_node(node, 19, {"x": x}, {"sizes": np.int64(sizes)})


@pytest.mark.parametrize(
    ("x", "sizes", "attributes"),
    [
        (PIXELS, (16, 16), {"keep_aspect_ratio_policy": "not_larger"}),
        (PIXELS, (46, 74), {}),
        (PIXELS, (10, 15), {"antialias": 1}),
        (PIXELS, (30, 50), {"antialias": 1, "mode": "cubic"}),
        (PIXELS.view(np.int8), (30, 50), {"coordinate_transformation_mode": "align_corners"}),
        (np.int32(PIXELS) - 128, (9, 60), {}),
        (PIXELS.transpose(0, 2, 3, 1), (31, 20), {"axes": (1, 2)}),
    ],
    ids=["aspect", "ties", "antialias", "cubic", "int8", "int32", "channels_last"],
)
def test_an_interpolated_integer_may_be_rounded_either_way_by_the_reference(x, sizes, attributes, tmp_path):
    model, inputs = resize(x, sizes, **attributes), {"x": x}
    assert statuses(against_onnxruntime(model, inputs, tmp_path)) == {"right"}
    against(ReferenceEvaluator(model).run(None, inputs), model, inputs, tmp_path / "onnx")
    if attributes.get("mode") != "cubic":  # Its overshoots leave too wide a bound for outputs alone.
        against(harness.run_onnxruntime(model, inputs).values(), model, inputs, tmp_path / "onnxruntime")


@pytest.mark.parametrize(
    ("with_layers", "verdict"), [(True, "reference_departs"), (False, "other_reference")]
)
@pytest.mark.parametrize("steps", [1, -2])
def test_a_reference_that_no_rounding_gives_fails(steps, with_layers, verdict, tmp_path):
    model, inputs = resize(PIXELS, (46, 74)), {"x": PIXELS}
    (y,) = harness.convert_and_run(model, inputs).arrays
    # A corner is a pixel of the input.
    y[0, 0, 0, 0] = int(y[0, 0, 0, 0]) + steps
    assert against([y], model, inputs, tmp_path, with_layers=with_layers, status=1)["verdict_kind"] == verdict


def whole(dtype, body):
    constants = "int64[2] sizes = {30, 50}, float two = {2}, float half = {0.5}, int32 four = {4}"
    return parse(
        f"g (uint8[1,3,23,37] x) => ({dtype}[?,?,?,?] y) <{constants}> {{ f = Cast<to = 1>(x) {body} }}"
    )


RESIZE = 'Resize<mode = "linear", axes = [2, 3]>'
POOL = "p = AveragePool<kernel_shape = [3, 3]>(f)"
SIGNED = "s = Cast<to = 3>(x) i = Cast<to = 6>(s)"
# The type of a result, a graph that gives it, and one that is off by at most 1.
OFF_BY_ONE = {
    "resize": ("uint8", f"y = {RESIZE}(x, , , sizes)", f"r = {RESIZE}(f, , , sizes) y = Cast<to = 2>(r)"),
    "pool": ("uint8", f"{POOL} y = Cast<to = 2>(p)", f"{POOL} r = Round(p) y = Cast<to = 2>(r)"),
    "division": (
        "int32",
        f"{SIGNED} y = Div(i, four)",
        f"{SIGNED} m = Mod(i, four) d = Sub(i, m) y = Div(d, four)",
    ),
    "wrapping": ("int8", "y = Cast<to = 3>(x)", "y = Cast<to = 3>(f)"),
    "ties": (
        "uint8",
        "y = QuantizeLinear(f, two)",
        "d = Div(f, two) u = Add(d, half) y = Cast<to = 2>(u)",
    ),
}


@pytest.mark.parametrize("name", OFF_BY_ONE)
def test_samebit_is_held_to_one_way_of_rounding(name, tmp_path):
    dtype, right, wrong = OFF_BY_ONE[name]
    model, inputs = whole(dtype, right), {"x": PIXELS}
    assert statuses(against_onnxruntime(model, inputs, tmp_path)) == {"right"}
    other = harness.convert(whole(dtype, wrong), tmp_path)
    # float64 finds the fault even though the reference has it too.
    outputs = harness.run(other, inputs).arrays
    assert (
        against(outputs, model, inputs, tmp_path, "--model", other, status=1)["verdict_kind"] == "layer_wrong"
    )
