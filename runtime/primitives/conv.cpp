#include <algorithm>
#include <cmath>

#include "runtime/primitives/arithmetic.hpp"
#include "runtime/primitives/chains.hpp"
#include "runtime/primitives/geometry.hpp"
#include "runtime/primitives/strided.hpp"
#include "runtime/primitives/winograd.hpp"

namespace samebit::rules {
namespace {

int64_t times(int64_t a, int64_t b) {
  return a == kDynamic || b == kDynamic ? kDynamic : checked_multiply(a, b);
}

void require_groups(int64_t channels, int64_t groups) {
  require(groups >= 1 && (channels == kDynamic || channels % groups == 0), channels,
          " channels do not divide into ", groups, " groups");
}

/// What the three convolutions share.
template <class Op>
TensorType infer_convolution(const Op& conv, const Inputs& in, size_t bias) {
  constexpr bool kTransposed = std::is_same_v<Op, op::ConvTranspose>;
  const DataType type = in.float_type();
  const int rank = window_rank(conv.strides);
  const Shape x = in.shape(0, rank, "the input");
  const Shape weights = in.shape(1, rank, "the weights");
  in.require_type(1, type, "the weights");
  require_groups(weights[0], conv.groups);
  const int64_t grouped = times(weights[1], conv.groups);
  const int64_t channels = kTransposed ? weights[0] : grouped;
  const int64_t filters = kTransposed ? grouped : weights[0];
  require(compatible(x[1], channels), "the input has ", x[1], " channels, but the weights need ", channels);
  in.require_like(bias, type, {filters}, "the bias");
  return {type, join({x[0], filters}, window_of(conv, x, weights).output)};
}

/// The outputs on one axis that a tap contributes to, and the inputs that they read.
struct Sweep {
  int64_t output, output_step, input, input_step;
};

/// Starts at the first output from `from` on that has this tap.
Sweep sweep(const Window& window, bool transposed, int axis, int64_t tap, int64_t from) {
  const int64_t shift = tap * window.dilation[axis] - window.pad_begin[axis];
  const int64_t stride = window.stride[axis];
  if (!transposed) return {from, 1, from * stride + shift, stride};
  const int64_t output = from + modulo(shift - from, stride);
  return {output, stride, (output - shift) / stride, 1};
}

/// The input channels and the weights that make one output channel.
template <class T>
struct Filter {
  const T* input;
  const T* weights;
  int64_t channels, input_stride, weight_stride;
};

/// Runs the chains of one row of outputs side by side.
template <class T, class Row>
void convolve_row(const Window& window, bool transposed, const Filter<T>& filter, const Shape& row,
                  const ConvBlocks& blocks, const Row& chains) {
  const int last = row.rank();
  const int64_t width = window.input[last];
  const T* weights = filter.weights;
  Shape tap = Shape::filled(last + 1, 0);
  do {
    const T* tap_weights = weights++;
    bool used = true;
    bool inside = true;
    int64_t input_row = 0;
    for (int axis = 0; axis < last; ++axis) {
      const Sweep at = sweep(window, transposed, axis, tap[axis], row[axis]);
      used = used && at.output == row[axis];
      inside = inside && at.input >= 0 && at.input < window.input[axis];
      input_row = inside ? input_row * window.input[axis] + at.input : 0;
    }
    if (!used) continue;
    const Sweep along = sweep(window, transposed, last, tap[last], 0);
    for (int64_t channel = 0; channel < filter.channels; ++channel) {
      if (blocks.starts_at(tap_weights - filter.weights, channel)) chains.end_block();
      const T* x = filter.input + channel * filter.input_stride + input_row * width;
      const T weight = tap_weights[channel * filter.weight_stride];
      for (int64_t o = along.output, i = along.input; o < window.output[last];
           o += along.output_step, i += along.input_step) {
        chains.add(o, inside && i >= 0 && i < width ? x[i] : T{0}, weight);
      }
    }
  } while (next_index(tap, window.kernel));
  chains.end_block();
}

/// Never -0, so that no result is.
template <class T>
T bias_of(const Tensor& bias, int64_t channel) {
  return bias ? bias.as<T>()[channel] + T{0} : T{0};
}

template <class T, class Row>
void convolve(const Window& window, bool transposed, int64_t groups, const Call& call) {
  const Tensor& x = call.inputs[0];
  const Tensor& y = call.outputs[0];
  const int last = window.output.rank() - 1;
  const Shape rows = window.output.part(0, last);
  const int64_t width = window.output[last];
  const int64_t plane = window.input.count();
  const int64_t taps = window.kernel.count();
  const int64_t channels = x.shape[1] / groups;
  const int64_t filters = y.shape[1] / groups;
  const ConvBlocks blocks =
      ConvBlocks::of(std::max(call.summation.block, 1), window.kernel[last], channels, transposed);
  T* sums = y.as<T>();
  for (int64_t n = 0; n < y.shape[0]; ++n) {
    for (int64_t m = 0; m < y.shape[1]; ++m) {
      const int64_t group = m / filters;
      const int64_t first = transposed ? group * channels * filters + m % filters : m * channels;
      const Filter<T> filter = {x.as<T>() + (n * groups + group) * channels * plane,
                                call.inputs[1].as<T>() + (channels > 0 ? first * taps : 0), channels, plane,
                                transposed ? filters * taps : taps};
      const T bias = bias_of<T>(call.optional(2), m);
      Shape row = Shape::filled(last, 0);
      do {
        const Row chains(sums, width, call);
        if (channels > 0) convolve_row(window, transposed, filter, row, blocks, chains);
        for (int64_t o = 0; o < width; ++o) chains.add_bias(o, bias);
        sums += width;
      } while (next_index(row, rows));
    }
  }
}

/// Bilinear interpolation in a plane that has zeros all around it.
template <class T>
T sample(const T* plane, int64_t height, int64_t width, T y, T x) {
  if (!(y > -1 && y < static_cast<T>(height) && x > -1 && x < static_cast<T>(width))) return 0;
  const T top = std::floor(y);
  const T left = std::floor(x);
  const auto along_row = [&](int64_t row) {
    const auto at = [&](int64_t column) {
      return row >= 0 && row < height && column >= 0 && column < width ? plane[row * width + column] : T{0};
    };
    const auto column = static_cast<int64_t>(left);
    return std::fma(at(column + 1), x - left, at(column) * (1 - (x - left)));
  };
  const auto row = static_cast<int64_t>(top);
  return std::fma(along_row(row + 1), y - top, along_row(row) * (1 - (y - top)));
}

/// Sets patch[channel][tap] to the displaced and masked samples of one output position.
template <class T>
void sample_patch(const op::DeformConv& conv, const Window& window, const Call& call, int64_t n,
                  int64_t position, T* patch) {
  const Tensor& x = call.inputs[0];
  const Tensor& mask = call.optional(4);
  const int64_t taps = window.kernel.count();
  const int64_t positions = window.output.count();
  const int64_t plane = window.input.count();
  for (int64_t channel = 0; channel < x.shape[1]; ++channel) {
    const int64_t group = n * conv.offset_groups + channel / (x.shape[1] / conv.offset_groups);
    for (int64_t tap = 0; tap < taps; ++tap) {
      const T* offset = call.inputs[2].as<T>() + (group * taps + tap) * 2 * positions + position;
      const int64_t row = sweep(window, false, 0, tap / window.kernel[1], position / window.output[1]).input;
      const int64_t column =
          sweep(window, false, 1, tap % window.kernel[1], position % window.output[1]).input;
      const T value = sample(x.as<T>() + (n * x.shape[1] + channel) * plane, window.input[0], window.input[1],
                             static_cast<T>(row) + offset[0], static_cast<T>(column) + offset[positions]);
      *patch++ = mask ? value * mask.as<T>()[(group * taps + tap) * positions + position] : value;
    }
  }
}

template <class T>
void deform(const op::DeformConv& conv, const Call& call) {
  const Tensor& weights = call.inputs[1];
  const Tensor& y = call.outputs[0];
  const Window window = window_of(conv, call.inputs[0].shape, weights.shape);
  const int64_t taps = window.kernel.count();
  const int64_t positions = window.output.count();
  const int64_t chain = weights.shape[1] * taps;
  T* patch = reinterpret_cast<T*>(call.scratch);
  for (int64_t n = 0; n < y.shape[0]; ++n) {
    for (int64_t position = 0; position < positions; ++position) {
      sample_patch(conv, window, call, n, position, patch);
      for (int64_t m = 0; m < y.shape[1]; ++m) {
        const T* samples = patch + m / (y.shape[1] / conv.groups) * chain;
        const T* filter = weights.as<T>() + m * chain;
        T sum = 0;
        for (int64_t tap = 0; tap < taps; ++tap) {
          for (int64_t i = tap; i < chain; i += taps) sum = std::fma(samples[i], filter[i], sum);
        }
        y.as<T>()[(n * y.shape[1] + m) * positions + position] = sum + bias_of<T>(call.optional(3), m);
      }
    }
  }
}

void run_convolution(const Window& window, bool transposed, int64_t groups, const Call& call) {
  if (HalfChains::applies(call)) return convolve<float, HalfChains>(window, transposed, groups, call);
  with_float_type(call.outputs[0].type,
                  [&]<class T>(T) { convolve<T, Chains<T>>(window, transposed, groups, call); });
}

}  // namespace

TensorType infer(const op::Conv& conv, const Inputs& in) {
  in.expect(2, 1);
  require_enum(conv.algorithm, "the algorithm");
  TensorType tensor_type = infer_convolution(conv, in, 2);
  require(conv.algorithm == op::Algorithm::Direct ||
              (in.float_type() == DataType::kFloat32 &&
               allows_winograd(conv, in.shape(1, window_rank(conv.strides), "the weights"))),
          "its algorithm does not fit its type, kernel, strides or groups");
  return tensor_type;
}

int64_t scratch(const op::Conv& conv, const Call& call) {
  if (conv.algorithm == op::Algorithm::Winograd) return winograd_scratch_bytes(call.inputs[1].shape);
  return HalfChains::scratch(call);
}

void run(const op::Conv& conv, const Call& call) {
  const Window window = window_of(conv, call.inputs[0].shape, call.inputs[1].shape);
  if (conv.algorithm == op::Algorithm::Direct) return run_convolution(window, false, conv.groups, call);
  if constexpr (is_built("winograd"))
    run_winograd(window, call.inputs[0], call.inputs[1], call.optional(2), call.outputs[0], call.scratch);
}

TensorType infer(const op::ConvTranspose& conv, const Inputs& in) {
  in.expect(2, 1);
  return infer_convolution(conv, in, 2);
}

int64_t scratch(const op::ConvTranspose&, const Call& call) { return HalfChains::scratch(call); }

void run(const op::ConvTranspose& conv, const Call& call) {
  run_convolution(window_of(conv, call.inputs[0].shape, call.inputs[1].shape), true, conv.groups, call);
}

TensorType infer(const op::DeformConv& conv, const Inputs& in) {
  in.expect(3, 2);
  require(conv.strides.size() == 2, "has ", conv.strides.size(), " spatial axes, but only 2 are supported");
  const TensorType result = infer_convolution(conv, in, 3);
  const Shape& y = *result.shape;
  require_groups(in.shape(0, 4, "the input")[1], conv.offset_groups);
  const int64_t points = times(in.shape(1, 4, "the weights").part(2, 4).count(), conv.offset_groups);
  in.require_like(2, result.type, {y[0], times(points, 2), y[2], y[3]}, "the offsets");
  in.require_like(4, result.type, {y[0], points, y[2], y[3]}, "the mask");
  return result;
}

int64_t scratch(const op::DeformConv&, const Call& call) {
  const Tensor& x = call.inputs[0];
  return checked_multiply(x.shape[1] * static_cast<int64_t>(size_of(x.type)),
                          call.inputs[1].shape.part(2, 4).count());
}

void run(const op::DeformConv& conv, const Call& call) {
  with_float_type(call.outputs[0].type, [&]<class T>(T) { deform<T>(conv, call); });
}

}  // namespace samebit::rules
