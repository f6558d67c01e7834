#include "tools/runner/layer_by_layer.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/base/failure.hpp"
#include "runtime/session/internals.hpp"

namespace samebit {

void run_layer(const Graph& graph, const Layer& layer, std::span<Tensor> values,
               const SessionOptions& options) {
  // A session's inputs and outputs cannot be dead.
  if (layer.as<op::Switch>() || std::ranges::any_of(layer.reads(), [&](ValueId id) { return !values[id]; })) {
    evaluate_layer(layer, values);
    return;
  }

  Graph single;
  Layer& copy = single.layers.emplace_back(layer);
  std::vector<TensorView> inputs;
  for (std::vector<ValueId>* ids : {&copy.inputs, &copy.operands}) {
    for (ValueId& id : *ids) {
      if (id == kAbsent) continue;
      const Tensor& tensor = values[id];
      id = single.add_value(graph.values[id]);
      if (single.values[id].constant) continue;
      single.inputs.push_back({text("input ", id), id, tensor.type, tensor.shape});
      inputs.push_back(tensor.view());
    }
  }
  for (ValueId& id : copy.outputs) {
    id = single.add_value(graph.values[id]);
    single.outputs.push_back({text("output ", id), id});
  }

  Session session = unwrap(Session::create(Internals::make_model(std::move(single)), options));
  const std::span<const TensorView> outputs = unwrap(session.run(inputs));
  for (size_t i = 0; i < outputs.size(); ++i) values[layer.outputs[i]] = Tensor::borrow(outputs[i]).clone();
}

int64_t count_subnormals(const Tensor& tensor) {
  if (!tensor || tensor.type != DataType::kFloat32) return 0;
  return std::count_if(tensor.as<float>(), tensor.as<float>() + tensor.count(),
                       [](float x) { return std::fpclassify(x) == FP_SUBNORMAL; });
}

std::vector<int64_t> count_subnormals(const Graph& graph, std::span<const Tensor> inputs,
                                      const SessionOptions& options) {
  std::vector<int> readers = graph.count_uses();

  std::vector<Tensor> values = initial_values(graph, inputs);
  std::vector<int64_t> counts;
  for (const Layer& layer : graph.layers) {
    run_layer(graph, layer, values, options);
    int64_t& count = counts.emplace_back(0);
    for (const ValueId id : layer.outputs) count += count_subnormals(values[id]);
    for (const ValueId id : layer.reads()) {
      if (--readers[id] == 0) values[id] = {};
    }
  }
  return counts;
}

}  // namespace samebit
