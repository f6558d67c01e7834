#pragma once

#include "kernels/copy/convert.hpp"
#include "kernels/float/half_math.hpp"
#include "kernels/power.hpp"
#include "kernels/trigonometry.hpp"

/// Runs an expression one operation at a time over blocks that stay in L1.
namespace samebit::kernels {

/// The result of an operation over the current block.
struct Register {
  const void* data;
  int64_t mask;          ///< 0 where one turn of a loop serves the whole block, and else -1.
  bool is_half = false;  ///< Only for `apply_converting`.
};

/// kIsCommon spends the code for several vectors in each turn.
template <class S, bool kIsCommon = false, class Function>
SAMEBIT_INLINE void map_block(typename S::Element* to, Register a, Register b, Register c, int64_t count,
                              const Function& function) {
  const auto at = [](Register from, int64_t i) SAMEBIT_INLINE_LAMBDA {
    return static_cast<const typename S::Element*>(from.data) + (i & from.mask);
  };
  // Loads that `function` ignores are dropped by the compiler.
  constexpr int kVectors = kIsCommon ? kVectorsPerTurn<S> : 1;
  int64_t done = 0;
  for (; kVectors > 1 && done + kVectors * S::kLanes <= count; done = opaque(done + kVectors * S::kLanes)) {
    const auto *x = at(a, done), *y = at(b, done), *z = at(c, done);
    map_vectors<S>(to + done, kVectors * S::kLanes, [&](int64_t i, auto) SAMEBIT_INLINE_LAMBDA {
      return function(S::load(x + i), S::load(y + i), S::load(z + i));
    });
  }
  for_each_vector<S>(count - done, [&](int64_t rest, auto lanes) SAMEBIT_INLINE_LAMBDA {
    const int64_t i = done + rest;
    lanes.store(to + i, function(lanes.load(at(a, i)), lanes.load(at(b, i)), lanes.load(at(c, i))));
  });
}

/// What a Register with a mask of 0 points to.
template <class S>
SAMEBIT_INLINE void fill_turn(typename S::Element* block, typename S::V value) {
  fill_floats<S>(block, value, kVectorsPerTurn<S> * S::kLanes);
}

/// Out of line, so that whole and partial vectors share it.
template <class S, class Function>
[[gnu::noinline]] typename S::V on_both_halves(typename S::V x, Function function) {
  return S::narrow(function(S::widen(x, 0)), function(S::widen(x, 1)));
}

template <class S, class Function>
SAMEBIT_INLINE typename S::V in_float32(typename S::V x, const Function& function) {
  if constexpr (HalfMath<S>) {
    return on_both_halves<S>(x, function);
  } else {
    return function(x);
  }
}

/// The rarer functions are compiled once, for whole float32 vectors, to keep the library small.
template <class S>
[[gnu::noinline]] typename S::V rare_function(Opcode opcode, typename S::V x, typename S::V y) {
  using V = typename S::V;
  switch (opcode) {
    case Opcode::kSign:
      return S::select(S::is_nan(x), x,
                       S::select(x == V(0.0F), V(0.0F), math::detail::with_sign_of<S>(V(1.0F), x)));
    case Opcode::kLog: return is_built("log") ? math::log<S>(x) : x;
    case Opcode::kExpm1F32: return is_built("expm1_f32") ? math::expm1<S>(x) : x;
    case Opcode::kLog1pF32: return is_built("log1p_f32") ? math::log1p<S>(x) : x;
    case Opcode::kAtanF32: return is_built("atan_f32") ? math::atan<S>(x) : x;
    case Opcode::kPowF32: return is_built("pow_f32") ? math::pow<S>(x, y) : x;
    default:
      return is_built("sin_f32") || is_built("cos_f32") ? math::sine<S>(x, opcode == Opcode::kCosF32) : x;
  }
}

/// Keep `has_kernel` in step with this.
template <class S>
void apply_operation(Opcode opcode, typename S::Element* to, Register a, Register b, Register c,
                     int64_t count) {
  using V = typename S::V;
  const V zero(0.0F);
  const V one(1.0F);
#define SAMEBIT_CASE(name, result)                                                             \
  case Opcode::name:                                                                           \
    if constexpr (works_on_bools(Opcode::name) && !is_built("typed")) return;                  \
    return map_block<S, (Opcode::name <= Opcode::kPrelu || Opcode::name == Opcode::kSigmoid)>( \
        to, a, b, c, count,                                                                    \
        [&](V x, [[maybe_unused]] V y, [[maybe_unused]] V z) SAMEBIT_INLINE_LAMBDA { return result; })

#define SAMEBIT_FUNCTION(name, function)                                                               \
  SAMEBIT_CASE(name, !is_built(#function) ? x : in_float32<S>(x, [](auto wide) SAMEBIT_INLINE_LAMBDA { \
                 return math::function<WideOf<S>>(wide);                                               \
               }))
  switch (opcode) {
    SAMEBIT_CASE(kCast, x);
    SAMEBIT_CASE(kAdd, x + y);
    SAMEBIT_CASE(kSubtract, x - y);
    SAMEBIT_CASE(kMultiply, x * y);
    SAMEBIT_CASE(kDivide, x / y);
    SAMEBIT_CASE(kFma, S::fma(x, y, z));
    SAMEBIT_CASE(kMin, S::minimum(x, y));
    SAMEBIT_CASE(kMax, S::maximum(x, y));
    SAMEBIT_CASE(kClamp, S::at_most(S::at_least(x, y), z));
    SAMEBIT_CASE(kPrelu, S::select(x < zero, x * y, x));
    SAMEBIT_CASE(kNegate, S::negate(x));
    SAMEBIT_CASE(kAbs, S::abs(x));
    SAMEBIT_CASE(kFloor, S::floor(x));
    SAMEBIT_CASE(kCeil, S::ceil(x));
    SAMEBIT_CASE(kRound, S::round(x));
    SAMEBIT_CASE(kSqrt, S::sqrt(x));
    SAMEBIT_FUNCTION(kExp, exp);
    SAMEBIT_FUNCTION(kTanh, tanh);
    SAMEBIT_FUNCTION(kErf, erf);
    SAMEBIT_FUNCTION(kSigmoid, sigmoid);
    SAMEBIT_FUNCTION(kHardSwish, hard_swish);
    SAMEBIT_CASE(kEqual, S::select(x == y, one, zero));
    SAMEBIT_CASE(kLess, S::select(x < y, one, zero));
    SAMEBIT_CASE(kLessEqual, S::select(x <= y, one, zero));
    SAMEBIT_CASE(kIsNan, S::select(S::is_nan(x), one, zero));
    SAMEBIT_CASE(kAnd, x * y);
    SAMEBIT_CASE(kOr, S::at_least(x, y));
    SAMEBIT_CASE(kXor, S::abs(x - y));
    SAMEBIT_CASE(kNot, one - x);
    SAMEBIT_CASE(kSelect, S::select(x == zero, z, y));
    default:
      return map_block<S>(to, a, b, c, count, [&](V x, V y, V) SAMEBIT_INLINE_LAMBDA {
        if constexpr (HalfMath<S>) {
          return S::narrow(rare_function<WideOf<S>>(opcode, S::widen(x, 0), S::widen(y, 0)),
                           rare_function<WideOf<S>>(opcode, S::widen(x, 1), S::widen(y, 1)));
        } else {
          return rare_function<S>(opcode, x, y);
        }
      });
  }
#undef SAMEBIT_FUNCTION
#undef SAMEBIT_CASE
}

