"""Operators against ONNX Runtime where ONNX's node tests do not reach: old opsets and dynamic shapes."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto
from onnx.helper import make_node
from onnx.reference import ReferenceEvaluator

import harness

RANDOM = np.random.default_rng(0)


def noise(*shape, dtype=np.float32):
    return (RANDOM.standard_normal(shape) * (1 if np.dtype(dtype).kind == "f" else 20)).astype(dtype)


def floats(*values):
    return np.float32(values)


def ints(*values):
    return np.int64(values)


def case(operator, opset, /, *inputs, outputs=1, fed=1, domain="", reference=None, **attributes):
    """The first `fed` inputs are the model's, the rest are constants, and None is an input left out."""
    names = ["" if value is None else f"x{i}" for i, value in enumerate(inputs)]
    node = make_node(operator, names, [f"y{i}" for i in range(outputs)], domain=domain, **attributes)
    values = [(name, np.asarray(value)) for name, value in zip(names, inputs, strict=True) if name]
    return pytest.param(
        node, opset, dict(values[:fed]), dict(values[fed:]), reference, id=f"{operator}-{opset}"
    )


def by_onnx(model, inputs):
    """For what ONNX Runtime does not implement."""
    return {"y0": np.asarray(ReferenceEvaluator(model).run(None, inputs)[0])}


def einsum(equation, *shapes):
    def by_numpy(model, inputs):
        return {"y0": np.asarray(np.einsum(equation, *inputs.values()))}

    inputs = [noise(*shape) for shape in shapes]
    return case("Einsum", 12, *inputs, fed=len(shapes), reference=by_numpy, equation=equation)


def fused_conv(*more, **attributes):
    return case("FusedConv", 11, X, noise(4, 4, 1, 1), noise(4), *more, domain="com.microsoft", **attributes)


def microsoft(operator, *inputs, **attributes):
    return case(operator, 17, *inputs, domain="com.microsoft", **attributes)


def as_standard(operator, order, **attributes):
    """For an operator of mmdeploy: ONNX's own, which takes the inputs in this order."""

    def reference(model, inputs):
        twin = onnx.ModelProto()
        twin.CopyFrom(model)
        twin.graph.node[0].CopyFrom(make_node(operator, [f"x{i}" for i in order], ["y0"], **attributes))
        return by_onnx(twin, inputs)

    return reference


def recurrent(operator, directions=1, lengths=None, peepholes=False, **attributes):
    states = 2 if operator == "LSTM" else 1
    rows = 4 * (states + 2)
    inputs = [
        noise(5, 3, 6),
        noise(directions, rows, 6) / 2,
        noise(directions, rows, 4) / 2,
        noise(directions, 2 * rows),
        lengths,
    ]
    inputs += [noise(directions, 3, 4) for _ in range(states)] + [noise(directions, 12)] * peepholes
    return case(operator, 14, *inputs, outputs=1 + states, hidden_size=4, **attributes)


X = noise(2, 4, 6, 5)
ROIS = (np.float32([[0, 0, 3, 4], [1, 1.5, 4, 5]]), ints(1, 0))

