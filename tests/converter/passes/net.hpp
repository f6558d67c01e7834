#pragma once

#include <limits>
#include <random>
#include <string>
#include <vector>

#include "converter/passes/passes.hpp"

namespace samebit::passes {

using Integers = std::vector<int64_t>;
inline constexpr float kInfinity = std::numeric_limits<float>::infinity();

/// A small graph as importers would make it, with a name on every tensor.
class Net {
 public:
  /// Random numbers of shape `actual`. The passes see `declared`, if there is one.
  ValueId input(const Shape& actual, const std::optional<Shape>& declared = {});
  ValueId input(const Tensor& tensor, const std::optional<Shape>& declared = {});
  ValueId constant(const Tensor& tensor);
  ValueId weights(const Shape& shape) { return constant(random(shape)); }
  ValueId list(const Integers& elements) { return constant(Tensor::list(elements)); }
  ValueId number(float value) { return constant(Tensor::scalar(value)); }

  ValueId layer(const Primitive& primitive, const std::vector<ValueId>& inputs);
  /// An Elementwise layer of one operation.
  ValueId apply(Opcode opcode, const std::vector<ValueId>& tensors, DataType result = DataType::kFloat32);
  ValueId apply(Opcode opcode, ValueId x, float value) { return apply(opcode, {x, number(value)}); }
  ValueId clamp(ValueId x, float low, float high) {
    return apply(Opcode::kClamp, {x, number(low), number(high)});
  }
  ValueId relu(ValueId x) { return clamp(x, 0, kInfinity); }
  /// An Elementwise layer with any expression of one tensor.
  ValueId express(ValueId x, const Expression& steps) { return add({op::Elementwise(), {x}, {}, steps}); }
  ValueId batch_norm(ValueId x);
  /// With a bias and no padding.
  ValueId conv(ValueId x, int64_t channels, int64_t kernel = 1, int64_t groups = 1);
  ValueId conv_with(ValueId x, ValueId kernel, int64_t groups = 1);
  ValueId pool(ValueId x, op::PoolKind kind, const Integers& kernel, int64_t pad = 0);
  ValueId transpose(ValueId x, const Integers& order);
  ValueId reshape(ValueId x, const Integers& shape) { return layer(op::Reshape(), {x, list(shape)}); }
  ValueId slice(ValueId x, int64_t axis, int64_t start, int64_t end, int64_t step = 1);
  ValueId gather(ValueId x, int64_t axis, const Tensor& indices);
  ValueId concat(const std::vector<ValueId>& parts, int64_t axis = 1);
  ValueId branch(ValueId x, ValueId condition, bool when);

  /// The layers after `passes`, or after all if it is empty, as in "Conv(add,clamp) Concat". Checks that
  /// the outputs, and every tensor that still has a name, hold the numbers that they did.
  std::string after(const std::vector<ValueId>& outputs, const std::vector<Pass>& passes = {});
  /// What the latest `after` made.
  const Conversion& result() const { return result_; }

 private:
  Tensor random(const Shape& shape);
  ValueId add(Layer layer);
  ValueId add_value(const Tensor& actual, bool is_constant);
  void check_numbers() const;

  Graph graph_;
  std::vector<Tensor> inputs_;
  std::vector<Tensor> actual_;  ///< By ValueId.
  std::minstd_rand generator_;
  Conversion result_;
};

}  // namespace samebit::passes