/// With the bits of fp16 arithmetic. float32 has over twice its precision, so only a multiply-add can tell
/// two roundings from one.
template <class S>
void apply_rounded(const Program& program, Opcode opcode, typename S::Element* to, Register a, Register b,
                   Register c, int64_t count) {
  using H = std::conditional_t<HalfMath<S>, S, Emulated<S>>;
  const auto map = [&](const auto& function)
                       SAMEBIT_INLINE_LAMBDA { map_block<S>(to, a, b, c, count, function); };
  if (program.math == ExpressionMath::kHalf && opcode == Opcode::kSigmoid) {
    map([](auto x, auto, auto) SAMEBIT_INLINE_LAMBDA { return math::half_sigmoid<H>(x); });
  } else if (program.math == ExpressionMath::kHalf && opcode == Opcode::kHardSwish) {
    map([](auto x, auto, auto) SAMEBIT_INLINE_LAMBDA { return math::half_hard_swish<H>(x); });
  } else if constexpr (HalfMath<S>) {
    apply_operation<S>(opcode, to, a, b, c, count);
  } else if (opcode == Opcode::kFma) {
    map([](auto x, auto y, auto z) SAMEBIT_INLINE_LAMBDA { return H::fma(x, y, z); });
  } else {
    apply_operation<S>(opcode, to, a, b, c, count);
    round_floats<S>(to, to, count);
  }
}