OLD_OPSETS = [
    case("BatchNormalization", 7, X, *(np.abs(noise(4, 6, 5)) for _ in range(4)), spatial=0),
    case("BatchNormalization", 9, noise(3, 4), *(np.abs(noise(4)) for _ in range(4)), epsilon=0.1),
    case("Clip", 7, X, min=-0.5),
    case("Clip", 10, X, min=-0.5, max=0.25),
    case("Dropout", 7, X, ratio=0.5),
    case("Flatten", 7, X, axis=2),
    case("GridSample", 16, X, noise(2, 3, 3, 2), mode="bicubic", padding_mode="reflection"),
    case("GridSample", 16, X, noise(2, 3, 3, 2)),
    case("Hardmax", 11, X),
    case("LogSoftmax", 7, X, axis=2),
    case("LpPool", 7, X, kernel_shape=[2, 2], p=3),
    case("MaxPool", 7, X, kernel_shape=[3, 2], strides=[2, 2], auto_pad="SAME_UPPER"),
    case("Pad", 7, X, pads=[0, 0, 1, 2, 0, 1, -1, 0], value=1.5),
    case("Pad", 10, X, pads=[0, 0, 1, 2, 0, 0, 2, 0], mode="reflect"),
    case("PRelu", 7, X, noise(4, 1, 1)),
    case("ReduceL2", 7, X, axes=[1, 3], keepdims=0),
    case("ReduceLogSumExp", 13, 100 * X, axes=[-1], keepdims=0),
    case("ReduceMean", 17, X),
    case("ReduceSum", 12, X, axes=[0]),
    case("Resize", 10, X, floats(1, 1, 1.5, 2.6)),
    case("Resize", 10, X, floats(1, 1, 0.6, 0.7)),
    case("Resize", 10, X, floats(1, 1, 0.6, 1.7), mode="linear"),
    case(
        "Resize",
        11,
        X,
        floats(),
        floats(),
        ints(2, 4, 4, 8),
        coordinate_transformation_mode="tf_half_pixel_for_nn",
    ),
    case("RoiAlign", 10, X, *ROIS, output_height=2, output_width=3),
    case("RoiAlign", 16, X, *ROIS, output_height=2, output_width=3),
    case("Scatter", 9, noise(3, 3), np.int64([[1, 0, 2]]), noise(1, 3)),
    case("Slice", 9, X, starts=[1, -4], ends=[1000, -1], axes=[1, 3]),
    case("Slice", 10, X, np.int32([-1]), np.int32([-9]), np.int32([2]), np.int32([-2])),
    case("Softmax", 7, X),
    case("Softmax", 11, X, axis=-2),
    case("Softmax", 12, X, axis=0),
    case("Softmax", 12, noise(2, 5, 1, 1)),
    case("Split", 7, X, outputs=2, axis=1, split=[1, 3]),
    case("Split", 11, X, outputs=3, axis=-2),
    case("Squeeze", 7, noise(1, 3, 1, 2), axes=[2]),
    case("TopK", 9, X, outputs=2, k=2, axis=1),
    case("TopK", 10, X, ints(3), outputs=2),
    case("Unsqueeze", 11, X, axes=[-1, 0]),
    case("Upsample", 7, X, scales=[1.0, 1.0, 2.0, 1.5]),
    case("Upsample", 9, X, floats(1, 1, 2, 3), mode="linear"),
]

