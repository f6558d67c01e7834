#include "tools/tune/int8_units.hpp"

#include <algorithm>

#include "converter/precision/int8.hpp"

namespace samebit::tuning {

Int8Units::Int8Units(const Graph& graph, const Target& target, std::span<const Tensor> sample)
    : graph_(graph),
      target_(target),
      times_(graph, target, sample),
      candidates_(precision::int8_candidates(graph)) {
  std::erase_if(candidates_, [&](const Int8Candidate& each) {
    return !precision::gains_from_int8(graph, graph.layers[each.layer]);
  });
  for (const Int8Candidate& candidate : candidates_) by_layer_[candidate.layer] = &candidate;
}

double Int8Units::saving_of(const Unit& unit, Precision precision) const {
  double saved = 0;
  for (const size_t index : unit.layers) {
    if (!computes_in_integers(precision) || by_layer_.contains(index))
      saved += times_.of(index, Precision::kFp32) - times_.of(index, precision);
  }
  return saved;
}

void Int8Units::select(std::vector<Unit>& units) const {
  const auto has_candidate = [&](const Unit& unit) {
    return std::ranges::any_of(unit.layers, [&](size_t index) { return by_layer_.contains(index); });
  };
  std::erase_if(units, [&](const Unit& unit) {
    return !has_candidate(unit) && saving_of(unit, Precision::kFp16) <= 0;
  });
  for (Unit& unit : units) {
    const double saved = has_candidate(unit) ? saving_of(unit, Precision::kInt8) : -1;
    const bool is_calibrated = std::ranges::all_of(unit.layers, [&](size_t index) {
      return !by_layer_.contains(index) || calibration_.contains(by_layer_.at(index)->name);
    });
    unit.gain =
        has_candidate(unit) ? std::max(saved, kLeastGain) : times_.gain_of(unit.layers, Precision::kFp16);
    unit.why_not_int8 = !is_calibrated ? "no sample gave it finite inputs"
                        : saved < 0    ? text("int8 would not make it faster on ", target_.name)
                                       : "";
    unit.may_be_int8 = unit.why_not_int8.empty();
  }
}

std::vector<Int8Candidate> Int8Units::chosen_in(std::span<const Unit> units) const {
  std::vector<Int8Candidate> chosen;
  for (const Unit& unit : units) {
    for (const size_t index : unit.layers) {
      if (computes_in_integers(unit.precision) && by_layer_.contains(index))
        chosen.push_back(*by_layer_.at(index));
    }
  }
  return chosen;
}

Graph Int8Units::graph_of(std::span<const Unit> units) const {
  std::vector<Unit> floats(units.begin(), units.end());
  std::erase_if(floats, [](const Unit& unit) { return computes_in_integers(unit.precision); });
  return precision::with_int8(with_precisions(graph_, floats), chosen_in(units), calibration_);
}

Calibration Int8Units::calibration_of(std::span<const Unit> units) const {
  Calibration used;
  for (const Int8Candidate& candidate : chosen_in(units))
    used[candidate.name] = calibration_.at(candidate.name);
  return used;
}

double Int8Units::time_of(std::span<const Unit> units) const {
  double time = 1;
  for (const Unit& unit : units) time -= saving_of(unit, unit.precision);
  return time;
}

}  // namespace samebit::tuning
