#pragma once

#include "kernels/copy.hpp"
#include "kernels/math.hpp"

/// Runs an expression one operation at a time over blocks that stay in L1.
namespace samebit::kernels {

/// The result of an operation over the current block.
struct Register {
  const float* data;
  int64_t mask;  ///< 0 where one vector serves the whole block, and else -1.
};

template <class S, class Function>
SAMEBIT_INLINE void map_block(float* to, Register a, Register b, Register c, int64_t count,
                              const Function& function) {
  // Loads that `function` ignores are dropped by the compiler.
  for_each_vector<S>(count, [&](int64_t i, auto lanes) SAMEBIT_INLINE_LAMBDA {
    lanes.store(to + i, function(lanes.load(a.data + (i & a.mask)), lanes.load(b.data + (i & b.mask)),
                                 lanes.load(c.data + (i & c.mask))));
  });
}

/// Keep `has_kernel` in step with this.
template <class S>
void apply_operation(Opcode opcode, float* to, Register a, Register b, Register c, int64_t count) {
  using V = typename S::V;
  const V zero(0.0F);
  const V one(1.0F);
#define SAMEBIT_CASE(name, result)                                           \
  case Opcode::name:                                                         \
    return map_block<S>(to, a, b, c, count,                                  \
                        [&](V x, [[maybe_unused]] V y, [[maybe_unused]] V z) \
                            SAMEBIT_INLINE_LAMBDA { return result; })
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
    SAMEBIT_CASE(kExp, math::exp<S>(x));
    SAMEBIT_CASE(kLog, math::log<S>(x));
    SAMEBIT_CASE(kTanh, math::tanh<S>(x));
    SAMEBIT_CASE(kErf, math::erf<S>(x));
    SAMEBIT_CASE(kSigmoid, math::sigmoid<S>(x));
    SAMEBIT_CASE(kHardSwish, math::hard_swish<S>(x));
    SAMEBIT_CASE(kEqual, S::select(x == y, one, zero));
    SAMEBIT_CASE(kLess, S::select(x < y, one, zero));
    SAMEBIT_CASE(kLessEqual, S::select(x <= y, one, zero));
    SAMEBIT_CASE(kIsNan, S::select(S::is_nan(x), one, zero));
    SAMEBIT_CASE(kAnd, x * y);
    SAMEBIT_CASE(kOr, S::at_least(x, y));
    SAMEBIT_CASE(kXor, S::abs(x - y));
    SAMEBIT_CASE(kNot, one - x);
    SAMEBIT_CASE(kSelect, S::select(x == zero, z, y));
    default: return;
  }
#undef SAMEBIT_CASE
}

template <class S>
void elementwise(const Program& program, Pixels output, const Pixels* inputs, int64_t pixels,
                 int64_t channels, float* scratch) {
  // A block is whole pixels, and whole vectors if it can be; or else a piece of one pixel.
  const int64_t block_channels = std::min(channels, Program::kBlock);
  int64_t block_pixels = Program::kBlock / block_channels;
  if (block_pixels > S::kLanes) block_pixels -= block_pixels % S::kLanes;
  const auto is_contiguous = [&](const Pixels& line) {
    return line.channel_stride == 1 && (block_pixels == 1 || line.pixel_stride == channels);
  };

  Register registers[Program::kMaxOperations];
  for (int64_t p = 0; p < pixels; p += block_pixels) {
    const int64_t height = std::min(block_pixels, pixels - p);
    for (int64_t c = 0; c < channels; c += block_channels) {
      const int64_t width = std::min(block_channels, channels - c);
      const bool first_block = p == 0 && c == 0;
      for (int i = 0; i < program.count; ++i) {
        const Operation& operation = program.operations[i];
        float* block = scratch + i * Program::kBlock;
        registers[i] = {block, -1};
        if (operation.opcode == Opcode::kConstant) {
          if (first_block) S::store(block, typename S::V(operation.constant));
          registers[i].mask = 0;
        } else if (operation.opcode == Opcode::kInput) {
          const Pixels from = advance(inputs[operation.a], p, c);
          if (is_contiguous(from)) {
            registers[i].data = from.data;
          } else if (from.channel_stride == 0 && (from.pixel_stride == 0 || height == 1)) {
            S::store(block, typename S::V(*from.data));
            registers[i].mask = 0;
          } else if (first_block || from.pixel_stride != 0 || width != channels) {
            // Otherwise every block holds the same whole pixels, and the first copy still serves.
            copy<S>({block, width, 1}, from, height, width);
          }
        } else {
          const bool last = i + 1 == program.count;
          const Pixels to = advance(output, p, c);
          apply_operation<S>(operation.opcode, last && is_contiguous(to) ? to.data : block,
                             registers[operation.a], registers[operation.b], registers[operation.c],
                             height * width);
          if (last && !is_contiguous(to)) copy<S>(to, {block, width, 1}, height, width);
        }
      }
    }
  }
}

}  // namespace samebit::kernels
