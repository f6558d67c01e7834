#include <algorithm>

#include "converter/passes/editing/expression_graph.hpp"
#include "converter/passes/passes.hpp"

namespace samebit::passes {
namespace {

using enum Opcode;

std::optional<int> vector_form(ExpressionGraph& out, const Term& term) {
  if (term.type != DataType::kFloat32) return std::nullopt;
  const int x = term.arguments[0];
  const auto from_one = [&](Opcode opcode) { return out.apply(opcode, out.number(1), x); };
  switch (term.opcode) {
    case kExpm1: return out.apply(kExpm1F32, x);
    case kLog1p: return out.apply(kLog1pF32, x);
    case kSin: return out.apply(kSinF32, x);
    case kCos: return out.apply(kCosF32, x);
    case kAtan: return out.apply(kAtanF32, x);
    case kPow: return out.apply(kPowF32, x, term.arguments[1]);
    case kTan: {
      const int sine = out.apply(kSinF32, x);
      return out.apply(kDivide, sine, out.apply(kCosF32, x));
    }
    case kAsin: {
      const int negated = out.apply(kNegate, x);
      const int cosine = out.apply(kSqrt, out.apply(kFma, negated, x, out.number(1)));
      return out.apply(kAtanF32, out.apply(kDivide, x, cosine));
    }
    case kAcos: {
      const int less = from_one(kSubtract);
      const int half = out.apply(kAtanF32, out.apply(kSqrt, out.apply(kDivide, less, from_one(kAdd))));
      return out.apply(kAdd, half, half);
    }
    default: return std::nullopt;
  }
}

}  // namespace

/// The functions that are computed in double, one element at a time, give way to those that have kernels.
void use_vector_functions(Editor& editor) {
  editor.for_each_layer([&](const Layer& layer) {
    const auto is_slow = [](const Instruction& step) {
      const Opcode opcode = step.opcode;
      return opcode == kExpm1 || opcode == kLog1p || opcode == kPow || (opcode >= kSin && opcode <= kAtan);
    };
    if (std::ranges::none_of(layer.expression, is_slow) || editor.constant(layer.outputs[0])) return;
    ExpressionGraph(editor, layer).rewritten(vector_form).update(editor, layer);
  });
}

}  // namespace samebit::passes
