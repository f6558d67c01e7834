#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/graph/graph.hpp"
#include "samebit/session.hpp"

/// Once a result is known to be wrong, finds the layer and the part of samebit that is at fault.
namespace samebit::validation {

/// For each value, the layer that writes it, or -1.
std::vector<int> producers_of(const Graph& graph);

/// The layer that gives `value`, and those before it back to the values that `is_boundary` accepts, in order.
std::vector<int> layers_behind(const Graph& graph, std::span<const int> producers, ValueId value,
                               const std::vector<bool>& is_boundary);

struct Blame {
  std::string node;
  std::string cause;
  bool other_weights = false;
};

/// `layers` of `graph` gave a wrong result from `values`. `fresh` is the ONNX file, converted just now.
/// `name` takes the blame if nothing points at one of them.
Blame blame(const Graph& graph, const std::vector<int>& layers, const std::string& name,
            const std::vector<Tensor>& values, const Graph& fresh, const SessionOptions& options);

/// Runs reduced-precision `layers` in fp32, on `values`. Returns the largest magnitude that any of them
/// gives.
double run_in_fp32(const Graph& graph, const std::vector<int>& layers, std::vector<Tensor>& values,
                   const SessionOptions& options);

/// Nothing if each of `layers` gives the bits of its plain definition.
std::optional<Blame> blame_kernel(const Graph& graph, const std::vector<int>& layers,
                                  std::vector<Tensor> values, const SessionOptions& options);

/// The first layer after which a run of the graph so far gives other bits than its layers do one by one.
/// `digests` has those of each layer's first output.
int first_layer_off_plan(const Graph& graph, std::span<const Tensor> inputs,
                         std::span<const std::string> digests, const SessionOptions& options);

}  // namespace samebit::validation
