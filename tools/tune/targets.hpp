#pragma once

#include <array>
#include <string_view>

#include "runtime/primitives/infer.hpp"

namespace samebit::tuning {

/// A kind of CPU that an int8 tuning saves time on. Its figures are rough, since they only rank choices.
struct Target {
  std::string_view name;
  double lanes;       ///< The floats that it multiplies and adds in a cycle.
  double int8_speed;  ///< Of dot products, against fp32.
  double half_speed;  ///< Of those in fp16-math, or 0 if it has to emulate them.

  /// What a product that stays out of int8 may be.
  Precision lowest_float() const { return half_speed > 0 ? Precision::kFp16Math : Precision::kFp16; }
};

/// The first is the default.
inline constexpr std::array<Target, 4> kTargets = {{
    {"armv8.2", 8, 3.5, 1.7},
    {"armv8", 4, 1.8, 0},
    {"x86", 16, 1.6, 0},
    {"x86-vnni", 16, 3.5, 0},
}};

/// In any letter case.
const Target& find_target(const std::string& name);

/// The estimated cycles of a layer of an fp32 graph in another precision. `facts` have the shapes of one run.
double estimate_cycles(const Target& target, const Layer& layer, Precision precision,
                       std::span<const Fact> facts);

}  // namespace samebit::tuning
