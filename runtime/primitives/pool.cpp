#include <algorithm>
#include <optional>

#include "runtime/primitives/arithmetic.hpp"
#include "runtime/primitives/geometry.hpp"
#include "runtime/primitives/rules.hpp"
#include "runtime/primitives/strided.hpp"

namespace samebit::rules {
namespace {

/// The taps of one output position that lie inside the input.
struct Patch {
  int64_t first;
  int64_t count;
  int64_t count_with_padding;  ///< Leaves out what ceil_mode adds beyond the padding.
  Cursor offsets;
};

Patch patch_at(const Window& window, const Shape& position) {
  const Shape strides = window.input.strides();
  Shape extents;
  Shape steps;
  int64_t first = 0;
  int64_t count_with_padding = 1;
  for (int axis = 0; axis < position.rank(); ++axis) {
    const int64_t start = position[axis] * window.stride[axis] - window.pad_begin[axis];
    const int64_t dilation = window.dilation[axis];
    const auto taps_before = [&](int64_t end) {
      return std::min(window.kernel[axis], steps_to_cover(end - start, dilation));
    };
    const int64_t inside = taps_before(window.input[axis]) - taps_before(0);
    extents.push_back(inside);
    steps.push_back(inside > 1 ? dilation * strides[axis] : 0);
    if (inside > 0) first += (start + taps_before(0) * dilation) * strides[axis];
    count_with_padding *= taps_before(window.input[axis] + window.pad_end[axis]);
  }
  return {first, extents.count(), count_with_padding, Cursor(extents, steps)};
}

int64_t to_column_major(int64_t offset, const Shape& shape) {
  int64_t result = 0;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    result = result * shape[axis] + offset % shape[axis];
    offset /= shape[axis];
  }
  return result;
}

/// The offset in its plane of the first of the largest taps. It is 0 for an empty patch.
int64_t find_largest(const Tensor& x, int64_t plane_start, Patch& patch) {
  int64_t best = 0;
  int64_t best_key = INT64_MIN;
  for (int64_t tap = 0; tap < patch.count; ++tap) {
    const int64_t offset = patch.first + patch.offsets.next();
    const int64_t key = key_at(x, plane_start + offset);
    // With no branch, since none could be predicted.
    best += (offset - best) * (int64_t{tap == 0} | int64_t{key > best_key});
    best_key = std::max(best_key, key);
  }
  return best;
}

template <class T>
void pool_planes(const op::Pool& pool, const Call& call) {
  const Tensor& x = call.inputs[0];
  const Tensor& y = call.outputs[0];
  const Window window = window_of(pool, x.shape);
  const int64_t input_plane = window.input.count();
  const int64_t output_plane = window.output.count();
  const Opcode opcode = pool.kind == op::PoolKind::Max ? Opcode::kMax : Opcode::kAdd;
  const T start = from_word<T>(starting_value(opcode, x.type));
  const auto pool_patch = [&](Patch& patch, int64_t base, int64_t at) {
    if (call.outputs.size() > 1) {
      const int64_t offset = find_largest(x, base, patch);
      call.outputs[1].as<int64_t>()[at] =
          patch.count == 0
              ? -1
              : base + (pool.column_major_indices ? to_column_major(offset, window.input) : offset);
      // Only zeros can tie and still differ.
      if (patch.count > 0 && opcode == Opcode::kMax && load<T>(x, base + offset) != 0)
        return store(y, at, load<T>(x, base + offset));
    }
    T result = start;
    for (int64_t tap = 0; tap < patch.count; ++tap) {
      result = combine(opcode, x.type, result, load<T>(x, base + patch.first + patch.offsets.next()));
    }
    if (std::is_floating_point_v<T> && pool.kind == op::PoolKind::Average) {
      result /= static_cast<T>(pool.count_padding ? patch.count_with_padding : patch.count);
    }
    store(y, at, result);
  };
  // A few neighbouring patches serve all planes, so that each cache line is fetched once.
  constexpr int64_t kPatches = 16;
  std::optional<Patch> patches[kPatches];
  Shape position = Shape::filled(window.output.rank(), 0);
  for (int64_t first = 0; first < output_plane; first += kPatches) {
    const int64_t count = std::min(kPatches, output_plane - first);
    for (int64_t i = 0; i < count; ++i, next_index(position, window.output))
      patches[i] = patch_at(window, position);
    for (int64_t plane = 0; plane < y.shape[0] * y.shape[1]; ++plane) {
      for (int64_t i = 0; i < count; ++i)
        pool_patch(*patches[i], plane * input_plane, plane * output_plane + first + i);
    }
  }
}

}  // namespace

TensorType infer(const op::Pool& pool, const Inputs& in) {
  in.expect(1);
  require_enum(pool.kind, "the kind of pooling");
  const DataType type = pool.kind == op::PoolKind::Max ? in.number_type() : in.float_type();
  const Shape x = in.shape(0, window_rank(pool.strides), "the input");
  return {type, join(x.part(0, 2), window_of(pool, x).output)};
}

void run(const op::Pool& pool, const Call& call) {
  with_number_type(call.inputs[0].type, [&]<class T>(T) { pool_planes<T>(pool, call); });
}

}  // namespace samebit::rules
