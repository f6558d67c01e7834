#include "converter/passes/editing/expression_graph.hpp"

#include <algorithm>

namespace samebit::passes {

ExpressionGraph::ExpressionGraph(const Editor& editor, const Layer& layer) {
  std::vector<ValueId> all = {layer.as<op::Elementwise>() ? layer.inputs[0] : kOwnResult};
  all.insert(all.end(), layer.operands.begin(), layer.operands.end());
  for (const ValueId value : all) add_tensor(value);
  if (layer.expression.empty())
    result_ = push({.type = editor.fact(layer.outputs[0]).type, .tensor = all[0]});

  std::vector<int> terms;
  for (const Instruction& step : layer.expression) {
    Term term{step.opcode, step.type};
    const std::array<uint8_t, 3> arguments = {step.a, step.b, step.c};
    for (int i = 0; i < arity(step.opcode); ++i) term.arguments[i] = terms[arguments[i]];
    if (step.opcode == Opcode::kConstant) term.bits = step.bits;
    if (step.opcode == Opcode::kInput) term.tensor = all[step.a];
    result_ = terms.emplace_back(push(term));
  }
}

ExpressionGraph ExpressionGraph::rewritten(const Rule& rule) const {
  ExpressionGraph out;
  out.result_ = out.copy(*this, rule);
  return out;
}

int ExpressionGraph::include(const ExpressionGraph& other) {
  return copy(other, [](ExpressionGraph&, const Term&) { return std::nullopt; });
}

int ExpressionGraph::copy(const ExpressionGraph& other, const Rule& rule) {
  for (const ValueId value : other.tensors_) add_tensor(value);
  std::vector<int> moved;
  for (Term term : other.terms_) {
    for (int i = 0; i < arity(term.opcode); ++i) term.arguments[i] = moved[term.arguments[i]];
    const std::optional<int> replacement = rule(*this, term);
    moved.push_back(replacement ? *replacement : push(term));
  }
  return moved[other.result_];
}

int ExpressionGraph::push(const Term& term) {
  const auto index = static_cast<int>(std::find(terms_.begin(), terms_.end(), term) - terms_.begin());
  if (index == size()) terms_.push_back(term);
  if (term.opcode == Opcode::kInput) add_tensor(term.tensor);
  return index;
}

int ExpressionGraph::apply(Opcode opcode, int a, int b, int c) {
  return push({.opcode = opcode, .arguments = {a, b, c}});
}

int ExpressionGraph::number(float value) {
  return push({.opcode = Opcode::kConstant, .bits = float_constant(value).bits});
}

int ExpressionGraph::tensor(ValueId value) { return push({.tensor = value}); }

std::optional<float> ExpressionGraph::number_at(int index) const {
  const Term& term = terms_[index];
  return as_float_constant({.opcode = term.opcode, .type = term.type, .bits = term.bits});
}

void ExpressionGraph::add_tensor(ValueId value) {
  if (std::find(tensors_.begin(), tensors_.end(), value) == tensors_.end()) tensors_.push_back(value);
}

void ExpressionGraph::drop_tensor(ValueId value) {
  const std::vector<bool> needed = needed_terms();
  for (int index = 0; index < size(); ++index) {
    if (needed[index] && terms_[index].tensor == value) return;
  }
  std::erase(tensors_, value);
}

std::vector<bool> ExpressionGraph::needed_terms() const {
  std::vector<bool> needed(terms_.size());
  needed[result_] = true;
  for (int index = result_; index >= 0; --index) {
    for (int i = 0; needed[index] && i < arity(terms_[index].opcode); ++i)
      needed[terms_[index].arguments[i]] = true;
  }
  return needed;
}

std::optional<Layer> ExpressionGraph::stored_in(const Editor& editor, Layer layer) const {
  const std::vector<bool> needed = needed_terms();
  if (tensors_.size() > kMaxOperands + 1 ||
      std::count(needed.begin(), needed.end(), true) > kMaxInstructions) {
    return std::nullopt;
  }

  // An Elementwise layer's input is a tensor of full size, for the runtime to take its layout from.
  const bool is_elementwise = layer.as<op::Elementwise>();
  std::vector<ValueId> order = tensors_;
  const auto first = std::find_if(order.begin(), order.end(), [&](ValueId value) {
    if (!is_elementwise) return value == kOwnResult;
    return !editor.is_static(value) && !is_repeated(editor.fact(value), editor.fact(layer.outputs[0]));
  });
  if (first != order.end()) std::rotate(order.begin(), first, first + 1);
  if (is_elementwise) layer.inputs = {order[0]};
  layer.operands.assign(order.begin() + 1, order.end());

  layer.expression.clear();
  std::vector<uint8_t> steps(terms_.size());
  for (int index = 0; index < size(); ++index) {
    if (!needed[index]) continue;
    const Term& term = terms_[index];
    std::array<uint8_t, 3> arguments{};
    for (int i = 0; i < arity(term.opcode); ++i) arguments[i] = steps[term.arguments[i]];
    if (term.opcode == Opcode::kInput) {
      arguments[0] = static_cast<uint8_t>(std::find(order.begin(), order.end(), term.tensor) - order.begin());
    }
    steps[index] = static_cast<uint8_t>(layer.expression.size());
    layer.expression.push_back({term.opcode, term.type, arguments[0], arguments[1], arguments[2], term.bits});
  }
  if (layer.operands.empty() && terms_[result_].opcode == Opcode::kInput) layer.expression.clear();
  return layer;
}

void ExpressionGraph::update(Editor& editor, const Layer& layer) const {
  std::optional<Layer> updated = stored_in(editor, layer);
  if (updated && (updated->expression != layer.expression || updated->reads() != layer.reads())) {
    editor.rewrite(layer, *std::move(updated));
  }
}

bool is_repeated(const Fact& part, const Fact& whole) {
  if (!part.ranked || !whole.ranked) return part.ranked;
  if (part.shape.rank() > whole.shape.rank()) return false;
  const Shape aligned = with_rank(part.shape, whole.shape.rank());
  for (int axis = 0; axis < aligned.rank(); ++axis) {
    if (aligned[axis] == 1 && whole.shape[axis] != 1) return true;
  }
  return false;
}

}  // namespace samebit::passes
