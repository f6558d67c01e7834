#pragma once

#include "gpu/lower/window.hpp"

/// How much of a convolution or a matrix product one invocation takes, within its family's registers.
namespace samebit::gpu {

/// A work group that reads through shared memory, in invocations. With the largest tile it shares 16 kB,
/// which is Vulkan's minimum.
inline constexpr int kAcross = 8, kDown = 16;
inline constexpr int kMostSteps = 8;

/// As in shaders/tile.glsl and product.comp.
struct Tile {
  int64_t rows, quads;
  bool is_staged = false;
  int64_t steps = 1;
};

struct ProductSize {
  int64_t lines;  ///< Of pixels, in all images.
  int64_t width;  ///< The pixels of a line.
  int64_t depth, step, block_depth;
  bool is_windowed;
};

/// The dispatch has its terms, lanes and multiply-adds.
Tile choose_tile(const Lowering& lowering, const Dispatch& dispatch, const ProductSize& size);

/// As in shaders/depthwise.comp.
struct Run {
  int64_t pixels, unrolled_taps;
};

/// `quads` counts all the results.
Run choose_run(const Lowering& lowering, const Dispatch& dispatch, const Axis& x, int64_t block_taps,
               int64_t quads);

}  // namespace samebit::gpu
