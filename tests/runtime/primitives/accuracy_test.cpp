#include <algorithm>
#include <cmath>

#include "runtime/primitives/geometry.hpp"
#include "runtime/primitives/strided.hpp"
#include "tests/runtime/primitives/layers.hpp"

// Random layers against their formulas, written out afresh in float64.
namespace samebit::test {
namespace {

Ints picks(std::mt19937& random, int count, int64_t lowest, int64_t highest) {
  Ints values(count);
  for (int64_t& value : values) value = pick(random, lowest, highest);
  return values;
}

Shape with_channels(int64_t first, int64_t second, const Ints& rest) {
  Shape shape = {first, second};
  for (const int64_t extent : rest) shape.push_back(extent);
  return shape;
}

template <class Body>
void for_each_index(const Shape& shape, Body body) {
  Shape index = Shape::filled(shape.rank(), 0);
  do {
    body(index);
  } while (next_index(index, shape));
}

template <class T>
T& at(const Tensor& tensor, const Shape& index) {
  return tensor.as<T>()[offset_of(index, tensor.shape.strides())];
}

/// Moves the spatial part of `index` from a window's position to one of its taps. False in the padding.
template <class Op>
bool move_to_tap(const Op& op, const Shape& tap, const Shape& bounds, Shape& index) {
  bool inside = true;
  for (int axis = 2; axis < index.rank(); ++axis) {
    index[axis] = index[axis] * op.strides[axis - 2] - op.pads[axis - 2] + tap[axis] * op.dilations[axis - 2];
    inside = inside && index[axis] >= 0 && index[axis] < bounds[axis];
  }
  return inside;
}

void check_both_precisions(const Primitive& primitive, std::vector<Tensor> inputs, const Tensor& exact) {
  CHECK(distance(run(primitive, inputs), exact) < 1e-5);
  for (Tensor& input : inputs) input = converted(input, DataType::kFloat64);
  CHECK(distance(run(primitive, inputs), exact) < 1e-13);
}

TEST_CASE("convolution and its transpose are close to float64") {
  std::mt19937 random(3);
  for (int trial = 0; trial < 60; ++trial) {
    const int rank = 1 + trial % 3;
    const op::Conv conv = {{},
                           picks(random, rank, 1, 3),
                           picks(random, rank, 1, 2),
                           picks(random, 2 * rank, 0, 2),
                           op::Padding::Explicit,
                           pick(random, 1, 2)};
    const int64_t channels = pick(random, 1, 2);
    const int64_t filters = pick(random, 1, 2);
    const Tensor x = noise(with_channels(2, channels * conv.groups, picks(random, rank, 5, 6)), random);
    const Tensor w = noise(with_channels(filters * conv.groups, channels, picks(random, rank, 1, 3)), random);
    const Tensor y = noise(run(conv, {x, w}).shape, random);
    op::ConvTranspose transposed = {{}, conv.strides, conv.dilations, conv.pads, conv.padding, conv.groups};
    for (int axis = 0; axis < rank; ++axis) {
      const int64_t room = x.shape[axis + 2] + conv.pads[axis] + conv.pads[rank + axis] -
                           (w.shape[axis + 2] - 1) * conv.dilations[axis] - 1;
      REQUIRE(y.shape[axis + 2] == room / conv.strides[axis] + 1);
      transposed.output_padding.push_back(room % conv.strides[axis]);
    }

    const Tensor forward = Tensor::zeros(DataType::kFloat64, y.shape);
    const Tensor backward = Tensor::zeros(DataType::kFloat64, x.shape);
    Shape one_filter = w.shape;
    one_filter[0] = 1;
    for_each_index(y.shape, [&](const Shape& output) {
      for_each_index(one_filter, [&](Shape tap) {
        tap[0] = output[1];
        Shape input = output;
        input[1] = output[1] / filters * channels + tap[1];
        if (!move_to_tap(conv, tap, x.shape, input)) return;
        const double weight = at<float>(w, tap);
        at<double>(forward, output) += weight * at<float>(x, input);
        at<double>(backward, input) += weight * at<float>(y, output);
      });
    });
    check_both_precisions(conv, {x, w}, forward);
    check_both_precisions(transposed, {y, w}, backward);
  }
}

TEST_CASE("Winograd convolution is close to the direct one in float64") {
  std::mt19937 random(11);
  for (int trial = 0; trial < 20; ++trial) {
    op::Conv conv = {{}, {1, 1}, picks(random, 2, 1, 3), picks(random, 4, 0, 3)};
    const Tensor x = noise(with_channels(2, 5, picks(random, 2, 7, 14)), random);
    const Tensor w = noise({3, 5, 3, 3}, random);
    const Tensor bias = noise({3}, random);
    const auto wide = [](const Tensor& narrow) { return converted(narrow, DataType::kFloat64); };
    const Tensor exact = run(conv, {wide(x), wide(w), wide(bias)});
    conv.algorithm = op::Algorithm::Winograd;
    CHECK(distance(run(conv, {x, w, bias}), exact) < 1e-5);
  }
}

TEST_CASE("a deformable convolution with no offsets has the bits of a plain one") {
  std::mt19937 random(4);
  const op::Conv conv = {{}, {2, 1}, {1, 2}, {1, 0, 2, 1}, op::Padding::Explicit, 2};
  const Tensor x = noise({2, 4, 5, 6}, random);
  const Tensor w = noise({6, 2, 3, 2}, random);
  const Tensor bias = noise({6}, random);
  const Tensor y = run(conv, {x, w, bias});
  const Tensor offsets = Tensor::zeros(DataType::kFloat32, {2, 24, y.shape[2], y.shape[3]});
  CHECK(run(op::DeformConv{{}, conv.strides, conv.dilations, conv.pads, 2, 2}, {x, w, offsets, bias})
            .same_bits(y));
}

TEST_CASE("pooling is close to float64, and its indices point at its maxima") {
  std::mt19937 random(5);
  for (int trial = 0; trial < 40; ++trial) {
    const int rank = 1 + trial % 3;
    op::Pool pool = {{},
                     op::PoolKind::Max,
                     picks(random, rank, 2, 3),
                     picks(random, rank, 1, 3),
                     picks(random, rank, 1, 2),
                     picks(random, 2 * rank, 0, 1),
                     op::Padding::Explicit,
                     trial % 2 == 0};
    const Tensor x = noise(with_channels(2, 2, picks(random, rank, 5, 7)), random);
    Layer layer = layer_on(pool, {x});
    layer.outputs.push_back(2);
    const std::vector<Tensor> maxima = run_all(layer, {x});
    const Tensor mean = Tensor::zeros(DataType::kFloat64, maxima[0].shape);
    for_each_index(mean.shape, [&](const Shape& output) {
      float largest = -kInf;
      int count = 0;
      for_each_index(with_channels(1, 1, pool.kernel), [&](const Shape& tap) {
        Shape input = output;
        if (!move_to_tap(pool, tap, x.shape, input)) return;
        largest = std::max(largest, at<float>(x, input));
        at<double>(mean, output) += at<float>(x, input);
        ++count;
      });
      at<double>(mean, output) /= count;
      CHECK(at<float>(maxima[0], output) == largest);
      CHECK(x.as<float>()[at<int64_t>(maxima[1], output)] == largest);
    });
    pool.kind = op::PoolKind::Average;
    check_both_precisions(pool, {x}, mean);
  }
}

TEST_CASE("matrix products and softmax are close to float64") {
  std::mt19937 random(6);
  const Tensor a = noise({2, 1, 3, 70}, random);
  const Tensor b = noise({3, 70, 5}, random);
  const Tensor product = Tensor::zeros(DataType::kFloat64, {2, 3, 3, 5});
  for_each_index({2, 3, 3, 5, 70}, [&](const Shape& i) {
    at<double>(product, i.part(0, 4)) +=
        double{at<float>(a, {i[0], 0, i[2], i[4]})} * at<float>(b, {i[1], i[4], i[3]});
  });
  check_both_precisions(op::MatMul{}, {a, b}, product);

  const Tensor softmax = Tensor::zeros(DataType::kFloat64, b.shape);
  for_each_index(b.shape, [&](const Shape& i) {
    double sum = 0;
    for (int64_t k = 0; k < 70; ++k) sum += std::exp(double{at<float>(b, {i[0], k, i[2]})});
    at<double>(softmax, i) = std::exp(double{at<float>(b, i)}) / sum;
  });
  check_both_precisions(op::Softmax{{}, 1}, {b}, softmax);
  check_both_precisions(op::Softmax{{}, -2, true}, {b}, run(Opcode::kLog, {softmax}));
}

/// The sum as docs/reference/numerics.md words it.
float documented_sum(std::span<const float> x) {
  if (x.size() > 1024) {
    std::vector<float> sums;
    for (size_t i = 0; i < x.size(); i += 1024) {
      sums.push_back(documented_sum(x.subspan(i, std::min<size_t>(1024, x.size() - i))));
    }
    return documented_sum(sums);
  }
  std::vector<float> lanes(16, -0.0F);
  for (size_t i = 0; i < x.size(); ++i) lanes[i % 16] += x[i];
  for (const int half : {8, 4, 2, 1}) {
    for (int lane = 0; lane < half; ++lane) lanes[lane] += lanes[lane + half];
  }
  return lanes[0];
}

TEST_CASE("sums follow the documented tree") {
  std::mt19937 random(7);
  for (const int64_t count : {1, 15, 17, 1024, 1025, 20'000, 1024 * 1024 + 5, 1024 * 1024 + 3000}) {
    CAPTURE(count);
    const Tensor x = noise({count}, random);
    const float sum = documented_sum({x.as<float>(), static_cast<size_t>(count)});
    CHECK(*run(op::Reduce{}, {x}).as<float>() == sum);
    CHECK(*run(op::Reduce{{}, op::ReduceKind::Mean}, {x}).as<float>() == sum / static_cast<float>(count));
  }
}

TEST_CASE("applying resize_taps gives the reference's bits") {
  std::mt19937 random(8);
  for (int trial = 0; trial < 200; ++trial) {
    const op::Resize resize = {.interpolation = static_cast<op::Interpolation>(trial % 3),
                               .coordinates = static_cast<op::Coordinates>(pick(random, 0, 5)),
                               .rounding = static_cast<op::Rounding>(pick(random, 0, 4)),
                               .exclude_outside = trial % 5 == 0,
                               .antialias = trial % 4 == 0};
    const std::vector inputs = {noise(Shape(picks(random, 3, 1, 6)), random), Tensor(), Tensor(),
                                ints(picks(random, 3, 1, 6))};
    const Tensor y = run(resize, inputs);
    const std::vector<ResizeTaps> all = resize_taps(resize, inputs, y.shape);
    Tensor from = inputs[0];
    for (int axis = 2; axis >= 0; --axis) {
      const ResizeTaps& taps = all[axis];
      if (from.shape[axis] == y.shape[axis]) CHECK(taps.identity);
      if (taps.identity) continue;
      Shape shape = from.shape;
      shape[axis] = y.shape[axis];
      const Tensor to = Tensor::zeros(DataType::kFloat32, shape);
      for_each_index(shape, [&](const Shape& output) {
        float& sum = at<float>(to, output) = -0.0F;
        Shape input = output;
        for (int64_t tap = output[axis] * taps.taps; tap < (output[axis] + 1) * taps.taps; ++tap) {
          input[axis] = taps.index[tap];
          sum = std::fma(at<float>(from, input), taps.weight[tap], sum);
        }
      });
      from = to;
    }
    CHECK(show(from) == show(y));
  }
}

TEST_CASE("TopK keeps equals in order of index") {
  const std::vector inputs = {floats({1, 0, 2, -0.0F, 2, 1}), ints({5})};
  CHECK(show(run_all(layer_on(op::TopK{}, inputs), inputs)[1]) == show(ints({2, 4, 0, 5, 1})));
  CHECK(show(run_all(layer_on(op::TopK{.smallest = true}, inputs), inputs)[1]) ==
        show(ints({1, 3, 0, 5, 2})));
}

}  // namespace
}  // namespace samebit::test
