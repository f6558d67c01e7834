#pragma once

#include <initializer_list>
#include <random>
#include <vector>

#include "runtime/base/tensor.hpp"

namespace samebit::test {

using Ints = std::vector<int64_t>;

/// What float32 tensors are filled with. Other types get any bits.
enum class Numbers {
  kPlain,    ///< In [-2, 2).
  kWhole,    ///< -2 to 2 and -0, so that values tie and sums cancel.
  kTiny,     ///< Subnormals, and values whose products are subnormal or round to a signed zero.
  kSpiked,   ///< Plain, with so few infinities and NaNs that they do not reach every output.
  kExtreme,  ///< Any bits, and often a corner of the format.
};

/// Random choices that depend on the seed alone, which the standard's distributions do not promise.
class Random {
 public:
  explicit Random(uint64_t seed) : generator_(seed) {}

  int64_t between(int64_t lowest, int64_t highest);
  bool one_in(int64_t count) { return between(1, count) == 1; }
  template <class T>
  T among(std::initializer_list<T> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }
  /// A member of one of the schema's enumerations.
  template <class Enum>
  Enum any() {
    return static_cast<Enum>(between(0, static_cast<int64_t>(Enum::MAX)));
  }

  /// From 1 to `highest`, and often next to a multiple of a vector's length.
  int64_t extent(int64_t highest);
  /// Of about `most` elements at most.
  Shape shape(int64_t rank, int64_t most);
  Ints list(int64_t length, int64_t lowest, int64_t highest);
  Ints permutation(int64_t length);
  /// Of 1, 2, 4 or 8 bytes; float32 half of the time.
  DataType type();

  float number(Numbers numbers);
  Tensor tensor(const Shape& shape, Numbers numbers, DataType type = DataType::kFloat32);

 private:
  std::mt19937_64 generator_;
};

}  // namespace samebit::test
