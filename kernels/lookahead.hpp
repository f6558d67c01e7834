#pragma once

#include <cstddef>
#include <cstdint>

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

  /// Where to fetch the next `lines` lines from; `idle`, which should be in cache, if nothing is left.
  [[gnu::always_inline]] uintptr_t take(int64_t lines, const void* idle) {
    if (first_.bytes <= 0 && current_ == count_) return reinterpret_cast<uintptr_t>(idle);
    Span& span = first_.bytes > 0 ? first_ : spans_[current_];
    const uintptr_t start = reinterpret_cast<uintptr_t>(span.data) + span.taken;
    span.taken += lines * kLine;
    span.bytes -= lines * kLine;
    if (span.bytes <= 0 && &span != &first_) ++current_;
    return start;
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

/// Returns the next line. The address is a number because it may run past its span, which cannot fault.
[[gnu::always_inline]] inline uintptr_t prefetch_line(uintptr_t address) {
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);  // NOLINT(performance-no-int-to-ptr)
  return address + Lookahead::kLine;
}

}  // namespace samebit::kernels
