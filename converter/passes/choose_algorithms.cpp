#include "converter/passes/editing/editor.hpp"
#include "converter/passes/passes.hpp"
#include "runtime/primitives/winograd.hpp"

namespace samebit::passes {
namespace {

/// Below this on either side, the transforms cost more than the multiplications that they save.
constexpr int64_t kMinChannels = 8;
/// The transformed weights are four times as large. Each must serve this many tiles to repay its trip from
/// memory, unless they are few enough to stay in cache.
constexpr int64_t kMinTiles = 32;
constexpr int64_t kFewFilters = int64_t{64} * 64;
/// Half as many repay it from the shared cache, where the weights of a small model stay.
constexpr int64_t kModestFilters = int64_t{128} * 128;
/// Where the image size is not known: the deep layers that have more are the ones with small images.
constexpr int64_t kManyFilters = int64_t{768} * 256;

/// Tiles are four dilations long, so a large dilation leaves many of them hanging over the edge.
int64_t tiles_along(int64_t extent, int64_t dilation) {
  return extent / (4 * dilation) * dilation + std::min(extent % (4 * dilation), dilation);
}

bool pays(const op::Conv& conv, const Shape& weights, const Shape& output, bool takes_small_images) {
  if (weights[0] < kMinChannels || weights[1] < kMinChannels) return false;
  const int64_t filters = weights[0] * weights[1];
  if (output[2] == kDynamic || output[3] == kDynamic) {
    return conv.dilations[0] <= 4 && conv.dilations[1] <= 4 &&
           (filters <= kManyFilters || conv.dilations[0] > 1);
  }
  const int64_t tiles = tiles_along(output[2], conv.dilations[0]) * tiles_along(output[3], conv.dilations[1]);
  const bool mostly_inside = tiles * 16 <= output[2] * output[3] * 8 / 5;
  const int64_t min_tiles = takes_small_images && filters <= kModestFilters ? kMinTiles / 2 : kMinTiles;
  return mostly_inside && (tiles >= min_tiles || filters <= kFewFilters);
}

}  // namespace

/// Winograd takes a quarter of the multiplications of a dense 3x3 convolution. It rounds differently, so the
/// choice is made here, from the layer's shapes alone, and stored.
void choose_algorithms(Editor& editor) {
  if (editor.is_loop_body()) return;
  const bool takes_small_images = editor.converter() >= ConverterVersion::k3;
  editor.for_each_layer([&](const Layer& layer) {
    const op::Conv* conv = layer.as<op::Conv>();
    if (!conv || conv->algorithm != op::Algorithm::Direct || !editor.is_static(layer.inputs[1])) return;
    const Fact& weights = editor.fact(layer.inputs[1]);
    const Fact result = infer_primitive(layer, editor.facts())[0];
    if (weights.type != DataType::kFloat32 || !weights.is_fixed() || !allows_winograd(*conv, weights.shape) ||
        !pays(*conv, weights.shape, result.shape, takes_small_images)) {
      return;
    }
    Layer chosen = layer;
    chosen.as<op::Conv>()->algorithm = op::Algorithm::Winograd;
    editor.rewrite(layer, std::move(chosen));
  });
}

}  // namespace samebit::passes
