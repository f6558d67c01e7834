#pragma once

#include "runtime/cpu/lower/window.hpp"

namespace samebit::cpu {

/// A convolution that the specialised lowerings do not take: one in 3-D, or whose weights or bias are
/// computed at run time, or whose weights are not finite. It pads its input, so that no tap is skipped.
struct GeneralConv {
  Window window;
  int64_t groups;
  bool is_transposed = false;
  size_t bias = 2;  ///< Which of the layer's inputs it is.
};

/// Whether the layer is in float32 arithmetic, with at most three spatial axes.
bool fits_general_conv(const Lowering& lowering, const GeneralConv& conv);

View lower_general_conv(Lowering& lowering, const GeneralConv& conv, const View& input);

/// A plain 1×1 convolution of an image, with no bias, whose result is written as planes.
View lower_conv_as_product(Lowering& lowering);

}  // namespace samebit::cpu
