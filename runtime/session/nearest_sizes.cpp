#include "runtime/session/nearest_sizes.hpp"

#include <algorithm>

#include "runtime/base/failure.hpp"
#include "runtime/primitives/infer.hpp"

namespace samebit {
namespace {

constexpr int64_t kLargestStride = 256;

/// Sizes of the form `offset + n * stride`, as networks that halve their maps want.
struct Grid {
  int64_t stride;
  int64_t offset;

  /// The size on the grid at or below `extent` for 0, that at or above it for 1, and the next for 2.
  int64_t near(int64_t extent, int step) const {
    const int64_t cells = (extent - offset + (step > 0 ? stride - 1 : 0)) / stride + (step > 1 ? 1 : 0);
    return std::max<int64_t>(cells, 1) * stride + offset;
  }
};

/// Sets `picture` to the shape of the first input that has a dynamic height or width.
bool takes(const Graph& graph, std::span<const TensorView> inputs, Grid grid, int step, Shape& picture) {
  constexpr int64_t kMostChannels = 4;
  std::vector<Fact> facts(inputs.size());
  for (size_t i = inputs.size(); i-- > 0;) {
    Shape& shape = (facts[i] = Fact::of(inputs[i].type, Shape(inputs[i].shape))).shape;
    const std::optional<Shape>& declared = graph.inputs[i].shape;
    for (int axis = std::max(shape.rank() - 3, 0); shape.rank() >= 3 && axis < shape.rank(); ++axis) {
      if ((declared && (*declared)[axis] != kDynamic) || shape[axis] <= kMostChannels) continue;
      shape[axis] = grid.near(shape[axis], step);
      picture = shape;
    }
  }
  try {
    infer_graph(graph, facts);
    return true;
  } catch (const Failure&) {
    return false;
  }
}

}  // namespace

std::string offer_nearest_sizes(const Graph& graph, std::span<const TensorView> inputs) {
  Shape smaller, larger, further;
  if (takes(graph, inputs, {1, 0}, 0, smaller) || smaller.rank() == 0) return "";
  for (int64_t stride = 2; stride <= kLargestStride; stride *= 2) {
    for (const Grid grid : {Grid{stride, 0}, Grid{stride, 1}}) {
      // A third size keeps a lucky pair from passing for a rule.
      if (!takes(graph, inputs, grid, 0, smaller) || !takes(graph, inputs, grid, 1, larger) ||
          !takes(graph, inputs, grid, 2, further))
        continue;
      return text("\nThe model cannot take this size. It takes ", grid.offset == 0 ? "" : "one more than ",
                  "multiples of ", stride, ", of which the nearest ", smaller == larger ? "is " : "are ",
                  text(smaller), smaller == larger ? "" : text(" and ", larger),
                  ". Resize or pad the picture, or convert with a task, which does that.");
    }
  }
  return "";
}

}  // namespace samebit
