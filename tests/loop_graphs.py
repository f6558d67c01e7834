"""Small models with loops, each with its inputs. The tests run them, and the fuzzers start from them."""

import numpy as np
from onnx import TensorProto, helper

import harness

node = helper.make_node
FLOAT, BOOL, INT64 = TensorProto.FLOAT, TensorProto.BOOL, TensorProto.INT64
GRAPHS = {}


def _graph(make):
    GRAPHS[make.__name__] = make
    return make


def _floats(*shape):
    return np.random.default_rng(shape).standard_normal(shape).astype(np.float32)


def _value(name, kind):
    if kind == "sequence":
        return helper.make_tensor_sequence_value_info(name, FLOAT, None)
    return helper.make_tensor_value_info(name, kind, None)


def loop(inputs, outputs, nodes, carried, results, name="round"):
    """A Loop. Its body reads NAME, NAME_on and `carried`, and `results` begins with its condition."""
    declared = [
        helper.make_tensor_value_info(name, INT64, []),
        helper.make_tensor_value_info(f"{name}_on", BOOL, []),
        *(_value(*each) for each in carried.items()),
    ]
    going_on = [node("Identity", [f"{name}_on"], ["still_" + name])] * ("still_" + name in results)
    body = helper.make_graph([*going_on, *nodes], name, declared, [_value(*each) for each in results.items()])
    return node("Loop", inputs, outputs, body=body, name=f"{name}_loop")


def _model(nodes, inputs, outputs, constants=None, dynamic=()):
    declared = {
        name: (value.dtype, ["n", *value.shape[1:]] if name in dynamic else value.shape)
        for name, value in inputs.items()
    }
    return harness.make_model(nodes, declared, outputs, constants), inputs


@_graph
def counted(rounds=5):
    """Its count is an input, and it has a scan output."""
    body = [node("Mul", ["sum", "half"], ["less"]), node("Add", ["less", "x"], ["next"])]
    body.append(node("Tanh", ["next"], ["seen"]))
    results = {"still_round": BOOL, "next": FLOAT, "seen": FLOAT}
    nodes = [loop(["rounds", "", "x"], ["y", "all"], body, {"sum": FLOAT}, results)]
    inputs = {"x": _floats(3, 4), "rounds": np.array(rounds)}
    return _model(nodes, inputs, ["y", "all"], {"half": np.float32(0.5)})


@_graph
def until_small():
    """Its count depends on the data."""
    body = [
        node("Mul", ["value", "half"], ["next"]),
        node("Abs", ["next"], ["size"]),
        node("ReduceMax", ["size"], ["largest"], keepdims=0),
        node("Greater", ["largest", "small"], ["more"]),
        node("Identity", ["round"], ["number"]),
    ]
    results = {"more": BOOL, "next": FLOAT, "number": INT64}
    nodes = [loop(["", "yes", "x"], ["y", "numbers"], body, {"value": FLOAT}, results)]
    constants = {"half": np.float32(0.5), "small": np.float32(0.01), "yes": np.array(True)}
    return _model(nodes, {"x": _floats(2, 5)}, ["y", "numbers"], constants)


@_graph
def growing():
    """What it carries has another shape in each round."""
    body = [node("Sin", ["value"], ["more"]), node("Concat", ["value", "more"], ["next"], axis=1)]
    nodes = [loop(["three", "", "x"], ["y"], body, {"value": FLOAT}, {"still_round": BOOL, "next": FLOAT})]
    return _model(nodes, {"x": _floats(2, 3)}, ["y"], {"three": np.array(3)})


@_graph
def over_rows(rows=4):
    """It appends to what it carries, as torchvision's detectors do for each instance."""
    body = [
        node("Gather", ["x", "round"], ["row"]),
        node("Softmax", ["row"], ["shares"]),
        node("Unsqueeze", ["shares", "first"], ["piece"]),
        node("Concat", ["so_far", "piece"], ["next"], axis=0),
    ]
    nodes = [
        node("Shape", ["x"], ["shape"]),
        node("Gather", ["shape", "zero"], ["count"]),
        loop(["count", "", "none"], ["y"], body, {"so_far": FLOAT}, {"still_round": BOOL, "next": FLOAT}),
    ]
    constants = {"zero": np.array(0), "first": np.array([0]), "none": np.zeros((0, 6), np.float32)}
    return _model(nodes, {"x": _floats(rows, 6)}, ["y"], constants, dynamic=["x"])


