#include "converter/builder/node.hpp"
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

void import_gemm(Node& node) {
  // Before opset 7 it had to be asked for; now it always happens.
  node.ignore("broadcast");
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
  node.set_output(cast(result, a.type()));
}

void import_mat_mul(Node& node) { node.set_output(multiply(node.input(0), node.input(1))); }

constexpr Importer kMatrixImporters[] = {
    {"Gemm", 1, "alpha beta broadcast transA transB", import_gemm},
    {"MatMul", 1, "", import_mat_mul},
};

}  // namespace

Family matrix() { return kMatrixImporters; }

}  // namespace samebit::importers
