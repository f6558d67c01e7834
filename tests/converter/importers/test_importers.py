"""What the converter does with whole graphs, with its options, and with models that it cannot take."""

import json

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper, parser
from onnx.helper import make_node

import harness

X = np.arange(-3, 3, dtype=np.float32).reshape(2, 3)


def parse(graph, opset=17):
    return parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}, "local": 1]> {graph}')


def assert_matches_onnxruntime(model, *input_sets):
    for inputs in input_sets:
        expected = harness.run_onnxruntime(model, inputs)
        for flags in [], ["--no-optimize"]:
            harness.assert_close(harness.convert_and_run(model, inputs, flags).outputs, expected, 1e-6)


@pytest.fixture
def attempt(tmp_path):
    """Converts a model, and gives what the command wrote to standard error."""

    def convert(model, *flags, status):
        output = tmp_path / "out.sbit"
        output.unlink(missing_ok=True)
        done = harness.samebit(
            "convert", harness.save_model(model, tmp_path), "-o", output, *flags, status=status
        )
        assert output.exists() == (status == 0)
        return done.stderr

    return convert


@pytest.fixture
def refusal(attempt):
    return lambda model, *flags: attempt(model, *flags, status=2)


def inspect(sbit):
    return json.loads(harness.samebit("inspect", sbit, "--json").stdout)


# Graph structure


def test_unsorted_nodes():
    model = parse("g (float[2,3] x) => (float[2,3] y) { y = Add(a, b) b = Neg(a) a = Exp(x) z = Abs(y) }")
    assert_matches_onnxruntime(model, [X])


def test_outputs_that_are_inputs_constants_or_one_tensor():
    model = parse("""g (float[2,3] x) => (float[2,3] x, float[1] c, float[2,3] a, float[2,3] b)
        <float[1] c = {4}> { a = Relu(x) b = Identity(a) }""")
    assert_matches_onnxruntime(model, [X])


def test_nested_branches_on_data():
    model = parse("""g (float[N,3] x, bool p, bool q) => (float[?,?] y, float[?,?] z) {
        e = Exp(x)
        y, z = If(p) <
            then_branch = a () => (float[?,?] t, float[?,?] u) {
                t = If(q) <
                    then_branch = b () => (float[?,?] v) { v = Concat<axis = 0>(e, x) },
                    else_branch = c () => (float[?,?] v) { v = Constant<value = float[1,1] {7}>() }>
                u = Neg(t)
            },
            else_branch = d () => (float[?,?] t, float[?,?] u) <float[3,1] w = {1, 2, 3}> {
                t = MatMul(e, w)
                u = Identity(x)
            }>
    }""")
    assert_matches_onnxruntime(
        model, *([X, np.array(p), np.array(q)] for p in (False, True) for q in (False, True))
    )


def test_branch_that_is_never_taken_is_not_imported():
    model = parse("""g (float[2,3] x) => (float[2,3] y) <int64 six = {6}> {
        n = Size(x)
        p = Equal(n, six)
        y = If(p) <then_branch = a () => (float[2,3] t) { t = Neg(x) },
                   else_branch = b () => (float[2,3] t) { t = Det(x) }>
    }""")
    np.testing.assert_array_equal(harness.convert_and_run(model, [X]).outputs["y"], -X)


def test_layers_after_branches_of_different_ranks():
    model = parse("""g (float[N,C,3] x) => (float[] y)
        <int64[1] one = {1}, float[3,2] w = {1, 2, 3, 4, 5, 6}> {
        s = Shape<start = 1, end = 2>(x)
        p = Equal(s, one)
        t = If(p) <then_branch = a () => (float[] u) { u = Squeeze(x, one) },
                   else_branch = b () => (float[] u) { u = Identity(x) }>
        m = MatMul(t, w)
        y = Softmax(m)
    }""")
    assert_matches_onnxruntime(model, [X.reshape(2, 1, 3)], [X.reshape(1, 2, 3)])


def test_local_functions():
    model = parse("""g (float[2,3] x) => (float[2,3] y, float[2,3] z) <float top = {1}> {
            y = local.Outer<slope = 0.5>(x, top)
            z = local.Inner(x)
        }
        <domain: "local", opset_import: ["": 17, "local": 1]>
        Outer <slope> (a, high) => (b) { t = local.Inner<leak: float = @slope>(a) b = Clip(t, , high) }
        <domain: "local", opset_import: ["": 17]>
        Inner <leak: float = 0.25> (a) => (t) { t = LeakyRelu<alpha: float = @leak>(a) }""")
    outputs = harness.convert_and_run(model, [X]).outputs
    np.testing.assert_array_equal(outputs["y"], np.minimum(np.where(X < 0, X / 2, X), 1))
    np.testing.assert_array_equal(outputs["z"], np.where(X < 0, X / 4, X))