/// Whether the program is so cheap that a sweep to widen or to narrow would cost as much again.
SAMEBIT_INLINE bool is_light(const Program& program) {
  return std::all_of(program.operations, program.operations + program.count,
                     [](const Operation& operation) SAMEBIT_INLINE_LAMBDA {
                       const Opcode opcode = operation.opcode;
                       return opcode == Opcode::kInput || opcode == Opcode::kConstant ||
                              opcode == Opcode::kAdd || opcode == Opcode::kMultiply ||
                              opcode == Opcode::kFma || opcode == Opcode::kClamp || opcode == Opcode::kPrelu;
                     });
}

/// Puts function(a, b, c) in kVectors vectors from element `i` on, which share the branches on the formats.
template <class S, int kVectors>
SAMEBIT_INLINE void map_converting(void* to, Format format, Register a, Register b, Register c, int64_t i,
                                   auto lanes, const auto& function) {
  using Vectors = Tile<S, 1, kVectors>;
  const auto get = [&](const Register& from) SAMEBIT_INLINE_LAMBDA {
    Vectors result;
    result.clear();
    if (from.is_half) {
      result.update([&](auto, int, int v) SAMEBIT_INLINE_LAMBDA {
        return lanes.load(static_cast<const Half*>(from.data) + i + v * S::kLanes);
      });
    } else {
      result.update([&](auto, int, int v) SAMEBIT_INLINE_LAMBDA {
        return lanes.load(static_cast<const float*>(from.data) + ((i + v * S::kLanes) & from.mask));
      });
    }
    return result;
  };
  Vectors x = get(a);
  const Vectors y = get(b);
  const Vectors z = get(c);
  x.update([&](auto first, int, int v)
               SAMEBIT_INLINE_LAMBDA { return function(first, y.sums[0][v], z.sums[0][v]); });
  const auto put = [&](auto* output) SAMEBIT_INLINE_LAMBDA {
    SAMEBIT_UNROLL
    for (int v = 0; v < kVectors; ++v) lanes.store(output + i + v * S::kLanes, x.sums[0][v]);
  };
  switch (format) {
    case Format::kHalf: return put(static_cast<Half*>(to));
    case Format::kRounded:
      x.update([](auto value, int, int) SAMEBIT_INLINE_LAMBDA { return S::round_to_half(value); });
      break;
    case Format::kFloat:
    case Format::kUint8:
    case Format::kInt8: break;
  }
  put(static_cast<float*>(to));
}

/// An operation of a light program, which converts in registers.
template <class S>
void apply_converting(Opcode opcode, void* to, Format format, Register a, Register b, Register c,
                      int64_t count) {
  using V = typename S::V;
  const auto map = [&](const auto& function) SAMEBIT_INLINE_LAMBDA {
    int64_t done = 0;
    if constexpr (S::kLanes > 1) {
      for (constexpr int kVectors = 4; done + kVectors * S::kLanes <= count; done += kVectors * S::kLanes)
        map_converting<S, kVectors>(to, format, a, b, c, done, Whole<S>{}, function);
    }
    for_each_vector<S>(count - done, [&](int64_t i, auto lanes) SAMEBIT_INLINE_LAMBDA {
      map_converting<S, 1>(to, format, a, b, c, done + i, lanes, function);
    });
  };
  switch (opcode) {
    case Opcode::kAdd: return map([](V x, V y, V) SAMEBIT_INLINE_LAMBDA { return x + y; });
    case Opcode::kMultiply: return map([](V x, V y, V) SAMEBIT_INLINE_LAMBDA { return x * y; });
    case Opcode::kFma: return map([](V x, V y, V z) SAMEBIT_INLINE_LAMBDA { return S::fma(x, y, z); });
    case Opcode::kPrelu:
      return map([](V x, V y, V) SAMEBIT_INLINE_LAMBDA { return S::select(x < V(0.0F), x * y, x); });
    default: return map([](V x, V y, V z) SAMEBIT_INLINE_LAMBDA { return S::at_most(S::at_least(x, y), z); });
  }
}

