#pragma once

#include "converter/passes/editing/editor.hpp"

namespace samebit::passes {

/// The producer of `value`, if one layer reads it and it only makes each float32 plane larger: a Resize or
/// an Expand. Else null. Each of its elements is a weighted mean within one channel, so it commutes with any
/// affine map of a pixel's channels. A Resize to sizes that are not known is taken to enlarge, as nearly all
/// do.
const Layer* upsampling_of(const Editor& editor, ValueId value);

/// The same upsampling of `x`, which may have another number of channels.
Layer upsampled(Editor& editor, const Layer& upsampling, ValueId x);

/// The output channels of a convolution that looks at one pixel and keeps the picture's size, with weights
/// known at load. Else 0.
int64_t pointwise_channels(const Editor& editor, const Layer& layer);

}  // namespace samebit::passes
