#include <algorithm>

#include "converter/importers/activations.hpp"
#include "converter/importers/table.hpp"

namespace samebit::importers {
namespace {

using namespace building;

/// NumPy's matmul: a list is a row on the left and a column on the right.
Ref multiply(Ref a, Ref b) {
  const bool is_row = a.ranked() && a.rank() == 1;
  const bool is_column = b.ranked() && b.rank() == 1;
  Axes added;
  if (is_row) added.push_back(-2);
  if (is_column) added.push_back(-1);
  return squeeze(add_layer(op::MatMul{}, {is_row ? unsqueeze(a, {0}) : a, is_column ? unsqueeze(b, {1}) : b}),
                 added);
}

Ref swap_last_axes(Ref x) {
  const int rank = x.ranked() ? x.rank() : 2;
  Axes order = axis_range(0, rank);
  if (rank >= 2) std::swap(order[rank - 2], order[rank - 1]);
  return transpose(x, order);
}

Formula gemm(Node& node) {
  const float alpha = node.number("alpha", 1);
  const float beta = node.number("beta", 1);
  const Ref a = node.flag("transA") ? swap_last_axes(node.input(0)) : node.input(0);
  const Ref b = node.flag("transB") ? swap_last_axes(node.input(1)) : node.input(1);
  const Ref c = node.optional_input(2);
  const auto scaled = [&](Ref x, float factor) {
    const Formula term = alpha == 1 && beta == 1 ? Formula(x) : as_float(x);
    return factor == 1 ? term : term * factor;
  };
  Formula result = scaled(multiply(a, b), alpha);
  if (c && beta != 0) result = result + Ref(scaled(c, beta));
  return cast(result, a.type());
}

void import_gemm(Node& node) {
  // Before opset 7 it had to be asked for; now it always happens.
  node.ignore("broadcast");
  node.set_output(gemm(node));
}

void import_fused_gemm(Node& node) {
  NamedActivation activation = activation_named(node, "activation", node.string("activation"));
  const char* second = activation.name == "Selu" ? "activation_gamma" : "activation_beta";
  if (activation.parameters > 0) activation.alpha = node.number("activation_alpha", activation.alpha);
  if (activation.parameters > 1) activation.beta = node.number(second, activation.beta);
  node.set_output(activation(gemm(node)));
}

void import_fused_mat_mul(Node& node) {
  const auto factor = [&](int index, const char* swaps, const char* moves_batch) {
    Ref x = node.input(index);
    if (node.flag(moves_batch)) {
      require(x.rank() >= 3, moves_batch, " needs a rank of 3 or more");
      Axes order = axis_range(0, x.rank());
      std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
      x = transpose(x, order);
    }
    return node.flag(swaps) ? swap_last_axes(x) : x;
  };
  const float alpha = node.number("alpha", 1);
  const Ref left = factor(0, "transA", "transBatchA");
  const Ref y = multiply(left, factor(1, "transB", "transBatchB"));
  node.set_output(alpha == 1 ? y : Ref(y * alpha));
}

void import_mat_mul(Node& node) { node.set_output(multiply(node.input(0), node.input(1))); }

constexpr Importer kMatrixImporters[] = {
    {"Gemm", 1, "alpha beta broadcast transA transB", import_gemm},
    {"MatMul", 1, "", import_mat_mul},
    {"FusedGemm", 1, "activation activation_alpha activation_beta activation_gamma alpha beta transA transB",
     import_fused_gemm, "With the activations that LSTM has.", "com.microsoft"},
    {"FusedMatMul", 1, "alpha transA transB transBatchA transBatchB", import_fused_mat_mul, "",
     "com.microsoft"},
};

}  // namespace

Family matrix() { return kMatrixImporters; }

}  // namespace samebit::importers
