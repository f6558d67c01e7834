#include "converter/precision/int8.hpp"

#include <algorithm>
#include <cmath>

#include "converter/passes/editing/fusion.hpp"
#include "converter/passes/editing/layers.hpp"
#include "converter/passes/editing/quantization.hpp"
#include "converter/precision/roles.hpp"
#include "converter/precision/weights.hpp"
#include "runtime/format/header.hpp"
#include "runtime/primitives/precision.hpp"

namespace samebit::precision {
namespace {

/// Below this on either side, quantizing the input costs about as much as the integer instructions save.
constexpr int64_t kFewestInt8Channels = 8;

/// How one tensor is rounded to bytes. The lists have one element, or one for each place along the axis.
struct Rounding {
  int axis_from_end;  ///< The last axis is 1.
  std::vector<float> factor, zero;

  bool operator==(const Rounding&) const = default;
};

/// With one element, if all are alike.
template <class T>
std::vector<T> shortened(std::vector<T> list) {
  if (std::ranges::count(list, list.front()) == std::ssize(list)) list.resize(1);
  return list;
}

/// Moves and makes the quantizers of one graph.
class Quantizers {
 public:
  Quantizers(passes::Editor& editor, const Graph& names) : editor_(editor), names_(names) {}

  /// The value's bytes, for `reader`. `depth` counts the layers that the quantizer has moved up past.
  ValueId bytes_of(ValueId value, const Rounding& rounding, const Layer& reader, int depth = 0) {
    const auto [first, last] = made_.equal_range(value);
    for (auto entry = first; entry != last; ++entry) {
      if (entry->second.first == rounding) return entry->second.second;
    }
    const Layer* producer = editor_.producer(value);
    const bool can_move = producer && depth < kMostMoves && !is_reduced(producer->precision) &&
                          (depth > 0 ? editor_.has_one_reader(value) : all_readers_quantize_.contains(value));
    const ValueId moved = can_move ? moved_up(*producer, rounding, reader, depth + 1) : kAbsent;
    const ValueId bytes = moved != kAbsent ? moved : editor_.add(quantizer(value, rounding, reader));
    made_.insert({value, {rounding, bytes}});
    return bytes;
  }

  /// Says that no reader will need the value's floats.
  void give_up_floats(ValueId value) { all_readers_quantize_.insert(value); }

 private:
  static constexpr int kMostMoves = 8;

  /// The producer's result as bytes, if it can work on the bytes of its inputs. Otherwise kAbsent.
  ValueId moved_up(const Layer& producer, const Rounding& rounding, const Layer& reader, int depth) {
    const Shape whole = editor_.fact(producer.outputs[0]).shape;
    const int axis = whole.rank() - rounding.axis_from_end;
    const auto* concat = passes::plain<op::Concat>(&producer);
    const bool keeps_channels = passes::commutes_with_quantization(producer) &&
                                is_one_of<op::Pool, op::Resize>(producer.primitive) &&
                                editor_.fact(producer.inputs[0]).shape[axis] == whole[axis];
    const auto has_channels = [&](ValueId piece) {
      return editor_.fact(piece).ranked && editor_.fact(piece).shape[axis] > 0;
    };
    if (axis < 0 || !(keeps_channels || (concat && std::ranges::all_of(producer.inputs, has_channels))))
      return kAbsent;

    Layer moved = producer;
    const bool joins_channels = concat && resolve_axis(concat->axis, whole.rank()) == axis;
    int64_t start = 0;
    for (ValueId& piece : std::span(moved.inputs).first(concat ? moved.inputs.size() : 1)) {
      const int64_t count = editor_.fact(piece).shape[axis];
      const auto share = [&](const std::vector<float>& all) {
        return joins_channels && all.size() > 1
                   ? shortened(std::vector(all.begin() + start, all.begin() + start + count))
                   : all;
      };
      piece = bytes_of(piece, {rounding.axis_from_end, share(rounding.factor), share(rounding.zero)}, reader,
                       depth);
      start += count;
    }
    return editor_.add(std::move(moved));
  }

  Layer quantizer(ValueId value, const Rounding& rounding, const Layer& reader) {
    const std::string& name = names_.values[value].name;
    Layer layer{
        .inputs = {value},
        .expression = {{}},
        .origins = {{name.empty() ? text(reader.origins.front().node, " (input)") : name, kQuantizeOrigin}}};
    for (const std::vector<float>* list : {&rounding.factor, &rounding.zero}) {
      if (list->size() == 1) {
        layer.expression.push_back(float_constant(list->front()));
        continue;
      }
      Shape shape = Shape::filled(rounding.axis_from_end, 1);
      shape[0] = std::ssize(*list);
      layer.operands.push_back(editor_.add_constant(Tensor::of(shape, *list)));
      layer.expression.push_back({.a = static_cast<uint8_t>(layer.operands.size())});
    }
    layer.expression.push_back({.opcode = Opcode::kFma, .a = 0, .b = 1, .c = 2});
    layer.expression.push_back({.opcode = Opcode::kRound, .a = 3});
    layer.expression.push_back({.opcode = Opcode::kCast, .type = DataType::kInt8, .a = 4});
    return layer;
  }

