#include "samebit/digest.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <array>
#include <bit>

namespace samebit {

static_assert(std::endian::native == std::endian::little);

std::string digest_of(std::span<const TensorView> tensors) {
  XXH3_state_t state{};
  XXH3_128bits_reset(&state);
  for (const TensorView& tensor : tensors) {
    const std::array<uint64_t, 2> header = {static_cast<uint64_t>(tensor.type), tensor.shape.size()};
    size_t bytes = size_of(tensor.type);
    for (const int64_t extent : tensor.shape) bytes *= static_cast<size_t>(extent);
    XXH3_128bits_update(&state, header.data(), sizeof(header));
    XXH3_128bits_update(&state, tensor.shape.data(), tensor.shape.size_bytes());
    XXH3_128bits_update(&state, tensor.data, bytes);
  }

  XXH128_canonical_t hash;
  XXH128_canonicalFromHash(&hash, XXH3_128bits_digest(&state));
  constexpr const char* kDigits = "0123456789abcdef";
  std::string digest;
  for (const unsigned char byte : hash.digest) digest += {kDigits[byte >> 4], kDigits[byte & 15]};
  return digest;
}

}  // namespace samebit
