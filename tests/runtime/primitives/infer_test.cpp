#include "tests/runtime/primitives/layers.hpp"

namespace samebit::test {
namespace {

constexpr int64_t kAny = kDynamic;
constexpr DataType kFloat = DataType::kFloat32;

Fact shaped(const Shape& shape, DataType type = kFloat) { return Fact::of(type, shape); }
Fact unranked() { return {.ranked = false}; }
Fact known(const Ints& elements) { return Fact::of(ints(elements)); }

/// A list in which the elements that equal kHidden are not known.
constexpr int64_t kHidden = -77;
Fact partly(const Ints& elements) {
  Fact fact = known(elements);
  fact.known = Tensor::zeros(DataType::kBool, fact.shape);
  for (size_t i = 0; i < elements.size(); ++i) fact.known.as<bool>()[i] = elements[i] != kHidden;
  return fact;
}

Ints elements_of(const Fact& fact) {
  Ints elements(fact.shape.count(), kHidden);
  for (size_t i = 0; fact.value && i < elements.size(); ++i) {
    if (!fact.known || fact.known.as<bool>()[i]) elements[i] = fact.value.as<int64_t>()[i];
  }
  return elements;
}

Layer layer_for(const Primitive& primitive, size_t inputs) {
  return layer_on(primitive, std::vector<Tensor>(inputs, ints({0})));
}

Fact infer(const Layer& layer, std::vector<Fact> facts) {
  facts.resize(facts.size() + 2);
  infer_layer(layer, facts);
  return facts[layer.outputs[0]];
}

Fact infer(const Primitive& primitive, const std::vector<Fact>& facts) {
  return infer(layer_for(primitive, facts.size()), facts);
}

const op::Conv kConv = {{}, {2, 2}, {1, 1}, {1, 1, 1, 1}};

struct Case {
  Primitive primitive;
  std::vector<Fact> inputs;
  std::string expected;
};

TEST_CASE("shape rules keep what can be known") {
  const Fact image = shaped({kAny, 3, kAny, 8});
  const Fact nothing = Fact::of(floats({}));
  const std::vector<Case> cases = {
      {kConv, {image, shaped({5, 3, 3, 3})}, "[?, 5, ?, 4]"},
      {kConv, {unranked(), shaped({5, 3, 3, 3})}, "[?, 5, ?, ?]"},
      {op::MatMul{}, {image, shaped({2, 1, 8, 7})}, "[2, 3, ?, 7]"},
      {op::Reshape{}, {shaped({kAny, 3, 4}), known({0, -1})}, "[?, 12]"},
      {op::Reshape{}, {image, partly({kHidden, 3, -1})}, "[?, 3, ?]"},
      {op::Reshape{}, {shaped({4, 6}), partly({kHidden, 3})}, "[8, 3]"},
      {op::Reshape{}, {unranked(), shaped({2}, DataType::kInt64)}, "[?, ?]"},
      {op::Reshape{}, {image, shaped({kAny}, DataType::kInt64)}, "unranked"},
      {op::Expand{}, {shaped({1, 4, 1}), partly({kHidden, kHidden, 5})}, "[?, 4, 5]"},
      {op::Resize{}, {image, nothing, nothing, partly({kHidden, 3, 6, kHidden})}, "[?, 3, 6, ?]"},
      {op::Resize{}, {image, nothing, Fact::of(floats({1, 1, 2, 2}))}, "[?, 3, ?, 16]"},
      {op::Slice{}, {image, known({1, 0}), partly({3, kHidden}), known({1, 3})}, "[?, 2, ?, ?]"},
      {op::Pad{}, {image, partly({0, 1, 0, kHidden, 0, 1, 0, 0})}, "[?, 5, ?, ?]"},
      {op::Concat{{}, 1}, {image, shaped({2, 4, kAny, kAny})}, "[2, 7, ?, 8]"},
      {op::Concat{{}, 1}, {unranked(), image}, "[?, ?, ?, 8]"},
      {op::Squeeze{}, {image}, "unranked"},
      {op::Squeeze{{}, {0}}, {image}, "[3, ?, 8]"},
      {op::Transpose{{}, {1, 0}}, {unranked()}, "[?, ?]"},
      {op::Reduce{}, {unranked()}, "[]"},
      {op::NonZero{}, {image}, "[4, ?]"},
      {op::TopK{{}, 2}, {image, known({5})}, "[?, 3, 5, 8]"},
      {op::Merge{}, {image, shaped({1, 3, 2, 9})}, "[?, 3, ?, ?]"},
      {op::Merge{}, {image, shaped({1})}, "unranked"},
  };
  for (const Case& c : cases) {
    const Fact fact = infer(c.primitive, c.inputs);
    CHECK_MESSAGE((fact.ranked ? text(fact.shape) : "unranked") == c.expected, text(name_of(c.primitive)));
  }
}

TEST_CASE("partly known values survive shape arithmetic") {
  const Fact extents = infer(op::ShapeOf{}, {shaped({kAny, 3, kAny, 8})});
  CHECK(elements_of(extents) == Ints{kHidden, 3, kHidden, 8});
  CHECK(!extents.is_constant());
  CHECK(infer(op::Gather{}, {extents, known({1, -1})}).is_constant());
  CHECK(!infer(op::Gather{}, {extents, known({0})}).value);
  CHECK(!infer(op::Gather{}, {extents, partly({1, kHidden})}).value);
  CHECK(!infer(op::Reduce{}, {extents}).value);

  const Fact tail = infer(op::Slice{}, {extents, known({2}), known({4})});
  CHECK(elements_of(infer(op::Concat{}, {known({1}), shaped({1}, DataType::kInt64), tail})) ==
        Ints{1, kHidden, kHidden, 8});
  const Fact square = infer(op::Expand{}, {infer(op::Unsqueeze{{}, {0}}, {tail}), known({2, 1})});
  CHECK(elements_of(infer(op::Transpose{{}, {1, 0}}, {square})) == Ints{kHidden, kHidden, 8, 8});

  const DataType type = DataType::kInt64;
  const Layer product = {
      op::Elementwise{},
      {0},
      {2},
      {{Opcode::kInput, type, 0}, {Opcode::kInput, type, 1}, {Opcode::kMultiply, type, 0, 1}},
      {1}};
  CHECK(elements_of(infer(product, {extents, partly({2, 2, 2, kHidden})})) ==
        Ints{kHidden, 6, kHidden, kHidden});
}

TEST_CASE("only small layers are evaluated") {
  const auto range = [](int64_t limit) {
    return infer(op::Range{}, {known({0}), known({limit}), known({1})});
  };
  CHECK(range(kMaxInferredElements).is_constant());
  CHECK(!range(kMaxInferredElements + 1).value);
}

/// condition ? shape of x : x.
Graph branching_graph() {
  return {.values = std::vector<Value>(6),
          .layers = {{op::Switch{{}, true}, {0, 1}, {2}},
                     {op::Switch{{}, false}, {0, 1}, {3}},
                     {op::ShapeOf{}, {2}, {4}},
                     {op::Merge{}, {4, 3}, {5}}},
          .inputs = {{"x", 0, DataType::kInt64, Shape{2}}, {"condition", 1, DataType::kBool, Shape()}},
          .outputs = {{"y", 5}}};
}

TEST_CASE("the side that is not taken is dead") {
  const Graph graph = branching_graph();
  for (const bool condition : {false, true}) {
    const Tensor expected = condition ? ints({2}) : ints({7, 8});
    CHECK(show(evaluate_graph(graph, std::vector{ints({7, 8}), Tensor::scalar(condition)})[0]) ==
          show(expected));
    const auto facts =
        infer_graph(graph, std::vector{shaped({2}, DataType::kInt64), Fact::of(Tensor::scalar(condition))});
    CHECK(facts[3].dead == condition);
    CHECK(facts[4].dead != condition);
    CHECK(facts[5].shape == expected.shape);
  }
}

TEST_CASE("a known value that may be dead is no constant") {
  const auto facts = infer_graph(branching_graph());
  CHECK(elements_of(facts[4]) == Ints{2});
  CHECK(!facts[4].is_constant());
  CHECK(facts[5].open_switches == 0);
  CHECK(facts[5].shape == Shape{kAny});
}

TEST_CASE("a Merge closes a branch, however many of its Switches a value has passed") {
  const Fact condition = shaped({}, DataType::kBool);
  const auto gate = [&](bool when, const Fact& x) { return infer(op::Switch{{}, when}, {x, condition}); };
  const Fact merged = infer(op::Merge{}, {gate(true, gate(true, shaped({2}))), gate(false, shaped({2}))});
  CHECK(infer(op::ShapeOf{}, {merged}).is_constant());
}

TEST_CASE("malformed layers are refused with the reason") {
  const Fact x = shaped({1, 4, 5, 5});
  const Fact w = shaped({2, 4, 3, 3});
  const std::vector<Case> cases = {
      {kConv, {x}, "Conv: input 1 is missing"},
      {kConv,
       {x, shaped({2, 3, 3, 3})},
       "4 channels, but the weights need 3 (it reads float32 [1, 4, 5, 5], "},
      {kConv, {x, w, shaped({3})}, "the bias must have shape [2], not [3]"},
      {kConv, {x, shaped({2, 4, 9, 1})}, "larger than the padded input"},
      {kConv, {shaped({1, 4, 5, 5}, DataType::kFloat16), w}, "float16 is only moved and cast"},
      {op::Conv{{}, {0, 1}, {1, 1}, {0, 0, 0, 0}}, {x, w}, "strides must lie between 1"},
      {op::Conv{{}, {1, 1}, {1, 1}, {0, 0}}, {x, w}, "pads must have 4 entries"},
      {op::Conv{{}, {1, 1}, {1, 1}, {0, 0, 0, 0}, op::Padding::Explicit, 0}, {x, w}, "into 0 groups"},
      {op::Conv{{}, {1, 1}, {1, 1}, {0, 0, 0, INT32_MAX}}, {x, w}, "pads must lie between 0 and 1048576"},
      {op::Conv{{}, {1, 1}, {1, 1}, {0, 0, 0, 0}, {}, 1, static_cast<op::Algorithm>(9)}, {x, w}, "upgrade"},
      {op::Pool{{}, {}, {INT32_MAX, 1}, {1, 1}, {1 << 20, 1}, {0, 0, 0, 0}, op::Padding::SameUpper},
       {x},
       "its pads would add up to"},
      {op::MatMul{}, {x, w}, "cannot multiply"},
      {op::MatMul{}, {Fact{.ranked = false}, shaped({})}, "as a matrix"},
      {op::Reduce{{}, static_cast<op::ReduceKind>(9)}, {x}, "reduction 9 is not one"},
      {op::Softmax{{}, 4}, {x}, "axis 4 does not exist"},
      {op::Transpose{{}, {0, 1, 2, -2}}, {x}, "axis 2 is named twice"},
      {op::Reshape{}, {x, known({7, -1})}, "cannot reshape [1, 4, 5, 5]"},
      {op::Reshape{}, {x, known({-1, -1})}, "more than one"},
      {op::Expand{}, {x, known({INT64_MAX, 1, 1, 1})}, "too large"},
      {op::Slice{}, {x, known({0}), known({1}), known({0}), known({0})}, "a step is 0"},
      {op::Pad{}, {shaped({2}), known({-2, -1})}, "cannot pad"},
      {op::Resize{}, {x}, "either scales or sizes"},
      {op::TopK{}, {x, known({2})}, "k = 2"},
      {op::Gather{}, {known({1, 2}), known({2})}, "index 2 is out of range"},
      {op::Range{}, {known({0}), known({1}), known({0})}, "delta is 0"},
      {op::Merge{}, {x, w}, "both inputs are live"},
      {op::ShapeOf{}, {x, x}, "takes at most 1"},
  };
  for (const Case& c : cases) check_mentions(failure_of([&] { infer(c.primitive, c.inputs); }), c.expected);
}

TEST_CASE("malformed expressions are refused with the reason") {
  using enum Opcode;
  const Instruction input = {kInput, kFloat};
  const std::vector<std::pair<Expression, std::string>> cases = {
      {{{kInput, kFloat, 1}}, "missing operand"},
      {{{kInput, DataType::kInt32}}, "gives float32, not int32"},
      {{input, {kAdd, kFloat, 0, 1}}, "later instruction 1"},
      {{input, {kAbs, kFloat, 0, 200}}, "more arguments than abs takes"},
      {{input, {static_cast<Opcode>(200)}}, "does not know"},
      {{input, {kCast, static_cast<DataType>(12)}}, "does not know"},
      {{input, {kLess, kFloat}}, "gives bool"},
      {{input, {kSelect, kFloat}}, "where it needs bool"},
      {{input, {kCast, DataType::kInt8}, {kExp, DataType::kInt8, 1}}, "exp does not take int8"},
      {{input, {kCast, DataType::kFloat16}, {kAbs, DataType::kFloat16, 1}}, "abs does not take float16"},
      {Expression(kMaxInstructions + 1, input), "at most 64"},
  };
  for (const auto& c : cases) {
    check_mentions(failure_of([&] {
                     infer(Layer{op::Elementwise{}, {0}, {1}, c.first}, {shaped({2})});
                   }),
                   c.second);
  }
}

TEST_CASE("malformed graphs are refused with the reason") {
  const std::vector<std::pair<void (*)(Graph&), std::string>> cases = {
      {[](Graph& graph) { graph.layers[2].inputs = {6}; }, "tensor 6 does not exist"},
      {[](Graph& graph) { graph.layers[2].outputs = {kAbsent}; }, "tensor -1 does not exist"},
      {[](Graph& graph) { graph.layers[2].inputs = {5}; }, "nothing has written tensor 5"},
      {[](Graph& graph) { graph.layers[1].outputs = {2}; }, "written twice"},
      {[](Graph& graph) { graph.layers[2].operands = {0}; }, "operands need an expression"},
      {[](Graph& graph) { graph.inputs[1].value = 0; }, "no tensor of its own"},
      {[](Graph& graph) { graph.inputs[0].shape = Shape{-2}; }, "negative extent"},
      {[](Graph& graph) { graph.layers.pop_back(); }, "nothing writes output \"y\""},
  };
  for (const auto& [damage, message] : cases) {
    Graph graph = branching_graph();
    damage(graph);
    check_mentions(failure_of([&] { infer_graph(graph); }), message);
  }
}

TEST_CASE("a multiply-add counts as two operations") {
  Layer layer = layer_for(kConv, 2);
  layer.expression = {{Opcode::kInput}, {Opcode::kTanh}};
  std::vector<Fact> facts = {shaped({1, 4, 6, 6}), shaped({2, 4, 3, 3}), {}};
  infer_layer(layer, facts);
  CHECK(count_flops(layer, facts) == 18 * (2 * 36 + 1));
  facts[0].shape[0] = kAny;
  CHECK(count_flops(layer, facts) == kDynamic);
}

}  // namespace
}  // namespace samebit::test