@_graph
def convolving():
    """Its body has weights, and is large enough for the kernels."""
    body = [node("Conv", ["value", "w"], ["sums"], pads=[1] * 4), node("Tanh", ["sums"], ["next"])]
    nodes = [loop(["rounds", "", "x"], ["y"], body, {"value": FLOAT}, {"still_round": BOOL, "next": FLOAT})]
    inputs = {"x": _floats(1, 4, 12, 12), "rounds": np.array(3)}
    return _model(nodes, inputs, ["y"], {"w": _floats(4, 4, 3, 3) / 6})


@_graph
def nested(outer=3, inner=4):
    """The inner body reads a tensor of the model, and the outer loop's round."""
    innermost = [
        node("Cast", ["round"], ["step"], to=FLOAT),
        node("Mul", ["x", "step"], ["term"]),
        node("Add", ["inside", "term"], ["inside_next"]),
    ]
    results = {"still_turn": BOOL, "inside_next": FLOAT}
    body = [loop(["inner", "", "value"], ["next"], innermost, {"inside": FLOAT}, results, "turn")]
    nodes = [loop(["outer", "", "x"], ["y"], body, {"value": FLOAT}, {"still_round": BOOL, "next": FLOAT})]
    return _model(nodes, {"x": _floats(7), "outer": np.array(outer), "inner": np.array(inner)}, ["y"])


@_graph
def branching():
    """Its body has an If on the round's number."""
    branches = {
        f"{name}_branch": helper.make_graph([node(kind, ["value"], [name])], name, [], [_value(name, FLOAT)])
        for name, kind in [("then", "Sigmoid"), ("else", "Neg")]
    }
    body = [
        node("Mod", ["round", "two"], ["rest"]),
        node("Cast", ["rest"], ["odd"], to=BOOL),
        node("If", ["odd"], ["next"], **branches),
    ]
    nodes = [loop(["rounds", "", "x"], ["y"], body, {"value": FLOAT}, {"still_round": BOOL, "next": FLOAT})]
    return _model(nodes, {"x": _floats(2, 2), "rounds": np.array(5)}, ["y"], {"two": np.array(2)})


@_graph
def collecting():
    """It fills a sequence with tensors of different lengths, which is then read in three ways."""
    body = [
        node("Add", ["round", "one"], ["end"]),
        node("Slice", ["x", "first", "end", "first"], ["head"]),
        node("SequenceInsert", ["list", "head"], ["next"]),
    ]
    results = {"still_round": BOOL, "next": "sequence"}
    nodes = [
        node("SequenceEmpty", [], ["none"]),
        loop(["rounds", "", "none"], ["heads"], body, {"list": "sequence"}, results),
        node("ConcatFromSequence", ["heads"], ["joined"], axis=0),
        node("SequenceAt", ["heads", "last"], ["longest"]),
        node("SequenceLength", ["heads"], ["count"]),
    ]
    constants = {"one": np.array([1]), "first": np.array([0]), "last": np.array(-1)}
    inputs = {"x": _floats(5, 3), "rounds": np.array(4)}
    return _model(nodes, inputs, ["joined", "longest", "count"], constants)


def _recurrent(kind, gates, steps):
    weights = {"w": _floats(2, gates * 3, 4) / 2, "r": _floats(2, gates * 3, 3) / 2}
    weights["b"] = _floats(2, gates * 6)
    nodes = [node(kind, ["x", "w", "r", "b"], ["y", "h"], hidden_size=3, direction="bidirectional")]
    return _model(nodes, {"x": _floats(steps, 2, 4)}, ["y", "h"], weights, dynamic=["x"])


@_graph
def lstm_of_any_length(steps=6):
    return _recurrent("LSTM", 4, steps)


@_graph
def gru_of_any_length(steps=6):
    return _recurrent("GRU", 3, steps)