def test_dimensions_that_share_a_symbol_may_differ():
    model = parse("g (float[N,N] x) => (int64[2] y) { y = Shape(x) }")
    assert harness.convert_and_run(model, [X]).outputs["y"].tolist() == [2, 3]


def test_sparse_constants():
    values = numpy_helper.from_array(np.float32([5, 7]), "w")
    flat = helper.make_sparse_tensor(values, numpy_helper.from_array(np.int64([1, 5])), [2, 3])
    pairs = helper.make_sparse_tensor(values, numpy_helper.from_array(np.int64([[0, 0], [1, 1]])), [2, 3])
    nodes = [make_node("Constant", [], ["c"], sparse_value=pairs), make_node("Sum", ["x", "w", "c"], ["y"])]
    model = harness.make_model(nodes, {"x": (np.float32, [2, 3])}, ["y"])
    model.graph.sparse_initializer.append(flat)
    np.testing.assert_array_equal(
        harness.convert_and_run(model, [X]).outputs["y"] - X, [[5, 5, 0], [0, 7, 7]]
    )


# float16, and what stays small in the file


def test_float16_is_rounded_only_by_casts_and_at_outputs():
    nodes = [
        make_node("Add", ["x", "big"], ["sum"]),
        make_node("Sub", ["sum", "big"], ["kept"]),
        make_node("Cast", ["sum"], ["rounded"], to=TensorProto.FLOAT16),
        make_node("Sub", ["rounded", "big"], ["lost"]),
    ]
    model = harness.make_model(
        nodes, {"x": (np.float16, [1])}, ["kept", "lost", "sum"], {"big": np.float16(2048)}
    )
    outputs = harness.convert_and_run(model, [np.float16([0.5])]).outputs
    expected = {"kept": np.float16([0.5]), "lost": np.float16([0]), "sum": np.float16([2048])}
    harness.assert_close(outputs, expected, 0)


WEIGHTS = np.random.default_rng(0).integers(-9, 9, (256, 256))


@pytest.mark.parametrize(
    ("source", "constants"),
    [
        (make_node("DequantizeLinear", ["q", "s"], ["w"]), {"q": np.int8(WEIGHTS), "s": np.float32(0.5)}),
        (make_node("Cast", ["h"], ["w"], to=TensorProto.FLOAT), {"h": np.float16(WEIGHTS)}),
        (make_node("Tile", ["t", "r"], ["w"]), {"t": np.float32(WEIGHTS[:2, :2]), "r": np.int64([128, 128])}),
        (make_node("Expand", ["t", "r"], ["w"]), {"t": np.float32(WEIGHTS[0]), "r": np.int64([256, 1])}),
    ],
    ids=lambda value: getattr(value, "op_type", ""),
)
def test_folding_does_not_grow_the_file(source, constants, tmp_path):
    nodes = [source, make_node("Gemm", ["x", "w"], ["y"], transB=1)]
    model = harness.make_model(nodes, {"x": (np.float32, [1, 256])}, ["y"], constants)
    assert harness.convert(model, tmp_path).stat().st_size < model.ByteSize() + 4096
    assert_matches_onnxruntime(model, [np.float32(WEIGHTS[:1])])


def test_shape_arithmetic_folds_where_extents_are_fixed(tmp_path):
    model = parse("""g (float[N,6,H] x) => (int64 y) <int64 one = {1}, int64 two = {2}> {
        s = Shape(x) c = Gather(s, one) y = Div(c, two) }""")
    sbit = harness.convert(model, tmp_path, "--no-optimize")
    assert inspect(sbit)["layers"] == []
    assert harness.run(sbit, [np.zeros((2, 6, 5), np.float32)]).outputs["y"] == 3


# Unsupported and damaged models


def test_everything_unsupported_is_listed_at_once(refusal):
    nodes = [
        make_node("Det", ["x"], ["a"], name="det1"),
        make_node("Det", ["a"], ["b"], name="det2"),
        make_node("Resize", ["b", "", "s"], ["c"], name="up2", mode="area", nearest_mode="up"),
        make_node("Relu", ["c"], ["d"], name="act", ceiling=6.0),
        make_node("Warp", ["d"], ["e"], domain="my.ops"),
        make_node("Cast", ["e"], ["f"], name="narrow", to=TensorProto.BFLOAT16),
        make_node("LpNormalization", ["f"], ["y"], name="norm", p=3),
    ]
    message = refusal(
        harness.make_model(nodes, {"x": (np.float32, [2, 2])}, ["y"], {"s": np.float32([1, 2])})
    )
    assert message.splitlines()[1:-1] == [
        '  Det "det1", "det2": the operator is not supported',
        '  Resize "up2": mode "area" is not supported (nearest, linear, cubic)',
        '  Resize "up2": nearest_mode "up" is not supported '
        "(round_prefer_floor, round_prefer_ceil, floor, ceil)",
        '  Relu "act": the attribute ceiling is not supported',
        '  Warp "e": the operator is not supported (domain my.ops)',
        '  Cast "narrow": to is the type bfloat16, which is not supported',
        '  LpNormalization "norm": p 3 is not supported (2, 1)',
    ]


