#include <algorithm>
#include <cmath>
#include <map>

#include "converter/passes/editing/expression_graph.hpp"
#include "converter/passes/passes.hpp"

namespace samebit::passes {
namespace {

bool is_tiny(float weight) { return weight != 0 && std::abs(weight) < kSmallestWeight; }

bool is_product(const Layer& layer) {
  return is_one_of<op::Conv, op::ConvTranspose, op::DeformConv, op::MatMul>(layer.primitive);
}

class Zeroer {
 public:
  explicit Zeroer(Editor& editor) : editor_(editor) {}
  int64_t count() const { return count_; }

  void zero_in(const Layer& layer) {
    const int64_t changes_before = changes_;
    Layer result = layer;
    if (is_product(layer)) {
      for (ValueId& input : result.inputs) input = zeroed(input);
    }
    if (!layer.expression.empty()) {
      const ExpressionGraph original(editor_, layer);
      ExpressionGraph terms = original.rewritten(
          [&](ExpressionGraph& out, const Term& term) { return zeroed(layer, out, term); });
      for (const ValueId tensor : original.tensors()) {
        if (const auto copy = copies_.find(tensor);
            copy != copies_.end() && copy->second != tensor &&
            std::count(terms.tensors().begin(), terms.tensors().end(), copy->second) > 0) {
          terms.drop_tensor(tensor);
        }
      }
      result = terms.stored_in(editor_, result).value_or(result);
    }
    if (changes_ > changes_before) editor_.rewrite(layer, std::move(result));
  }

 private:
  /// A copy of a constant without its tiny elements, since other readers may need them. Else `value`.
  ValueId zeroed(ValueId value) {
    const Tensor* tensor = value == kOwnResult ? nullptr : editor_.constant(value);
    if (!tensor || tensor->type != DataType::kFloat32) return value;
    const auto [copy, is_new] = copies_.try_emplace(value, value);
    const int64_t tiny =
        is_new ? std::count_if(tensor->as<float>(), tensor->as<float>() + tensor->count(), is_tiny) : 0;
    if (tiny > 0) {
      const Tensor clean = tensor->clone();
      std::replace_if(clean.as<float>(), clean.as<float>() + clean.count(), is_tiny, 0.0F);
      copy->second = editor_.add_constant(clean);
      count_ += tiny;
    }
    changes_ += copy->second != value;
    return copy->second;
  }

  int zeroed(const Layer& layer, ExpressionGraph& out, Term term) {
    if (term.type != DataType::kFloat32) return out.push(term);
    for (int i = 0; i < arity(term.opcode); ++i) {
      int& argument = term.arguments[i];
      const ValueId tensor = out[argument].tensor;
      const bool is_factor = term.opcode == Opcode::kMultiply || (term.opcode == Opcode::kFma && i < 2) ||
                             (term.opcode == Opcode::kPrelu && i == 1);
      // A single number that is added may be an epsilon, and so may anything added on its own.
      const bool is_bias =
          tensor >= 0 && editor_.constant(tensor) && editor_.constant(tensor)->count() > 1 &&
          (term.opcode == Opcode::kFma || (term.opcode == Opcode::kAdd && is_product(layer)));
      if (!is_factor && !is_bias) continue;
      if (tensor != kAbsent) {
        argument = out.tensor(zeroed(tensor));
      } else if (is_tiny(out.number_at(argument).value_or(0))) {
        argument = out.number(0);
        ++count_;
        ++changes_;
      }
    }
    return out.push(term);
  }

  Editor& editor_;
  std::map<ValueId, ValueId> copies_;
  int64_t count_ = 0;
  int64_t changes_ = 0;
};

}  // namespace

/// Weight decay leaves unused channels with weights so small that they change no output, but make subnormal
/// activations, which stall some CPUs and which many GPUs flush.
int64_t zero_tiny_weights(Editor& editor) {
  Zeroer zeroer(editor);
  editor.for_each_layer([&](const Layer& layer) { zeroer.zero_in(layer); });
  return zeroer.count();
}

}  // namespace samebit::passes
