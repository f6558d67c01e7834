#include "tests/trials/random.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

namespace samebit::test {
namespace {

constexpr uint32_t kSign = 0x80000000;
/// Zero, the ends of the subnormals and of the normals, halves that tie, infinity, and NaNs with payloads.
constexpr uint32_t kCorners[] = {0,          1,          0x007FFFFF, 0x00800000, 0x3F000000, 0x3F800000,
                                 0x40200000, 0x7F7FFFFF, 0x7F800000, 0x7FC00000, 0x7FC12345, 0x7F800001};

}  // namespace

int64_t Random::between(int64_t lowest, int64_t highest) {
  return lowest + static_cast<int64_t>(generator_() % static_cast<uint64_t>(highest - lowest + 1));
}

int64_t Random::extent(int64_t highest) {
  if (highest < 8 || one_in(2)) return between(1, one_in(3) ? std::min<int64_t>(highest, 4) : highest);
  const int64_t multiple = between(1, highest / 8) * 8;
  return std::min(highest, multiple + between(-1, 1));
}

Shape Random::shape(int64_t rank, int64_t most) {
  Shape result = Shape::filled(rank, 1);
  for (const int64_t axis : permutation(rank)) {
    const int64_t room = std::max<int64_t>(most / result.count(), 2);
    result[axis] = extent(std::min(room, among<int64_t>({5, 20, 70})));
  }
  return result;
}

Ints Random::list(int64_t length, int64_t lowest, int64_t highest) {
  Ints result(length);
  for (int64_t& entry : result) entry = between(lowest, highest);
  return result;
}

Ints Random::permutation(int64_t length) {
  Ints result(length);
  std::iota(result.begin(), result.end(), 0);
  for (int64_t i = 1; i < length; ++i) std::swap(result[i], result[between(0, i)]);
  return result;
}

DataType Random::type() {
  using enum DataType;
  return one_in(2) ? kFloat32 : among({kBool, kUint8, kFloat16, kInt16, kInt32, kFloat64, kInt64});
}

float Random::number(Numbers numbers) {
  const uint64_t draw = generator_();
  const auto bits = static_cast<uint32_t>(draw);
  const uint64_t choice = draw >> 32;
  const float plain = static_cast<float>(bits >> 8) * 0x1p-22F - 2;
  const auto corner = std::bit_cast<float>(kCorners[bits % std::size(kCorners)] | (bits & kSign));
  switch (numbers) {
    case Numbers::kPlain: return plain;
    case Numbers::kWhole: return static_cast<float>(choice % 3) * (bits & kSign ? -1.0F : 1.0F);
    case Numbers::kTiny:
      return plain * (choice % 3 == 0 ? 0x1p-126F : choice % 3 == 1 ? 0x1p-147F : 0x1p-70F);
    case Numbers::kSpiked: return choice % 101 == 0 ? corner : plain;
    case Numbers::kExtreme: break;
  }
  return choice % 3 == 0 ? corner : choice % 3 == 1 ? std::bit_cast<float>(bits) : plain * 55;
}

Tensor Random::tensor(const Shape& shape, Numbers numbers, DataType type) {
  Tensor result = Tensor::zeros(type, shape);
  if (type == DataType::kFloat32) {
    float* element = result.as<float>();
    for (const float* end = element + shape.count(); element != end; ++element) *element = number(numbers);
  } else {
    for (uint8_t& byte : std::span(result.as<uint8_t>(), result.bytes()))
      byte = static_cast<uint8_t>(between(0, type == DataType::kBool ? 1 : 255));
  }
  return result;
}

}  // namespace samebit::test
