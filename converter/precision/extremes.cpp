#include "converter/precision/extremes.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "converter/precision/roles.hpp"
#include "converter/precision/weights.hpp"
#include "runtime/primitives/evaluate.hpp"
#include "runtime/primitives/precision.hpp"

namespace samebit::precision {
namespace {

/// What may be among a tensor's numbers, as a set of bits.
using Extremes = unsigned;
constexpr Extremes kHuge = 1;        ///< A finite constant that is infinite in fp16.
constexpr Extremes kSquare = 2;      ///< It overflows from 256 up, and vanishes below 2e-4.
constexpr Extremes kEpsilon = 4;     ///< A positive constant that is zero in fp16.
constexpr Extremes kReciprocal = 8;  ///< One over a square or an epsilon.
/// These two do harm only where a root, a logarithm or a division relies on them.
constexpr Extremes kIfReliedOn = kSquare | kEpsilon;

Extremes of_number(float number) {
  if (std::isfinite(number) && std::isinf(round_to_half(number))) return kHuge;
  return number > 0 && round_to_half(number) == 0 ? kEpsilon : 0;
}

/// A mask may be made in integers or in float64, and cast afterwards.
Extremes of_constant(const Tensor& constant) {
  if (!constant || constant.type == DataType::kFloat32) return of_number(largest_magnitude(constant));
  if (size_of(constant.type) < sizeof(float)) return 0;
  const Layer cast{op::Elementwise(), {0}, {1}, {{.type = constant.type}, {.opcode = Opcode::kCast}}};
  std::vector<Tensor> values = {constant, {}};
  evaluate_layer(cast, values);
  return of_constant(values[1]);
}

Extremes of_constant(const Instruction& step) {
  const Tensor number = Tensor::zeros(step.type, {});
  std::memcpy(number.data, &step.bits, size_of(step.type));
  return step.type == DataType::kFloat32 ? of_number(*number.as<float>()) : of_constant(number);
}

/// Follows extremes through one expression.
class ExpressionTrace {
 public:
  /// `tensors` has those of the primitive's result, and then those of the operands.
  ExpressionTrace(const Expression& expression, std::span<const Extremes> tensors) : expression_(expression) {
    for (const Instruction& step : expression) {
      const Extremes found = step.opcode == Opcode::kInput ? tensors[step.a] : follow(step);
      steps_.push_back(step.type == DataType::kBool ? 0 : found);
    }
    if (steps_.empty()) steps_.push_back(tensors[0]);
  }

  Extremes result() const { return steps_.back(); }
  Extremes relied_on() const { return relied_on_; }

 private:
  std::optional<float> number(uint8_t index) const { return as_float_constant(expression_[index]); }

  /// Notes that the step needs this argument's squares and epsilon as they are. Returns whether it has any.
  bool rely_on(uint8_t index) {
    relied_on_ |= steps_[index] & kIfReliedOn;
    return (steps_[index] & kIfReliedOn) != 0;
  }

  Extremes product(uint8_t a, uint8_t b) const {
    const Extremes both = steps_[a] | steps_[b];
    if (number(a) || number(b)) return both;
    // A tensor times the reciprocal of its norm is of ordinary size.
    return a == b ? both | kSquare : both & ~kReciprocal;
  }

  /// A huge constant that only says "no bound" never becomes the result. `sign` is 1 for an upper bound.
  Extremes bound(uint8_t index, float sign) const {
    const bool is_constant = expression_[index].opcode == Opcode::kConstant;
    return is_constant && number(index).value_or(sign) * sign > 0 ? steps_[index] & kEpsilon : steps_[index];
  }

  bool is_tight(uint8_t index) const { return std::abs(number(index).value_or(INFINITY)) <= kLargestHalf; }

  Extremes follow(const Instruction& step) {
    if (step.opcode == Opcode::kConstant) return of_constant(step);
    const Extremes a = steps_[step.a];
    const Extremes b = steps_[step.b];
    switch (step.opcode) {
      case Opcode::kCast:
      case Opcode::kNegate:
      case Opcode::kAbs:
      case Opcode::kFloor:
      case Opcode::kCeil:
      case Opcode::kRound:
      case Opcode::kHardSwish: return a;
      case Opcode::kAdd:
      case Opcode::kSubtract:
      case Opcode::kPrelu: return a | b;
      case Opcode::kSelect: return b | steps_[step.c];
      case Opcode::kMultiply: return product(step.a, step.b);
      case Opcode::kFma: return product(step.a, step.b) | steps_[step.c];
      case Opcode::kMin: return bound(step.a, 1) | bound(step.b, 1);
      case Opcode::kMax: return bound(step.a, -1) | bound(step.b, -1);
      case Opcode::kClamp:
        return (is_tight(step.b) && is_tight(step.c) ? a & ~kHuge : a) | bound(step.b, -1) | bound(step.c, 1);
      case Opcode::kDivide: return rely_on(step.b) && number(step.a) ? a | kReciprocal : a & ~(b & kHuge);
      case Opcode::kPow:
      case Opcode::kPowF32:
        if (number(step.b) > 1.0F) return a | kSquare;
        return rely_on(step.a) && number(step.b) < 0.0F ? kReciprocal : a & ~kSquare;
      case Opcode::kSqrt: rely_on(step.a); return a & ~kSquare;
      case Opcode::kLog: rely_on(step.a); return 0;
      default: return 0;
    }
  }

