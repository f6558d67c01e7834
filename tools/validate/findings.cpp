#include "tools/validate/findings.hpp"

#include <algorithm>

#include "runtime/base/failure.hpp"

namespace samebit::validation {
namespace {

/// Every output's, each worded with the output's name, from the gravest on.
std::vector<Ruling> all_rulings(const std::vector<OutputFinding>& outputs) {
  std::vector<Ruling> rulings;
  for (const OutputFinding& output : outputs) {
    for (const Ruling& ruling : output.rulings)
      rulings.push_back(
          {ruling.measure, ruling.load, text("output \"", output.name, "\" has ", ruling.words)});
  }
  std::ranges::stable_sort(rulings, std::greater(), &Ruling::load);
  return rulings;
}

}  // namespace

const char* name_of(Status status) {
  constexpr const char* kNames[] = {"right",   "unchecked", "both depart", "reference departs",
                                    "differs", "overflow",  "wrong"};
  return kNames[static_cast<int>(status)];
}

const char* name_of(VerdictKind kind) {
  constexpr const char* kNames[] = {"matches",       "rounding",          "near_tie",      "other_reference",
                                    "preprocessing", "reference_departs", "layer_differs", "overflow",
                                    "other_weights", "layer_wrong"};
  return kNames[static_cast<int>(kind)];
}

bool OutputFinding::fails(Measure measure) const {
  return std::ranges::any_of(
      rulings, [&](const Ruling& ruling) { return ruling.measure == measure && ruling.fails(); });
}

std::vector<std::string> Findings::unmet() const {
  std::vector<std::string> lines;
  for (const Ruling& ruling : all_rulings(outputs)) {
    if (ruling.fails()) lines.push_back(ruling.words);
  }
  return lines;
}

std::string Findings::nearest_limit() const { return gravest(all_rulings(outputs)).words; }

std::string Findings::headline() const {
  if (passed() || verdict.is_fault()) return verdict.words;
  if (!has_cpu_bits()) return text("the outputs on ", device, " have other bits than the CPU's");
  return nearest_limit();
}

}  // namespace samebit::validation
