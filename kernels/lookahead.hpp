#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/image.hpp"

namespace samebit::kernels {

/// Memory that will be needed soon. Kernels that are bound by arithmetic fetch one line of it into L2 per
/// turn of their inner loop, which hides the trips to memory that a hardware prefetcher cannot foresee.
class Lookahead {
 public:
  static constexpr int64_t kLine = 64;
  /// How much of the following layers' weights is worth the cache that it takes.
  static constexpr size_t kNextWeightBytes = 128 << 10;

  [[gnu::always_inline]] void clear() {
    first_ = {};
    current_ = count_ = 0;
  }

  [[gnu::always_inline]] void add(const void* data, size_t bytes) {
    if (count_ < kMaxSpans && bytes > 0)
      spans_[count_++] = {static_cast<const std::byte*>(data), static_cast<int64_t>(bytes)};
  }

  /// Goes before the rest, and in place of what was last put first.
  [[gnu::always_inline]] void put_first(const void* data, size_t bytes) {
    first_ = {static_cast<const std::byte*>(data), static_cast<int64_t>(bytes)};
  }

  /// For a loop that fetches once in each turn. The address is a number because it may run past its span.
  struct Stream {
    uintptr_t address;
    int64_t step;

    [[gnu::always_inline]] void fetch() {
      __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);  // NOLINT(performance-no-int-to-ptr)
      address += step;
    }
  };

  /// A line in each of so many turns, or less if the span ends sooner. With nothing left it stays at `idle`,
  /// which should be in cache.
  [[gnu::always_inline]] Stream take(int64_t turns, const void* idle) {
    if (turns == 0 || (first_.bytes <= 0 && current_ == count_))
      return {reinterpret_cast<uintptr_t>(idle), 0};
    Span& span = first_.bytes > 0 ? first_ : spans_[current_];
    const Stream stream{reinterpret_cast<uintptr_t>(span.data) + span.taken,
                        span.bytes >= turns * kLine ? kLine : divide_up(span.bytes, turns)};
    span.taken += turns * kLine;
    span.bytes -= turns * kLine;
    if (span.bytes <= 0 && &span != &first_) ++current_;
    return stream;
  }

 private:
  static constexpr int kMaxSpans = 12;
  struct Span {
    const std::byte* data = nullptr;
    int64_t bytes = 0;  ///< Still to fetch.
    int64_t taken = 0;
  };

  Span first_;
  Span spans_[kMaxSpans];
  int current_ = 0;
  int count_ = 0;
};

}  // namespace samebit::kernels
