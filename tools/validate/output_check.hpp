#pragma once

#include "tools/validate/findings.hpp"

namespace samebit::validation {

/// Holds one output to its limits, sample after sample. In fp32, a measure on which the user sets no limit
/// must still not be ruined, unless the model is judged by its results.
class OutputCheck {
 public:
  /// What holds an output where the user gives no limit.
  enum class Default { kNotRuined, kLimits, kNothing };

  OutputCheck(OutputFinding finding, const Budget& budget, Default otherwise)
      : finding_(std::move(finding)), budget_(budget), otherwise_(otherwise) {}

  /// Takes the reading, and the shape too unless an earlier sample has settled the reading.
  void read(const Reading& reading, const Shape& shape);
  /// Returns the largest share of a limit that this sample uses.
  double add(const Tensor& actual, const Tensor& reference, const Measures& measures);
  /// With the rulings that a verdict of this kind rests on.
  OutputFinding conclude(VerdictKind kind) const;

 private:
  Budget limits_of(const Measures& measures) const;

  OutputFinding finding_;
  Budget budget_;
  Default otherwise_;
  // Whether it is ruined: the gravest of any sample.
  std::optional<Ruling> choices_;
  std::optional<Ruling> numbers_;
};

}  // namespace samebit::validation
