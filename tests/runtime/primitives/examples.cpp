#include "tests/runtime/primitives/layers.hpp"

namespace samebit::test {
namespace {

using op::Coordinates;
using op::Indexing;
using op::Interpolation;
using op::Padding;
using op::PoolKind;
using op::ReduceKind;

Tensor line(const std::vector<float>& elements) { return floats({1, 1, std::ssize(elements)}, elements); }

std::vector<Example> windows() {
  const auto pool = [](PoolKind kind, int64_t kernel, int64_t stride, const Ints& pads, bool ceil,
                       bool count) {
    return op::Pool{{}, kind, {kernel}, {stride}, {1}, pads, Padding::Explicit, ceil, count};
  };
  const op::Conv padded = {.strides = {1}, .dilations = {1}, .pads = {1, 0}};
  const op::ConvTranspose doubling = {.strides = {2}, .dilations = {1}, .pads = {0, 0}};
  op::ConvTranspose same = doubling;
  same.padding = Padding::SameUpper;
  op::ConvTranspose shaped = doubling;
  shaped.output_shape = {6};
  return {
      {"a padded tap is not skipped", padded, {line({1, 2}), line({kInf, 1})}, line({kNan, kInf})},
      {"the bias is added last",
       padded,
       {line({1, 1}), line({0x1p24F, -0x1p24F}), floats({0.25})},
       line({-0x1p24F, 0.25})},
      {"a convolution never gives -0",
       padded,
       {line({1e-30F}), line({1, -1e-30F}), floats({-0.0F})},
       line({0})},
      {"taps come before channels",
       op::Conv{.strides = {1}, .dilations = {1}, .pads = {0, 0}},
       {floats({1, 2, 2}, {0x1p24F, 1, -0x1p24F, 1}), floats({1, 2, 2}, {1, 1, 1, 1})},
       line({2})},
      {"SAME padding counts dilation",
       op::Conv{.strides = {1}, .dilations = {2}, .pads = {0, 0}, .padding = Padding::SameLower},
       {line({1, 2, 3, 4}), line({1, 10})},
       line({20, 31, 42, 3})},
      {"transposed SAME_UPPER crops the end", same, {line({1, 2}), line({1, 1, 1})}, line({1, 1, 3, 2})},
      {"a larger output_shape grows at the end",
       shaped,
       {line({1, 2}), line({1, 1, 1}), floats({10})},
       line({11, 11, 13, 12, 12, 10})},
      {"offsets displace and the mask scales",
       op::DeformConv{{}, {1, 1}, {1, 1}, {0, 0, 0, 0}},
       {floats({1, 1, 1, 2}, {4, 8}), floats({1, 1, 1, 1}, {2}), floats({1, 2, 1, 2}, {0, 0.5, 0.25, 0}),
        floats({1}), floats({1, 1, 1, 2}, {1, 3})},
       floats({1, 1, 1, 2}, {11, 25})},
      {"ceil_mode adds no window in the padding",
       pool(PoolKind::Max, 2, 2, {1, 1}, true, false),
       {line({-1, -2, -3, -4, -5})},
       line({-1, -2, -4})},
      {"the divisor stops where the padding does",
       pool(PoolKind::Average, 3, 2, {1, 0}, true, true),
       {line({3, 3, 6, 6, 9})},
       line({2, 5, 7.5})},
      {"padding is not counted",
       pool(PoolKind::Average, 2, 1, {1, 0}, false, false),
       {line({2, 4})},
       line({2, 3})},
      {"a NaN wins a pool",
       pool(PoolKind::Max, 2, 2, {0, 0}, false, false),
       {line({kNan, 1, -0.0F, 0})},
       line({kNan, 0})},
      {"integers pool",
       pool(PoolKind::Max, 2, 1, {1, 0}, false, false),
       {Tensor::of<int8_t>({1, 1, 2}, {-100, -120})},
       Tensor::of<int8_t>({1, 1, 2}, {-100, -100})},
  };
}

std::vector<Example> resizes() {
  const auto to = [](const std::vector<float>& x, int64_t size) {
    return std::vector{floats(x), Tensor(), Tensor(), ints({size})};
  };
  const op::Resize linear = {.interpolation = Interpolation::Linear};
  const auto with = [](Interpolation interpolation, Coordinates coordinates) {
    return op::Resize{.interpolation = interpolation, .coordinates = coordinates};
  };
  return {
      {"half pixel", linear, to({0, 4}, 4), floats({0, 1, 3, 4})},
      {"align corners", with(Interpolation::Linear, Coordinates::AlignCorners), to({0, 4}, 5), ramp({5})},
      {"PyTorch's single output", with(Interpolation::Linear, Coordinates::PytorchHalfPixel), to({7, 9}, 1),
       floats({7})},
      {"a given scale is not recomputed",
       linear,
       {ramp({3}), {}, floats({1.5})},
       floats({0, 0.5, 7.0F / 6, 11.0F / 6}),
       1e-6},
      {"the symmetric mode centres the image",
       with(Interpolation::Linear, Coordinates::HalfPixelSymmetric),
       {ramp({4}), {}, floats({0.6F})},
       floats({2.0F / 3, 7.0F / 3}),
       1e-6},
      {"true ties follow the rounding mode",
       op::Resize{.rounding = op::Rounding::PreferCeil},
       {ramp({20}), {}, {}, ints({6})},
       floats({1, 5, 8, 11, 15, 18})},
      {"the legacy rule rounds up when shrinking",
       op::Resize{.coordinates = Coordinates::Asymmetric, .rounding = op::Rounding::Legacy},
       {ramp({4}), floats({}), floats({0.6F})},
       floats({0, 2})},
      {"cubic", with(Interpolation::Cubic, Coordinates::Asymmetric), to({0, 32, 0}, 6),
       floats({0, 19, 32, 19, 0, -3})},
      {"antialiasing", op::Resize{.interpolation = Interpolation::Linear, .antialias = true},
       to({0, 8, 16, 24}, 2), floats({5, 19})},
      {"antialiasing inside the input alone",
       op::Resize{.interpolation = Interpolation::Linear, .exclude_outside = true, .antialias = true},
       to({0, 7, 14, 21}, 2), floats({5, 16}), 2e-6},
      {"cropping extrapolates",
       op::Resize{.interpolation = Interpolation::Linear,
                  .coordinates = Coordinates::TfCropAndResize,
                  .extrapolation = 0.1F},
       {ramp({2, 3}), floats({0, 0.5, 1, 1.5}), {}, ints({3, 3})},
       floats({3, 3}, {1, 2, 0.1F, 2.5, 3.5, 0.1F, 4, 5, 0.1F})},
      {"the aspect ratio is kept",
       op::Resize{.aspect = op::AspectPolicy::NotLarger, .axes = {-1, 0}},
       {ints({1, 2}, {5, 6}), {}, {}, ints({4, 9})},
       ints({2, 4}, {5, 5, 6, 6, 5, 5, 6, 6})},
      {"-1 keeps an extent, and its infinities",
       linear,
       {floats({2, 1}, {1, kInf}), {}, {}, ints({-1, 1})},
       floats({2, 1}, {1, kInf})},
  };
}

std::vector<Example> samplers() {
  const auto grid = [](const std::vector<float>& points) {
    return floats({1, std::ssize(points), 1}, points);
  };
  const Tensor x = line({2, 4, 8, 16});
  const Tensor image = ramp({1, 1, 4, 4});
  return {
      {"zeros around the input",
       op::GridSample{{}, Interpolation::Linear},
       {x, grid({-1, 0, 1, kInf, kNan})},
       line({1, 6, 8, 0, kNan})},
      {"nearest rounds halves to even",
       op::GridSample{{}, Interpolation::Nearest, op::Border::Edge},
       {x, grid({-0.5, 0, 0.5, 9})},
       line({2, 8, 8, 16})},
      {"reflection at the edges",
       op::GridSample{{}, Interpolation::Linear, op::Border::Reflect},
       {x, grid({-1.75, 1.25, 3.25})},
       line({4, 16, 2})},
      {"cubic reflection at the corners",
       op::GridSample{{}, Interpolation::Cubic, op::Border::Reflect, true},
       {line({0, 32, 0}), grid({-0.5, 2})},
       line({16, 32})},
      {"x comes first in a grid",
       op::GridSample{{}, Interpolation::Linear, op::Border::Zeros, true},
       {image, floats({1, 1, 1, 2}, {1, 0})},
       floats({1, 1, 1, 1}, {9})},
      {"regions average",
       op::RoiAlign{.width = 2, .half_pixel = true},
       {image, floats({1, 4}, {0, 0, 4, 2}), ints({0})},
       floats({1, 1, 1, 2}, {2.5, 4.5})},
      {"regions take the largest weighted corner",
       op::RoiAlign{.sampling_ratio = 1, .max = true},
       {image, floats({1, 4}, {0, 0, 1, 1}), ints({0})},
       floats({1, 1, 1, 1}, {1.25})},
  };
}

std::vector<Example> reductions() {
  const Tensor empty = floats({2, 0}, {});
  const Tensor boxes = floats({1, 3, 4}, {0, 0, 2, 2, 2, 2.5, 0, 0, 5, 5, 6, 6});
  return {
      {"matrices broadcast", op::MatMul{}, {ramp({2, 1, 2}), ramp({2, 2})}, floats({2, 1, 2}, {2, 3, 6, 11})},
      {"integer products wrap",
       op::MatMul{},
       {Tensor::of<int32_t>({1, 1}, {INT32_MAX}), Tensor::of<int32_t>({1, 1}, {2})},
       Tensor::of<int32_t>({1, 1}, {-2})},
      {"an empty product is zero", op::MatMul{}, {empty, floats({0, 1}, {})}, floats({2, 1}, {0, 0})},
      {"a sum over outer axes",
       op::Reduce{{}, ReduceKind::Sum, {-1, 0}, true},
       {ramp({2, 2, 2})},
       floats({1, 2, 1}, {10, 18})},
      {"a sum of -0 is -0", op::Reduce{}, {floats({-0.0F, -0.0F})}, floats({}, {-0.0F})},
      {"an empty sum is +0", op::Reduce{{}, ReduceKind::Sum, {1}}, {empty}, floats({0, 0})},
      {"an empty maximum", op::Reduce{{}, ReduceKind::Max, {1}}, {empty}, floats({-kInf, -kInf})},
      {"a mean of narrow integers",
       op::Reduce{{}, ReduceKind::Mean},
       {Tensor::list<int8_t>({-100, -101})},
       Tensor::scalar<int8_t>(-100)},
      {"a product", op::Reduce{{}, ReduceKind::Product}, {ints({2, -3, 4})}, ints({}, {-24})},
      {"a minimum of bools",
       op::Reduce{{}, ReduceKind::Min, {1}},
       {Tensor::of<bool>({2, 2}, {true, true, true, false})},
       Tensor::list<bool>({true, false})},
      {"the first of equals", op::ArgMax{}, {floats({-1, -0.0F, 0})}, ints({}, {1})},
      {"the last of equals",
       op::ArgMax{.keep_axis = true, .last = true},
       {floats({0, -0.0F, -1})},
       ints({1})},
      {"a NaN is the smallest too",
       op::ArgMax{.smallest = true},
       {floats({-kInf, kNan, kNan})},
       ints({}, {1})},
      {"unsigned order", op::ArgMax{}, {Tensor::list<uint64_t>({1, UINT64_MAX})}, ints({}, {1})},
      {"a masked softmax", op::Softmax{}, {floats({1000, -kInf, 1000, 900})}, floats({0.5, 0, 0.5, 0})},
      {"a log softmax", op::Softmax{.log = true}, {floats({0, -200})}, floats({0, -200})},
      {"a reversed exclusive sum",
       op::CumSum{{}, true, true},
       {ints({1, 2, 3}), ints({-1})},
       ints({5, 3, 0})},
      {"a NaN is on top", op::TopK{}, {floats({1, kInf, kNan, 2}), ints({3})}, floats({kNan, kInf, 2})},
      {"the smallest along an outer axis",
       op::TopK{.smallest = true},
       {ints({2, 2}, {4, 1, 3, 2}), ints({1})},
       ints({1, 2}, {3, 1})},
      {"overlapping boxes go",
       op::NonMaxSuppression{},
       {boxes, line({0.5, 0.75, 0.25}), ints({9}), floats({0.5})},
       ints({2, 3}, {0, 0, 1, 0, 0, 2})},
      {"a score must exceed the threshold",
       op::NonMaxSuppression{},
       {boxes, line({0.5, 0.5, 0.25}), ints({9}), floats({0.8F}), floats({0.25})},
       ints({2, 3}, {0, 0, 0, 0, 0, 1})},
  };
}

std::vector<Example> movements() {
  const Tensor x = ramp({2, 3});
  const auto padded = [](const Ints& pads) { return std::vector{ints({1, 2, 3}), ints(pads)}; };
  return {
      {"identity", op::Elementwise{}, {x}, x},
      {"extents", op::ShapeOf{}, {x}, ints({2, 3})},
      {"0 copies and -1 fills", op::Reshape{}, {x, ints({0, -1, 1})}, ramp({2, 3, 1})},
      {"-1 in an empty batch", op::Reshape{}, {ramp({0, 2, 3}), ints({0, -1})}, ramp({0, 6})},
      {"a literal 0", op::Reshape{{}, true}, {ramp({0, 3}), ints({3, 0})}, ramp({3, 0})},
      {"squeeze all", op::Squeeze{}, {ramp({1, 2, 1})}, ramp({2})},
      {"unsqueeze", op::Unsqueeze{{}, {-1, 0}}, {x}, ramp({1, 2, 3, 1})},
      {"transpose", op::Transpose{{}, {1, 0}}, {x}, floats({3, 2}, {0, 3, 1, 4, 2, 5})},
      {"a backward slice",
       op::Slice{},
       {x, ints({INT64_MAX}), ints({INT64_MIN}), ints({-1}), ints({-2})},
       floats({2, 2}, {2, 0, 5, 3})},
      {"the largest step",
       op::Slice{},
       {x, ints({-1}), ints({-9}), {}, ints({INT64_MIN})},
       floats({1, 3}, {3, 4, 5})},
      {"an empty slice", op::Slice{}, {x, ints({5}), ints({1})}, ramp({0, 3})},
      {"expand", op::Expand{}, {ints({2, 1}, {7, 8}), ints({1, -1, 2})}, ints({1, 2, 2}, {7, 7, 8, 8})},
      {"concat",
       op::Concat{{}, -1},
       {ramp({2, 1}), ramp({2, 0}), ramp({2, 2})},
       floats({2, 3}, {0, 0, 1, 1, 2, 3})},
      {"pad and crop",
       op::Pad{},
       {x, ints({1, -1, 0, 1}), floats({9})},
       floats({3, 3}, {9, 9, 9, 1, 2, 9, 4, 5, 9})},
      {"pad one axis", op::Pad{}, {ramp({1, 2}), ints({0, 1}), {}, ints({0})}, floats({2, 2}, {0, 1, 0, 0})},
      {"reflect far", op::Pad{{}, op::PadMode::Reflect}, padded({4, 1}), ints({1, 2, 3, 2, 1, 2, 3, 2})},
      {"repeat the edge", op::Pad{{}, op::PadMode::Edge}, padded({2, -1}), ints({1, 1, 1, 2})},
      {"wrap what is left", op::Pad{{}, op::PadMode::Wrap}, padded({-1, 3}), ints({2, 3, 2, 3, 2})},
      {"gather slices",
       op::Gather{{}, Indexing::Slices, 1},
       {x, Tensor::list<int32_t>({-1, 0})},
       floats({2, 2}, {2, 0, 5, 3})},
      {"gather elements",
       op::Gather{{}, Indexing::Elements},
       {x, ints({1, 2}, {1, 0})},
       floats({1, 2}, {3, 1})},
      {"gather tuples in a batch",
       op::Gather{{}, Indexing::Tuples, 1},
       {x, ints({2, 1}, {2, -3})},
       floats({2, 3})},
      {"the last update stays",
       op::Scatter{{}, Indexing::Elements},
       {ints({0, 0}), ints({1, -1}), ints({5, 6})},
       ints({0, 6})},
      {"updates add up",
       op::Scatter{{}, Indexing::Tuples, 0, op::Combine::Add},
       {x, ints({2, 1}, {1, 1}), x},
       floats({2, 3}, {0, 1, 2, 6, 9, 12})},
      {"a falling range", op::Range{}, {ints({7}), ints({0}), ints({-3})}, ints({7, 4, 1})},
      {"a range wider than int64",
       op::Range{},
       {ints({INT64_MIN}), ints({INT64_MAX}), ints({INT64_MAX})},
       ints({INT64_MIN, -1, INT64_MAX - 1})},
      {"a float range", op::Range{}, {floats({1}), floats({2.25}), floats({0.5})}, floats({1, 1.5, 2})},
      {"-0 is zero and NaN is not",
       op::NonZero{},
       {floats({2, 2}, {-0.0F, kNan, 1, 0})},
       ints({2, 2}, {0, 1, 1, 0})},
      {"the taken side", op::Switch{{}, true}, {x, Tensor::scalar(true)}, x},
      {"the first of two live sides", op::Merge{}, {ints({1}), ints({2})}, ints({1})},
  };
}

}  // namespace

std::vector<Example> examples() {
  std::vector<Example> all;
  for (const auto& group : {windows(), resizes(), samplers(), reductions(), movements()}) {
    all.insert(all.end(), group.begin(), group.end());
  }
  return all;
}

}  // namespace samebit::test
