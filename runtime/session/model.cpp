#include <cstring>

#include "runtime/base/failure.hpp"
#include "runtime/base/limits.hpp"
#include "runtime/format/reader.hpp"
#include "runtime/graph/parts.hpp"
#include "runtime/platform/float_mode.hpp"
#include "runtime/primitives/evaluate.hpp"
#include "runtime/primitives/infer.hpp"
#include "runtime/session/internals.hpp"
#include "runtime/session/model_state.hpp"

namespace samebit {
namespace {

TensorInfo describe(const std::string& name, const Fact& fact) {
  TensorInfo info{name, fact.type};
  if (fact.ranked) info.shape.emplace(fact.shape.begin(), fact.shape.end());
  return info;
}

}  // namespace

LoadedModel::LoadedModel(Graph source, bool is_body) : graph(std::move(source)), limits(current_limits()) {
  const DefaultFloatMode mode;
  if constexpr (kIsPartial) require_parts(graph);
  const std::vector<Fact> facts = infer_graph(graph);
  for (const GraphInput& input : graph.inputs) {
    inputs.push_back(describe(input.name, facts[input.value]));
    inputs.back().image = input.image;
  }
  for (const GraphOutput& output : graph.outputs)
    outputs.push_back(describe(output.name, facts[output.value]));
  constants = evaluate_constants(graph);
  segments = split_into_segments(graph, constants);
  bool varies = is_body;
  for (Segment& segment : segments) {
    segment.sizes_vary = varies;
    varies = varies || segment.unplanned;
    const Graph* body = segment.unplanned ? graph.layers[segment.layers[0]].body.get() : nullptr;
    bodies.push_back(is_built("Loop") && body ? std::make_unique<LoadedModel>(*body, true) : nullptr);
  }
}

Model::Model(std::shared_ptr<const State> state) : state_(std::move(state)) {}

Result<Model> Model::open(const std::string& path, const Limits& limits) {
  return capture([&] {
    const DefaultFloatMode mode;
    const ResourceLimits resource_limits(limits);
    const LimitScope scope(resource_limits);
    return Internals::make_model(read_graph_file(path));
  });
}

Result<Model> Model::from_buffer(std::span<const std::byte> bytes, const Limits& limits) {
  return capture([&] {
    const DefaultFloatMode mode;
    const ResourceLimits resource_limits(limits);
    const LimitScope scope(resource_limits);
    require_within(Limit::kFileBytes, bytes.size(), "the buffer has ", bytes.size(), " bytes");
    if (reinterpret_cast<uintptr_t>(bytes.data()) % kAlignment == 0)
      return Internals::make_model(read_graph(bytes, nullptr));
    const std::shared_ptr<std::byte> copy = allocate_aligned(bytes.size());
    std::memcpy(copy.get(), bytes.data(), bytes.size());
    return Internals::make_model(read_graph({copy.get(), bytes.size()}, copy));
  });
}

std::span<const TensorInfo> Model::inputs() const { return state_->inputs; }

std::span<const TensorInfo> Model::outputs() const { return state_->outputs; }

Model Internals::make_model(Graph graph) { return Model(std::make_shared<Model::State>(std::move(graph))); }

const Graph& Internals::graph(const Model& model) { return model.state_->graph; }

}  // namespace samebit
