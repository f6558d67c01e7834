#pragma once

#include <doctest/doctest.h>

#include <limits>
#include <random>
#include <string>
#include <vector>

#include "runtime/base/failure.hpp"
#include "runtime/primitives/evaluate.hpp"
#include "runtime/primitives/infer.hpp"

/// Builds and runs single layers.
namespace samebit::test {

inline constexpr float kInf = std::numeric_limits<float>::infinity();
inline constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

using Ints = std::vector<int64_t>;

Tensor floats(const Shape& shape, const std::vector<float>& elements);
Tensor floats(const std::vector<float>& elements);
Tensor ints(const Shape& shape, const Ints& elements);
Tensor ints(const Ints& elements);
/// float32 0, 1, 2, ...
Tensor ramp(const Shape& shape);
/// float32, in [-1, 1).
Tensor noise(const Shape& shape, std::mt19937& random);
Tensor converted(const Tensor& tensor, DataType type);
int64_t pick(std::mt19937& random, int64_t lowest, int64_t highest);

/// Type, shape and elements, exactly; every NaN reads the same.
std::string show(const Tensor& tensor);
/// The largest absolute difference, or infinity if the shapes differ.
double distance(const Tensor& a, const Tensor& b);

/// Reads values 0, 1, ..., with a null tensor as an absent input, and writes those that follow.
Layer layer_on(const Primitive& primitive, const std::vector<Tensor>& inputs);
std::vector<Tensor> run_all(const Layer& layer, std::vector<Tensor> inputs);
Tensor run(const Primitive& primitive, const std::vector<Tensor>& inputs);
/// One instruction on whole tensors.
Tensor run(Opcode opcode, const std::vector<Tensor>& inputs);

/// The message that `body` fails with.
template <class Body>
std::string failure_of(Body body) {
  try {
    body();
  } catch (const Failure& failure) {
    return failure.what();
  }
  return "no failure";
}

void check_mentions(const std::string& message, const std::string& part);

struct Example {
  const char* name;
  Primitive primitive;
  std::vector<Tensor> inputs;
  Tensor expected;
  double tolerance = 0;  ///< 0 asks for the same bits.
};

/// Worked examples that between them cover every primitive.
std::vector<Example> examples();

}  // namespace samebit::test
