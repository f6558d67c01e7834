#include <algorithm>

#include "converter/builder/node.hpp"
#include "converter/importers/table.hpp"

namespace samebit::importers {
namespace {

using namespace building;

/// A tensor with a label for each axis. The axes of an ellipsis get the labels 1, 2, ... from the right.
struct Factor {
  Ref value;
  std::string labels;
};

constexpr std::string_view kEllipsis = "...";

bool has(std::string_view labels, char label) { return labels.find(label) != std::string_view::npos; }

bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

template <class Test>
std::string labels_where(std::string labels, Test test) {
  std::erase_if(labels, [&](char label) { return !test(label); });
  return labels;
}

std::string expand_term(std::string term, int64_t ellipsis_rank) {
  const size_t at = term.find(kEllipsis);
  if (at != std::string::npos) term.erase(at, kEllipsis.size());
  require(std::all_of(term.begin(), term.end(), is_letter), "its equation is malformed at \"", term, "\"");
  for (char label = 1; at != std::string::npos && label <= ellipsis_rank; ++label) term.insert(at, 1, label);
  return term;
}

Ref arrange(const Factor& factor, std::string_view labels) {
  Axes order;
  for (const char label : labels) order.push_back(static_cast<int64_t>(factor.labels.find(label)));
  return transpose(factor.value, order);
}

/// Takes the diagonal of axes that share a label, and sums over those whose label is not in `kept`.
Factor simplify(const Factor& factor, std::string_view kept) {
  Factor result = {factor.value, ""};
  Axes summed;
  for (int64_t axis = 0; axis < std::ssize(factor.labels); ++axis) {
    const auto first = static_cast<int64_t>(factor.labels.find(factor.labels[axis]));
    if (first != axis) {
      result.value =
          select(equal(positions(factor.value, first), positions(factor.value, axis)), result.value, 0);
    }
    if (first == axis && has(kept, factor.labels[axis])) {
      result.labels += factor.labels[axis];
    } else {
      summed.push_back(axis);
    }
  }
  if (!summed.empty()) result.value = reduce(op::ReduceKind::Sum, result.value, summed, false);
  return result;
}

/// One batched matrix product, which sums over the labels that are not in `kept`.
Factor contract(Factor a, Factor b, const std::string& kept) {
  // An axis of extent 1 broadcasts, which the inner axis of a product cannot. Each side sums its own.
  const auto is_one = [](const Factor& factor, char label) {
    return factor.value.extent(static_cast<int64_t>(factor.labels.find(label))) == 1;
  };
  const std::string joint = kept + labels_where(a.labels, [&](char label) {
                              return has(b.labels, label) && !is_one(a, label) && !is_one(b, label);
                            });
  a = simplify(a, joint);
  b = simplify(b, joint);
  const std::string batch =
      labels_where(a.labels, [&](char label) { return has(b.labels, label) && has(kept, label); });
  const std::string inner = labels_where(a.labels, [&](char label) { return !has(kept, label); });
  const std::string rows = labels_where(a.labels, [&](char label) { return !has(b.labels, label); });
  const std::string columns = labels_where(b.labels, [&](char label) { return !has(a.labels, label); });

  const int64_t first = std::ssize(batch);
  const auto as_matrices = [&](Ref x, int64_t split) {
    return reshape(
        x, {extents_of(x, 0, first), product(extents_of(x, first, split)), product(extents_of(x, split))});
  };
  const Ref left = arrange(a, batch + rows + inner);
  const Ref right = arrange(b, batch + inner + columns);
  const int64_t rows_end = first + std::ssize(rows);
  const int64_t inner_end = first + std::ssize(inner);
  const Ref result = add_layer(op::MatMul{}, {as_matrices(left, rows_end), as_matrices(right, inner_end)});
  return {reshape(result, {extents_of(result, 0, first), extents_of(left, first, rows_end),
                           extents_of(right, inner_end)}),
          batch + rows + columns};
}

std::vector<Factor> read_factors(Node& node, const std::string& terms) {
  require(std::count(terms.begin(), terms.end(), ',') + 1 == node.input_count(),
          "its equation does not have one term for each of its ", node.input_count(), " inputs");
  std::vector<Factor> factors;
  size_t start = 0;
  for (const Ref input : node.inputs()) {
    const std::string term = terms.substr(start, terms.find(',', start) - start);
    start += term.size() + 1;
    factors.push_back(
        {input, expand_term(term, input.rank() - std::count_if(term.begin(), term.end(), is_letter))});
    require(std::ssize(factors.back().labels) == input.rank(), "the term \"", term,
            "\" does not fit an input of rank ", input.rank());
  }
  return factors;
}

void import_einsum(Node& node) {
  std::string equation = node.string("equation");
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  const std::vector<Factor> factors = read_factors(node, equation.substr(0, arrow));

  std::string all;
  for (const Factor& factor : factors) all += factor.labels;
  std::sort(all.begin(), all.end());
  const std::string ellipsis = labels_where(all, [](char label) { return !is_letter(label); });
  // Without an arrow, the result has the ellipsis and then the letters that occur once, in ASCII's order.
  const std::string once =
      labels_where(all, [&](char label) { return is_letter(label) && all.find(label) == all.rfind(label); });
  const std::string output =
      expand_term(arrow == std::string::npos ? text(kEllipsis, once) : equation.substr(arrow + 2),
                  ellipsis.empty() ? 0 : ellipsis.back());
  for (const char label : output) {
    require(has(all, label) && output.find(label) == output.rfind(label), "the label ", std::string(1, label),
            " of its result is repeated, or is in no input");
  }

  Factor result = factors.front();
  for (size_t i = 1; i < factors.size(); ++i) {
    std::string kept = output;
    for (size_t later = i + 1; later < factors.size(); ++later) kept += factors[later].labels;
    result = contract(result, factors[i], kept);
  }
  node.set_output(arrange(simplify(result, output), output));
}

constexpr Importer kEinsumImporters[] = {
    {"Einsum", 12, "equation", import_einsum, "Inputs are multiplied from left to right."},
};

}  // namespace

Family einsum() { return kEinsumImporters; }

}  // namespace samebit::importers
