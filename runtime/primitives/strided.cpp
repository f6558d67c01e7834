#include "runtime/primitives/strided.hpp"

#include <algorithm>
#include <cstring>

namespace samebit {
namespace {

template <int64_t kSize>
void copy_elements(const std::byte* from, int64_t stride, std::byte* to, int64_t count) {
  for (int64_t i = 0; i < count; ++i) std::memcpy(to + i * kSize, from + i * stride * kSize, kSize);
}

}  // namespace

void merge_axes(Shape& extents, std::span<Shape> strides) {
  Shape merged;
  for (int axis = 0; axis < extents.rank(); ++axis) {
    if (extents[axis] == 1) continue;
    const int last = merged.rank() - 1;
    const auto continues = [&](const Shape& s) { return s[last] == s[axis] * extents[axis]; };
    if (last >= 0 && std::all_of(strides.begin(), strides.end(), continues)) {
      merged[last] *= extents[axis];
    } else {
      merged.push_back(extents[axis]);
    }
    for (Shape& s : strides) s[merged.rank() - 1] = s[axis];
  }
  for (Shape& s : strides) s = merged.rank() == 0 ? Shape{0} : s.part(0, merged.rank());
  extents = merged.rank() == 0 ? Shape{1} : merged;
}

Shape broadcast_strides(const Shape& shape, int rank) {
  const Shape dense = shape.strides();
  Shape strides = Shape::filled(rank - shape.rank(), 0);
  for (int axis = 0; axis < shape.rank(); ++axis) strides.push_back(shape[axis] == 1 ? 0 : dense[axis]);
  return strides;
}

int64_t offset_of(const Shape& index, const Shape& strides) {
  int64_t offset = 0;
  for (int axis = 0; axis < index.rank(); ++axis) offset += index[axis] * strides[axis];
  return offset;
}

Cursor::Cursor(const Shape& extents, const Shape& strides) : extents_(extents), strides_(strides) {
  merge_axes(extents_, {&strides_, 1});
  index_ = Shape::filled(extents_.rank(), 0);
}

Lines::Lines(const Shape& shape, int axis)
    : outer(shape.part(0, axis).count()),
      length(shape[axis]),
      stride(shape.part(axis + 1, shape.rank()).count()) {}

void add_floats(float* sums, const float* a, const float* b, int64_t count) {
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) sums[i] = a[i] + b[i];
}

void copy_run(const Tensor& from, int64_t from_offset, int64_t from_stride, const Tensor& to,
              int64_t to_offset, int64_t count) {
  const auto size = static_cast<int64_t>(size_of(to.type));
  const std::byte* source = from.as<std::byte>() + from_offset * size;
  std::byte* target = to.as<std::byte>() + to_offset * size;
  if (from_stride == 1 && count > 1) {
    std::memcpy(target, source, static_cast<size_t>(count * size));
    return;
  }
  switch (size) {
    case 1: return copy_elements<1>(source, from_stride, target, count);
    case 2: return copy_elements<2>(source, from_stride, target, count);
    case 4: return copy_elements<4>(source, from_stride, target, count);
    default: return copy_elements<8>(source, from_stride, target, count);
  }
}

void copy_strided(const Tensor& from, int64_t first, const Shape& strides, const Tensor& to) {
  Shape extents = to.shape;
  Shape steps = strides;
  merge_axes(extents, {&steps, 1});
  const int last = extents.rank() - 1;
  Cursor rows(extents.part(0, last), steps.part(0, last));
  for (int64_t done = 0, count = to.count(); done < count; done += extents[last]) {
    copy_run(from, first + rows.next(), steps[last], to, done, extents[last]);
  }
}

}  // namespace samebit