COMPOSITES = [
    case("AffineGrid", 20, noise(2, 2, 3), ints(2, 3, 4, 5), fed=2),
    case("CenterCropPad", 18, X, ints(3, 8), axes=[-2, -1]),
    case("Col2Im", 18, noise(2, 8, 9), ints(5, 4), ints(2, 2), strides=[2, 1], pads=[1, 0, 0, 0]),
    case("Compress", 11, X, np.array([True, False, True]), fed=2, axis=-1),
    case("ConvTranspose", 11, X, noise(4, 2, 3, 3), strides=[2, 2], output_shape=[12, 10]),
    case("DepthToSpace", 13, X, blocksize=2),
    case("DequantizeLinear", 13, noise(2, 3, 4, dtype=np.int8), floats(1, 2, 3), np.int8([1, -2, 0])),
    case("EyeLike", 9, noise(3, 5), k=1, dtype=TensorProto.INT64),
    case("Flatten", 13, X, axis=-1),
    case("Gemm", 13, noise(4, 3), noise(5, 4), noise(5), transA=1, transB=1, alpha=0.5, beta=2.0),
    case("GroupNormalization", 18, X, noise(2), noise(2), num_groups=2),
    case("GroupNormalization", 21, X, noise(4), noise(4), num_groups=2),
    case("InstanceNormalization", 17, noise(2, 3, 7) + 100, noise(3), noise(3)),
    case("LayerNormalization", 17, X, noise(6, 5), outputs=3, axis=2),
    case("LRN", 13, X, size=3, alpha=0.5),
    case("MatMul", 13, noise(5), noise(2, 5, 3), fed=2),
    case("MatMul", 13, noise(5, dtype=np.int32), noise(5, dtype=np.int32)),
    case(
        "MaxUnpool",
        11,
        noise(1, 1, 2, 2),
        np.int64([[[[0, 3], [9, 15]]]]),
        kernel_shape=[2, 2],
        strides=[2, 2],
    ),
    case("MaxPool", 12, X, kernel_shape=[3, 2], strides=[2, 2], auto_pad="VALID", ceil_mode=1),
    case("Mean", 13, *(noise(3, 2) for _ in range(30)), fed=30),
    case("Mul", 14, noise(3), np.float32([[[2]]])),
    case("OneHot", 11, np.int64([[0, -1], [2, 7]]), ints(3), floats(-1, 4), axis=1),
    *(case("Pow", 15, np.abs(X) + 1, np.float32(p)) for p in (-2, -1, -0.5, 0, 0.5, 1, 2, 3, 4, 2.5)),
    case("Pow", 15, noise(3), np.float32([[2]])),
    case("PRelu", 16, noise(6, dtype=np.int32), np.int32([3]), reference=by_onnx),
    case("ReduceL2", 18, noise(3, 4, dtype=np.int32), ints(1)),
    case("Relu", 14, noise(9, dtype=np.int8)),
    case("Resize", 19, np.uint8([[0, 10, 255]]), None, None, ints(1, 7), mode="linear", reference=by_onnx),
    case("SpaceToDepth", 13, noise(2, 3, 4, 6), blocksize=2),
    case("Split", 13, X, ints(2, 0, 3), fed=2, outputs=3, axis=3),
    case("Split", 18, X, outputs=2, axis=3, num_outputs=2),
    case("Tile", 13, noise(2, 1, 3), ints(1, 4, 2)),
    case("Trilu", 14, X, np.int64(-1), upper=0),
    einsum("bhqd,bhkd->bhqk", (2, 3, 4, 5), (2, 3, 6, 5)),
    einsum("...ij,...jk", (2, 1, 3, 4), (5, 4, 2)),
    einsum("ij,jk,kl->li", (2, 3), (3, 4), (4, 5)),
    einsum("iij,k->ki", (3, 3, 2), (4,)),
    einsum("bA,Ab", (2, 3), (3, 2)),
    einsum("ba", (2, 3)),
    fused_conv(activation="Relu"),
    fused_conv(activation="Clip", activation_params=[-1.0, 0.5]),
    fused_conv(activation="HardSigmoid", activation_params=[0.25, 0.5]),
    fused_conv(activation="LeakyRelu", activation_params=[0.1]),
    fused_conv(activation="Tanh"),
    fused_conv(noise(2, 4, 6, 5), activation="Sigmoid"),
    case("Attention", 23, X, X[:, :2], X[:, 2:], fed=3, reference=by_onnx, is_causal=1),
    case(
        "Attention",
        24,
        X[0],
        X[1],
        X[1],
        X[0, 0] > 0,
        fed=4,
        reference=by_onnx,
        q_num_heads=1,
        kv_num_heads=1,
    ),
    case("BatchNormalization", 15, X, *(np.abs(noise(4)) for _ in range(4)), outputs=3, training_mode=1),
    case("GlobalLpPool", 17, X, p=3),
    case("ImageScaler", 8, X, scale=0.5, bias=[1.0, 2.0, 3.0, 4.0]),
    case(
        "RotaryEmbedding",
        23,
        X,
        noise(9, 2),
        noise(9, 2),
        ints(*range(6), *range(3, 9)).reshape(2, 6),
        reference=by_onnx,
        rotary_embedding_dim=4,
    ),
    case("Shrink", 9, noise(20, dtype=np.int32), bias=3.0, lambd=7.5),
    case("Unique", 11, noise(7, 9, dtype=np.int64) // 8, outputs=4, sorted=0),
    case("Unique", 11, noise(0, 3), outputs=4),
    microsoft("BiasGelu", X, noise(5)),
    microsoft("FusedGemm", noise(3, 4), noise(5, 4), noise(5), transB=1, activation="Relu"),
    microsoft("FusedGemm", noise(3, 4), noise(4, 5), alpha=0.5, activation="LeakyRelu", activation_alpha=0.3),
    microsoft("FusedMatMul", X, noise(2, 4, 6, 3), transA=1, alpha=0.25),
    microsoft("FusedMatMul", X, noise(3, 4, 6, 5), transB=1, transBatchA=1, transBatchB=1),
    microsoft("Gelu", X),
    microsoft("GridSample", X, noise(2, 3, 3, 2), padding_mode="border"),
    microsoft("QuickGelu", X),
    microsoft("SkipLayerNormalization", X[0], X[1], noise(5), noise(5), noise(5), fed=2),
    case(
        "grid_sampler",
        20,
        X,
        noise(2, 3, 3, 2),
        domain="mmdeploy",
        interpolation_mode=1,
        padding_mode=2,
        align_corners=1,
        reference=as_standard(
            "GridSample", [0, 1], mode="nearest", padding_mode="reflection", align_corners=1
        ),
    ),
    case(
        "MMCVModulatedDeformConv2d",
        19,
        X,
        noise(2, 16, 4, 4),
        noise(2, 8, 4, 4),
        noise(3, 4, 2, 2),
        noise(3),
        domain="mmdeploy",
        stride=[2, 1],
        padding=[1, 0],
        dilation=[1, 1],
        groups=1,
        deform_groups=2,
        reference=as_standard(
            "DeformConv",
            [0, 3, 1, 4, 2],
            kernel_shape=[2, 2],
            strides=[2, 1],
            pads=[1, 0, 1, 0],
            dilations=[1, 1],
            offset_group=2,
        ),
    ),
    recurrent("GRU", 2, np.int32([5, 2, 4]), direction="bidirectional", linear_before_reset=1),
    recurrent("GRU", direction="reverse", clip=0.7),
    recurrent("LSTM", 2, np.int32([5, 2, 4]), peepholes=True, direction="bidirectional"),
    recurrent("LSTM", input_forget=1, clip=0.7),
    recurrent(
        "LSTM",
        activations=["HardSigmoid", "LeakyRelu", "Softsign"],
        activation_alpha=[0.3, 0.1],
        activation_beta=[0.4],
    ),
]


@pytest.mark.parametrize("dynamic", [False, True], ids=["fixed", "dynamic"])
@pytest.mark.parametrize(("node", "opset", "inputs", "constants", "reference"), OLD_OPSETS + COMPOSITES)
def test_operator(node, opset, inputs, constants, reference, dynamic):
    declared = {name: (x.dtype, [None] * x.ndim if dynamic else x.shape) for name, x in inputs.items()}
    if node.op_type == "AffineGrid":
        declared["x1"] = (np.int64, [4])
    if dynamic and node.op_type in ("GRU", "LSTM"):
        declared["x0"] = (np.float32, [5, None, None])
    model = harness.make_model([node], declared, node.output, constants, opset)
    if node.domain:
        model.opset_import.append(onnx.helper.make_opsetid(node.domain, 1))
    expected = (reference or harness.run_onnxruntime)(model, inputs)
    harness.assert_close(harness.convert_and_run(model, inputs).outputs, expected, tolerance=2e-5)


@pytest.mark.parametrize("operator", ["Acosh", "Asinh", "Atanh", "Cosh", "Sinh"])
def test_hyperbolic_functions_hold_from_tiny_to_huge(operator):
    sizes = floats(0, 1e-30, 1e-6, 0.3, 0.999, 1, 1.0001, 7, 80, 1e10, 3e38, np.inf)
    x = np.concatenate([sizes, -sizes])
    model = harness.make_model([make_node(operator, ["x"], ["y"])], {"x": (x.dtype, x.shape)}, ["y"])
    with np.errstate(all="ignore"):
        expected = np.float32(getattr(np, operator.lower().replace("a", "arc", 1))(np.float64(x)))
    np.testing.assert_allclose(harness.convert_and_run(model, [x]).outputs["y"], expected, rtol=1e-6)


def test_a_recurrent_layer_of_one_step_takes_a_bias_of_unknown_shape():
    shapes = {"x": (1, 2, 4), "w": (1, 12, 4), "r": (1, 12, 3), "b": (1, 24)}
    random = np.random.default_rng(0)
    inputs = {name: random.standard_normal(shape).astype(np.float32) for name, shape in shapes.items()}
    declared = {name: (np.float32, None if name == "b" else shape) for name, shape in shapes.items()}
    model = harness.make_model([make_node("LSTM", list(shapes), ["", "y"], hidden_size=3)], declared, ["y"])
    harness.assert_close(
        harness.convert_and_run(model, inputs).outputs, harness.run_onnxruntime(model, inputs)
    )


def test_a_recurrent_layer_takes_a_sequence_of_any_length():
    node, opset, _, constants, _ = recurrent("GRU").values
    model = harness.make_model([node], {"x0": (np.float32, [None, 3, 6])}, node.output, constants, opset)
    x = np.random.default_rng(0).standard_normal((9, 3, 6)).astype(np.float32)
    harness.assert_close(harness.convert_and_run(model, [x]).outputs, harness.run_onnxruntime(model, [x]))


@pytest.mark.parametrize(
    ("inputs", "body", "words"),
    [
        (
            "float[2,1,4] x, float[1,20] b",
            "y = LSTM(x, w, r, b)",
            "input 3 has the shape [1, 20], but needs [1, 16]",
        ),
        ("float[1000000000,1,4] x", "y = LSTM(x, w, r)", "beyond the limit memory_bytes"),
        ("float[2,1000000000] x", "y = Unique<axis = 0>(x)", "1000000000 elements"),
    ],
)
def test_what_cannot_be_unrolled_is_refused_at_once(inputs, body, words, tmp_path):
    graph = f"g ({inputs}, float[1,8,4] w, float[1,8,2] r) => (float[?] y) {{ {body} }}"
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> {graph}')
    assert words in harness.refusal("convert", harness.save_model(model, tmp_path), "-o", tmp_path / "m.sbit")


def test_one_hot_wraps_negative_indices_only_from_opset_11():
    node = make_node("OneHot", ["x", "depth", "values"], ["y"])
    constants = {"depth": ints(3), "values": floats(0, 1)}
    for opset, expected in (9, [[0, 0, 0]]), (11, [[0, 0, 1]]):
        model = harness.make_model([node], {"x": (np.int64, [1])}, ["y"], constants, opset)
        assert harness.convert_and_run(model, [ints(-1)]).outputs["y"].tolist() == expected


@pytest.mark.parametrize("shape", [(2, 3, 37), (2, 100, 5), (3, 1500, 1), (40, 7, 1)])
def test_log_softmax_keeps_small_terms_with_the_same_bits_everywhere(shape, isas, tmp_path):
    x = np.round(8 * noise(*shape))
    x[0, 0] = x[0].max() + 20
    model = harness.make_model(
        [make_node("LogSoftmax", ["x"], ["y"], axis=1)], {"x": (x.dtype, shape)}, ["y"]
    )
    sbit = harness.convert(model, tmp_path)
    runs = [harness.run(sbit, [x], "--isa", isa) for isa in ["reference", *isas]]
    assert len({run.digest for run in runs}) == 1
    centred = np.float64(x) - x.max(1, keepdims=True)
    expected = centred - np.log(np.exp(centred).sum(1, keepdims=True))
    np.testing.assert_allclose(runs[0].outputs["y"], expected, rtol=1e-4, atol=1e-15)
