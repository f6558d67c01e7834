#pragma once

#include <string>

#include "tools/validate/float64/array.hpp"

namespace samebit::validation {

/// A tensor, held against what float64 gives and what rounding can explain.
struct Comparison {
  double error = 0;        ///< The largest difference, over the largest exact value.
  double explicable = 0;   ///< The largest slack, over the largest exact value.
  double excess = 0;       ///< The largest ratio of an element's difference to its slack.
  bool is_decided = true;  ///< False if rounding could explain any value at all.
  std::string where;       ///< Which elements are beyond their slack.

  bool holds() const { return excess <= 1; }
  /// Keeps the worse of each figure.
  void add(const Comparison& other);
};

Comparison compare(const Tensor& tensor, const float64::Array& exact, const float64::Rounding& rounding);

/// Whether the two differ by no more than rounding can explain on both sides.
bool agree(const Tensor& a, const Tensor& b, const float64::Array& exact, const float64::Rounding& rounding);

}  // namespace samebit::validation
