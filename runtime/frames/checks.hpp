#pragma once

#include "kernels/frames.hpp"
#include "runtime/graph/failure.hpp"
#include "samebit/frame.hpp"

/// What the preprocessor and the decoder accept.
namespace samebit::frames {

/// These keep every offset within a row, and every product of extents, far from overflowing.
inline constexpr int kMaxExtent = 1 << 20;
inline constexpr int64_t kMaxPixels = int64_t{1} << 28;

template <class... Parts>
void expect(bool condition, const Parts&... parts) {
  if (!condition) fail(ErrorCode::kInvalidArgument, static_cast<std::decay_t<const Parts&>>(parts)...);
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
