#pragma once

#include "kernels/frames.hpp"
#include "runtime/base/failure.hpp"
#include "runtime/base/shape.hpp"
#include "samebit/frame.hpp"

/// What the preprocessor and the decoder accept.
namespace samebit::frames {

/// These keep every offset within a row, and every product of extents, far from overflowing.
inline constexpr int kMaxExtent = 1 << 20;
inline constexpr int64_t kMaxPixels = int64_t{1} << 28;

/// A part of a message. With these, one function builds them all, where `fail` would need one for each.
struct Part {
  enum class Kind { kText, kInteger, kExtents };
  [[gnu::always_inline]] Part(const char* words) : pointer(words), kind(Kind::kText) {}
  [[gnu::always_inline]] Part(int64_t integer) : number(integer), kind(Kind::kInteger) {}
  [[gnu::always_inline]] Part(const Shape& shape) : pointer(&shape), kind(Kind::kExtents) {}

  union {
    const void* pointer;
    int64_t number;
  };
  Kind kind;
};

/// Fails with kInvalidArgument. Each "{}" in the message stands for the next part.
[[noreturn, gnu::cold]] void refuse(const char* message, std::initializer_list<Part> parts);

template <class... Parts>
[[gnu::always_inline]] inline void expect(bool condition, const char* message, const Parts&... parts) {
  if (!condition) refuse(message, {Part(parts)...});
}

/// For numbers that a C caller, or a cast, made into an enumeration.
void check_choice(const char* what, int choice, int last);
template <class Enum>
void check_choice(const char* what, Enum choice, Enum last) {
  check_choice(what, static_cast<int>(choice), static_cast<int>(last));
}

void check_size(const char* what, int64_t width, int64_t height);
void check_mapping(const Mapping& mapping);

/// Fails on an instruction set that is not available.
const kernels::FrameKernels& frame_kernels(Isa isa);

}  // namespace samebit::frames
