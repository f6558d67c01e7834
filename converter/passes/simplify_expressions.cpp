#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "converter/passes/editing/expression_graph.hpp"
#include "converter/passes/passes.hpp"

namespace samebit::passes {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

/// Whether a cast from `narrow` to `wide` keeps every value.
bool is_lossless(DataType narrow, DataType wide) {
  if (size_of(narrow) >= size_of(wide)) return false;
  return is_float(wide) || (!is_float(narrow) && (is_signed(wide) || !is_signed(narrow)));
}

bool is_whole(const ExpressionGraph& terms, int index) {
  const Term& term = terms[index];
  if (const std::optional<float> number = terms.number_at(index)) return *number == std::floor(*number);
  const auto [a, b, c] = term.arguments;
  if (term.opcode == Opcode::kAdd) return terms.number_at(b) && is_whole(terms, b) && is_whole(terms, a);
  return term.opcode == Opcode::kRound;
}

/// Whether a float32 term is a whole number in the range of a short integer type, as QuantizeLinear's is.
bool fits(const ExpressionGraph& terms, int index, DataType type) {
  if (!is_integer(type) || size_of(type) > 2 || terms[index].opcode != Opcode::kClamp) return false;
  const int levels = 1 << 8 * size_of(type);
  const int lowest = is_signed(type) ? -levels / 2 : 0;
  const auto is_level = [&](int bound) {
    const std::optional<float> number = terms.number_at(bound);
    return number && is_whole(terms, bound) && *number >= static_cast<float>(lowest) &&
           *number < static_cast<float>(lowest + levels);
  };
  const auto [x, low, high] = terms[index].arguments;
  return is_whole(terms, x) && is_level(low) && is_level(high);
}

/// Drops a cast to the same type, and a round trip that loses nothing.
std::optional<int> simplify_cast(const ExpressionGraph& out, const Term& cast) {
  const Term& source = out[cast.arguments[0]];
  if (source.type == cast.type) return cast.arguments[0];
  const int origin = source.arguments[0];
  if (source.opcode != Opcode::kCast || out[origin].type != cast.type) return std::nullopt;
  return is_lossless(cast.type, source.type) || fits(out, origin, source.type) ? std::optional(origin)
                                                                               : std::nullopt;
}

/// Nothing if a bound is a NaN, or if they are the wrong way round.
std::optional<int> clamp(ExpressionGraph& out, int x, std::optional<float> low, std::optional<float> high) {
  if (!low || !high || !(*low <= *high)) return std::nullopt;
  if (const Term inner = out[x]; inner.opcode == Opcode::kClamp) {
    const std::optional<float> inner_low = out.number_at(inner.arguments[1]);
    const std::optional<float> inner_high = out.number_at(inner.arguments[2]);
    if (inner_low && inner_high && *inner_low <= *inner_high) {
      return clamp(out, inner.arguments[0], std::clamp(*inner_low, *low, *high),
                   std::clamp(*inner_high, *low, *high));
    }
  }
  if (*low == -kInfinity && *high == kInfinity) return x;
  const int low_term = out.number(*low);
  return out.apply(Opcode::kClamp, x, low_term, out.number(*high));
}

/// Each rule keeps every value, but perhaps not the sign of a zero.
std::optional<int> simplify_float32(ExpressionGraph& out, const Term& term) {
  auto [a, b, c] = term.arguments;
  const bool commutes = term.opcode == Opcode::kAdd || term.opcode == Opcode::kMultiply ||
                        term.opcode == Opcode::kFma || term.opcode == Opcode::kMin ||
                        term.opcode == Opcode::kMax;
  if (commutes && out.number_at(a)) std::swap(a, b);
  const std::optional<float> number = out.number_at(b);
  switch (term.opcode) {
    case Opcode::kAdd:
    case Opcode::kSubtract: return number == 0.0F ? std::optional(a) : std::nullopt;
    case Opcode::kMultiply:
    case Opcode::kDivide: return number == 1.0F ? std::optional(a) : std::nullopt;
    case Opcode::kPow:
      if (number == 2.0F) return out.apply(Opcode::kMultiply, a, a);
      return number == 1.0F ? std::optional(a) : std::nullopt;
    case Opcode::kFma:
      if (out.number_at(c) == 0.0F) return number == 1.0F ? a : out.apply(Opcode::kMultiply, a, b);
      return number == 1.0F ? std::optional(out.apply(Opcode::kAdd, a, c)) : std::nullopt;
    case Opcode::kMax: return clamp(out, a, number, kInfinity);
    case Opcode::kMin: return clamp(out, a, -kInfinity, number);
    case Opcode::kClamp: return clamp(out, a, number, out.number_at(c));
    default: return std::nullopt;
  }
}

/// The operands that are a single number and do not bear on the result's rank.
std::vector<ValueId> scalar_operands(const Editor& editor, const Layer& layer, const ExpressionGraph& terms) {
  const auto is_scalar = [&](ValueId value) {
    return value != kOwnResult && editor.constant(value) && editor.constant(value)->count() == 1;
  };
  int rank = -1;
  for (const ValueId value : terms.tensors()) {
    if (is_scalar(value)) continue;
    const Fact fact = value == kOwnResult ? infer_primitive(layer, editor.facts())[0] : editor.fact(value);
    rank = std::max(rank, fact.ranked ? fact.shape.rank() : 0);
  }
  std::vector<ValueId> scalars = terms.tensors();
  std::erase_if(scalars,
                [&](ValueId value) { return !is_scalar(value) || editor.fact(value).shape.rank() > rank; });
  return scalars;
}

}  // namespace

/// Inlines scalars, drops steps that do nothing, and makes one clamp of each run of bounds.
void simplify_expressions(Editor& editor) {
  editor.for_each_layer([&](const Layer& layer) {
    if (layer.expression.empty()) return;
    const ExpressionGraph original(editor, layer);
    const std::vector<ValueId> scalars = scalar_operands(editor, layer, original);
    ExpressionGraph terms =
        original.rewritten([&](ExpressionGraph& out, const Term& term) -> std::optional<int> {
          if (std::find(scalars.begin(), scalars.end(), term.tensor) != scalars.end()) {
            Term constant{Opcode::kConstant, term.type};
            std::memcpy(&constant.bits, editor.constant(term.tensor)->data, size_of(term.type));
            return out.push(constant);
          }
          if (term.opcode == Opcode::kCast) return simplify_cast(out, term);
          if (term.type != DataType::kFloat32 || arity(term.opcode) < 2) return std::nullopt;
          return simplify_float32(out, term);
        });
    for (const ValueId scalar : scalars) terms.drop_tensor(scalar);
    terms.update(editor, layer);
  });
}

}  // namespace samebit::passes
