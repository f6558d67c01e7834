#pragma once

#include <cstdint>
#include <vector>

#include "converter/passes/editing/editor.hpp"

/// For the passes that reorder or drop a tensor's channels by changing the weights around it.
namespace samebit::passes {

using Indices = std::vector<int64_t>;

/// How many layers that work by channel may lie between two convolutions.
inline constexpr int kMaxDistance = 4;

/// Whether all that the layer reads beside its first input is known at load, and of no higher rank.
bool has_static_parameters(const Editor& editor, const Layer& layer);
bool is_dense_conv(const Editor& editor, const Layer& layer);
/// Whether each output channel depends on the same input channel alone.
bool works_by_channel(const Editor& editor, const Layer& layer);
/// The layer with its parameters picked, so that its output channel i is the present channel `channels[i]`.
Layer with_channels(Editor& editor, Layer layer, const Indices& channels);

}  // namespace samebit::passes
