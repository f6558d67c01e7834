#include "tools/io/slow_layers.hpp"

#include <algorithm>

#include "runtime/base/failure.hpp"
#include "runtime/cpu/isa.hpp"
#include "runtime/cpu/lowering.hpp"
#include "runtime/platform/float_mode.hpp"
#include "runtime/primitives/evaluate.hpp"
#include "runtime/primitives/int8.hpp"

namespace samebit {
namespace {

/// What a dynamic extent is taken to be: a batch, a side of a picture, and a count that depends on data.
constexpr int64_t kLikelyBatch = 1, kLikelySide = 256, kLikelyCount = 16;
/// A layer is named if it has this many operations, and if at this many times a kernel's cost it would take
/// that share of a run.
constexpr double kLeastWork = 1e6, kSlowdown = 30, kLeastShare = 0.05;

std::vector<Fact> likely_facts(const Graph& graph) {
  std::vector<Fact> inputs;
  for (const GraphInput& input : graph.inputs) {
    Fact& fact =
        inputs.emplace_back(Fact{input.type, input.shape.has_value(), input.shape.value_or(Shape())});
    for (int axis = 0; axis < fact.shape.rank(); ++axis) {
      if (fact.shape[axis] == kDynamic) fact.shape[axis] = axis == 0 ? kLikelyBatch : kLikelySide;
    }
  }
  Result<std::vector<Fact>> facts = capture([&] { return infer_graph(graph, inputs); });
  return facts ? *std::move(facts) : infer_graph(graph);
}

/// The layer alone, at fixed shapes. Fails if it does not take the likely ones.
Job job_of(const Layer& layer, std::span<const Fact> facts, std::span<const Tensor> constants) {
  Job job{.layers = {layer}, .layer_indices = {0}, .outputs = layer.outputs};
  const std::vector<ValueId> former = job.renumber();
  for (const ValueId id : former) {
    Fact& fact = job.facts.emplace_back(constants[id] ? Fact::of(constants[id]) : facts[id]);
    std::replace(fact.shape.begin(), fact.shape.end(), kDynamic, kLikelyCount);
    job.is_model_constant.push_back(fact.is_constant());
  }
  for (const ValueId id : job.layers[0].reads()) {
    require(job.facts[id].ranked && !job.facts[id].dead, "a shape is not known");
    if (std::ranges::count(job.inputs, id) == 0) job.inputs.push_back(id);
  }
  infer_layer(job.layers[0], job.facts);
  require(job.facts[job.outputs[0]].is_fixed(), "a shape is not known");
  return job;
}

double work_of(const Job& job) {
  return static_cast<double>(
      std::max(count_flops(job.layers[0], job.facts), job.facts[job.outputs[0]].shape.count()));
}

bool takes_reference(const Job& job) {
  const Layer& layer = job.layers[0];
  // Asking would pack the weights, which takes longer than the rest of a conversion.
  const bool is_plain_product = has_dot_products(layer.primitive) && !computes_in_integers(layer.precision) &&
                                job.facts[layer.inputs[0]].type == DataType::kFloat32 &&
                                job.facts[layer.inputs[0]].shape.rank() <= 4 &&
                                job.facts[layer.inputs[1]].is_constant();
  if (is_plain_product && (layer.expression.empty() || cpu::has_kernel(layer.expression))) return false;
  WeightCache weights(1);
  const cpu::Plan plan =
      cpu::make_plan(job, kernels_for(choose_isa(Isa::kAuto)), weights, 1, size_t{1} << 20);
  return std::ranges::any_of(
      plan.steps, [](const cpu::Step& step) { return step.kernel == std::string_view("reference"); });
}

/// Adds the work of all layers to `total`.
void find_slow_layers(const Graph& graph, std::vector<std::pair<std::string, double>>& found, double& total) {
  const std::vector<Fact> facts = likely_facts(graph);
  const std::vector<Tensor> constants = evaluate_constants(graph);
  for (const Layer& layer : graph.layers) {
    if (layer.body) find_slow_layers(*layer.body, found, total);
    if (finds_own_size(layer.primitive) || constants[layer.outputs[0]]) continue;
    const Result<Job> job = capture([&] { return job_of(layer, facts, constants); });
    if (!job) continue;
    total += work_of(*job);
    if (work_of(*job) < kLeastWork) continue;
    if (const Result<bool> is_slow = capture([&] { return takes_reference(*job); }); is_slow && *is_slow)
      found.emplace_back(layer.label(), work_of(*job));
  }
}

}  // namespace

std::vector<std::string> name_slow_layers(const Graph& graph) {
  const DefaultFloatMode mode;
  std::vector<std::pair<std::string, double>> found;
  double total = 0;
  find_slow_layers(graph, found, total);
  std::vector<std::string> notes;
  for (const auto& [label, work] : found) {
    if (work * kSlowdown < total * kLeastShare) continue;
    notes.push_back(
        label + " will run on its reference, on one thread; `samebit bench --layers` shows what that costs");
  }
  return notes;
}

}  // namespace samebit