  passes::Editor& editor_;
  const Graph& names_;
  std::multimap<ValueId, std::pair<Rounding, ValueId>> made_;
  std::set<ValueId> all_readers_quantize_;
};

Layer without_unread_operands(Layer layer) {
  const std::vector<ValueId> all = std::exchange(layer.operands, {});
  for (Instruction& step : layer.expression) {
    if (step.opcode != Opcode::kInput || step.a == 0) continue;
    layer.operands.push_back(all[step.a - 1]);
    step.a = static_cast<uint8_t>(layer.operands.size());
  }
  return layer;
}

void check_calibration(const LayerCalibration& found, const Layer& layer, const Tensor& weights) {
  const WeightLayout layout(layer.primitive, weights.shape);
  const auto fits_inputs = [&](const auto& list) {
    return list.size() == 1 || std::ssize(list) == layout.inputs();
  };
  const auto are_positive = [](const std::vector<float>& list) {
    return std::ranges::all_of(list, [](float x) { return x > 0 && std::isfinite(x); });
  };
  if (found.source == hash_of_weights(weights) && fits_inputs(found.input_factor) &&
      fits_inputs(found.input_zero) && std::ssize(found.scale) == layout.outputs() &&
      std::ssize(found.weights) == weights.count() && are_positive(found.input_factor) &&
      are_positive(found.scale))
    return;
  fail(ErrorCode::kInvalidArgument, layer.label(),
       ": the plan's calibration does not fit this layer's weights. Convert with the ONNX file and the flags "
       "that it was "
       "made for, or calibrate again with --calibrate FILE...");
}

/// A quantizer joins the product that writes its input, unless that rounds to fp16 first.
void fuse_quantizers(passes::Editor& editor) {
  editor.for_each_layer([&](const Layer& layer) {
    if (!layer.as<op::Elementwise>() || layer.origins.size() != 1 || !quantizes_by_calibration(layer)) return;
    const Layer* writer = passes::fusable_producer(editor, layer.inputs[0], layer);
    if (!writer || !has_dot_products(writer->primitive) || stores_halves(writer->precision) ||
        writer->origins.size() == passes::kMaxOrigins)
      return;
    if (std::optional<Layer> both = passes::fused(editor, *writer, layer))
      editor.rewrite(layer, *std::move(both));
  });
}

}  // namespace

std::vector<Int8Candidate> int8_candidates(const Graph& graph) {
  const std::vector<Role> roles = layer_roles(graph);
  std::vector<Int8Candidate> candidates;
  std::map<std::string, int> uses;
  for (size_t index = 0; index < roles.size(); ++index) {
    const Layer& layer = graph.layers[index];
    if (!has_dot_products(layer.primitive) || roles[index] != Role::kData) continue;
    const Tensor& weights = graph.values[layer.inputs[1]].constant;
    const ValueId bias = passes::optional_input(layer, Int8Inputs::kBias);
    if (!weights || weights.type != DataType::kFloat32 || weights.count() == 0 ||
        (bias != kAbsent && !graph.values[bias].constant))
      continue;
    const WeightLayout layout(layer.primitive, weights.shape);
    const bool is_finite = std::all_of(weights.as<float>(), weights.as<float>() + weights.count(),
                                       [](float x) { return std::isfinite(x); });
    if (!is_finite || layout.terms() > kMostInt8Terms || layout.outputs() * layout.terms() != weights.count())
      continue;
    const std::string& node = layer.origins.front().node;
    const int use = ++uses[node];
    candidates.push_back({index, use == 1 ? node : text(node, "#", use)});
  }
  return candidates;
}

int64_t adjacent_taps(const Layer& layer, const Shape& weights) {
  const auto* conv = layer.as<op::Conv>();
  return conv && conv->groups == 1 && conv->dilations.back() == 1 ? weights[weights.rank() - 1] : 1;
}

bool gains_from_int8(const Graph& graph, const Layer& layer) {
  const Shape& weights = graph.values[layer.inputs[1]].constant.shape;
  const WeightLayout layout(layer.primitive, weights);
  // So a first layer on a picture has enough terms too.
  return layout.depth * adjacent_taps(layer, weights) >= kFewestInt8Channels &&
         layout.filters >= kFewestInt8Channels;
}

uint64_t hash_of_weights(const Tensor& weights) {
  return hash_bytes({weights.as<const std::byte>(), weights.bytes()});
}

Graph with_int8(Graph graph, std::span<const Int8Candidate> layers, const Calibration& calibration) {
  const Graph original = graph;
  std::map<ValueId, const LayerCalibration*> by_output;
  std::vector<int> float_uses = graph.count_uses();
  for (const Int8Candidate& candidate : layers) {
    const Layer& layer = graph.layers[candidate.layer];
    const LayerCalibration& found = calibration.at(candidate.name);
    check_calibration(found, layer, graph.values[layer.inputs[1]].constant);
    by_output[layer.outputs[0]] = &found;
    --float_uses[layer.inputs[0]];
  }

  passes::Editor editor(std::move(graph), {.keeps_integers = true});
  Quantizers quantizers(editor, original);
  editor.for_each_layer([&](const Layer& layer) {
    const auto entry = by_output.find(layer.outputs[0]);
    if (entry == by_output.end()) return;
    const LayerCalibration& found = *entry->second;
    const Shape shape = editor.fact(layer.inputs[1]).shape;
    const std::vector<int8_t> zero = shortened(found.input_zero);
    const Rounding rounding{layer.as<op::MatMul>() ? 1 : shape.rank() - 1,
                            shortened(found.input_factor),
                            {zero.begin(), zero.end()}};
    if (float_uses[layer.inputs[0]] == 0) quantizers.give_up_floats(layer.inputs[0]);

    Layer exact = layer;
    exact.precision = Precision::kInt8;
    exact.block = 0;
    exact.half_totals = false;
    if (auto* conv = exact.as<op::Conv>()) conv->algorithm = op::Algorithm::Direct;
    exact.inputs = {quantizers.bytes_of(layer.inputs[0], rounding, layer),
                    editor.add_constant(Tensor::of(shape, found.weights)),
                    passes::optional_input(layer, Int8Inputs::kBias),
                    editor.add_constant(Tensor::list(found.scale)), editor.add_constant(Tensor::list(zero))};
    if (!editor.rewrite(layer, std::move(exact)))
      fail(ErrorCode::kInternal, layer.label(), " could not be made int8");
  });
  fuse_quantizers(editor);
  return std::move(editor).finish();
}

Graph with_half_weights(Graph graph, const std::function<bool(const Layer&)>& may_round) {
  constexpr int64_t kFewestWeights = 256;
  const std::vector<int> uses = graph.count_uses();
  for (Layer& layer : std::exchange(graph.layers, {})) {
    const bool is_wide = layer.as<op::Conv>() && !is_reduced(layer.precision) && uses[layer.inputs[1]] == 1;
    const Tensor weights = is_wide && may_round(layer) ? graph.values[layer.inputs[1]].constant : Tensor();
    const float largest = largest_magnitude(weights);
    if (largest >= kSmallestNormalHalf && largest <= kLargestHalf && weights.count() >= kFewestWeights) {
      graph.values[layer.inputs[1]].constant = narrowed_to_half(weights);
      const ValueId halves = std::exchange(layer.inputs[1], graph.add_value({}));
      graph.layers.push_back(
          {.inputs = {halves},
           .outputs = {layer.inputs[1]},
           .expression = {{Opcode::kInput, DataType::kFloat16}, {Opcode::kCast, DataType::kFloat32}},
           .origins = {{layer.origins.front().node, kWidenOrigin}}});
    }
    graph.layers.push_back(std::move(layer));
  }
  return graph;
}

bool quantizes_by_calibration(const Layer& layer) {
  const Expression& steps = layer.expression;
  return !layer.origins.empty() && layer.origins.back().type == kQuantizeOrigin && !steps.empty() &&
         steps.back().opcode == Opcode::kCast && steps[steps.back().a].opcode == Opcode::kRound &&
         steps[steps[steps.back().a].a].opcode == Opcode::kFma;
}

Graph with_quantizers_apart(Graph graph) {
  for (Layer& layer : std::exchange(graph.layers, {})) {
    if (!quantizes_by_calibration(layer) || layer.origins.size() == 1) {
      graph.layers.push_back(std::move(layer));
      continue;
    }
    const Expression steps = layer.expression;
    const Instruction& scaled = steps[steps[steps.back().a].a];
    const ValueId floats = graph.add_value({layer.origins.back().node});
    const Layer quantizer{.inputs = {floats},
                          .outputs = layer.outputs,
                          .expression = {{},
                                         steps[scaled.b],
                                         steps[scaled.c],
                                         {.opcode = Opcode::kFma, .a = 0, .b = 1, .c = 2},
                                         {.opcode = Opcode::kRound, .a = 3},
                                         {.opcode = Opcode::kCast, .type = steps.back().type, .a = 4}},
                          .operands = layer.operands,
                          .origins = {layer.origins.back()}};
    layer.outputs.assign(1, floats);
    layer.expression.resize(scaled.a + 1);
    layer.origins.pop_back();
    graph.layers.push_back(without_unread_operands(std::move(layer)));
    graph.layers.push_back(without_unread_operands(quantizer));
  }
  return graph;
}

}  // namespace samebit::precision
