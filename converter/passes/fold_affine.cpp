#include <algorithm>
#include <cmath>

#include "converter/passes/editing/expression_graph.hpp"
#include "converter/passes/editing/fusion.hpp"
#include "converter/passes/passes.hpp"

namespace samebit::passes {
namespace {

/// One number for each output channel.
using Channels = std::vector<double>;

/// Where the output channels of a convolution or matrix product are.
struct Product {
  int64_t channels = 0;
  int rank = 0;            ///< Of the result, at least.
  int axis_from_end = 0;   ///< Of the channels in the result; the last axis is 1.
  bool can_scale = false;  ///< Whether the weights are there to be changed.
};

std::optional<Product> as_product(const Editor& editor, const Layer& layer) {
  if (!has_epilogue(editor, layer) || layer.as<op::Resize>() || computes_in_integers(layer.precision))
    return std::nullopt;
  const ValueId weights = layer.inputs[1];
  const ValueId bias = optional_input(layer, 2);
  if (!editor.fact(weights).is_fixed() || (bias != kAbsent && !editor.constant(bias))) return std::nullopt;
  const Shape& shape = editor.fact(weights).shape;
  if (shape.count() == 0) return std::nullopt;
  // Scaling shared weights would store them twice, to save a step that costs next to nothing.
  const bool can_scale =
      editor.constant(weights) && editor.has_one_reader(weights) && editor.may_scale_weights(layer);
  if (layer.as<op::MatMul>()) {
    const Fact& left = editor.fact(layer.inputs[0]);
    return Product{shape[shape.rank() - 1], std::max(shape.rank(), left.ranked ? left.shape.rank() : 0), 1,
                   can_scale};
  }
  const auto* transposed = layer.as<op::ConvTranspose>();
  return Product{transposed ? shape[1] * transposed->groups : shape[0], shape.rank(), shape.rank() - 1,
                 can_scale};
}

/// The output channel that element `index` of the weights counts towards.
int64_t channel_of(const Layer& layer, const Shape& weights, int64_t count, int64_t index) {
  if (layer.as<op::MatMul>()) return index % weights[weights.rank() - 1];
  const int64_t row = count / weights[0];
  const auto* transposed = layer.as<op::ConvTranspose>();
  if (!transposed) return index / row;
  const int64_t group = index / row / (weights[0] / transposed->groups);
  return group * weights[1] + index % row / (row / weights[1]);
}

/// A term that is a constant, and varies with the channel at most.
std::optional<Channels> per_channel(const Editor& editor, const Product& product,
                                    const ExpressionGraph& terms, int term) {
  if (const std::optional<float> number = terms.number_at(term)) return Channels(product.channels, *number);
  const Tensor* tensor = terms[term].tensor == kOwnResult ? nullptr : editor.constant(terms[term].tensor);
  if (!tensor || tensor->shape.rank() > product.rank) return std::nullopt;
  const float* elements = tensor->as<float>();
  if (tensor->count() == 1) return Channels(product.channels, elements[0]);
  const int64_t extent = with_rank(tensor->shape, product.rank)[product.rank - product.axis_from_end];
  if (tensor->count() != product.channels || extent != product.channels) return std::nullopt;
  return Channels(elements, elements + product.channels);
}

/// The term `end` is `scale * sum + shift`, where `sum` is the result before its bias.
struct Affine {
  int end;
  Channels scale;
  Channels shift;
  std::vector<ValueId> tensors;  ///< The operands that went into it.

