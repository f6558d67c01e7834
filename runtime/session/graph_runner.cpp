#include "runtime/session/graph_runner.hpp"

#include <algorithm>
#include <limits>

#include "runtime/base/cancellation.hpp"
#include "runtime/primitives/evaluate.hpp"

namespace samebit {

GraphRunner::GraphRunner(const LoadedModel& model, const SessionOptions& options)
    : machine{model, open_backend(model, options), nullptr, std::vector<uintptr_t>(model.inputs.size())},
      values_(model.constants),
      bodies_(model.segments.size()) {
  SessionOptions on_cpu = options;
  on_cpu.device = "cpu";
  runners.reserve(model.segments.size());
  for (size_t i = 0; i < bodies_.size(); ++i) {
    runners.emplace_back(model.segments[i]);
    if (model.bodies[i]) bodies_[i] = std::make_unique<GraphRunner>(*model.bodies[i], on_cpu);
  }
}

const std::vector<Tensor>& GraphRunner::run(std::span<const Tensor> inputs) {
  std::vector<uintptr_t>& addresses = machine.callers_inputs;
  for (size_t i = 0; i < inputs.size(); ++i) {
    values_[machine.model.graph.inputs[i].value] = {inputs[i].type, inputs[i].shape, inputs[i].data};
    addresses[i] = reinterpret_cast<uintptr_t>(inputs[i].data);
  }
  std::make_heap(addresses.begin(), addresses.end());
  std::sort_heap(addresses.begin(), addresses.end());  // Half the code of std::sort.

  for (size_t i = 0; i < runners.size(); ++i) {
    CancelScope::check();
    machine.model.segments[i].unplanned ? run_unplanned(i) : runners[i].run(machine, values_);
  }
  return runners.back().outputs();
}

void GraphRunner::run_unplanned(size_t segment) {
  const int index = machine.model.segments[segment].layers[0];
  const BodyRunner run_body = [body = bodies_[segment].get()](std::span<const Tensor> inputs) {
    return std::span(body->run(inputs));
  };
  const double start = seconds_now();
  evaluate_layer(machine.model.graph.layers[index], values_, &run_body);
  if (machine.profile)
    machine.profile->push_back({index, bodies_[segment] ? "loop" : "reference", seconds_now() - start});
}

double GraphRunner::time_on(std::unique_ptr<Backend>& backend, std::span<const Tensor> inputs,
                            int most_runs) {
  constexpr double kEnoughSeconds = 0.2;
  const auto exchange = [&] {
    release_memory();
    std::swap(machine.backend, backend);
  };
  exchange();
  double least = std::numeric_limits<double>::infinity(), total = 0;
  try {
    run(inputs);
    for (int runs = 0; runs < most_runs && total < kEnoughSeconds; ++runs) {
      const double start = seconds_now();
      run(inputs);
      const double seconds = seconds_now() - start;
      least = std::min(least, seconds);
      total += seconds;
    }
  } catch (...) {
    exchange();
    throw;
  }
  exchange();
  return least;
}

std::string GraphRunner::take_fastest_device(std::span<const Tensor> inputs, const SessionOptions& options) {
  const auto open = [&](const std::string& id) {
    SessionOptions named = options;
    named.device = id;
    return open_backend(machine.model, named);
  };
  const auto time = [&](std::unique_ptr<Backend>& backend, int most_runs) {
    return time_on(backend, inputs, most_runs);
  };
  Winner winner = find_fastest_device({machine.model.graph, inputs, options, open, time});
  first_backend_ = std::exchange(machine.backend, std::move(winner.backend));
  return std::move(winner.reason);
}

void GraphRunner::release_memory() {
  for (SegmentRunner& runner : runners) runner.release_memory(machine);
  for (Tensor& value : values_) value.owner.reset();  // Constants stay in the model; the rest is made anew.
  machine.backend->release_memory();
  for (const auto& body : bodies_) {
    if (body) body->release_memory();
  }
}

}  // namespace samebit
