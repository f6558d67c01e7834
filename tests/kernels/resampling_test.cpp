// Pools and resizes.

#include "tests/trials/runners.hpp"

namespace samebit::test {
namespace {

Shape image_shape(Random& random) {
  Shape shape{random.among({1, 1, 2}), random.extent(35), random.extent(12)};
  if (!random.one_in(6)) shape.push_back(random.extent(20));
  return shape;
}

TEST_CASE("pools") {
  check_trials(150, [](Trial& trial) {
    const Shape shape = image_shape(trial.random);
    const ValueId x = strided_input(trial, shape);
    const ValueId y = pool(trial, x, Sliding::random(trial.random, shape.rank() - 2));
    strided_output(trial, with_epilogue(trial, y, 1, 1));
  });
}

TEST_CASE("resizes, of channels-first and of channels-last graphs") {
  check_trials(150, [](Trial& trial) {
    Random& random = trial.random;
    Shape shape = image_shape(random);
    const int last = shape.rank() - 1;
    const int channels = random.one_in(4) ? last : 1;
    std::swap(shape[1], shape[channels]);
    Shape sizes = shape;
    for (int axis = 1; axis <= last; ++axis) {
      if (axis != channels)
        sizes[axis] = random.one_in(2) ? shape[axis] * random.between(1, 3) : random.extent(25);
    }
    strided_output(trial,
                   with_epilogue(trial, resize(trial, strided_input(trial, shape), sizes), channels, 1));
  });
}

TEST_CASE("resizes by scales, and of a region that may be mirrored or reach outside") {
  const auto build = [](Trial& trial) {
    Random& random = trial.random;
    op::Resize primitive;
    primitive.interpolation = random.among({op::Interpolation::Nearest, op::Interpolation::Linear});
    primitive.coordinates =
        random.one_in(2) ? op::Coordinates::TfCropAndResize : random.any<op::Coordinates>();
    primitive.axes = {2, 3};
    const auto floats = [&](size_t count, std::initializer_list<float> choices) {
      std::vector<float> chosen(count);
      for (float& value : chosen) value = random.among(choices);
      return trial.constant(Tensor::list(chosen));
    };
    const ValueId x =
        strided_input(trial, {1, random.extent(20), random.between(3, 9), random.between(3, 9)});
    strided_output(trial, trial.layer(primitive, {x, floats(4, {-0.25F, 0, 0.3F, 0.8F, 1}),
                                                  floats(2, {0.4F, 1, 1.05F, 1.7F, 2, 4})}));
  };
  check_trials(40, build, 0.3);
}

}  // namespace
}  // namespace samebit::test
