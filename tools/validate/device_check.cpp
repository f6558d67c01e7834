#include "tools/validate/device_check.hpp"

#include <algorithm>
#include <numeric>

#include "runtime/base/failure.hpp"
#include "runtime/session/internals.hpp"
#include "tools/io/model_inputs.hpp"
#include "tools/runner/layer_by_layer.hpp"

namespace samebit::validation {
namespace {

/// The first that gives other bits than on the CPU when it is given the CPU's tensors, if any does so alone.
const Layer* first_departure(const Graph& graph, std::span<const Tensor> inputs, const SessionOptions& cpu,
                             const SessionOptions& gpu) {
  std::vector<Tensor> values = initial_values(graph, inputs);
  for (const Layer& layer : graph.layers) {
    std::vector<Tensor> theirs = values;
    run_layer(graph, layer, theirs, gpu);
    run_layer(graph, layer, values, cpu);
    for (const ValueId id : layer.outputs) {
      if (values[id] && !values[id].same_bits(theirs[id])) return &layer;
    }
  }
  return nullptr;
}

}  // namespace

DeviceCheck compare_with_cpu(const Model& model, const Session& session, const std::vector<Tensor>& inputs,
                             std::span<const Tensor> outputs) {
  const Graph& graph = Internals::graph(model);
  const SessionOptions gpu = session.options();
  SessionOptions cpu = gpu;
  cpu.device = "cpu";
  Session beside = unwrap(Session::create(model, cpu));
  const std::span<const TensorView> expected = unwrap(beside.run(views_of(inputs)));
  DeviceCheck check{
      std::equal(outputs.begin(), outputs.end(), expected.begin(),
                 [](const Tensor& a, const TensorView& b) { return a.same_bits(Tensor::borrow(b)); })};

  const bool flushes = session.device().exactness == Exactness::kFlushesSubnormals;
  if (!check.has_same_bits) {
    const Layer* layer = first_departure(graph, inputs, cpu, gpu);
    check.remarks.push_back(
        text(gpu.device, " gives other bits than the CPU", layer ? ", first in " + layer->label() : "",
             flushes ? ". It flushes subnormals, which is the likely cause."
                     : ". This is a fault in samebit or in the driver: please report it."));
  }
  if (!flushes) return check;
  std::vector<int64_t> counts = count_subnormals(graph, inputs, cpu);
  const std::vector<Tensor> given = initial_values(graph, inputs);
  for (size_t i = 0; i < counts.size(); ++i) {
    for (const ValueId id : graph.layers[i].reads()) counts[i] += count_subnormals(given[id]);
  }
  const auto first = std::find_if(counts.begin(), counts.end(), [](int64_t count) { return count > 0; });
  check.remarks.push_back(first == counts.end()
                              ? text(gpu.device, " flushes subnormals; no layer reads or writes one.")
                              : text(gpu.device, " flushes subnormals, and the layers read or write ",
                                     std::reduce(first, counts.end()), ", the first in ",
                                     graph.layers[first - counts.begin()].label(), "."));
  return check;
}

}  // namespace samebit::validation
