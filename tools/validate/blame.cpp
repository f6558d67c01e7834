#include "tools/validate/blame.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "converter/precision/weights.hpp"
#include "converter/writer/writer.hpp"
#include "runtime/base/failure.hpp"
#include "runtime/primitives/precision.hpp"
#include "runtime/session/internals.hpp"
#include "samebit/digest.hpp"
#include "tools/io/cast.hpp"
#include "tools/io/model_inputs.hpp"
#include "tools/judge/widen.hpp"
#include "tools/runner/layer_by_layer.hpp"
#include "tools/runner/layer_summary.hpp"

namespace samebit::validation {
namespace {

std::vector<double> weights_of(const Graph& graph, const Layer& layer, bool as_halves) {
  std::vector<double> weights;
  for (const ValueId id : layer.reads()) {
    const Tensor& constant = graph.values[id].constant;
    if (!constant || (!is_float(constant.type) && size_of(constant.type) > 4)) continue;
    for (const double x : widen(constant)) weights.push_back(as_halves ? round_to_half(x) : x);
  }
  return weights;
}

/// All that a layer is, but for its names, its precision and its weights.
std::vector<std::byte> form_of(const Graph& graph, const Layer& layer, bool with_expression) {
  Graph single;
  Layer& copy = single.layers.emplace_back(Layer{layer.primitive});
  if (with_expression) copy.expression = layer.expression;
  for (const ValueId id : layer.inputs) {
    const Tensor* constant = id == kAbsent ? nullptr : &graph.values[id].constant;
    if (constant && *constant && constant->type == DataType::kInt64) single.add_value({"", *constant});
  }
  return write_graph(single);
}

/// The fresh layer that does the work of the same node, and gives the same tensor if there are several.
std::vector<const Layer*> counterparts(const Graph& graph, const Layer& layer, const Graph& fresh) {
  std::vector<const Layer*> found;
  for (const Layer& other : fresh.layers) {
    if (layer_name(other) != layer_name(layer) || other.primitive.index() != layer.primitive.index())
      continue;
    const std::string& name = graph.values[layer.outputs[0]].name;
    if (!name.empty() && fresh.values[other.outputs[0]].name == name) return {&other};
    found.push_back(&other);
  }
  return found;
}

std::optional<Blame> blame_file(const Graph& graph, const Layer& layer, const Graph& fresh,
                                bool with_expression) {
  const bool as_halves = stores_halves(layer.precision);
  const std::vector<const Layer*> others = counterparts(graph, layer, fresh);
  const auto has_form = [&](const Layer* other) {
    return form_of(fresh, *other, with_expression) == form_of(graph, layer, with_expression);
  };
  const auto has_weights = [&](const Layer* other) {
    return weights_of(fresh, *other, as_halves) == weights_of(graph, layer, as_halves);
  };
  const auto has_origins = [&](const Layer* other) { return other->origins == layer.origins; };
  if (std::ranges::any_of(others, has_origins) && std::ranges::none_of(others, has_weights)) {
    return Blame{layer_name(layer),
                 "Converting the ONNX file gives other weights for this layer. The .sbit file was made from "
                 "another model or checkpoint: convert again.",
                 true};
  }
  if (std::ranges::any_of(others, has_form)) return std::nullopt;
  return Blame{
      layer_name(layer),
      "Converting the ONNX file now gives another layer. The .sbit file was made from another graph, "
      "with other flags or by another version of samebit: convert again."};
}

}  // namespace

std::vector<int> producers_of(const Graph& graph) {
  std::vector<int> producers(graph.values.size(), -1);
  for (int index = 0; index < std::ssize(graph.layers); ++index) {
    for (const ValueId id : graph.layers[index].outputs) producers[id] = index;
  }
  return producers;
}

std::vector<int> layers_behind(const Graph& graph, std::span<const int> producers, ValueId value,
                               const std::vector<bool>& is_boundary) {
  std::set<int> found;
  for (std::vector<ValueId> pending{value}; !pending.empty();) {
    const int producer = producers[pending.back()];
    pending.pop_back();
    if (producer < 0 || !found.insert(producer).second) continue;
    for (const ValueId id : graph.layers[producer].reads()) {
      if (!is_boundary[id]) pending.push_back(id);
    }
  }
  return {found.begin(), found.end()};
}

std::optional<Blame> blame_kernel(const Graph& graph, const std::vector<int>& layers,
                                  std::vector<Tensor> values, const SessionOptions& options) {
  for (const int index : layers) {
    const Layer& layer = graph.layers[index];
    std::vector<Tensor> plain = values;
    run_layer(graph, layer, values, options);
    run_layer(graph, layer, plain, {1, Isa::kReference});
    for (const ValueId id : layer.outputs) {
      if (!values[id] || values[id].same_bits(plain[id])) continue;
      if (options.device != "cpu") {
        return Blame{
            layer_name(layer),
            text(options.device, " gives other bits than the layer's plain definition. ",
                 options.numerics == Numerics::kRelaxed ? "Use exact numerics."
                                                        : "Please report it, and use the CPU meanwhile.")};
      }
      return Blame{
          layer_name(layer),
          text("samebit's ", name_of(options.isa),
               " kernel gives other bits than the layer's plain "
               "definition. This is a fault in samebit: please report it, and use another --isa meanwhile.")};
    }
  }
  return std::nullopt;
}

double run_in_fp32(const Graph& graph, const std::vector<int>& layers, std::vector<Tensor>& values,
                   const SessionOptions& options) {
  Graph wide;
  wide.values = graph.values;
  double peak = 0;
  for (const int index : layers) {
    Layer layer = graph.layers[index];
    size_t place = 0;
    for (const ValueId id : layer.reads_by_index()) {
      if (!rounds_read(layer, place++) || id == kAbsent) continue;
      Tensor& constant = wide.values[id].constant;
      if (constant && constant.type == DataType::kFloat16)
        values[id] = constant = cast(constant, DataType::kFloat32);
    }
    if (stores_halves(layer.precision)) layer.precision = Precision::kFp32;
    layer.block = 0;
    layer.half_totals = false;
    run_layer(wide, layer, values, options);
    if (const Tensor& result = values[layer.outputs[0]])
      peak = std::max<double>(peak, precision::largest_magnitude(result));
  }
  return peak;
}

Blame blame(const Graph& graph, const std::vector<int>& layers, const std::string& name,
            const std::vector<Tensor>& values, const Graph& fresh, const SessionOptions& options) {
  if (std::optional<Blame> found = blame_kernel(graph, layers, values, options)) return *found;
  // A change in one layer can alter what is fused into its neighbours, so primitives are compared first.
  for (const bool with_expression : {false, true}) {
    for (const int index : layers) {
      if (std::optional<Blame> found = blame_file(graph, graph.layers[index], fresh, with_expression))
        return *found;
    }
  }
  return {name,
          "The kernels follow the layer's definition, so the converter has misread the ONNX nodes. This is a "
          "fault in samebit: please report it. If `convert --no-optimize` mends it, it is in a graph pass."};
}

int first_layer_off_plan(const Graph& graph, std::span<const Tensor> inputs,
                         std::span<const std::string> digests, const SessionOptions& options) {
  const std::vector<int> producers = producers_of(graph);
  const auto is_off = [&](int count) {
    Graph part = graph;
    part.layers.resize(count);
    part.outputs.clear();
    std::set<ValueId> live;
    for (const GraphOutput& output : graph.outputs) live.insert(output.value);
    for (const Layer& later : std::span(graph.layers).subspan(count)) {
      for (const ValueId id : later.reads()) live.insert(id);
    }
    for (int index = 0; index < count; ++index) {
      const ValueId id = graph.layers[index].outputs[0];
      if (live.contains(id) && !digests[index].empty()) part.outputs.push_back({text(index), id});
    }
    if (part.outputs.empty()) return false;
    const std::vector<GraphOutput> wanted = part.outputs;
    Session session = unwrap(Session::create(Internals::make_model(std::move(part)), options));
    const std::vector<Tensor> given(inputs.begin(), inputs.end());
    const std::span<const TensorView> outputs = unwrap(session.run(views_of(given)));
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (digest_of(outputs.subspan(i, 1)) != digests[producers[wanted[i].value]]) return true;
    }
    return false;
  };
  int sound = 0;
  int off = static_cast<int>(graph.layers.size());
  while (off - sound > 1) {
    const int middle = (sound + off) / 2;
    (is_off(middle) ? off : sound) = middle;
  }
  return off - 1;
}

}  // namespace samebit::validation