def test_bad_attribute_values_are_found_behind_an_unsupported_node(refusal):
    page = harness.samebit("operators").stdout
    nodes, expected = [make_node("Det", ["x"], ["lost"])], []
    for schema in onnx.defs.get_all_schemas():
        for name, attribute in schema.attributes.items():
            if f"| {schema.name} |" not in page or name in ("equation", "round_mode", "value_string"):
                continue
            if attribute.type == onnx.defs.OpSchema.AttrType.STRING:
                label, value = f"{schema.name}.{name}", "bogus"
            elif name in ("to", "dtype", "output_dtype", "precision", "stash_type"):
                label, value = f"{schema.name}.{name}", TensorProto.COMPLEX64
            else:
                continue
            nodes.append(make_node(schema.name, ["lost"] * schema.min_input, [label], **{name: value}))
            expected.append(f'{schema.name} "{label}": {name} ')
    outputs = [node.output[0] for node in nodes]
    message = refusal(harness.make_model(nodes, {"x": (np.float32, [2, 2])}, outputs, opset=29))
    assert len(expected) > 25
    assert [line for line in expected if line not in message] == []


@pytest.mark.parametrize(
    ("opset", "body", "message"),
    [
        (10, "y = Resize<antialias = 1>(x, f)", 'Resize "y": the attribute antialias has no meaning here'),
        (17, "y = Relu(x, f)", 'Relu "y": input 1 has no meaning here'),
        (17, "a, y = Relu(x)", 'Relu "a": output 1 is not supported'),
        (11, "y = HardSwish(x)", "supported from opset 14, and the model has opset 11"),
        (17, "y = Squeeze(x, i)", 'Squeeze "y": its axes are not known until the model runs'),
        (17, "y = Add(x, missing)", 'Add "y": it reads "missing", which is no input'),
        (17, "y = Add(x)", 'Add "y": input 1 is missing'),
        (17, "y = Add(x, i)", 'Add "y": its inputs have the types float32 and int64'),
        (17, "y = Add(x, f)", 'Add "y": shapes [2, 3] and [2] do not broadcast'),
        (17, "y = Concat(x, x)", 'Concat "y": the attribute axis is missing'),
        (17, "y = Concat<axis = 0.5>(x, x)", "the attribute axis is a float, but must be an integer"),
        (17, "y, z = Split<axis = 1>(x)", "its parts add up to 4, but axis 1 has the extent 3"),
        (17, 'y = Einsum<equation = "ijk->i">(x)', 'the term "ijk" does not fit an input of rank 2'),
        (17, "y = Add(x, z) z = Neg(y)", "the graph has a cycle"),
        (17, "y = Neg(x) y = Abs(x)", 'the tensor "y" is an output of both Neg "y" and Abs "y"'),
        (17, "z = Neg(x)", 'output "y"'),
    ],
)
def test_bad_node(opset, body, message, refusal):
    graph = f"g (float[2,3] x, int64[1] i) => (float[] y) <float[2] f = {{1, 2}}> {{ {body} }}"
    assert message in refusal(parse(graph, opset))


def test_input_of_an_unsupported_type(refusal):
    assert "the type string" in refusal(parse("g (string[2] x) => (string[2] y) { y = Identity(x) }"))


@pytest.mark.parametrize("body", ["b = local.F(a)", "t = local.F(a) u = local.F(a) b = Add(t, u)"])
def test_recursive_function(body, refusal):
    model = parse(f"""g (float[2] x) => (float[2] y) {{ y = local.F(x) }}
        <domain: "local", opset_import: ["": 17, "local": 1]> F (a) => (b) {{ {body} }}""")
    assert "calls itself" in refusal(model)


