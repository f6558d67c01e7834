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
  Terms terms;
  int64_t lines;  ///< Of pixels, in all images.
  int64_t width;  ///< The pixels of a line.
  int64_t quads;  ///< Of columns.
  int64_t depth, step, block_depth;
  int64_t multiply_adds;
};

Tile choose_tile(const Traits& traits, const Arithmetic& arithmetic, const ProductSize& size);

/// As in shaders/depthwise.comp.
struct Run {
  int64_t pixels, unrolled_taps;
};

/// `quads` counts all the results.
Run choose_run(const Traits& traits, const Arithmetic& arithmetic, Terms terms, const Axis& x, int64_t quads);

}  // namespace samebit::gpu
