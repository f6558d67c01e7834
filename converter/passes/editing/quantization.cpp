#include "converter/passes/editing/quantization.hpp"

#include <algorithm>
#include <cmath>

#include "converter/passes/editing/layers.hpp"

namespace samebit::passes {
namespace {

Tensor byte_scalar(DataType type, int number) {
  return type == DataType::kInt8 ? Tensor::scalar(static_cast<int8_t>(number))
                                 : Tensor::scalar(static_cast<uint8_t>(number));
}

int lowest_of(DataType type) { return type == DataType::kInt8 ? -128 : 0; }

/// Nothing unless it is one of the type's numbers.
std::optional<int> as_level(std::optional<float> number, DataType type) {
  const auto lowest = static_cast<float>(lowest_of(type));
  if (!number || *number != std::floor(*number) || *number < lowest || *number > lowest + 255)
    return std::nullopt;
  return static_cast<int>(*number);
}

/// The constant that a term reads, or a null tensor.
Tensor tensor_at(const Editor& editor, const ExpressionGraph& terms, int index) {
  const Term& term = terms[index];
  const bool is_read = term.opcode == Opcode::kInput && term.tensor != kOwnResult;
  return is_read && editor.constant(term.tensor) ? *editor.constant(term.tensor) : Tensor();
}

}  // namespace

std::optional<ByteScale> Dequantizer::for_whole_tensor() const {
  if (scale.count() != 1 || zero.count() != 1 || !std::isnormal(*scale.as<float>()) || *scale.as<float>() < 0)
    return std::nullopt;
  return ByteScale{zero.type, *scale.as<float>(), zero_point_of(zero, 0)};
}

std::optional<Dequantizer> as_dequantizer(const Editor& editor, const Layer* layer) {
  if (!layer || !layer->as<op::Elementwise>() || editor.fact(layer->outputs[0]).type != DataType::kFloat32)
    return std::nullopt;
  const DataType type = editor.fact(layer->inputs[0]).type;
  if (!is_byte(type) || !editor.same_shape(layer->inputs[0], layer->outputs[0])) return std::nullopt;
  const ExpressionGraph terms(editor, *layer);
  Dequantizer found{layer->inputs[0], Tensor::scalar(1.0F), byte_scalar(type, 0)};
  int at = terms.result();
  if (terms[at].opcode == Opcode::kMultiply) {
    const int scale = terms[at].arguments[1];
    found.scale =
        terms.number_at(scale) ? Tensor::scalar(*terms.number_at(scale)) : tensor_at(editor, terms, scale);
    at = terms[at].arguments[0];
  }
  if (terms[at].opcode == Opcode::kSubtract) {
    const int zero = terms[at].arguments[1];
    const std::optional<int> level = as_level(terms.number_at(zero), type);
    found.zero = level                                 ? byte_scalar(type, *level)
                 : terms[zero].opcode == Opcode::kCast ? tensor_at(editor, terms, terms[zero].arguments[0])
                                                       : Tensor();
    at = terms[at].arguments[0];
  }
  const bool casts_input =
      terms[at].opcode == Opcode::kCast && terms[terms[at].arguments[0]].tensor == found.bytes;
  return casts_input && found.scale && found.zero && found.zero.type == type ? std::optional(found)
                                                                             : std::nullopt;
}

std::optional<Quantizer> final_quantizer(const ExpressionGraph& terms) {
  const Term& cast = terms[terms.result()];
  if (cast.opcode != Opcode::kCast || !is_byte(cast.type)) return std::nullopt;
  const Term& clamp = terms[cast.arguments[0]];
  const int lowest = lowest_of(cast.type);
  if (clamp.opcode != Opcode::kClamp || as_level(terms.number_at(clamp.arguments[1]), cast.type) != lowest ||
      as_level(terms.number_at(clamp.arguments[2]), cast.type) != lowest + 255)
    return std::nullopt;
  Quantizer found{clamp.arguments[0], {cast.type}};
  if (const Term& sum = terms[found.term]; sum.opcode == Opcode::kAdd) {
    const std::optional<int> zero = as_level(terms.number_at(sum.arguments[1]), cast.type);
    if (!zero) return std::nullopt;
    found = {sum.arguments[0], {cast.type, 1, *zero}};
  }
  if (terms[found.term].opcode != Opcode::kRound) return std::nullopt;
  found.term = terms[found.term].arguments[0];
  if (const Term& quotient = terms[found.term]; quotient.opcode == Opcode::kDivide) {
    const float scale = terms.number_at(quotient.arguments[1]).value_or(0);
    if (scale > 0 && std::isnormal(scale) && std::isnormal(1 / scale))
      found = {quotient.arguments[0], {cast.type, scale, found.to.zero}};
  }
  return found;
}

int round_to_bytes(ExpressionGraph& terms, int term, DataType type) {
  const int whole = terms[term].opcode == Opcode::kRound ? term : terms.apply(Opcode::kRound, term);
  return terms.push({.opcode = Opcode::kCast, .type = type, .arguments = {whole}});
}

bool has_vector_expression(const Layer& layer) {
  return std::ranges::all_of(layer.expression, [&](const Instruction& step) {
    const bool is_end =
        step.opcode == Opcode::kInput || (step.opcode == Opcode::kCast && &step == &layer.expression.back());
    return step.type == DataType::kFloat32 || (is_byte(step.type) && is_end);
  });
}

bool commutes_with_quantization(const Layer& layer) {
  if (!layer.expression.empty() || layer.outputs.size() != 1) return false;
  if (const auto* pool = layer.as<op::Pool>()) return pool->kind == op::PoolKind::Max;
  if (const auto* resize = layer.as<op::Resize>())
    return resize->interpolation == op::Interpolation::Nearest &&
           resize->coordinates != op::Coordinates::TfCropAndResize;
  return only_reshapes(layer) || is_one_of<op::Transpose, op::Slice, op::Gather>(layer.primitive);
}

}  // namespace samebit::passes
