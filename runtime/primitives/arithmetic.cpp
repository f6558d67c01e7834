#include "runtime/primitives/arithmetic.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "kernels/half.hpp"
#include "kernels/parts.hpp"
#include "kernels/power.hpp"
#include "kernels/simd/scalar.hpp"
#include "kernels/trigonometry.hpp"
#include "runtime/primitives/double_math.hpp"

namespace samebit {
namespace {

using enum Opcode;

/// Every float16 and float32 is a double too, so this never rounds a float.
double to_double(Word word, DataType type) {
  switch (type) {
    case DataType::kFloat16: return to_float(static_cast<Half>(static_cast<uint16_t>(word)));
    case DataType::kFloat32: return from_word<float>(word);
    case DataType::kFloat64: return from_word<double>(word);
    case DataType::kUint64: return static_cast<double>(static_cast<uint64_t>(word));
    default: return static_cast<double>(word);
  }
}

Word saturate(double x, DataType type) {
  const int bits = static_cast<int>(size_of(type)) * 8 - (is_signed(type) ? 1 : 0);
  const auto highest = static_cast<Word>(~uint64_t{0} >> (64 - bits));
  const double limit = 2 * static_cast<double>(uint64_t{1} << (bits - 1));
  if (x >= limit) return highest;
  if (x > 0) return static_cast<Word>(static_cast<uint64_t>(x));
  if (std::isnan(x) || !is_signed(type)) return 0;
  return x <= -limit ? ~highest : static_cast<Word>(x);
}

double transcendental(Opcode opcode, double a, double b) {
  switch (opcode) {
    case kPow: return is_built("pow") ? double_math::pow(a, b) : 0;
    case kExp: return double_math::exp(a);
    case kExpm1: return is_built("expm1") ? double_math::expm1(a) : 0;
    case kLog: return double_math::log(a);
    case kLog1p: return is_built("log1p") ? double_math::log1p(a) : 0;
    case kTanh: return is_built("tanh") ? double_math::tanh(a) : 0;
    case kErf: return is_built("erf") ? double_math::erf(a) : 0;
    case kSigmoid: return double_math::sigmoid(a);
    case kHardSwish: return a * std::clamp(std::fma(a, 1.0 / 6.0, 0.5), 0.0, 1.0);
    case kSin: return is_built("sin") ? double_math::sin(a) : 0;
    case kCos: return is_built("cos") ? double_math::cos(a) : 0;
    case kTan: return is_built("tan") ? double_math::tan(a) : 0;
    case kAsin: return is_built("asin") ? double_math::asin(a) : 0;
    case kAcos: return is_built("acos") ? double_math::acos(a) : 0;
    default: return is_built("atan") ? double_math::atan(a) : 0;
  }
}

float transcendental(Opcode opcode, float a, float b) {
  using kernels::Scalar;
  switch (opcode) {
    case kExp: return math::exp<Scalar>(a);
    case kLog: return math::log<Scalar>(a);
    case kTanh: return is_built("tanh") ? math::tanh<Scalar>(a) : 0;
    case kErf: return is_built("erf") ? math::erf<Scalar>(a) : 0;
    case kSigmoid: return math::sigmoid<Scalar>(a);
    case kHardSwish: return math::hard_swish<Scalar>(a);
    case kExpm1F32: return is_built("expm1_f32") ? math::expm1<Scalar>(a) : 0;
    case kLog1pF32: return is_built("log1p_f32") ? math::log1p<Scalar>(a) : 0;
    case kSinF32:
    case kCosF32:
      return is_built("sin_f32") || is_built("cos_f32") ? math::sine<Scalar>(a, opcode == kCosF32) : 0;
    case kAtanF32: return is_built("atan_f32") ? math::atan<Scalar>(a) : 0;
    case kPowF32: return is_built("pow_f32") ? math::pow<Scalar>(a, b) : 0;
    default: return static_cast<float>(transcendental(opcode, double{a}, double{b}));
  }
}

template <class T>
T floored_remainder(T a, T b) {
  const T rest = std::fmod(a, b);
  if (rest == 0) return std::copysign(rest, b);
  return (rest < 0) == (b < 0) ? rest : rest + b;
}

template <class T>
Word apply_to_floats(Opcode opcode, T a, T b, T c) {
  switch (opcode) {
    case kAdd: return to_word(a + b);
    case kSubtract: return to_word(a - b);
    case kMultiply: return to_word(a * b);
    case kDivide: return to_word(a / b);
    case kFma: return to_word(std::fma(a, b, c));
    case kMin: return a == b ? to_word(a) | to_word(b) : to_word(a < b || std::isnan(a) ? a : b);
    case kMax: return a == b ? to_word(a) & to_word(b) : to_word(a > b || std::isnan(a) ? a : b);
    case kClamp: return to_word(std::min(std::max(a, b), c));
    case kPrelu: return to_word(a < 0 ? a * b : a);
    case kMod: return to_word(floored_remainder(a, b));
    case kFmod: return to_word(std::fmod(a, b));
    case kNegate: return to_word(-a);
    case kAbs: return to_word(std::fabs(a));
    case kSign: return to_word(std::isnan(a) ? a : static_cast<T>((a > 0) - (a < 0)));
    case kFloor: return to_word(std::floor(a));
    case kCeil: return to_word(std::ceil(a));
    case kRound: return to_word(std::rint(a));
    case kSqrt: return to_word(std::sqrt(a));
    case kEqual: return a == b;
    case kLess: return a < b;
    case kLessEqual: return a <= b;
    case kIsNan: return std::isnan(a);
    default: return to_word(transcendental(opcode, a, b));
  }
}

uint64_t power(uint64_t base, uint64_t exponent) {
  uint64_t result = 1;
  for (; exponent != 0; exponent >>= 1, base *= base) {
    if ((exponent & 1) != 0) result *= base;
  }
  return result;
}

/// Works on unsigned numbers, whose overflow wraps, and takes signs into account where they matter.
uint64_t apply_to_integers(Opcode opcode, bool has_sign, uint64_t a, uint64_t b, uint64_t c) {
  const auto less = [&](uint64_t x, uint64_t y) {
    return has_sign ? static_cast<int64_t>(x) < static_cast<int64_t>(y) : x < y;
  };
  const auto negative = [&](uint64_t x) { return less(x, 0); };
  const auto negate_if = [](bool condition, uint64_t x) { return condition ? 0 - x : x; };
  const auto magnitude = [&](uint64_t x) { return negate_if(negative(x), x); };
  switch (opcode) {
    case kAdd: return a + b;
    case kSubtract: return a - b;
    case kMultiply: return a * b;
    case kDivide: return b == 0 ? 0 : negate_if(negative(a) != negative(b), magnitude(a) / magnitude(b));
    case kFma: return a * b + c;
    case kMin: return less(b, a) ? b : a;
    case kMax: return less(a, b) ? b : a;
    case kClamp: return less(c, a) || less(c, b) ? c : less(a, b) ? b : a;
    case kPrelu: return negative(a) ? a * b : a;
    case kMod:
    case kFmod: {
      const uint64_t rest = b == 0 ? 0 : negate_if(negative(a), magnitude(a) % magnitude(b));
      return opcode == kMod && rest != 0 && negative(a) != negative(b) ? rest + b : rest;
    }
    case kPow: return negative(b) && magnitude(a) != 1 ? 0 : power(a, magnitude(b));
    case kNegate: return 0 - a;
    case kAbs: return magnitude(a);
    case kSign: return negate_if(negative(a), a != 0);
    case kEqual: return a == b;
    case kLess: return less(a, b);
    case kLessEqual: return !less(b, a);
    case kAnd: return a & b;
    case kOr: return a | b;
    case kXor: return a ^ b;
    case kNot: return a ^ 1;
    default: return a;  // kFloor, kCeil and kRound.
  }
}

/// Calls `body` with a zero of the integer type that holds the bits of a `type` element.
template <class Body>
void with_storage_type(DataType type, Body body) {
  switch (type) {
    case DataType::kInt8: return body(int8_t{});
    case DataType::kInt16: return body(int16_t{});
    case DataType::kInt32: return body(int32_t{});
    case DataType::kBool:
    case DataType::kUint8: return body(uint8_t{});
    case DataType::kFloat16:
    case DataType::kUint16: return body(uint16_t{});
    case DataType::kFloat32:
    case DataType::kUint32: return body(uint32_t{});
    default: return body(int64_t{});
  }
}

}  // namespace

Word wrap(Word word, DataType type) {
  with_storage_type(type, [&]<class T>(T) { word = Word{static_cast<T>(word)}; });
  return type == DataType::kBool ? word != 0 : word;
}

Word cast(Word word, DataType from, DataType to) {
  if (from == to) return word;
  if (!is_float(from) && is_integer(to)) return wrap(word, to);
  if (!is_float(from) && to == DataType::kFloat32) {
    // By way of double, a large integer would be rounded twice.
    return to_word(is_signed(from) ? static_cast<float>(word)
                                   : static_cast<float>(static_cast<uint64_t>(word)));
  }
  const double x = to_double(word, from);
  switch (to) {
    case DataType::kBool: return x != 0;
    case DataType::kFloat16: return static_cast<uint16_t>(to_half(x));
    case DataType::kFloat32: return to_word(static_cast<float>(x));
    case DataType::kFloat64: return to_word(x);
    default: return saturate(x, to);
  }
}

void load_words(const Tensor& tensor, int64_t first, int64_t stride, int count, Word* words) {
  with_storage_type(tensor.type, [&]<class T>(T element) {
    for (int i = 0; i < count; ++i) {
      std::memcpy(&element, tensor.as<T>() + first + i * stride, sizeof(T));
      words[i] = Word{element};
    }
  });
  if (tensor.type != DataType::kBool) return;
  for (int i = 0; i < count; ++i) words[i] = words[i] != 0;
}

void store_words(const Tensor& tensor, int64_t first, int count, const Word* words) {
  with_storage_type(tensor.type, [&]<class T>(T) {
    for (int i = 0; i < count; ++i) {
      const auto element = static_cast<T>(words[i]);
      std::memcpy(tensor.as<T>() + first + i, &element, sizeof(T));
    }
  });
}

Word load_word(const Tensor& tensor, int64_t index) {
  Word word = 0;
  load_words(tensor, index, 0, 1, &word);
  return word;
}

void store_word(const Tensor& tensor, int64_t index, Word word) { store_words(tensor, index, 1, &word); }

int64_t order_key(Word word, DataType type) {
  if (!is_float(type)) return type == DataType::kUint64 ? word ^ INT64_MIN : word;
  const double x = to_double(word, type);
  if (std::isnan(x)) return INT64_MAX;
  return x < 0 ? -to_word(-x) : to_word(std::fabs(x));
}

Word starting_value(Opcode opcode, DataType type) {
  if (opcode == kAdd) return 0;
  if (opcode == kMultiply) return cast(1, DataType::kInt64, type);
  if (type == DataType::kBool) return opcode == kMin;
  const double infinity = std::numeric_limits<double>::infinity();
  return cast(to_word(opcode == kMin ? infinity : -infinity), DataType::kFloat64, type);
}

void apply(Opcode opcode, DataType type, const Word* a, const Word* b, const Word* c, int count,
           Word* result) {
  if (opcode == kSelect) {
    for (int i = 0; i < count; ++i) result[i] = a[i] != 0 ? b[i] : c[i];
  } else if (is_float(type)) {
    with_float_type(type, [&]<class T>(T) {
      for (int i = 0; i < count; ++i) {
        result[i] = apply_to_floats(opcode, from_word<T>(a[i]), from_word<T>(b[i]), from_word<T>(c[i]));
      }
    });
  } else {
    for (int i = 0; i < count; ++i) {
      result[i] = wrap(static_cast<Word>(apply_to_integers(opcode, is_signed(type), a[i], b[i], c[i])), type);
    }
  }
}

}  // namespace samebit
