#include <doctest/doctest.h>

#include <cmath>

#include "tools/judge/ruin.hpp"

namespace samebit::validation {
namespace {

Tensor floats(const Shape& shape, const std::vector<float>& values) { return Tensor::of(shape, values); }

Kind guess(const char* name, const Shape& shape, const char* last_operator) {
  Graph graph;
  const ValueId output = graph.add_value({name});
  graph.layers.push_back(
      {op::Elementwise(), {}, {output}, {}, {}, {{"last", last_operator}, {"view", "Transpose"}}});
  graph.outputs.push_back({name, output});
  const Tensor picture = Tensor::zeros(DataType::kFloat32, {1, 3, 64, 48});
  const Tensor result = Tensor::zeros(DataType::kFloat32, shape);
  return guess_readings(graph, {&picture, 1}, {&result, 1})[0].kind;
}

}  // namespace

TEST_CASE("an output's kind is guessed from its name, its shape and the last operator") {
  CHECK(guess("y", {1, 1000}, "Gemm") == Kind::kClasses);
  CHECK(guess("y", {1, 64, 48}, "ArgMax") == Kind::kLabels);
  CHECK(guess("y", {1, 64, 48, 21}, "Conv") == Kind::kLogits);
  CHECK(guess("y", {1, 1, 64, 48}, "Sigmoid") == Kind::kMask);
  CHECK(guess("y", {1, 17, 16, 12}, "Conv") == Kind::kHeatmaps);
  CHECK(guess("y", {1, 17, 96}, "MatMul") == Kind::kSimcc);
  CHECK(guess("y", {1, 63}, "Gemm") == Kind::kCoordinates);
  CHECK(guess("y", {1, 3, 64, 48}, "Tanh") == Kind::kTensor);
  CHECK(guess("offsets", {1, 34, 16, 12}, "Conv") == Kind::kTensor);
}

TEST_CASE("the error is relative to the reference's largest value, and NaNs must coincide") {
  CHECK(error_of(floats({2}, {1, -3}), floats({2}, {2, -4})) == 0.25);
  CHECK(error_of(floats({1}, {5e-7F}), floats({1}, {0})) == 0);
  CHECK(error_of(floats({2}, {NAN, 1}), floats({2}, {NAN, 2})) == 0.5);
  CHECK(std::isinf(error_of(floats({2}, {NAN, 1}), floats({2}, {1, 1}))));
  CHECK(std::isinf(error_of(floats({2}, {1, 1}), floats({1, 2}, {1, 1}))));
}

TEST_CASE("logits are measured by agreement, IoU and near-ties, which add up over samples") {
  const Tensor reference = floats({1, 2, 1, 4}, {1, 1, 1, 0, 0, 0.9999F, 0, 1});
  const Tensor actual = floats({1, 2, 1, 4}, {1, 1, 1, 0, 0, 1.0001F, 2, 1});
  const Reading reading{Kind::kLogits, "", 1};
  Measures total;
  total.add(measure(actual, reference, reading, std::nullopt));
  CHECK(total.agreement() == 0.5);
  CHECK(total.near_ties == 1);
  CHECK(total.overlaps[0].both == 1);
  CHECK(total.overlaps[0].either == 3);
  total.add(measure(reference, reference, reading, std::nullopt));
  CHECK(total.agreement() == 0.75);
  CHECK_FALSE(gravest(hold_to({.min_agreement = 0.7}, total)).fails());
  const Ruling broken = gravest(hold_to({.min_agreement = 0.8}, total));
  CHECK(broken.fails());
  CHECK(broken.words == "an agreement of 75.0%, below 80%");
}

TEST_CASE("each part of an output is measured by its own scale") {
  // Rows of 16 equal numbers, of which the last row is off by 2^-10.
  const auto scale_of_last = [](const std::vector<float>& rows) {
    std::vector<float> theirs;
    for (const float value : rows) theirs.insert(theirs.end(), 16, value);
    std::vector<float> ours = theirs;
    ours.back() += 0x1p-10F;
    const Shape shape{std::ssize(rows), 16};
    return 0x1p-10 / measure(floats(shape, ours), floats(shape, theirs), {}, std::nullopt).error;
  };
  CHECK(scale_of_last({640, 300}) == 640);
  CHECK(scale_of_last({640, 20}) == 20);
  CHECK(scale_of_last({640, 0.5, 0x1p-12}) == 0.5);                // Scores share a scale.
  CHECK(scale_of_last({640, 200, 60, 20, 8, 4}) == 8);             // No gap, but too wide for one part.
  CHECK(scale_of_last({640, 0}) == doctest::Approx(0.01));         // The least scale,
  CHECK(scale_of_last({-0.5, 0}) == doctest::Approx(0.01 * 0.5));  // which is less in a small output.
}

TEST_CASE("a near-tie may add or drop a few rows, but not many") {
  const auto ruins = [](const std::vector<float>& ours, const std::vector<float>& theirs) {
    const Tensor actual = floats({1, std::ssize(ours) / 2, 2}, ours);
    const Tensor reference = floats({1, std::ssize(theirs) / 2, 2}, theirs);
    return rule_on_numbers(actual, reference, measure(actual, reference, {}, std::nullopt)).fails();
  };
  CHECK_FALSE(ruins({1, 2, 9, 9, 3, 4}, {1, 2, 3, 4}));
  CHECK_FALSE(ruins({}, {1, 2}));
  CHECK(ruins({5, 6, 9, 9, 7, 8}, {1, 2, 3, 4}));
  CHECK(ruins({}, {1, 2, 3, 4, 5, 6}));
}

TEST_CASE("a figure that is just above its limit does not look like it") {
  CHECK(gravest(hold_to({0.01}, {.error = 0.0102})).words == "an error of 0.0102, above 0.01");
}

TEST_CASE("class scores are measured by their best five") {
  const Measures found = measure(floats({1, 6}, {0, 5, 4, 3, 2, 1}), floats({1, 6}, {5, 4, 3, 2, 1, 0}),
                                 {Kind::kClasses, "", 1}, std::nullopt);
  CHECK(found.changed == 1);
  CHECK(found.top_kept == 4);
}

TEST_CASE("keypoints shift by the input's pixels") {
  const auto shift = [](const Tensor& a, const Tensor& b, const Reading& reading) {
    return measure(a, b, reading, Size{8, 6}).shift;
  };
  CHECK(shift(floats({1, 1, 2, 2}, {1}), floats({1, 1, 2, 2}, {0, 0, 0, 1}), {Kind::kHeatmaps, "", 1}) == 5);
  CHECK(shift(floats({1, 1, 12}, {1}), floats({1, 1, 12}, {0, 0, 0, 1}), {Kind::kSimcc, "", 2}) == 1.5);
  CHECK(shift(floats({1, 2}, {0, 0}), floats({1, 2}, {0.5, 0.5}),
              {.kind = Kind::kCoordinates, .in_pixels = false}) == 5);
}

}  // namespace samebit::validation
