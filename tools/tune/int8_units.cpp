#include "tools/tune/int8_units.hpp"

#include <algorithm>

#include "converter/precision/int8.hpp"

namespace samebit::tuning {

Int8Units::Int8Units(const Graph& graph, const Target& target, std::span<const Tensor> sample)
    : graph_(graph), target_(target), candidates_(precision::int8_candidates(graph)) {
  std::vector<Fact> inputs;
  for (const Tensor& input : sample) inputs.push_back(Fact::of(input.type, input.shape));
  facts_ = infer_graph(graph, inputs);
  for (const Layer& layer : graph.layers)
    fp32_cycles_ += estimate_cycles(target, layer, Precision::kFp32, facts_);
  std::erase_if(candidates_, [&](const Int8Candidate& each) {
    return !precision::gains_from_int8(graph, graph.layers[each.layer]);
  });
  for (const Int8Candidate& candidate : candidates_) by_layer_[candidate.layer] = &candidate;
}

double Int8Units::cycles_of(const Unit& unit, Precision precision) const {
  double cycles = 0;
  for (const size_t index : unit.layers) {
    const bool stays_wide = computes_in_integers(precision) && !by_layer_.contains(index);
    cycles +=
        estimate_cycles(target_, graph_.layers[index], stays_wide ? Precision::kFp32 : precision, facts_);
  }
  return cycles;
}

void Int8Units::select(std::vector<Unit>& units) const {
  std::erase_if(units, [&](const Unit& unit) {
    return std::ranges::none_of(unit.layers, [&](size_t index) { return by_layer_.contains(index); });
  });
  for (Unit& unit : units) {
    const double saved = cycles_of(unit, Precision::kFp32) - cycles_of(unit, Precision::kInt8);
    const bool is_calibrated = std::ranges::all_of(unit.layers, [&](size_t index) {
      return !by_layer_.contains(index) || calibration_.contains(by_layer_.at(index)->name);
    });
    // A layer whose size depends on the data has no estimate, and is taken to save a little.
    unit.gain = std::max(saved / fp32_cycles_, 1e-6);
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
  double cycles = fp32_cycles_;
  for (const Unit& unit : units)
    cycles += cycles_of(unit, unit.precision) - cycles_of(unit, Precision::kFp32);
  return cycles / fp32_cycles_;
}

}  // namespace samebit::tuning