  const Expression& expression_;
  std::vector<Extremes> steps_;
  Extremes relied_on_ = 0;
};

/// The inputs whose numbers may stand in the primitive's result much as they are.
std::vector<ValueId> passed_on(const Layer& layer, std::span<const Tensor> constants) {
  const auto* softmax = layer.as<op::Softmax>();
  if (is_one_of<op::ArgMax, op::DeformConv>(layer.primitive) || (softmax && !softmax->log)) return {};
  const bool is_product = is_one_of<op::Conv, op::ConvTranspose, op::MatMul>(layer.primitive);
  // Trained weights mix their input into something new. Weights of one sign only add it up.
  const bool mixes = is_product && !has_one_sign(constants[layer.inputs[1]]);
  std::vector<ValueId> passed;
  for (size_t i = 0; i < layer.inputs.size(); ++i) {
    const bool is_pad_value = layer.as<op::Pad>() && i == 2;
    if (layer.inputs[i] == kAbsent || (mixes && !constants[layer.inputs[i]])) continue;
    if (is_data_read(layer, i) || is_pad_value) passed.push_back(layer.inputs[i]);
  }
  return passed;
}

Floor floor_for(Extremes kept) {
  if ((kept & kHuge) != 0)
    return {Precision::kFp32, "a constant beyond fp16's largest number, 65504, reaches it", true};
  if ((kept & kSquare) != 0) return {Precision::kFp32, "it holds squares, which overflow fp16 from 256 up"};
  if ((kept & kEpsilon) != 0) return {Precision::kFp32, "it relies on an epsilon that is zero in fp16", true};
  return {Precision::kFp32, "it holds the reciprocal of a norm, which may be beyond fp16's range"};
}

}  // namespace

bool may_overflow_between_steps(const Layer& layer) {
  return std::any_of(layer.origins.begin(), layer.origins.end(), [](const Origin& origin) {
    return origin.type == "Mean" || origin.type == "Sum" || origin.type == "DequantizeLinear";
  });
}

std::vector<Floor> floors_for_extremes(const Graph& graph, std::span<const Tensor> constants,
                                       ConverterVersion converter) {
  std::vector<Extremes> held(graph.values.size());
  std::vector<Extremes> relied_on;  // By layer.
  for (size_t id = 0; id < held.size(); ++id) held[id] = of_constant(constants[id]);
  for (const Layer& layer : graph.layers) {
    std::vector<Extremes> tensors = {0};
    for (const ValueId id : passed_on(layer, constants)) tensors[0] |= held[id];
    for (const ValueId id : layer.operands) tensors.push_back(held[id]);
    const ExpressionTrace trace(layer.expression, tensors);
    const ValueId output = layer.outputs[0];
    if (!constants[output]) held[output] = trace.result();
    relied_on.push_back(trace.relied_on());
  }

  // Backwards, since what a tensor must keep depends on its readers.
  const bool follows_norms = converter >= ConverterVersion::k2;
  const Extremes always = follows_norms ? kHuge | kReciprocal : kHuge;
  std::vector<Extremes> needed(held.size(), always);
  std::vector<Floor> floors(graph.layers.size());
  for (size_t index = floors.size(); index-- > 0;) {
    const Layer& layer = graph.layers[index];
    const ValueId output = layer.outputs[0];
    Extremes kept = held[output] & needed[output];
    for (const ValueId id : data_reads(layer)) kept |= held[id] & always;
    const Extremes wanted = (follows_norms ? relied_on[index] : 0) | (held[output] & needed[output]);
    for (const std::vector<ValueId>& list : {passed_on(layer, constants), layer.operands}) {
      for (const ValueId id : list) {
        needed[id] |= wanted;
        kept |= held[id] & wanted;
      }
    }
    if (kept != 0) {
      floors[index] = floor_for(kept);
    } else if (follows_norms && layer.as<op::Elementwise>() &&
               (relied_on[index] != 0 || may_overflow_between_steps(layer))) {
      floors[index] = {Precision::kFp16, "a square or a sum inside it could overflow fp16"};
    }
  }
  return floors;
}

}  // namespace samebit::precision