  bool scales() const {
    return std::any_of(scale.begin(), scale.end(), [](double factor) { return factor != 1; });
  }
};

/// The term that reads `index`, if there is one and it does so once.
std::optional<int> only_use(const ExpressionGraph& terms, int index) {
  std::optional<int> use;
  for (int other = index + 1; other < terms.size(); ++other) {
    for (int i = 0; i < arity(terms[other].opcode); ++i) {
      if (terms[other].arguments[i] != index) continue;
      if (use) return std::nullopt;
      use = other;
    }
  }
  return use;
}

/// `affine` and the step after it, if that is affine too.
std::optional<Affine> extended(const Editor& editor, const Product& product, const ExpressionGraph& terms,
                               Affine affine) {
  const std::optional<int> next = only_use(terms, affine.end);
  if (affine.end == terms.result() || !next || terms[*next].type != DataType::kFloat32) return std::nullopt;
  const Term& term = terms[*next];
  const bool is_first = term.arguments[0] == affine.end;
  std::vector<Channels> others;
  for (int i = 0; i < arity(term.opcode); ++i) {
    if (term.arguments[i] == affine.end) continue;
    std::optional<Channels> other = per_channel(editor, product, terms, term.arguments[i]);
    if (!other) return std::nullopt;
    others.push_back(*std::move(other));
    affine.tensors.push_back(terms[term.arguments[i]].tensor);
  }
  for (int64_t channel = 0; channel < product.channels; ++channel) {
    const auto apply = [&](double factor, double addend) {
      affine.scale[channel] *= factor;
      affine.shift[channel] = affine.shift[channel] * factor + addend;
    };
    const double other = others.empty() ? 0 : others[0][channel];
    if (term.opcode == Opcode::kAdd) {
      apply(1, other);
    } else if (term.opcode == Opcode::kSubtract) {
      apply(is_first ? 1 : -1, is_first ? -other : other);
    } else if (term.opcode == Opcode::kNegate) {
      apply(-1, 0);
    } else if (term.opcode == Opcode::kMultiply) {
      apply(other, 0);
    } else if (term.opcode == Opcode::kDivide && is_first) {
      apply(1 / other, 0);
    } else if (term.opcode == Opcode::kFma && (is_first || term.arguments[1] == affine.end)) {
      apply(other, others[1][channel]);
    } else {
      return std::nullopt;
    }
  }
  affine.end = *next;
  return product.can_scale || !affine.scales() ? std::optional(std::move(affine)) : std::nullopt;
}

bool is_finite(const Tensor& tensor) {
  return std::all_of(tensor.as<float>(), tensor.as<float>() + tensor.count(),
                     [](float x) { return std::isfinite(x); });
}

Tensor scaled_weights(const Layer& layer, const Tensor& weights, const Channels& scale) {
  Tensor scaled = weights.clone();
  const int64_t count = weights.count();
  // In a convolution, the taps of one kernel all count towards one channel.
  const int64_t run =
      layer.as<op::MatMul>() ? 1 : count / weights.shape[0] / (layer.as<op::Conv>() ? 1 : weights.shape[1]);
  for (int64_t start = 0; start < count; start += run) {
    const double factor = scale[channel_of(layer, weights.shape, count, start)];
    for (float& weight : std::span(scaled.as<float>() + start, run))
      weight = static_cast<float>(weight * factor);
  }
  return scaled;
}

void fold(Editor& editor, const Layer& layer, const Product& product) {
  ExpressionGraph original(editor, layer);
  const int own_result = original.tensor(kOwnResult);
  Affine affine{own_result, Channels(product.channels, 1), Channels(product.channels, 0)};
  if (const Tensor* bias = editor.constant(optional_input(layer, 2))) {
    affine.shift.assign(bias->as<float>(), bias->as<float>() + product.channels);
  }
  while (std::optional<Affine> longer = extended(editor, product, original, affine))
    affine = *std::move(longer);
  const bool is_matmul = layer.as<op::MatMul>();
  if (affine.end == own_result || (is_matmul && !affine.scales())) return;

  Layer folded = layer;
  const Tensor shift = Tensor::list(std::vector<float>(affine.shift.begin(), affine.shift.end()));
  if (!is_finite(shift)) return;
  if (affine.scales()) {
    const Tensor weights = scaled_weights(layer, *editor.constant(layer.inputs[1]), affine.scale);
    if (!is_finite(weights)) return;
    folded.inputs[1] = editor.add_constant(weights);
  }
  const bool shifts = std::any_of(affine.shift.begin(), affine.shift.end(), [](double x) { return x != 0; });
  const ValueId bias = shifts ? editor.add_constant(shift) : kAbsent;
  folded.inputs.resize(2);
  if (shifts && !is_matmul) folded.inputs.push_back(bias);

  // A MatMul has no bias, so its shift stays in the expression.
  int index = 0;
  ExpressionGraph terms = original.rewritten([&](ExpressionGraph& out, const Term&) -> std::optional<int> {
    if (index++ != affine.end) return std::nullopt;
    const int sum = out.tensor(kOwnResult);
    return shifts && is_matmul ? out.apply(Opcode::kAdd, sum, out.tensor(bias)) : sum;
  });
  for (const ValueId tensor : affine.tensors) {
    if (tensor != kAbsent) terms.drop_tensor(tensor);
  }
  if (std::optional<Layer> stored = terms.stored_in(editor, std::move(folded))) {
    editor.rewrite(layer, *std::move(stored));
  }
}

}  // namespace

/// The scaling and shifting by channel that begins an expression, such as a batch norm, moves into the
/// weights and the bias. All steps are combined in double, and rounded once.
void fold_affine(Editor& editor) {
  editor.for_each_layer([&](const Layer& layer) {
    if (layer.expression.empty()) return;
    if (const std::optional<Product> product = as_product(editor, layer)) fold(editor, layer, *product);
  });
}

}  // namespace samebit::passes
