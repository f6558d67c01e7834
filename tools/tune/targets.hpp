#pragma once

#include <array>
#include <string_view>

#include "runtime/primitives/infer.hpp"

namespace samebit::tuning {

/// A kind of processor that a tuning saves time on. Its figures are rough, since they only rank choices.
struct Target {
  std::string_view name;
  double lanes;          ///< The floats that it multiplies and adds in a cycle.
  double int8_speed;     ///< Of dot products, against fp32.
  double half_speed;     ///< Of those in fp16-math, or 0 if it has to emulate them.
  double fp32_cost = 1;  ///< Of a multiply-add of float32 numbers, against one of fp16 numbers.

  bool emulates() const { return fp32_cost > 1; }
  /// What a product that stays out of int8 may be.
  Precision lowest_float() const { return half_speed > 0 ? Precision::kFp16Math : Precision::kFp16; }
};

/// The first is the default.
inline constexpr std::array<Target, 5> kTargets = {{
    {"armv8.2", 8, 3.5, 1.7},
    {"armv8", 4, 1.8, 0},
    {"x86", 16, 1.6, 0},
    {"x86-vnni", 16, 3.5, 0},
    {"gpu-emulated", 128, 2, 0, 48},
}};

/// In any letter case.
const Target& find_target(const std::string& name);

inline constexpr double kLeastGain = 1e-6;

/// The estimated times of an fp32 graph's layers in other precisions, as shares of the whole graph's in fp32.
class Times {
 public:
  /// `sample` gives the shapes.
  Times(const Graph& graph, const Target& target, std::span<const Tensor> sample);

  double of(size_t layer, Precision precision) const;
  /// What the precision saves on these layers. A layer whose size depends on the data has no estimate, and is
  /// taken to save a little.
  double gain_of(std::span<const size_t> layers, Precision precision) const;

 private:
  const Graph& graph_;
  const Target& target_;
  std::vector<Fact> facts_;
  double fp32_cycles_ = 1;
};

}  // namespace samebit::tuning
