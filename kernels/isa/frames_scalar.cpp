#include <algorithm>

#include "kernels/frames/scores.hpp"
#include "kernels/simd/scalar.hpp"

namespace samebit::kernels {
namespace {

/// What the frame kernels need beside the usual lane operations and a product of S::Int.
struct Lanes : Scalar {
  /// The offset is in bytes.
  static Int load_words(const void* from, Int offset) {
    Int word = 0;
    __builtin_memcpy(&word, static_cast<const uint8_t*>(from) + offset, sizeof(word));
    return word;
  }
  /// The four bytes from `offset` on, the first lowest. Those beyond the word at `last` are not read, and
  /// come out as anything.
  static Int words(const uint8_t* from, Int offset, int32_t last) {
    const uint8_t* at = from + std::min(offset, last);
    const uint32_t word = at[0] | at[1] << 8 | at[2] << 16 | uint32_t{at[3]} << 24;
    return static_cast<Int>(word >> 8 * std::max(offset - last, 0));
  }
  static V byte_of(Int word, int position) { return to_float(word >> 8 * position & 0xFF); }
  /// Of whole numbers from 0 to 255.
  static void store_bytes(uint8_t* to, V x) { *to = static_cast<uint8_t>(x); }
};

}  // namespace

constinit const FrameKernels kScalarFrameKernels = make_frame_kernels<Lanes>();

}  // namespace samebit::kernels
