#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <span>

#include "samebit/tensor.hpp"

namespace samebit {

/// Above what models use, because lowering an operator such as Tile can double a rank.
inline constexpr int kMaxRank = 12;

/// Extents, strides or an index: a short list of integers that never touches the heap.
class Shape {
 public:
  Shape() = default;
  /// Fails above kMaxRank, as does every way of growing.
  explicit Shape(std::span<const int64_t> extents);
  Shape(std::initializer_list<int64_t> extents) : Shape(std::span(extents.begin(), extents.size())) {}
  static Shape filled(int64_t rank, int64_t extent);

  int rank() const { return rank_; }
  int64_t& operator[](int64_t axis) { return extents_[axis]; }
  int64_t operator[](int64_t axis) const { return extents_[axis]; }
  int64_t* begin() { return extents_.data(); }
  int64_t* end() { return extents_.data() + rank_; }
  const int64_t* begin() const { return extents_.data(); }
  const int64_t* end() const { return extents_.data() + rank_; }
  operator std::span<const int64_t>() const { return {begin(), end()}; }
  void push_back(int64_t extent);

  /// The axes [first, last).
  Shape part(int first, int last) const { return Shape(std::span(begin() + first, begin() + last)); }
  /// Whether no extent is kDynamic.
  bool is_fixed() const;
  /// The product of the extents, or kDynamic if that is not known. Fails on overflow.
  int64_t count() const;
  /// Row-major strides, in elements.
  Shape strides() const;

  bool operator==(const Shape& other) const;

 private:
  std::array<int64_t, kMaxRank> extents_{};
  int rank_ = 0;
};

/// Maps an axis in [-rank, rank) to [0, rank), and fails outside it.
int resolve_axis(int64_t axis, int rank);

/// NumPy's broadcasting, with kDynamic allowed. Fails on extents that cannot agree.
Shape broadcast(const Shape& a, const Shape& b);

/// Steps `index` through `shape` in row-major order. Returns false when it wraps to all zeros.
bool next_index(Shape& index, const Shape& shape);

/// Size arithmetic that fails rather than overflows.
int64_t checked_add(int64_t a, int64_t b);
int64_t checked_multiply(int64_t a, int64_t b);

}  // namespace samebit
