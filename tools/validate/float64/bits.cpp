// The operators on the bits of integers.
#include "tools/validate/float64/operators.hpp"

namespace samebit::float64 {
namespace {

/// A number in doubt could have any bits.
Arrays on_exact_pairs(const Call& call, const std::function<double(double, double)>& function) {
  return only(combine(call[0], call[1], [&](Number a, Number b) {
    return a.slack + b.slack > 0 ? Number{0, kInfinity} : Number{function(a.value, b.value)};
  }));
}

template <class Operation>
Arrays bit_by_bit(const Call& call) {
  return on_exact_pairs(call, [](double a, double b) {
    return static_cast<double>(Operation()(static_cast<int64_t>(a), static_cast<int64_t>(b)));
  });
}

Arrays bit_shift(const Call& call) {
  const bool is_left = call.word("direction", "") == "LEFT";
  const auto bits = static_cast<double>(8 * size_of(call[0].type));
  const Bounds bounds = bounds_of(call[0].type);
  return on_exact_pairs(call, [&](double x, double shift) {
    const int places = static_cast<int>(shift < 0 || shift > bits ? bits : shift);
    if (!is_left) return std::floor(std::ldexp(x, -places));
    const double kept = std::remainder(std::ldexp(x, places), std::exp2(bits));
    if (kept < bounds.low) return kept + std::exp2(bits);
    return kept == -bounds.low ? bounds.low : kept;
  });
}

Arrays bitwise_not(const Call& call) {
  const Bounds bounds = bounds_of(call[0].type);
  Array y = call[0];
  for (Number& x : y.numbers) x.value = (bounds.low < 0 ? -1 : bounds.high) - x.value;
  return only(std::move(y));
}

}  // namespace

void add_bits(Operators& operators) {
  operators["BitShift"] = bit_shift;
  operators["BitwiseAnd"] = bit_by_bit<std::bit_and<>>;
  operators["BitwiseNot"] = bitwise_not;
  operators["BitwiseOr"] = bit_by_bit<std::bit_or<>>;
  operators["BitwiseXor"] = bit_by_bit<std::bit_xor<>>;
}

}  // namespace samebit::float64
