#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "runtime/graph/expression.hpp"

/// The push constants and the uniform buffer of a dispatch, as shaders/kernel.glsl declares it.
namespace samebit::gpu {

inline constexpr int kGridAxes = 8;
/// A kernel's own ports, which have the first buffers too. The operands of its epilogue follow.
enum PortNumber { kOutput, kInput, kWeights, kFirstOperand };
inline constexpr int kMostPorts = kFirstOperand + 2 + kMaxOperands;  // A kernel adds up to two of its own.
inline constexpr int kMostBuffers = 8;

/// Divides any number below 2^31 by a multiplication, since GPUs have no integer division.
struct Divisor {
  int32_t value = 1;
  uint32_t multiplier = 1;
  int32_t shift = 0;
  int32_t unused = 0;

  static Divisor of(int64_t value) {
    const auto divisor = static_cast<uint64_t>(value);
    const auto shift = static_cast<int32_t>(std::bit_width(divisor - 1));
    const uint64_t excess = (uint64_t{1} << shift) - divisor;
    return {static_cast<int32_t>(value), static_cast<uint32_t>((excess << 32) / divisor + 1), shift};
  }
};

struct Parameters {
  struct alignas(16) Port {
    std::array<int32_t, kGridAxes> strides{};
    int32_t offset = 0;
  };

  int32_t count = 0;
  int32_t lanes = 0;
  int32_t first_group = 0;
  int32_t zero = 0;
  std::array<int32_t, 16> sizes{};
  std::array<int32_t, 4> input_strides{}, weight_strides{};
  // The members so far are push constants.
  std::array<Divisor, kGridAxes> grid{};
  std::array<Divisor, 2> divisors{};
  std::array<Port, kMostPorts> ports{};
  std::array<float, kMaxInstructions + 4> constants{};
};
static_assert(sizeof(Parameters) == 16 * (1 + 4 + 2 + 8 + 2 + 16 * 3 + 17), "shaders/kernel.glsl must match");
inline constexpr uint32_t kPushedBytes = offsetof(Parameters, grid);

}  // namespace samebit::gpu
