#include "tools/validate/float64/steps.hpp"

namespace samebit::float64 {

Array Steps::operator()(const std::string& type, const Arrays& inputs, const Attributes& attributes) const {
  constexpr int64_t kOpset = 22;
  const onnx::Node node{.type = type, .outputs = {"y"}, .attributes = attributes};
  Call step{node, kOpset, {}, call_.rounding, call_.peak};
  for (const Array& input : inputs)
    step.inputs.push_back(input.rank() == 0 && input.count() == 0 ? nullptr : &input);
  const auto found = all_operators().find(type);
  require(found != all_operators().end(), type, " is not covered");
  return std::move(found->second(step).at(0));
}

Array Steps::number(double value) const {
  Array x(call_[0].type, {});
  x[0].value = value;
  return x;
}

Array part_of(const Array& x, int axis, int64_t first, int64_t count) {
  require(axis >= 0 && axis < x.rank() && first >= 0 && count >= 0 && first + count <= x.shape[axis],
          "its inputs do not fit each other");
  return along(x, axis, count,
               [&](Line line, Out y) { std::copy_n(line.begin() + first, count, y.begin()); });
}

}  // namespace samebit::float64