def test_truncated_model(refusal, tmp_path):
    model = harness.make_model(
        [make_node("Add", ["x", "w"], ["y"])], {"x": (np.float32, [256])}, ["y"], {"w": np.float32(WEIGHTS)}
    )
    (tmp_path / "cut.onnx").write_bytes(model.SerializeToString()[:9999])
    assert "cut short" in refusal(tmp_path / "cut.onnx")
    model.graph.initializer[0].dims[0] = 255
    assert 'tensor "w": float32 [255, 256] takes 261120 bytes, but 262144 are stored' in refusal(model)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"location": "../outside.bin"}, "outside the model's folder"),
        ({"location": "{parent}/outside.bin"}, "outside the model's folder"),
        ({"location": "link.bin"}, "outside the model's folder"),
        ({"location": "weight.bin"}, "weights.bin"),
        ({"location": "weights.bin", "offset": "8"}, "it needs 24 bytes at offset 8"),
        ({"location": "weights.bin", "offset": "-1"}, '"-1" is no offset or length'),
    ],
)
def test_bad_external_data(keys, message, refusal, tmp_path):
    folder = tmp_path / "inner"
    folder.mkdir()
    for path in folder / "weights.bin", tmp_path / "outside.bin":
        path.write_bytes(X.tobytes())
    (folder / "link.bin").symlink_to(tmp_path / "outside.bin")
    model = parse("g (float[2,3] x) => (float[2,3] y) { y = Add(x, w) }")
    weights = model.graph.initializer.add(name="w", dims=X.shape, data_type=TensorProto.FLOAT)
    weights.data_location = TensorProto.EXTERNAL
    for key, value in keys.items():
        weights.external_data.add(key=key, value=value.format(parent=tmp_path))
    assert message in refusal(harness.save_model(model, folder))


@pytest.mark.parametrize(
    ("case", "node"), [("resize_sizes_minus_one", "Resize"), ("expand_shape_minus_one", "Expand")]
)
def test_minus_one_draws_a_warning(case, node, attempt):
    assert f'{node} "y": the -1 in its' in attempt(
        harness.ROOT / "tests/cases" / case / "model.onnx", status=0
    )


def test_newer_opset_draws_a_warning(attempt):
    graph = "g (float[2] x) => (float[2] y) { y = Relu(x) }"
    assert "opset 99 is newer" in attempt(parse(graph, 99), status=0)
    assert attempt(parse(graph, 17), status=0) == ""


# Options

HEAD = """g (float[1,3,4,4] image) => (float[1,48] y) <int64[2] shape = {1, 48}> {
    [act] features = Relu(image)
    [head] flat = Reshape(features, shape)
    y = Neg(flat)
}"""


@pytest.mark.parametrize("shape", ["image=2,3,6,5", "?,3,?,?"])
def test_input_shape_overrides_fixed_extents(shape):
    x = -np.ones((2, 3, 6, 5), np.float32)
    outputs = harness.convert_and_run(
        parse(HEAD), [x], ["--input-shape", shape, "--outputs", "features,image"]
    ).outputs
    harness.assert_close(outputs, {"features": np.zeros_like(x), "image": x}, 0)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--input-shape", "1,3,8,8"], 'a shape that the model forbids: Reshape "head"'),
        (["--input-shape", "?,3,4,4"], 'built in: with "image" at [2, 3, 4, 4], Reshape "head"'),
        (["--input-shape", "1,3,4"], 'input "image" has 4 axes'),
        (["--input-shape", "img=1,3,4,4"], 'there is no input "img"; the model has "image"'),
        (["--outputs", "featurs"], 'no tensor "featurs"; did you mean "features"?'),
        (["--outputs", "head"], 'that is a node, whose output is "flat"'),
        (["--mean", "1,2,3", "--input-shape", "1,3,16,1"], "add --layout nchw or --layout nhwc"),
        (["--layout", "nhwc"], 'with 1 or 3 channels in NHWC; "image" is [1, 3, 4, 4]'),
        (["--mean", "1,2", "--layout", "nchw"], '--mean has 2 values, but input "image" has 3 channels'),
        (["--std", "0", "--layout", "nchw"], "--std cannot be 0"),
    ],
)
def test_bad_option(flags, message, refusal):
    assert message in refusal(parse(HEAD), *flags)


def test_outputs_cut_the_graph_before_an_unsupported_node():
    model = parse("g (float[2,3] x) => (float y) { a = Neg(x) y = Det(a) }")
    harness.assert_close(harness.convert_and_run(model, [X], ["--outputs", "a"]).outputs, {"a": -X}, 0)


@pytest.mark.parametrize(("shape", "layout"), [("N,3,H,W", "nchw"), ("1,H,W,3", "nhwc"), ("1,1,8,8", "nchw")])
def test_image_format_goes_to_the_input_that_is_a_picture(shape, layout, tmp_path):
    model = parse(
        f"g (float[N,C,H,W] state, float[{shape}] image) => (float[] y) {{ y = Add(state, image) }}"
    )
    state, image = inspect(harness.convert(model, tmp_path, "--std", "255"))["inputs"]
    assert not state.get("image")
    assert image["image"]["layout"].lower() == layout
    assert set(image["image"]["std"]) == {255}


def test_statistics_for_unit_pixels_draw_a_warning(attempt):
    flags = ["--layout", "nchw", "--mean", "0.485,0.456,0.406", "--std", "0.229,0.224,0.225"]
    assert "multiply both by 255" in attempt(parse(HEAD), *flags, status=0)
