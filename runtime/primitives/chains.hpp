#pragma once

#include <algorithm>
#include <cmath>
#include <utility>

#include "runtime/primitives/precision.hpp"
#include "runtime/primitives/rules.hpp"

/// The dot products of one row of outputs, side by side. A reference says where a block would start, adds
/// each term in order, ends the last block, and adds the bias.
namespace samebit::rules {

/// One unbroken chain for each output.
template <class T>
struct Chains {
  T* sums;

  Chains(T* row, int64_t width, const Call& /*call*/) : sums(row) { std::fill_n(sums, width, T{0}); }
  void add(int64_t output, T a, T b) const { sums[output] = std::fma(a, b, sums[output]); }
  void end_block() const {}
  void add_bias(int64_t output, T bias) const { sums[output] += bias; }
};

/// fp16-math: an fp16 chain for each block, and the blocks added in float32 or in fp16.
struct HalfChains {
  float* sums;
  float* blocks;
  int64_t width;
  bool half_totals;

  HalfChains(float* row, int64_t outputs, const Call& call)
      : sums(row),
        blocks(reinterpret_cast<float*>(call.scratch)),
        width(outputs),
        half_totals(call.summation.half_totals) {
    std::fill_n(sums, width, 0.0F);
    std::fill_n(blocks, width, 0.0F);
  }
  void add(int64_t output, float a, float b) const { blocks[output] = half_fma(a, b, blocks[output]); }
  void end_block() const {
    for (int64_t output = 0; output < width; ++output) add_bias(output, std::exchange(blocks[output], 0.0F));
  }
  void add_bias(int64_t output, float bias) const {
    sums[output] = half_totals ? round_to_half(sums[output] + bias) : sums[output] + bias;
  }

  static bool applies(const Call& call) {
    return call.summation.block > 0 && call.outputs[0].type == DataType::kFloat32;
  }
  static int64_t scratch(const Call& call) {
    const Shape& shape = call.outputs[0].shape;
    return shape[shape.rank() - 1] * int64_t{sizeof(float)};
  }
};

}  // namespace samebit::rules
