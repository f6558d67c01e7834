#include "runtime/session/segment_runner.hpp"

#include <algorithm>

#include "runtime/graph/blame.hpp"
#include "runtime/primitives/evaluate.hpp"
#include "runtime/session/direct_run.hpp"

namespace samebit {
namespace {

/// Enough for an image pyramid or a few batch sizes; beyond it, memory stays flat as shapes change.
constexpr size_t kMaxPlans = 16;

/// Infers a layer, and evaluates it if all that it reads is known. Returns whether it still has to run.
bool infer_and_fold(const Layer& layer, std::span<Fact> facts, std::span<Tensor> known) {
  infer_layer(layer, facts);
  const auto is_settled = [&](ValueId value) { return facts[value].dead || facts[value].is_constant(); };
  if (std::all_of(layer.outputs.begin(), layer.outputs.end(), is_settled)) return false;
  const std::vector<ValueId> reads = layer.reads();
  if (!std::all_of(reads.begin(), reads.end(), is_settled)) return true;

  for (const ValueId value : reads) known[value] = facts[value].dead ? Tensor{} : facts[value].value;
  evaluate_layer(layer, known);
  for (const ValueId value : layer.outputs) facts[value] = Fact::of(known[value]);
  return false;
}

}  // namespace

SegmentRunner::SegmentRunner(const Segment& segment)
    : segment_(segment),
      buffers_(segment.outputs.size()),
      outputs_(segment.outputs.size()),
      input_addresses_(segment.inputs.size()),
      output_addresses_(segment.outputs.size()) {}

bool SegmentRunner::fits(const Planned& planned, std::span<const Tensor> values) const {
  for (size_t i = 0; i < segment_.inputs.size(); ++i) {
    const Tensor& given = values[segment_.inputs[i]];
    const Tensor& expected = planned.inputs[i];
    if (bool(given) != bool(expected)) return false;
    if (given && !(segment_.decides_shapes[i] ? given.same_bits(expected) : given.shape == expected.shape))
      return false;
  }
  return true;
}

SegmentRunner::Planned SegmentRunner::plan(const Machine& machine, std::span<const Tensor> values,
                                           bool may_be_direct) const {
  const LoadedModel& model = machine.model;
  Job job{.inputs = segment_.inputs, .outputs = segment_.outputs};
  job.layers.reserve(segment_.layers.size());
  for (const int index : segment_.layers) job.layers.push_back(model.graph.layers[index]);
  const std::vector<ValueId> in_model = job.renumber();
  std::vector<Fact>& facts = job.facts = std::vector<Fact>(in_model.size());
  job.is_model_constant = std::vector<bool>(in_model.size());
  for (size_t value = 0; value < facts.size(); ++value) {
    const Tensor& constant = model.constants[in_model[value]];
    if (constant) facts[value] = Fact::of(constant);
    job.is_model_constant[value] = bool(constant);
  }

  Planned planned;
  for (size_t i = 0; i < segment_.inputs.size(); ++i) {
    const Tensor& given = values[segment_.inputs[i]];
    Fact& fact = facts[job.inputs[i]];
    if (!given) {
      planned.inputs.emplace_back();
      fact.dead = true;
    } else if (segment_.decides_shapes[i]) {
      fact = Fact::of(planned.inputs.emplace_back(given.clone()));
    } else {
      planned.inputs.push_back(Tensor::borrow({given.type, given.shape}));
      fact = Fact::of(given.type, given.shape);
    }
  }

  std::vector<Tensor> known(facts.size());
  for (size_t i = 0; i < job.layers.size(); ++i) {
    if (!infer_and_fold(job.layers[i], facts, known)) continue;
    std::swap(job.layers[job.layer_indices.size()], job.layers[i]);
    job.layer_indices.push_back(segment_.layers[i]);
  }
  while (job.layers.size() > job.layer_indices.size()) job.layers.pop_back();
  for (const ValueId value : job.outputs) {
    planned.outputs.push_back(facts[value].dead ? Tensor{}
                                                : Tensor::borrow({facts[value].type, facts[value].shape}));
  }
  if (machine.keeps_state) planned.states = job.states = steady_states(model.graph, planned);
  planned.is_direct = may_be_direct && is_too_small_to_plan(job);
  planned.executable = planned.is_direct ? run_directly(std::move(job)) : machine.backend->plan(job);
  return planned;
}

/// None unless all keep their shapes, since only then does the next frame run the same plan.
std::vector<Job::State> SegmentRunner::steady_states(const Graph& graph, const Planned& planned) const {
  std::vector<Job::State> states;
  for (int i = 0; i < std::ssize(segment_.inputs); ++i) {
    const auto input = std::ranges::find(graph.inputs, segment_.inputs[i], &GraphInput::value);
    if (input == graph.inputs.end() || !input->is_state()) continue;
    const Tensor& output = planned.outputs[input->fed_by];
    if (segment_.decides_shapes[i] || !output || output.type != input->type ||
        output.shape != planned.inputs[i].shape)
      return {};
    states.push_back({i, input->fed_by});
  }
  return states;
}

void* SegmentRunner::output_memory(const Machine& machine, size_t index) {
  const auto is_taken = [&](const cpu::Buffer& buffer) {
    return buffer.memory().use_count() > 1 || buffer.contains_any(machine.callers_inputs);
  };
  auto& [first, second] = buffers_[index];
  if (is_taken(first)) std::swap(first, second);
  // Only an older run's output is dropped here, which its holder keeps alive.
  if (is_taken(first)) first = {};
  try {
    return first.reserve(outputs_[index].bytes());
  } catch (...) {
    for (const Layer& layer : machine.model.graph.layers) {
      for (const ValueId value : layer.outputs) {
        if (value == segment_.outputs[index]) rethrow_for(layer);
      }
    }
    throw;
  }
}

void SegmentRunner::release_memory(const Machine& machine) {
  plans_.clear();
  for (auto& pair : buffers_) {
    for (cpu::Buffer& buffer : pair) {
      if (!buffer.contains_any(machine.callers_inputs)) buffer = {};
    }
  }
}

void SegmentRunner::run(Machine& machine, std::span<Tensor> values) {
  const auto found = std::find_if(plans_.begin(), plans_.end(),
                                  [&](const Planned& planned) { return fits(planned, values); });
  const bool was_latest = found != plans_.end() && found == plans_.begin();
  if (found != plans_.end()) {
    plans_.splice(plans_.begin(), plans_, found);
    if (found->is_direct) *found = plan(machine, values, false);
  } else {
    plans_.push_front(plan(machine, values, segment_.sizes_vary));
    if (plans_.size() > kMaxPlans) plans_.pop_back();
  }
  const Planned& planned = plans_.front();

  for (size_t i = 0; i < segment_.inputs.size(); ++i) input_addresses_[i] = values[segment_.inputs[i]].data;
  for (const auto [input, output] : planned.states) {
    if (was_latest && planned.executable->keeps_state() &&
        input_addresses_[input] == output_addresses_[output])
      input_addresses_[input] = nullptr;
  }
  for (size_t i = 0; i < outputs_.size(); ++i) {
    outputs_[i] = planned.outputs[i];
    if (outputs_[i]) outputs_[i].data = output_memory(machine, i);
    output_addresses_[i] = outputs_[i].data;
  }

  planned.executable->run(input_addresses_, output_addresses_, machine.profile);
  for (size_t i = 0; i < outputs_.size(); ++i) {
    // A constant that is also an output stays where the next run expects it.
    if (!machine.model.constants[segment_.outputs[i]]) values[segment_.outputs[i]] = outputs_[i];
  }
}

}  // namespace samebit
