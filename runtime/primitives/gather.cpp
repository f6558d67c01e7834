#include <array>

#include "runtime/primitives/arithmetic.hpp"
#include "runtime/primitives/rules.hpp"
#include "runtime/primitives/strided.hpp"

namespace samebit::rules {
namespace {

using op::Indexing;

/// The shape of what the indices pick from x: a Gather's output, and a Scatter's updates.
std::optional<Shape> picked_shape(Indexing indexing, int64_t given_axis, const Inputs& in) {
  require_enum(indexing, "the kind of indexing");
  in.require_index_type(1, "the indices");
  if (!in[0].ranked) return indexing == Indexing::Elements ? in.shape(1) : std::nullopt;
  const Shape& x = in[0].shape;
  const int axis = resolve_axis(given_axis, x.rank());
  if (indexing == Indexing::Elements) {
    const Shape indices = in.shape(1, x.rank(), "the indices");
    for (int i = 0; i < x.rank(); ++i) {
      require(i == axis || x[i] == kDynamic || indices[i] <= x[i], "indices of shape ", indices,
              " reach beyond the data ", x);
    }
    return indices;
  }
  if (!in[1].ranked) return std::nullopt;
  const Shape& indices = in[1].shape;
  if (indexing == Indexing::Slices) return join(join(x.part(0, axis), indices), x.part(axis + 1, x.rank()));

  const int last = indices.rank() - 1;
  bool fits = given_axis >= 0 && axis <= last && indices[last] <= x.rank() - axis;
  for (int i = 0; fits && i < axis; ++i) fits = compatible(x[i], indices[i]);
  require(fits, "indices of shape ", indices, " with ", given_axis, " batch axes do not fit the data ", x);
  if (indices[last] == kDynamic) return std::nullopt;
  return join(indices.part(0, last), x.part(axis + static_cast<int>(indices[last]), x.rank()));
}

inline int64_t checked_index(const Tensor& indices, int64_t position, int64_t extent) {
  const int64_t index =
      indices.type == DataType::kInt64 ? indices.as<int64_t>()[position] : indices.as<int32_t>()[position];
  if (index < -extent || index >= extent) {
    fail(ErrorCode::kInvalidArgument, "index ", index, " is out of range for an axis of extent ", extent);
  }
  return index < 0 ? index + extent : index;
}

/// Calls visit(offset in x, offset among the picked, count) for each picked run of elements, in order.
template <class Visit>
void for_each_run(Indexing indexing, int64_t given_axis, const Shape& x, const Tensor& indices, Visit visit) {
  const int axis = resolve_axis(given_axis, x.rank());
  const Lines lines(x, axis);
  const int64_t count = indices.count();
  if (indexing == Indexing::Slices) {
    for (int64_t outer = 0; outer < lines.outer; ++outer) {
      for (int64_t i = 0; i < count; ++i) {
        visit((outer * lines.length + checked_index(indices, i, lines.length)) * lines.stride,
              (outer * count + i) * lines.stride, lines.stride);
      }
    }
  } else if (indexing == Indexing::Elements) {
    Shape strides = x.strides();
    strides[axis] = 0;
    const int last = x.rank() - 1;
    const int64_t width = indices.shape[last], step = strides[last];
    Cursor rows(indices.shape.part(0, last), strides.part(0, last));
    for (int64_t first = 0; first < count; first += width) {
      for (int64_t i = first, at = rows.next(); i < first + width; ++i, at += step)
        visit(at + checked_index(indices, i, lines.length) * lines.stride, i, 1);
    }
  } else {
    const int last = indices.shape.rank() - 1;
    const auto depth = static_cast<int>(indices.shape[last]);
    const int64_t per_batch = indices.shape.part(axis, last).count();
    const int64_t length = x.part(axis + depth, x.rank()).count();
    for (int64_t tuple = 0; tuple < lines.outer * per_batch; ++tuple) {
      int64_t block = tuple / per_batch;
      for (int i = 0; i < depth; ++i) {
        block = block * x[axis + i] + checked_index(indices, tuple * depth + i, x[axis + i]);
      }
      visit(block * length, tuple * length, length);
    }
  }
}

}  // namespace

TensorType infer(const op::Gather& gather, const Inputs& in) {
  in.expect(2);
  return {in[0].type, picked_shape(gather.indexing, gather.axis, in)};
}

void run(const op::Gather& gather, const Call& call) {
  const Tensor& x = call.inputs[0];
  for_each_run(gather.indexing, gather.axis, x.shape, call.inputs[1],
               [&, y = call.outputs[0].as<float>()](int64_t from, int64_t to, int64_t count) {
                 if (count > 1 || x.type != DataType::kFloat32)
                   return copy_run(x, from, 1, call.outputs[0], to, count);
                 y[to] = x.as<float>()[from];
               });
}

TensorType infer(const op::Scatter& scatter, const Inputs& in) {
  in.expect(3);
  require_enum(scatter.combine, "the way to combine");
  require(scatter.indexing != Indexing::Slices, "scatters elements or tuples, not slices");
  const DataType type = scatter.combine == op::Combine::Replace ? in[0].type : in.ordered_type();
  in.require_type(2, type, "the updates");
  if (const auto picked = picked_shape(scatter.indexing, scatter.axis, in)) {
    in.require_like(2, type, *picked, "the updates");
  }
  return {type, in.shape(0)};
}

void run(const op::Scatter& scatter, const Call& call) {
  static constexpr std::array kOpcodes = {Opcode::kInput, Opcode::kAdd, Opcode::kMultiply, Opcode::kMax,
                                          Opcode::kMin};
  const Opcode opcode = kOpcodes[static_cast<size_t>(scatter.combine)];
  const Tensor& updates = call.inputs[2];
  const Tensor& y = call.outputs[0];
  call.copy(0);
  for_each_run(
      scatter.indexing, scatter.axis, y.shape, call.inputs[1], [&](int64_t to, int64_t from, int64_t count) {
        if (scatter.combine == op::Combine::Replace) return copy_run(updates, from, 1, y, to, count);
        if (opcode == Opcode::kAdd && y.type == DataType::kFloat32)
          return add_floats(y.as<float>() + to, y.as<float>() + to, updates.as<float>() + from, count);
        for (int64_t i = 0; i < count; ++i) {
          store_word(y, to + i, combine(opcode, y.type, load_word(y, to + i), load_word(updates, from + i)));
        }
      });
}

}  // namespace samebit::rules
