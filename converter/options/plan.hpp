#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "converter/options/calibration.hpp"
#include "runtime/graph/graph.hpp"

namespace samebit {

/// The versions of the converter. A plan names one, so that it keeps its bits: a pass or a choice that
/// changes bits applies only from the version that it came in. docs/reference/compatibility.md lists what
/// each brought.
enum class ConverterVersion { k1 = 1, k2, k3, k4, k5, kNewest = k5 };

struct PrecisionRule {
  std::string pattern;  ///< As `ModelNames::find` takes it.
  Precision precision = Precision::kFp32;
};

struct ConvolutionRule {
  std::string pattern = "*";
  bool direct = true;  ///< If false, the converter chooses the algorithm.
};

/// What the user asks for, by the ONNX model's own names. Of the rules that match a node, the last wins.
struct ConversionPlan {
  Precision fallback = Precision::kFp32;
  std::vector<PrecisionRule> rules;
  /// If given, every dot product in fp16-math is direct, with blocks of this length and fp32 totals.
  std::optional<uint16_t> block;
  std::vector<ConvolutionRule> convolutions;
  ConverterVersion converter = ConverterVersion::kNewest;
  /// Whether the first release's `tune` wrote it. That measured each range on samples, so its results were
  /// right, and it keeps its bits where other plans are corrected for what might go wrong.
  bool is_first_tuning = false;
  /// Whether `fallback` was asked for. If not, the layers that a model has quantized itself are int8.
  bool names_fallback = false;
  Calibration calibration;

  void set_fallback(Precision precision) {
    fallback = precision;
    names_fallback = true;
  }

  /// Whether some of its precisions pass the test.
  bool has(bool (*test)(Precision)) const {
    return test(fallback) || std::ranges::any_of(rules, test, &PrecisionRule::precision);
  }

  /// Whether a quantized model's tensors stay bytes, and its products are int8. Otherwise it runs in floats.
  bool keeps_integers() const {
    return converter >= ConverterVersion::k4 &&
           (has(computes_in_integers) || (!names_fallback && !has(stores_halves)));
  }
};

/// The pattern that matches this name alone.
std::string escape_pattern(const std::string& name);

}  // namespace samebit
