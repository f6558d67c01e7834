#pragma once

#include <span>
#include <vector>

#include "runtime/primitives/infer.hpp"

namespace samebit::passes {

/// Whether an extent from `Extents` stands for one that is not known until the model runs.
constexpr bool is_symbol(int64_t extent) { return extent < 0; }

/// Shapes in which each dynamic extent is a symbol, so that two can be proved equal. It follows extents
/// through views, and through the ShapeOf, Slice and Concat that exporters put before a Reshape. It does
/// no arithmetic: what it cannot follow gets a new symbol.
class Extents {
 public:
  /// Takes in a value that no layer writes.
  void add_source(ValueId value, const Fact& fact);
  /// Takes in a layer's outputs, after its inputs.
  void add_layer(const Layer& layer, std::span<const Fact> facts);

  /// Means nothing for a value whose rank is not known.
  const Shape& operator[](ValueId value) const { return shapes_[value]; }

 private:
  void record(ValueId value, const Fact& fact, const Shape& traced_shape, const Tensor& traced_elements);
  Shape trace_shape(const Layer& layer, std::span<const Fact> facts) const;
  Tensor trace_elements(const Layer& layer, std::span<const Fact> facts) const;

  std::vector<Shape> shapes_;
  /// For short integer tensors, the elements as int64: numbers, symbols or kUnknown.
  std::vector<Tensor> elements_;
  int64_t symbols_ = 0;
};

}  // namespace samebit::passes