template <class S>
void elementwise(const Program& program, const Line& output, const Line* inputs, int64_t pixels,
                 int64_t channels, float* scratch) {
  using Element = typename S::Element;
  // A block is whole pixels, and whole vectors if it can be; or else a piece of one pixel.
  const int64_t block_channels = std::min(channels, Program::kBlock);
  int64_t block_pixels = Program::kBlock / block_channels;
  if (block_pixels > S::kLanes) block_pixels -= block_pixels % S::kLanes;
  const auto holds_lanes = [](const Line& line) { return bytes_of(line.format) == sizeof(Element); };
  const bool rounds = program.math != ExpressionMath::kFloat32;
  // A program that reads bytes has a cast, and so is not light.
  const bool converts = kHasHalves && !HalfMath<S> && !rounds && output.format != Format::kFloat &&
                        !is_byte(output.format) && is_light(program);
  const auto is_like_block = [&](const Line& line) {
    return (converts || holds_lanes(line)) && line.channel_stride == 1 &&
           (block_pixels == 1 || line.pixel_stride == channels);
  };

  Register registers[Program::kMaxOperations];
  for (int64_t p = 0; p < pixels; p += block_pixels) {
    const int64_t height = std::min(block_pixels, pixels - p);
    for (int64_t c = 0; c < channels; c += block_channels) {
      const int64_t width = std::min(block_channels, channels - c);
      const bool first_block = p == 0 && c == 0;
      for (int i = 0; i < program.count; ++i) {
        const Operation& operation = program.operations[i];
        auto* block = reinterpret_cast<Element*>(scratch + i * Program::kBlock);
        registers[i] = {block, -1};
        if (operation.opcode == Opcode::kConstant) {
          if (first_block) fill_turn<S>(block, typename S::V(operation.constant));
          registers[i].mask = 0;
        } else if (operation.opcode == Opcode::kInput) {
          const Line from = inputs[operation.a].moved(p, c);
          if (is_like_block(from)) {
            registers[i] = {from.data, -1, !holds_lanes(from)};
          } else if (holds_lanes(from) && from.channel_stride == 0 &&
                     (from.pixel_stride == 0 || height == 1)) {
            fill_turn<S>(block, typename S::V(*static_cast<const Element*>(from.data)));
            registers[i].mask = 0;
          } else if (first_block || from.pixel_stride != 0 || width != channels) {
            // Otherwise every block holds the same whole pixels, and the first copy still serves.
            convert<WideOf<S>>({block, width, 1, kFormatOf<S>}, from, height, width);
          }
        } else if (operation.opcode == Opcode::kCast && i + 1 < program.count) {
          registers[i] = registers[operation.a];
        } else {
          const bool last = i + 1 == program.count;
          const Line to = output.moved(p, c);
          const bool in_place = last && is_like_block(to);
          if (converts) {
            apply_converting<WideOf<S>>(operation.opcode, in_place ? to.data : block,
                                        in_place ? to.format : Format::kFloat, registers[operation.a],
                                        registers[operation.b], registers[operation.c], height * width);
            if (in_place) continue;
          } else {
            Element* results = in_place ? static_cast<Element*>(to.data) : block;
            const Register x = registers[operation.a], y = registers[operation.b], z = registers[operation.c];
            rounds ? apply_rounded<S>(program, operation.opcode, results, x, y, z, height * width)
                   : apply_operation<S>(operation.opcode, results, x, y, z, height * width);
          }
          if (last && (!in_place || to.format == Format::kRounded))
            convert<WideOf<S>>(to, {in_place ? to.data : block, width, 1, kFormatOf<S>}, height, width);
        }
      }
    }
  }
}

}  // namespace samebit::kernels
