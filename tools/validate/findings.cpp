#include "tools/validate/findings.hpp"

#include <algorithm>

#include "runtime/base/failure.hpp"

namespace samebit::validation {
namespace {

/// Those of the results and of every output, each worded with its subject, from the gravest on.
std::vector<Ruling> all_rulings(const Findings& findings) {
  std::vector<Ruling> rulings = findings.results ? findings.results->rulings() : std::vector<Ruling>();
  for (Ruling& ruling : rulings) ruling.words.insert(0, "the results have ");
  for (const OutputFinding& output : findings.outputs) {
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
  for (const Ruling& ruling : all_rulings(*this)) {
    if (ruling.fails()) lines.push_back(ruling.words);
  }
  return lines;
}

std::string Findings::nearest_limit() const { return gravest(all_rulings(*this)).words; }

std::string Findings::headline() const {
  if (passed() || verdict.is_fault()) return verdict.words;
  if (!has_cpu_bits()) return text("the outputs on ", device, " have other bits than the CPU's");
  return nearest_limit();
}

}  // namespace samebit::validation
