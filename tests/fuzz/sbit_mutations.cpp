// Changes to the graph in a .sbit file. Changes to its bytes seldom leave a graph that reaches the planner.

#include <algorithm>

#include "converter/writer/writer.hpp"
#include "runtime/format/header.hpp"
#include "runtime/format/reader.hpp"
#include "runtime/primitives/arithmetic.hpp"
#include "runtime/primitives/layer_rules.hpp"
#include "tests/fuzz/sbit.hpp"
#include "tests/fuzz/target.hpp"
#include "tests/trials/random.hpp"

namespace samebit::fuzz {
namespace {

using test::Random;

/// Throws Failure on an empty list, which gives up the mutation.
template <class List>
auto& any_of(Random& random, List& list) {
  require(std::begin(list) != std::end(list), "there is none to choose");
  return std::begin(list)[random.between(0, std::end(list) - std::begin(list) - 1)];
}

int64_t any_number(Random& random) {
  return random.one_in(5)   ? any_of(random, kEdges)
         : random.one_in(3) ? random.extent(70)
                            : random.between(-2, 4);
}

/// Changes an extent wherever it occurs, which often keeps the shapes in agreement.
void change_extent(Graph& graph, Random& random) {
  const Shape shape = any_of(random, graph.inputs).shape.value_or(Shape{});
  const int64_t from = any_of(random, shape);
  const int64_t to = std::max(any_number(random), kDynamic);
  for (GraphInput& input : graph.inputs) {
    if (input.shape) std::replace(input.shape->begin(), input.shape->end(), from, to);
  }
  for (Value& value : graph.values) {
    Shape changed = value.constant.shape;
    std::replace(changed.begin(), changed.end(), from, to);
    if (!value.constant || !is_float(value.constant.type) || !changed.is_fixed()) continue;
    if (changed != value.constant.shape)
      value.constant = random.tensor(changed, test::Numbers::kPlain, value.constant.type);
  }
}

void change_element(Graph& graph, Random& random) {
  Tensor& constant =
      graph.values[any_of(random, any_of(random, graph.layers).inputs) % graph.values.size()].constant;
  require(constant && constant.count() > 0, "it is no constant");
  constant = constant.clone();
  const Word word = is_float(constant.type) ? cast(to_word(random.number(test::Numbers::kExtreme)),
                                                   DataType::kFloat32, constant.type)
                                            : wrap(any_number(random), constant.type);
  store_word(constant, random.between(0, constant.count() - 1), word);
}

void change_attribute(Graph& graph, Random& random) {
  const auto change_op = [&](auto& op) {
    std::vector<std::vector<int64_t>*> lists;
    if constexpr (requires { op.strides; }) lists = {&op.strides, &op.dilations, &op.pads};
    if constexpr (requires { op.kernel; }) lists.push_back(&op.kernel);
    if constexpr (requires { op.axes; }) lists.push_back(&op.axes);
    if constexpr (requires { op.axis; }) op.axis = random.between(-3, 3);
    if constexpr (requires { op.padding; })
      op.padding = random.one_in(4) ? random.any<op::Padding>() : op.padding;
    if (!lists.empty()) any_of(random, *any_of(random, lists)) = any_number(random);
  };
  std::visit(change_op, any_of(random, graph.layers).primitive);
}

void change_precision(Graph& graph, Random& random) {
  Layer& layer = any_of(random, graph.layers);
  layer.precision =
      random.among({Precision::kFp32, Precision::kFp16, Precision::kFp16Math, Precision::kInt8});
  layer.block = static_cast<uint16_t>(any_number(random));
  layer.half_totals = random.one_in(3);
}

void change_read(Graph& graph, Random& random) {
  Layer& layer = any_of(random, graph.layers);
  ValueId& read = any_of(random, layer.operands.empty() || random.one_in(2) ? layer.inputs : layer.operands);
  read = static_cast<ValueId>(random.between(kAbsent, any_of(random, layer.outputs)));
}

/// Makes an input a constant, or a constant an input.
void change_source(Graph& graph, Random& random) {
  if (random.one_in(2)) {
    const GraphInput& input = any_of(random, graph.inputs);
    require(input.shape && input.shape->is_fixed(), "it has no one shape");
    graph.values[input.value].constant = random.tensor(*input.shape, test::Numbers::kWhole, input.type);
    graph.inputs.erase(graph.inputs.begin() + (&input - graph.inputs.data()));
  } else if (Value& value = any_of(random, graph.values); value.constant) {
    const Tensor constant = std::exchange(value.constant, {});
    graph.inputs.push_back(
        {"", static_cast<ValueId>(&value - graph.values.data()), constant.type, constant.shape});
  }
}

void move_expression(Graph& graph, Random& random) {
  const Layer from = any_of(random, graph.layers);
  Layer& to = any_of(random, graph.layers);
  to.expression = from.expression;
  to.operands = from.operands;
}

void change_outputs(Graph& graph, Random& random) {
  if (random.one_in(2)) graph.outputs.clear();
  graph.outputs.push_back({"", static_cast<ValueId>(&any_of(random, graph.values) - graph.values.data())});
}

void drop_last_layers(Graph& graph, Random& random) {
  graph.layers.resize(&any_of(random, graph.layers) - graph.layers.data() + 1);
  graph.outputs = {{"", any_of(random, graph.layers.back().outputs)}};
}

/// Makes one change to the graph, or to the body of one of its loops.
void change(Graph& graph, Random& random) {
  for (Layer& layer : graph.layers) {
    if (!layer.body || random.one_in(3)) continue;
    Graph body = *layer.body;
    change(body, random);
    layer.body = std::make_shared<Graph>(std::move(body));
    return;
  }
  random.among({change_extent, change_extent, change_element, change_element, change_attribute,
                change_attribute, change_precision, change_read, change_source, move_expression,
                change_outputs, drop_last_layers})(graph, random);
}

/// Appends `other`, which reads one of the graph's outputs in place of its first input.
void append(Graph& graph, Graph other, Random& random) {
  require(!other.inputs.empty(), "it has no input");
  const ValueId from = other.inputs[0].value;
  const ValueId to = any_of(random, graph.outputs).value;
  const auto moved = [&, first = static_cast<ValueId>(graph.values.size())](ValueId& value) {
    if (value != kAbsent) value = value == from ? to : first + value;
  };
  graph.values.insert(graph.values.end(), other.values.begin(), other.values.end());
  for (GraphInput& input : std::span(other.inputs).subspan(1)) moved(graph.inputs.emplace_back(input).value);
  for (Layer& layer : other.layers) {
    for (auto* list : {&layer.inputs, &layer.operands, &layer.outputs})
      std::for_each(list->begin(), list->end(), moved);
    graph.layers.push_back(std::move(layer));
  }
  if (!random.one_in(4)) graph.outputs.clear();
  for (const GraphOutput& output : other.outputs) moved(graph.outputs.emplace_back(output).value);
}

void check_structures(const Graph& graph) {
  rules::check_structure(graph);
  for (const Layer& layer : graph.layers) {
    if (layer.body) check_structures(*layer.body);
  }
}

Graph graph_in(const uint8_t* data, size_t size) {
  require(size >= sizeof(FileHeader), "it is no file");
  const Tensor file = sealed({data, size});
  Graph graph = read_graph(bytes_of(file), file.owner);
  check_structures(graph);
  return graph;
}

/// Writes the graph that `make` gives. Returns its size, or 0 if there is none that fits.
template <class Make>
size_t write(uint8_t* out, size_t max_size, const Make& make) {
  const ResourceLimits resource_limits(kLimits);
  const LimitScope scope(resource_limits);
  const auto file = capture([&] { return write_graph(make()); });
  if (!file || file->size() > max_size) return 0;
  std::memcpy(out, file->data(), file->size());
  return file->size();
}

}  // namespace
}  // namespace samebit::fuzz

// NOLINTBEGIN(readability-identifier-naming): the names are libFuzzer's.
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size, unsigned seed) {
  using namespace samebit::fuzz;
  Random random(seed);
  const size_t written = random.one_in(3) ? 0 : write(data, max_size, [&] {
    samebit::Graph graph = graph_in(data, size);
    change(graph, random);
    return graph;
  });
  // Bytes change in place most of the time, since one that is inserted moves every table.
  return written > 0 ? written
                     : LLVMFuzzerMutate(data, size, size == 0 || random.one_in(8) ? max_size : size);
}

extern "C" size_t LLVMFuzzerCustomCrossOver(const uint8_t* first, size_t first_size, const uint8_t* second,
                                            size_t second_size, uint8_t* out, size_t max_size,
                                            unsigned seed) {
  using namespace samebit::fuzz;
  Random random(seed);
  return write(out, max_size, [&] {
    samebit::Graph graph = graph_in(first, first_size);
    append(graph, graph_in(second, second_size), random);
    return graph;
  });
}
// NOLINTEND(readability-identifier-naming)
