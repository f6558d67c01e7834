#include "runtime/primitives/winograd.hpp"

#include <array>

#include "kernels/simd/scalar.hpp"
#include "kernels/winograd_transforms.hpp"

namespace samebit {
namespace {

using kernels::Scalar;
using Positions = std::array<std::array<float, 6>, 6>;

/// Along an axis, outputs that are one dilation apart form tiles of four, starting from output 0.
bool starts_tile(int64_t output, int64_t dilation) { return output / dilation % 4 == 0; }

void transform_inputs(const Window& window, const float* plane, int64_t top, int64_t left,
                      Positions& positions) {
  math::transform_input_tile<Scalar>(
      [&](int y, int x) {
        const int64_t row = top + y * window.dilation[0] - window.pad_begin[0];
        const int64_t column = left + x * window.dilation[1] - window.pad_begin[1];
        const bool inside = row >= 0 && row < window.input[0] && column >= 0 && column < window.input[1];
        return inside ? plane[row * window.input[1] + column] : 0.0F;
      },
      [&](int y, int x, float value) { positions[y][x] = value; });
}

/// At each position, one chain over the input channels; then the output transform, and the bias last.
void compute_tile(const Window& window, std::span<const Positions> inputs, const Positions* filters,
                  float bias, int64_t top, int64_t left, float* plane) {
  Positions sums{};
  for (size_t channel = 0; channel < inputs.size(); ++channel) {
    for (int y = 0; y < 6; ++y) {
      for (int x = 0; x < 6; ++x)
        sums[y][x] = Scalar::fma(inputs[channel][y][x], filters[channel][y][x], sums[y][x]);
    }
  }
  math::transform_output_tile<Scalar>([&](int y, int x) { return sums[y][x]; },
                                      [&](int y, int x, float value) {
                                        const int64_t row = top + y * window.dilation[0];
                                        const int64_t column = left + x * window.dilation[1];
                                        if (row >= window.output[0] || column >= window.output[1]) return;
                                        plane[row * window.output[1] + column] = value + (bias + 0.0F);
                                      });
}

}  // namespace

bool allows_winograd(const op::Conv& conv, const Shape& weights) {
  return weights.rank() == 4 && weights[2] == 3 && weights[3] == 3 && conv.groups == 1 &&
         conv.strides == std::vector<int64_t>{1, 1};
}

int64_t winograd_scratch_bytes(const Shape& weights) {
  return checked_multiply(checked_multiply(weights[0] + 1, weights[1]), sizeof(Positions));
}

void run_winograd(const Window& window, const Tensor& x, const Tensor& weights, const Tensor& bias,
                  const Tensor& y, std::byte* scratch) {
  const int64_t channels = weights.shape[1];
  const std::span inputs(reinterpret_cast<Positions*>(scratch), channels);
  Positions* filters = inputs.data() + channels;
  for (int64_t i = 0; i < weights.shape[0] * channels; ++i) {
    math::transform_filter<Scalar>(
        [&](int row, int column) { return weights.as<float>()[(i * 3 + row) * 3 + column]; },
        [&](int row, int column, float value) { filters[i][row][column] = value; });
  }

  for (int64_t n = 0; n < y.shape[0]; ++n) {
    for (int64_t pixel = 0; pixel < window.output.count(); ++pixel) {
      const int64_t top = pixel / window.output[1];
      const int64_t left = pixel % window.output[1];
      if (!starts_tile(top, window.dilation[0]) || !starts_tile(left, window.dilation[1])) continue;
      for (int64_t c = 0; c < channels; ++c) {
        transform_inputs(window, x.as<float>() + (n * channels + c) * window.input.count(), top, left,
                         inputs[c]);
      }
      for (int64_t m = 0; m < y.shape[1]; ++m) {
        compute_tile(window, inputs, filters + m * channels, bias ? bias.as<float>()[m] : 0.0F, top, left,
                     y.as<float>() + (n * y.shape[1] + m) * window.output.count());
      }
    }
  }
}

}  // namespace samebit
