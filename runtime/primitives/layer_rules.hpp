#pragma once

#include <span>
#include <vector>

#include "runtime/primitives/rules.hpp"

/// The steps that inference and evaluation share. None adds the layer's label to its errors.
namespace samebit::rules {

/// The facts of a layer's inputs, then of its operands, with null for an absent input.
using Reads = std::span<const Fact* const>;

/// The facts of the primitive's results, without values.
std::vector<Fact> infer_results(const Layer& layer, Reads reads);

/// The fact of the expression's result, without a value.
Fact infer_expression(const Layer& layer, const Fact& result, Reads reads);

/// Runs a primitive into new tensors, of the fixed shapes in `results`.
std::vector<Tensor> compute(const Primitive& primitive, std::span<const Tensor> inputs,
                            std::span<const Fact> results, Summation summation = {});

/// Set whatever elements are known of small results (known_values.cpp).
void propagate_values(const Primitive& primitive, const Inputs& in, std::span<Fact> results);
void propagate_values(const Expression& expression, const Inputs& in, Fact& result);

/// Fails unless each of the layer's ids is below `value_count`.
void check_ids(const Layer& layer, size_t value_count);

/// Fails unless every id is in range, and each value is written once and before it is read.
void check_structure(const Graph& graph);

/// Throws `failure` again, with the layer's label and the types and shapes of what it reads.
[[noreturn]] void blame(const Layer& layer, Reads reads, const Failure& failure);

}  // namespace samebit::rules
