#pragma once

#include "converter/options/calibration.hpp"
#include "tools/tune/targets.hpp"
#include "tools/tune/units.hpp"

namespace samebit::tuning {

/// What a tuning down to int8 knows of an fp32 graph: which layers can be int8, and what that saves.
class Int8Units {
 public:
  /// `sample` gives the shapes that times are estimated at.
  Int8Units(const Graph& graph, const Target& target, std::span<const Tensor> sample);

  /// The layers that gain from int8 on some CPU.
  const std::vector<Int8Candidate>& candidates() const { return candidates_; }
  void set_calibration(Calibration calibration) { calibration_ = std::move(calibration); }

  /// Keeps the units that have such a layer, and makes the time that int8 saves their gain. All the rest
  /// stays fp32: between int8 layers, fp16 would only add conversions. The exception is a product that the
  /// target would have to emulate.
  void select(std::vector<Unit>& units) const;

  Graph graph_of(std::span<const Unit> units) const;
  /// That of the layers which are int8.
  Calibration calibration_of(std::span<const Unit> units) const;
  /// The estimated time, as a share of the fp32 model's.
  double time_of(std::span<const Unit> units) const;

 private:
  std::vector<Int8Candidate> chosen_in(std::span<const Unit> units) const;
  double saving_of(const Unit& unit, Precision precision) const;

  const Graph& graph_;
  const Target& target_;
  Times times_;
  std::vector<Int8Candidate> candidates_;
  std::map<size_t, const Int8Candidate*> by_layer_;
  Calibration calibration_;
};

}  // namespace samebit::tuning
