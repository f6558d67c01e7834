#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/base/tensor.hpp"
#include "runtime/graph/expression.hpp"
#include "runtime/graph/precision.hpp"
#include "runtime/graph/primitive.hpp"

namespace samebit {

namespace fb {
struct TaskT;
}
/// runtime/schema/task.fbs describes it.
using Task = fb::TaskT;

/// An index into Graph::values.
using ValueId = int32_t;
/// An optional input that is left out.
inline constexpr ValueId kAbsent = -1;

/// A tensor in a graph: a constant, an input of the graph, or an output of exactly one layer.
/// Types and shapes are not stored, but inferred (runtime/primitives/infer.hpp).
struct Value {
  std::string name;  ///< The ONNX tensor that holds the same numbers, or empty if none does.
  Tensor constant;
};

/// An ONNX node that a layer does all or part of the work of.
struct Origin {
  std::string node;  ///< Its name, or its first output's where it has none.
  std::string type;  ///< Such as "BatchNormalization".

  bool operator==(const Origin&) const = default;
  /// For messages: `Resize "up2"`.
  std::string label() const { return type + " \"" + node + "\""; }
};

struct Graph;

/// A primitive, then an element-wise expression on its result.
struct Layer {
  Primitive primitive;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  /// Empty, or applied to the primitive's only result and the operands, all broadcast together.
  Expression expression;
  std::vector<ValueId> operands;
  std::vector<Origin> origins;  ///< In the order of the ONNX graph; the first names the layer.
  Precision precision = Precision::kFp32;
  uint16_t block = 0;  ///< In fp16-math, the terms of a dot product that one fp16 chain takes.
  /// In fp16-math, whether the blocks are added in fp16 too, and the expression is computed in fp16.
  bool half_totals = false;
  /// Only while the converter's passes run: the layer copies its input, and no pass changes it or looks past
  /// it.
  bool is_barrier = false;
  std::shared_ptr<const Graph> body;  ///< Of a Loop.

  template <class Op>
  const Op* as() const {
    return std::get_if<Op>(&primitive);
  }
  template <class Op>
  Op* as() {
    return std::get_if<Op>(&primitive);
  }
  /// Inputs, then operands. An absent input keeps its place.
  std::vector<ValueId> reads_by_index() const;
  /// The same without the absent ones.
  std::vector<ValueId> reads() const;
  /// For messages: `Resize "up2"`.
  std::string label() const;
};

struct GraphInput {
  std::string name;
  ValueId value = kAbsent;
  DataType type = DataType::kFloat32;
  std::optional<Shape> shape;  ///< Absent where any rank is allowed; extents may be kDynamic.
  std::optional<ImageFormat> image;
  /// For a state: the output that becomes this input on a sequence's next frame. Otherwise -1.
  int fed_by = -1;
  /// The number that the input holds if nobody gives it, as a state does on the first frame.
  std::optional<float> fill;

  bool is_state() const { return fed_by >= 0; }
};

struct GraphOutput {
  std::string name;
  ValueId value = kAbsent;  ///< Any value; several outputs may name the same one.
};

/// What the converter transforms, a .sbit file stores, and a session runs.
struct Graph {
  std::vector<Value> values;
  std::vector<Layer> layers;  ///< Each reads only what earlier ones wrote.
  std::vector<GraphInput> inputs;
  std::vector<GraphOutput> outputs;
  std::shared_ptr<const Task> task;  ///< May be null. No output bit depends on it.
  std::string onnx_header;           ///< runtime/schema/model.fbs describes it. It may be empty.

  bool has_state() const;
  ValueId add_value(Value value);
  /// Numbers the values in the order of their first use, and drops the rest.
  void compact_values();
  /// By ValueId: how often layers read it and outputs name it.
  std::vector<int> count_uses() const;
};

}  // namespace samebit
