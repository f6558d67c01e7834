#include <cmath>

#include "converter/passes/editing/expression_graph.hpp"
#include "converter/passes/passes.hpp"

namespace samebit::passes {
namespace {

/// Exporters write a sixth with as few as seven digits, which is two units in the last place from the
/// nearest.
bool is_near(double value, double target) { return std::abs(value - target) <= 4e-7 * target; }

/// A term, seen as `scale * x + shift`.
struct Line {
  int x;
  double scale = 1;
  double shift = 0;
};

std::optional<Line> as_line(const ExpressionGraph& terms, const Term& term) {
  if (term.type != DataType::kFloat32 || arity(term.opcode) < 2) return std::nullopt;
  auto [a, b, c] = term.arguments;
  if (term.opcode != Opcode::kDivide && terms.number_at(a)) std::swap(a, b);
  const std::optional<float> number = terms.number_at(b);
  if (!number) return std::nullopt;
  if (term.opcode == Opcode::kAdd) return Line{a, 1, *number};
  if (term.opcode == Opcode::kMultiply) return Line{a, *number, 0};
  if (term.opcode == Opcode::kDivide) return Line{a, 1.0 / *number, 0};
  if (term.opcode == Opcode::kFma && terms.number_at(c)) return Line{a, *number, *terms.number_at(c)};
  return std::nullopt;
}

/// `line`, and the same in terms of the tensors one and two steps further back.
std::vector<Line> lines_behind(const ExpressionGraph& terms, const Line& line) {
  std::vector<Line> lines = {line};
  while (lines.size() < 3) {
    const Line outer = lines.back();
    const std::optional<Line> inner = as_line(terms, terms[outer.x]);
    if (!inner) break;
    lines.push_back({inner->x, outer.scale * inner->scale, outer.scale * inner->shift + outer.shift});
  }
  return lines;
}

/// A line's value as `scale * hard_sigmoid(x)`, where hard_sigmoid(x) is clamp(x / 6 + 1 / 2, 0, 1).
std::optional<Line> as_gate(const ExpressionGraph& terms, const Line& line) {
  for (const Line& outer : lines_behind(terms, line)) {
    const Term& clamp = terms[outer.x];
    if (outer.shift != 0 || clamp.opcode != Opcode::kClamp) continue;
    const std::optional<float> high = terms.number_at(clamp.arguments[2]);
    if (terms.number_at(clamp.arguments[1]) != 0.0F || !(high > 0.0F)) continue;
    for (const Line& inner : lines_behind(terms, {clamp.arguments[0]})) {
      if (is_near(inner.scale / *high, 1.0 / 6) && is_near(inner.shift / *high, 0.5)) {
        return Line{inner.x, outer.scale * *high};
      }
    }
  }
  return std::nullopt;
}

std::optional<int> scaled(ExpressionGraph& out, int x, double scale) {
  if (is_near(scale, 1)) return x;
  const auto factor = static_cast<float>(scale);
  return std::isnormal(factor) ? std::optional(out.apply(Opcode::kMultiply, x, out.number(factor)))
                               : std::nullopt;
}

/// x * hard_sigmoid(x), with constant factors on either.
std::optional<int> recognize_product(ExpressionGraph& out, int factor, int gate_factor) {
  const std::optional<Line> gate = as_gate(out, {gate_factor});
  if (!gate) return std::nullopt;
  for (const Line& line : lines_behind(out, {factor})) {
    if (line.x == gate->x && line.shift == 0) {
      return scaled(out, out.apply(Opcode::kHardSwish, line.x), line.scale * gate->scale);
    }
  }
  return std::nullopt;
}

/// The division by six that ends a hard-sigmoid or a hard-swish.
std::optional<int> recognize_scaling(ExpressionGraph& out, const Line& scaling) {
  if (const std::optional<Line> gate = as_gate(out, scaling); gate && is_near(gate->scale, 1)) {
    const int slope = out.number(1.0F / 6);
    const int line = out.apply(Opcode::kFma, gate->x, slope, out.number(0.5F));
    const int zero = out.number(0);
    return out.apply(Opcode::kClamp, line, zero, out.number(1));
  }
  for (const Line& line : lines_behind(out, scaling)) {
    if (out[line.x].opcode == Opcode::kHardSwish && line.shift == 0) return scaled(out, line.x, line.scale);
  }
  return std::nullopt;
}

std::optional<int> recognize(ExpressionGraph& out, const Term& term) {
  if (const std::optional<Line> line = as_line(out, term)) return recognize_scaling(out, *line);
  if (term.opcode != Opcode::kMultiply || term.type != DataType::kFloat32) return std::nullopt;
  const std::optional<int> swish = recognize_product(out, term.arguments[0], term.arguments[1]);
  return swish ? swish : recognize_product(out, term.arguments[1], term.arguments[0]);
}

}  // namespace

/// Finds hard-swish and hard-sigmoid, in whichever order their steps are spelled out.
void recognize_activations(Editor& editor) {
  editor.for_each_layer([&](const Layer& layer) {
    if (!layer.expression.empty()) ExpressionGraph(editor, layer).rewritten(recognize).update(editor, layer);
  });
}

}  // namespace samebit::passes
