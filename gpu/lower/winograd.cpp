#include "gpu/lower/product.hpp"
#include "kernels/simd/scalar.hpp"
#include "kernels/winograd_transforms.hpp"

namespace samebit::gpu {
namespace {

constexpr int kLines = 6, kPositions = kLines * kLines;
/// As in shaders/winograd.comp, where an invocation transforms two lines of a cell.
constexpr int kCellsInGroup = 16, kTransformOperations = 24;
/// A large image is transformed a part at a time, in about so many floats.
constexpr int64_t kPartFloats = 8 << 20;

/// From filter, depth, y and x to position, depth and filter.
Tensor transform_filters(const Tensor& weights) {
  const int64_t filters = weights.shape[0], depth = weights.shape[1];
  Tensor result = Tensor::zeros(DataType::kFloat32, {kPositions, depth, filters});
  for (int64_t k = 0; k < depth; ++k) {
    for (int64_t m = 0; m < filters; ++m) {
      math::transform_filter<kernels::Scalar>(
          [&](int y, int x) { return weights.as<float>()[((m * depth + k) * 3 + y) * 3 + x]; },
          [&](int y, int x, float value) {
            result.as<float>()[((y * 6 + x) * depth + k) * filters + m] = value;
          });
    }
  }
  return result;
}

}  // namespace

View lower_winograd(Lowering& lowering, const Axis& y, const Axis& x) {
  const int64_t filters = lowering.input_fact(1).shape[0], depth = lowering.input_fact(1).shape[1];
  const int64_t wide_filters = round_up(filters, kQuad), wide_depth = round_up(depth, kQuad);
  const Shape tiling{lowering.input_fact(0).shape[0], std::min(y.dilation, y.output),
                     std::min(x.dilation, x.output), divide_up(y.output, 4 * y.dilation),
                     divide_up(x.output, 4 * x.dilation)};
  if (!lowering.input_fact(1).is_constant() ||
      tiling.count() > INT32_MAX / std::max(wide_depth, wide_filters) ||
      kPositions * wide_depth * wide_filters * sizeof(float) > lowering.traits().buffer_range)
    return {};

  const View input = channels_last(lowering.read_in_quads(0, 1));
  const View weights =
      lowering.weights(1, 0, {kPositions, 1, depth, filters}, StorageType::kFloat32, transform_filters);
  const Target target = product_result(lowering, Terms::kFloats, innermost(4, 1), bias_of(lowering));
  const bool is_unrolled = !is_emulated(Terms::kFloats, lowering.arithmetic());

  const int64_t parts =
      divide_up(tiling.count() * kPositions * std::max(wide_depth, wide_filters), kPartFloats);
  const int64_t most = divide_up(tiling.count(), parts);
  for (int64_t first = 0; first < tiling.count(); first += most) {
    const int64_t tiles = std::min(most, tiling.count() - first);
    const auto transformed = [&](int64_t channels) {
      return lowering.temporary({kPositions, 1, tiles, round_up(channels, kQuad)}, row_major(4), Padded::kNo);
    };
    const auto transform = [&](bool of_input, const Target& to, const View& from, int64_t channels) {
      Shape batch;
      Dispatch dispatch = lowering.start("winograd", Kernel::kWinograd, to, from, {}, 4, batch);
      const int64_t quads = divide_up(channels, kQuad);
      dispatch.constants = {of_input, is_unrolled};
      dispatch.parameters.lanes = static_cast<int32_t>(channels);
      dispatch.group_size = kLines * kCellsInGroup;
      dispatch.shared_quads = kPositions * kCellsInGroup;
      dispatch.invocations = divide_up(tiles * quads, kCellsInGroup) * dispatch.group_size;
      dispatch.operations =
          dispatch.invocations * kQuad * kTransformOperations * (is_unrolled ? 1 : kEmulationCost);
      if (!of_input) set_tile(dispatch, 4);
      set_window(dispatch, y, x);
      set_sizes(dispatch, 12, {first * quads, tiles * quads});
      Shape grid = tiling;
      grid.push_back(quads);
      lowering.add(std::move(dispatch), grid);
    };
    const View inputs = transformed(depth), sums = transformed(filters);
    transform(true, {inputs}, input, depth);
    add_product(lowering, "winograd",
                {{sums.sliced(3, 0, filters)}, inputs.sliced(3, 0, depth), weights, {}, {tiles, tiles}});
    transform(false, target.transformed(channels_last), sums, filters);
  }
  return target.view;
}

}  // namespace samebit::gpu
