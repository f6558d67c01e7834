#include "tools/calibrate/statistics.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/primitives/geometry.hpp"
#include "tools/runner/session.hpp"

namespace samebit::calibration {
namespace {

/// The time to use the products grows with the cube of the terms.
constexpr int64_t kMostTerms = 2560;
constexpr int64_t kDotProductsPerSample = 1024;

/// The `i`-th of `count` places that are spread over `all`. Each lies elsewhere in its share, so that they do
/// not line up with the columns of an image.
int64_t spread_place(int64_t i, int64_t count, int64_t all) {
  const int64_t begin = i * all / count, end = (i + 1) * all / count;
  return begin + i * 40503 % 65521 % (end - begin);
}

/// [dot product][term], with zeros for the padding.
Tensor conv_terms(const op::Conv& conv, const Tensor& input, const Shape& weights) {
  const Window window = window_of(conv, input.shape, weights);
  const int64_t positions = window.output.count(), plane = window.input.count(), taps = window.kernel.count();
  const int64_t all = input.shape[0] * positions, count = std::min(all, kDotProductsPerSample),
                depth = weights[1];
  const Tensor terms = Tensor::zeros(DataType::kFloat32, {count, depth * taps});
  const Shape output_strides = window.output.strides();
  for (int64_t i = 0; i < count; ++i) {
    const int64_t place = spread_place(i, count, all);
    const float* image = input.as<float>() + place / positions * depth * plane;
    Shape tap = Shape::filled(window.kernel.rank(), 0);
    for (int64_t number = 0; number < taps; ++number, next_index(tap, window.kernel)) {
      int64_t pixel = 0;
      for (int axis = 0; axis < tap.rank() && pixel >= 0; ++axis) {
        const int64_t output = place / output_strides[axis] % window.output[axis];
        const int64_t at =
            output * window.stride[axis] - window.pad_begin[axis] + tap[axis] * window.dilation[axis];
        pixel = at >= 0 && at < window.input[axis] ? pixel * window.input[axis] + at : -1;
      }
      for (int64_t c = 0; c < depth && pixel >= 0; ++c)
        terms.as<float>()[(i * depth + c) * taps + number] = image[c * plane + pixel];
    }
  }
  return terms;
}

Tensor matrix_terms(const Tensor& input, int64_t depth) {
  const int64_t all = input.count() / depth, count = std::min(all, kDotProductsPerSample);
  const Tensor terms = Tensor::zeros(DataType::kFloat32, {count, depth});
  for (int64_t i = 0; i < count; ++i)
    std::copy_n(input.as<float>() + spread_place(i, count, all) * depth, depth,
                terms.as<float>() + i * depth);
  return terms;
}

/// On samebit's own kernels, which are fast and give the same bits everywhere.
Tensor transposed_times_itself(const Tensor& matrix, const SessionOptions& options) {
  const Graph graph{.values = std::vector<Value>(3),
                    .layers = {{op::Transpose{.order = {1, 0}}, {0}, {1}}, {op::MatMul(), {1, 0}, {2}}},
                    .inputs = {{"terms", 0, matrix.type, matrix.shape}},
                    .outputs = {{"products", 2}}};
  return run_graph(graph, {matrix}, options)[0];
}

}  // namespace

void Reach::add(float distance) {
  runner_up = std::max(runner_up, std::min(furthest, distance));
  furthest = std::max(furthest, distance);
}

bool TensorStatistics::add(const Tensor& tensor, int axis) {
  if (tensor.count() == 0) return false;
  const int64_t run = tensor.shape.part(axis + 1, tensor.shape.rank()).count();
  std::vector<ChannelStatistics> own(tensor.shape[axis]);
  for (int64_t line = 0, lines = tensor.count() / run; line < lines; ++line) {
    ChannelStatistics& channel = own[line % own.size()];
    float lowest = -channel.down.furthest, highest = channel.up.furthest;
    double squares = 0;
    int64_t nonzeros = 0;
    for (const float x : std::span(tensor.as<float>() + line * run, run)) {
      lowest = std::min(lowest, x);
      highest = std::max(highest, x);
      squares += double{x} * x;
      nonzeros += x != 0;
    }
    if (!std::isfinite(squares)) return false;
    channel = {
        {highest}, {-lowest}, channel.squares + squares, channel.nonzeros + static_cast<double>(nonzeros)};
  }
  channels.resize(own.size());
  for (size_t c = 0; c < own.size(); ++c) {
    channels[c].up.add(own[c].up.furthest);
    channels[c].down.add(own[c].down.furthest);
    channels[c].squares += own[c].squares;
    channels[c].nonzeros += own[c].nonzeros;
  }
  count += static_cast<double>(tensor.count()) / static_cast<double>(own.size());
  ++samples;
  return true;
}

void TermProducts::add(const Layer& layer, const Tensor& input, const Shape& weights,
                       const SessionOptions& options) {
  const WeightLayout layout(layer.primitive, weights);
  if (layout.groups > 1 || layer.as<op::ConvTranspose>() || layout.terms() > kMostTerms) return;
  const Tensor terms = layer.as<op::Conv>() ? conv_terms(*layer.as<op::Conv>(), input, weights)
                                            : matrix_terms(input, layout.depth);
  if (terms.count() == 0) return;
  const Tensor products = transposed_times_itself(terms, options);
  if (!sums_) sums_ = Tensor::zeros(products.type, products.shape);
  std::transform(sums_.as<float>(), sums_.as<float>() + sums_.count(), products.as<float>(),
                 sums_.as<float>(), std::plus());
  count_ += terms.shape[0];
}

}  // namespace samebit::calibration
