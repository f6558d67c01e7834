#pragma once

#include <bit>
#include <cstdint>

namespace samebit {

/// The bits of an IEEE binary16 number. Conversions are in integers, so no floating-point mode bears on them.
enum class Half : uint16_t {};

[[gnu::always_inline]] inline float to_float(Half half) {
  const auto bits = static_cast<uint32_t>(half);
  const uint32_t sign = (bits & 0x8000U) << 16;
  const uint32_t magnitude = bits & 0x7FFFU;
  if (magnitude >= 0x7C00U) return std::bit_cast<float>(sign | 0x7F800000U | magnitude << 13);
  if (magnitude >= 0x0400U) return std::bit_cast<float>(sign | ((magnitude << 13) + (112U << 23)));
  return std::bit_cast<float>(sign | std::bit_cast<uint32_t>(static_cast<float>(magnitude) * 0x1p-24F));
}

/// Rounds to nearest even, once: a float widens to double exactly.
[[gnu::always_inline]] inline Half to_half(double value) {
  const auto bits = std::bit_cast<uint64_t>(value);
  const auto sign = static_cast<uint16_t>(bits >> 48 & 0x8000U);
  const int exponent = static_cast<int>(bits >> 52 & 0x7FF) - 1023;
  const uint64_t fraction = bits & ((uint64_t{1} << 52) - 1);
  if (exponent == 1024 && fraction != 0) return static_cast<Half>(sign | 0x7E00U);
  if (exponent > 15) return static_cast<Half>(sign | 0x7C00U);
  if (exponent < -25) return static_cast<Half>(sign);

  const int dropped = exponent < -14 ? 28 - exponent : 42;
  const uint64_t significand = fraction | uint64_t{1} << 52;
  const uint64_t odd = significand >> dropped & 1;
  const uint64_t rounded = (significand + (uint64_t{1} << (dropped - 1)) - 1 + odd) >> dropped;
  // The leading one, and a carry out of the rounding, both belong in the exponent field.
  const uint64_t biased = exponent < -14 ? 0 : static_cast<uint64_t>(exponent + 14) << 10;
  return static_cast<Half>(sign | (biased + rounded));
}

}  // namespace samebit
