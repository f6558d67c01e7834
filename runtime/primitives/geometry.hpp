#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "runtime/base/tensor.hpp"
#include "runtime/graph/primitive.hpp"

/// Where each output element reads from, for fixed shapes that inference has accepted. The references and
/// every back end take it from here, so they cannot disagree.
namespace samebit {

/// The largest stride, dilation or pad: far above real use, and low enough that one times the distance
/// between a tensor's rows cannot overflow.
inline constexpr int64_t kMaxWindowStep = int64_t{1} << 20;

/// A sliding window, with one entry per spatial axis and automatic padding resolved. Output o reads input
/// o * stride - pad_begin + tap * dilation; for ConvTranspose, input and output change places.
/// Only a ConvTranspose's `pad_end` can be negative, where its output reaches beyond the last window.
struct Window {
  Shape input, output, kernel, stride, dilation, pad_begin, pad_end;
};

/// All of these check the attributes, and allow dynamic extents.
Window window_of(const op::Conv& conv, const Shape& input, const Shape& weights);
Window window_of(const op::ConvTranspose& conv, const Shape& input, const Shape& weights);
Window window_of(const op::DeformConv& conv, const Shape& input, const Shape& weights);
Window window_of(const op::Pool& pool, const Shape& input);
/// The rank of the input that a window with these strides slides over.
int window_rank(const std::vector<int64_t>& strides);

/// Element i of a slice's axis is element start + i * step of the input's. One entry per axis.
struct SliceGeometry {
  Shape start, step, output;
};

/// `inputs` are the layer's; the first needs only its shape.
SliceGeometry slice_geometry(std::span<const Tensor> inputs);

/// One entry per axis; negative crops.
struct PadGeometry {
  Shape before, after;
};

PadGeometry pad_geometry(std::span<const Tensor> inputs);

/// One axis of a pad. Cropping comes first, and reflection and wrapping see only the part that it keeps.
struct PadAxis {
  int64_t first, kept;  ///< That part of the input.
  int64_t lead;         ///< The outputs before it.

  PadAxis(int64_t extent, int64_t before, int64_t after);
  /// The input that an output is, or -1 for the filler.
  int64_t source(op::PadMode mode, int64_t output) const;
};

/// One axis of a resize. Output o is x[index[o * taps]] for Nearest. Otherwise it is that times its
/// weight, followed by one fused multiply-add for each further tap, in order.
struct ResizeTaps {
  bool identity = false;  ///< The axis is left alone, and nothing below is set.
  int64_t taps = 1;       ///< 1 for Nearest; 2 for Linear without antialiasing.
  std::vector<int64_t> index;
  std::vector<float> weight;
  std::vector<uint8_t> outside;  ///< Outputs that take the extrapolation value. Empty unless cropping.
};

/// One entry per axis of the input. The axes are applied one after another, the last first; an output
/// that is outside on any axis is then set to the extrapolation value. Reads `roi` only when cropping.
std::vector<ResizeTaps> resize_taps(const op::Resize& resize, std::span<const Tensor> inputs,
                                    const Shape& output);

}  // namespace samebit
