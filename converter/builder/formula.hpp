#pragma once

#include <limits>
#include <memory>
#include <optional>
#include <type_traits>

#include "converter/builder/builder.hpp"

namespace samebit::building {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// Element-wise arithmetic on values, with broadcasting. A whole formula becomes one Elementwise layer, at
/// the moment that it is converted to a Ref. A number in it takes the type of what it is combined with; an
/// infinity becomes an integer type's limit.
class Formula {
 public:
  Formula(Ref value);
  template <class Number>
  requires std::is_arithmetic_v<Number> Formula(Number number)
      : Formula(static_cast<double>(number), std::nullopt) {}
  Formula(double number, std::optional<DataType> type);
  /// `result` is needed for kCast only.
  Formula(Opcode opcode, std::vector<Formula> arguments, std::optional<DataType> result = std::nullopt);

  operator Ref() const;
  /// Fails for a bare number.
  DataType type() const;
  /// The number, if the formula is nothing else.
  std::optional<double> number() const;

 private:
  struct Term;
  class Compiler;

  std::shared_ptr<const Term> term_;
};

/// A constant of rank 0.
Ref scalar(Builder& builder, DataType type, double number);
/// The element of a constant that has exactly one.
std::optional<double> constant_number(Ref value);

Formula operator+(const Formula& a, const Formula& b);
Formula operator-(const Formula& a, const Formula& b);
Formula operator*(const Formula& a, const Formula& b);
Formula operator/(const Formula& a, const Formula& b);
Formula operator<(const Formula& a, const Formula& b);
Formula operator<=(const Formula& a, const Formula& b);
Formula equal(const Formula& a, const Formula& b);
Formula maximum(const Formula& a, const Formula& b);
Formula fma(const Formula& a, const Formula& b, const Formula& c);
Formula clamp(const Formula& x, const Formula& low, const Formula& high);
Formula select(const Formula& condition, const Formula& a, const Formula& b);
Formula unary(Opcode opcode, const Formula& x);
Formula abs(const Formula& x);
Formula sqrt(const Formula& x);
/// Small exponents become multiplications, divisions and square roots.
Formula power(const Formula& x, double exponent);
/// `x` itself if it has the type already.
Formula cast(const Formula& x, DataType type);
/// An integer as float64, for the operations that only floats have. A float as it is.
Formula as_float(const Formula& x);

}  // namespace samebit::building
