#pragma once

#include <string>
#include <vector>

#include "converter/options/plan.hpp"

/// The JSON form of a plan, which people edit. docs/precision.md describes it.
namespace samebit {

/// In any letter case. `where` begins the message.
Precision parse_precision(std::string_view where, const std::string& name);
/// Whether the word is "direct" or "auto". `where` begins the message.
bool parse_is_direct(std::string_view where, const std::string& word);

ConversionPlan read_plan(const std::string& path);

/// One entry of a plan's "layers": a rule for each pattern, and the reason for them.
struct PlanEntry {
  std::vector<std::string> patterns;
  Precision precision;
  std::string why;
};

/// A plan for the newest converter.
std::string plan_text(Precision fallback, const std::vector<PlanEntry>& entries,
                      const std::vector<ConvolutionRule>& convolutions, const Calibration& calibration);

}  // namespace samebit
