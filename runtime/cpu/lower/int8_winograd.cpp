// 3x3 int8 convolution with a quarter of the multiplications. It is exact, so it is the back end's own
// choice.

#include <cstring>

#include "kernels/winograd_transforms.hpp"
#include "runtime/cpu/lower/int8_conv.hpp"

namespace samebit::cpu {
namespace {

using kernels::Int8Winograd;
using kernels::Winograd;
using Weights [[gnu::vector_size(16)]] = int16_t;

/// 24 times the textbook transform, but for the last position, which has 6.
[[gnu::always_inline]] inline void filter_line(const Weights (&g)[3], Weights (&t)[6]) {
  const Weights near = g[0] + g[2], far = g[0] + 4 * g[2];
  t[0] = 6 * g[0];
  t[1] = -4 * (near + g[1]);
  t[2] = -4 * (near - g[1]);
  t[3] = far + 2 * g[1];
  t[4] = far - 2 * g[1];
  t[5] = 6 * g[2];
}

/// From [tap][pair of terms][channel] to [position][pair of terms][channel]. It has no memory if some number
/// would not fit.
Int8Weights transformed(Int8Weights weights) {
  const std::shared_ptr<std::byte> taps = std::exchange(weights.memory, nullptr);
  if (weights.largest > Int8Winograd::kLargestWeight || weights.largest_sum > Int8Winograd::kLargestSum)
    return weights;
  const int64_t tap_bytes = weights.bytes / 9;
  weights.bytes = tap_bytes * Winograd::kPositions;
  weights.memory = allocate_aligned(weights.bytes);
  for (size_t index = 0; index < weights.panels.size(); ++index) {
    const int64_t begin = weights.panels[index].offset / 9;
    const int64_t length =
        (index + 1 < weights.panels.size() ? weights.panels[index + 1].offset / 9 : tap_bytes) - begin;
    const std::byte* from = taps.get() + 9 * begin;
    std::byte* to = weights.memory.get() + Winograd::kPositions * begin;
    for (int64_t at = 0; at < length; at += sizeof(Weights)) {
      math::in_two_dimensions<Weights, 3, 6, filter_line>(
          [&](int y, int x) {
            Weights tap;
            std::memcpy(&tap, from + (y * 3 + x) * length + at, sizeof tap);
            return tap;
          },
          [&](int y, int x, Weights value) {
            std::memcpy(to + (y * 6 + x) * length + at, &value, sizeof value);
          });
    }
    weights.panels[index].offset = Winograd::kPositions * begin / int64_t{sizeof(float)};
  }
  return weights;
}

bool pays_in_integers(const ConvShape& shape) {
  const auto tiles_along = [](const kernels::Axis& axis) {
    const int64_t block = Winograd::kTile * axis.dilation;
    return axis.output / block * axis.dilation + std::min(axis.output % block, axis.dilation);
  };
  const auto fits = [](const kernels::Axis& axis) { return axis.taps == 3 && axis.stride == 1; };
  if (!fits(shape.y) || !fits(shape.x) || shape.groups != 1 || shape.depth < Int8Winograd::kFewestChannels)
    return false;
  // The tiles must be half full, and enough to repay reading four times the weights.
  const int64_t tiles = tiles_along(shape.y) * tiles_along(shape.x);
  return tiles >= 4 && 8 * tiles <= shape.y.output * shape.x.output;
}

}  // namespace

View lower_int8_winograd(Lowering& lowering, const ConvLayer& layer) {
  const kernels::Kernels& kernels = lowering.kernels();
  const ConvShape& shape = layer.shape;
  if (!kernels.int8_winograd || !pays_in_integers(shape)) return {};
  Int8Filters filters = int8_filters(lowering, shape.y, shape.x);
  filters.joins_columns = false;
  const auto weights = std::static_pointer_cast<const Int8Weights>(lowering.packed_inputs(1, [&] {
    return std::make_shared<Int8Weights>(transformed({filters, *kernels.int8, kernels.lanes}));
  }));
  if (!weights->memory) return {};

  const Tensor padding = Tensor::zeros(DataType::kUint8, {shape.depth});
  for (int64_t c = 0; c < shape.depth; ++c)
    padding.as<uint8_t>()[c] = static_cast<uint8_t>(zero_point_of(filters.data_zero, c));
  const FusedEpilogue::Built built = layer.fused.build();
  const kernels::Conv pairs{
      shape.y,       shape.x, divide_up(shape.depth, 2), weights->panels.data(), padding.as<float>(),
      built.epilogue};
  ConvStep setup(lowering, "int8 winograd", layer.input, layer.fused, Access::kAny);
  const Int8Winograd conv{pairs, tile_winograd(lowering, setup.step, pairs, weights->bytes), shape.depth,
                          reinterpret_cast<const float*>(weights->memory.get()), weights->start.data()};
  setup.step.parts = std::ssize(weights->panels);
  setup.step.run = [conv, weights, built, padding, adds = setup.adds,
                    kernel = kernels.int8_winograd](const Work& work) {
    kernel(conv, conv_images(work, adds), work.rows, work.parts, reinterpret_cast<float*>(work.scratch));
  };
  return setup.finish(lowering,
                      weights->bytes / int64_t{sizeof(float)} / 16 + 16 * (pairs.depth + shape.channels));
}

}  // namespace samebit::cpu
