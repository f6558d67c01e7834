#include "tools/io/noise.hpp"

#include <random>

#include "tools/io/cast.hpp"

namespace samebit {

Tensor make_noise(DataType type, const Shape& shape, uint32_t seed) {
  if (!is_float(type) && type != DataType::kUint8) return Tensor::zeros(type, shape);
  // The standard fixes this engine's numbers, but not those of its distributions.
  std::mt19937 engine(seed);
  const Tensor noise = Tensor::zeros(DataType::kFloat32, shape);
  for (float& element : std::span(noise.as<float>(), noise.count())) {
    element = is_float(type) ? static_cast<float>(engine() >> 8) * 0x1p-23F - 1
                             : static_cast<float>(engine() >> 24);
  }
  return cast(noise, type);
}

}  // namespace samebit
