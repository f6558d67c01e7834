#include <algorithm>

#include "runtime/primitives/geometry.hpp"
#include "runtime/primitives/rules.hpp"
#include "runtime/primitives/strided.hpp"

namespace samebit {
namespace {

/// Low enough that sums of pads and extents cannot overflow.
constexpr int64_t kMaxPad = int64_t{1} << 56;

/// Fills the output one axis at a time.
class Padder {
 public:
  Padder(op::PadMode mode, const rules::Call& call)
      : mode_(mode),
        x_(call.inputs[0]),
        y_(call.outputs[0]),
        pads_(pad_geometry(call.inputs)),
        x_strides_(x_.shape.strides()),
        y_strides_(y_.shape.strides()),
        value_(call.optional(2) ? call.inputs[2] : Tensor{x_.type, {}, &zero_}) {
    for (int axis = 0; axis < x_.shape.rank(); ++axis) {
      if (pads_.before[axis] != 0 || pads_.after[axis] != 0) last_padded_ = axis;
    }
  }

  void fill(int axis, int64_t from, int64_t to) const {
    const PadAxis pad(x_.shape[axis], pads_.before[axis], pads_.after[axis]);
    const int64_t block = y_strides_[axis];
    for (int64_t o = 0; o < y_.shape[axis]; ++o) {
      const int64_t i = pad.source(mode_, o);
      if (i < 0) {
        copy_run(value_, 0, 0, y_, to + o * block, block);
        continue;
      }
      const int64_t source = from + i * x_strides_[axis];
      if (axis < last_padded_) {
        fill(axis + 1, source, to + o * block);
      } else {
        const int64_t blocks = o == pad.lead ? pad.kept : 1;
        copy_run(x_, source, 1, y_, to + o * block, blocks * block);
        o += blocks - 1;
      }
    }
  }

 private:
  op::PadMode mode_;
  const Tensor& x_;
  const Tensor& y_;
  PadGeometry pads_;
  Shape x_strides_, y_strides_;
  int64_t zero_ = 0;
  Tensor value_;
  int last_padded_ = 0;
};

}  // namespace

PadGeometry pad_geometry(std::span<const Tensor> inputs) {
  const int rank = inputs[0].shape.rank();
  const List pads(inputs[1]);
  const Shape axes = resolve_axes(List(rules::Call{inputs}.optional(3)), rank, rank);
  PadGeometry geometry = {Shape::filled(rank, 0), Shape::filled(rank, 0)};
  for (int i = 0; i < axes.rank(); ++i) {
    geometry.before[axes[i]] = pads[i];
    geometry.after[axes[i]] = pads[axes.rank() + i];
  }
  return geometry;
}

PadAxis::PadAxis(int64_t extent, int64_t before, int64_t after)
    : first(std::max<int64_t>(-before, 0)),
      kept(extent - first + std::min<int64_t>(after, 0)),
      lead(std::max<int64_t>(before, 0)) {}

int64_t PadAxis::source(op::PadMode mode, int64_t output) const {
  const int64_t i = output - lead;
  if (i >= 0 && i < kept) return first + i;
  if (mode == op::PadMode::Constant) return -1;
  if (mode == op::PadMode::Edge) return first + (i < 0 ? 0 : kept - 1);
  return first + (mode == op::PadMode::Wrap ? modulo(i, kept) : reflect(i, kept));
}

rules::TensorType rules::infer(const op::Pad& pad, const Inputs& in) {
  in.expect(2, 2);
  require_enum(pad.mode, "the padding mode");
  const DataType type = in[0].type;
  const List pads = in.integers(1, "pads");
  const List named = in.integers(3, "axes");
  in.require_type(2, type, "the value");
  in.single(2, "the value");
  if (!in[0].ranked && (named.present() || pads.size() == kDynamic)) return {type};
  Shape shape = in[0].ranked ? in[0].shape : Shape::filled(pads.size() / 2, kDynamic);
  if (!named.knows_all()) return {type, Shape::filled(shape.rank(), kDynamic)};

  const Shape axes = resolve_axes(named, shape.rank(), shape.rank());
  pads.require_size(int64_t{2} * axes.rank(), "pads");
  for (int i = 0; i < axes.rank(); ++i) {
    int64_t& extent = shape[axes[i]];
    if (extent == kDynamic || !pads.knows(i) || !pads.knows(axes.rank() + i)) {
      extent = kDynamic;
      continue;
    }
    const int64_t before = pads[i];
    const int64_t after = pads[axes.rank() + i];
    require(std::min(before, after) > -kMaxPad && std::max(before, after) < kMaxPad &&
                extent + before + after >= 0,
            "cannot pad an extent of ", extent, " by ", before, " and ", after);
    require(pad.mode == op::PadMode::Constant || PadAxis(extent, before, after).kept > 0 ||
                extent + before + after == 0,
            "axis ", axes[i], " has no element to pad with");
    extent += before + after;
  }
  return {type, shape};
}

void rules::run(const op::Pad& pad, const Call& call) {
  if (call.outputs[0].shape.rank() == 0) return call.copy(0);
  Padder(pad.mode, call).fill(0, 0, 0);
}

}  // namespace samebit
