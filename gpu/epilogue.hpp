#pragma once

#include <initializer_list>
#include <span>
#include <string>
#include <vector>

#include "gpu/traits.hpp"
#include "runtime/graph/expression.hpp"
#include "runtime/plan/view.hpp"
#include "runtime/primitives/int8.hpp"
#include "runtime/primitives/precision.hpp"

namespace samebit::gpu {

/// The types that shaders compute on as floats, and cannot write one at a time.
inline bool is_narrow(DataType type) { return is_byte(type) || type == DataType::kBool; }
/// Those that they cannot compute on. The host converts a constant of one, if an expression casts it to
/// float32.
inline bool is_foreign(DataType type) { return type != DataType::kFloat32 && !is_narrow(type); }

/// What a kernel does to each result before it writes it: calls to the functions of shaders/operations.glsl.
struct Epilogue {
  struct Node {
    enum class Kind : uint8_t { kResult, kOperand, kConstant, kCall };
    Kind kind = Kind::kResult;
    std::string function;
    std::vector<int> arguments;  ///< Earlier nodes; or the number of the operand or constant.
  };
  static constexpr int kResult = 0;

  std::vector<Node> nodes = std::vector<Node>(1);
  int value = kResult;  ///< The node that is written.
  std::vector<View> operands;
  std::vector<float> constants;

  // Each adds a node, and returns its number.
  int operand(const View& view);
  int constant(float number);
  int call(std::string function, std::vector<int> arguments);

  /// Applies a function to the value so far, and to further nodes.
  Epilogue& then(const char* function, std::initializer_list<int> others = {});
  /// Applies a layer's expression to the value so far. `reads` are the layer's operands.
  void then(const Expression& expression, std::span<const View> reads, ExpressionMath kind);

  /// Roughly, the instructions for one element.
  int cost(const Arithmetic& arithmetic) const;
  /// By node: whether the value that is written depends on it.
  std::vector<bool> used_nodes() const;
};

/// Whether shaders can compute it: in float32, with bools, and with casts from and to bytes.
bool has_shader(const Expression& expression);
/// Whether it needs few enough registers to share them with the results of a tile.
bool is_light(const Expression& expression);

}  // namespace samebit::gpu
