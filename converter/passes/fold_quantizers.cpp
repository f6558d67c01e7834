#include <bit>
#include <cmath>

#include "converter/passes/editing/layers.hpp"
#include "converter/passes/editing/quantization.hpp"
#include "converter/passes/passes.hpp"

namespace samebit::passes {
namespace {

/// The expression with another result, which `make` builds in a copy of its terms.
ExpressionGraph with_result(const ExpressionGraph& terms, const std::function<int(ExpressionGraph&)>& make) {
  int index = 0;
  return terms.rewritten([&](ExpressionGraph& out, const Term&) {
    return index++ == terms.result() ? std::optional(make(out)) : std::nullopt;
  });
}

int round_with_zero_point(ExpressionGraph& terms, int steps, int zero, DataType type) {
  if (zero == 0) return round_to_bytes(terms, steps, type);
  const int whole = terms.apply(Opcode::kRound, steps);
  return round_to_bytes(terms, terms.apply(Opcode::kAdd, whole, terms.number(static_cast<float>(zero))),
                        type);
}

/// A half goes to the even side, so adding an odd zero point before the rounding would send it to the other.
/// That matters only with a factor of few bits, such as a power of two, which leaves many results exactly
/// halfway.
int early_zero_point(int zero, std::span<const float> factors) {
  const auto has_few_bits = [](float factor) { return (std::bit_cast<uint32_t>(factor) & 0xFFF) == 0; };
  return zero % 2 != 0 && std::ranges::any_of(factors, has_few_bits) ? 0 : zero;
}

/// Quantizes a sum of scaled terms with one multiply-add for each.
int round_weighted_sum(ExpressionGraph& terms, const Quantizer& quantizer) {
  std::vector<int> parts{quantizer.term};
  if (const Term& sum = terms[quantizer.term]; sum.opcode == Opcode::kAdd)
    parts = {sum.arguments[0], sum.arguments[1]};
  std::vector<float> factors;
  for (int& part : parts) {
    const Term& product = terms[part];
    const std::optional<float> scale =
        product.opcode == Opcode::kMultiply ? terms.number_at(product.arguments[1]) : std::nullopt;
    const bool joins = scale && std::isnormal(*scale / quantizer.to.scale);
    factors.push_back((joins ? *scale : 1) / quantizer.to.scale);
    if (joins) part = product.arguments[0];
  }
  const int early_zero = early_zero_point(quantizer.to.zero, factors);
  int steps = terms.number(static_cast<float>(early_zero));
  for (size_t i = 0; i < parts.size(); ++i)
    steps = terms.apply(Opcode::kFma, parts[i], terms.number(factors[i]), steps);
  return round_with_zero_point(terms, steps, quantizer.to.zero - early_zero, quantizer.to.type);
}

/// For an int8 layer whose result is quantized at once, or after a clamp. Returns whether it is one.
bool fold_into_product(Editor& editor, const Layer& layer, const ExpressionGraph& terms,
                       const Quantizer& quantizer) {
  const ValueId bias = optional_input(layer, Int8Inputs::kBias);
  const Tensor* given_scale = editor.constant(optional_input(layer, Int8Inputs::kScale));
  if (!computes_in_integers(layer.precision) || !given_scale || (bias != kAbsent && !editor.constant(bias)))
    return false;
  const Term& clamp = terms[quantizer.term];
  const bool clamps = clamp.opcode == Opcode::kClamp && terms.number_at(clamp.arguments[1]) &&
                      terms.number_at(clamp.arguments[2]);
  const int result = clamps ? clamp.arguments[0] : quantizer.term;
  if (terms[result].tensor != kOwnResult) return false;

  const ByteScale to = quantizer.to;
  const auto in_steps = [&](float x, int zero) { return static_cast<float>(double{x} / to.scale + zero); };
  const auto all_in_steps = [&](const Tensor& numbers, int zero) {
    const Tensor steps = numbers.clone();
    for (float& x : std::span(steps.as<float>(), steps.count())) x = in_steps(x, zero);
    return steps;
  };
  const Tensor scale = all_in_steps(*given_scale, 0);
  const int early_zero = early_zero_point(to.zero, {scale.as<float>(), static_cast<size_t>(scale.count())});
  const Tensor shift =
      all_in_steps(bias == kAbsent ? Tensor::scalar(0.0F) : *editor.constant(bias), early_zero);
  Layer folded = layer;
  folded.inputs[Int8Inputs::kScale] = editor.add_constant(scale);
  folded.inputs[Int8Inputs::kBias] = editor.add_constant(shift);

  const ExpressionGraph shorter = with_result(terms, [&](ExpressionGraph& out) {
    int steps = result;
    if (clamps) {
      const float low = in_steps(*terms.number_at(clamp.arguments[1]), early_zero);
      const float high = in_steps(*terms.number_at(clamp.arguments[2]), early_zero);
      // Often the bytes end where the activation does.
      const auto lowest = static_cast<float>((is_signed(to.type) ? -128 : 0) - (to.zero - early_zero));
      if (!(std::rint(low) <= lowest && std::rint(high) >= lowest + 255)) {
        const int low_term = out.number(low);
        steps = out.apply(Opcode::kClamp, result, low_term, out.number(high));
      }
    }
    return round_with_zero_point(out, steps, to.zero - early_zero, to.type);
  });
  const std::optional<Layer> stored = shorter.stored_in(editor, std::move(folded));
  return stored && editor.rewrite(layer, *stored);
}

/// Whether the term is a whole number because it is a rounded one plus a zero point.
bool is_rounded(const ExpressionGraph& terms, int index) {
  const Term& term = terms[index];
  if (term.opcode != Opcode::kAdd) return term.opcode == Opcode::kRound;
  const Term& zero = terms[term.arguments[1]];
  return terms[term.arguments[0]].opcode == Opcode::kRound && zero.opcode == Opcode::kCast &&
         is_byte(terms[zero.arguments[0]].type);
}

}  // namespace

/// Gives each QuantizeLinear the form that the kernels apply in registers. After an int8 product its scale
/// joins the product's own, and after other arithmetic its division becomes a multiplication.
void fold_quantizers(Editor& editor) {
  if (!editor.keeps_integers()) return;
  editor.for_each_layer([&](const Layer& layer) {
    if (layer.expression.empty() || !is_byte(layer.expression.back().type)) return;
    const ExpressionGraph terms(editor, layer);
    const Term& cast = terms[terms.result()];
    if (const std::optional<Quantizer> quantizer = final_quantizer(terms)) {
      if (fold_into_product(editor, layer, terms, *quantizer)) return;
      // A tensor's own numbers may lie exactly halfway. And a function of one byte runs as a table.
      const bool divides = layer.as<op::Elementwise>() &&
                           (terms[quantizer->term].opcode == Opcode::kInput || layer.operands.empty());
      with_result(terms, [&](ExpressionGraph& out) {
        const ByteScale to = quantizer->to;
        if (!divides && to.scale != 1) return round_weighted_sum(out, *quantizer);
        const int steps = to.scale == 1 ? quantizer->term
                                        : out.apply(Opcode::kDivide, quantizer->term, out.number(to.scale));
        return round_with_zero_point(out, steps, to.zero, to.type);
      }).update(editor, layer);
    } else if (const int clamp = cast.arguments[0]; cast.opcode == Opcode::kCast &&
                                                    terms[clamp].opcode == Opcode::kClamp &&
                                                    is_rounded(terms, terms[clamp].arguments[0])) {
      // Its zero point varies by channel, or comes at run time. Bounds of whole numbers leave it whole.
      const auto is_whole = [&](int bound) {
        return terms.number_at(bound) && *terms.number_at(bound) == std::floor(*terms.number_at(bound));
      };
      if (is_whole(terms[clamp].arguments[1]) && is_whole(terms[clamp].arguments[2]))
        with_result(terms, [&](ExpressionGraph& out) {
          return round_to_bytes(out, clamp, cast.type);
        }).update(editor, layer);
    }
  });
}

}  // namespace samebit::passes
