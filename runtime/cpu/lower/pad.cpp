#include "runtime/cpu/lowering.hpp"
#include "runtime/primitives/geometry.hpp"

namespace samebit::cpu {
namespace {

/// Neighbouring outputs along an axis that are evenly spaced inputs.
struct PadRun {
  int64_t output, input, length = 1, step = 1;
};

/// A pad that reflects, wraps or repeats the edge is a copy for each combination of its axes' runs.
View lower_repeating_pad(Lowering& lowering, op::PadMode mode, const PadGeometry& geometry) {
  constexpr int64_t kMostCopies = 125;
  const View input = lowering.view(lowering.input(0));
  std::vector<std::vector<PadRun>> runs(input.rank());
  Shape counts;
  for (int axis = 0; axis < input.rank(); ++axis) {
    const PadAxis pad(input.shape[axis], geometry.before[axis], geometry.after[axis]);
    std::vector<PadRun>& own = runs[axis];
    for (int64_t o = 0; o < lowering.results()[0].shape[axis] && std::ssize(own) <= kMostCopies; ++o) {
      const int64_t source = pad.source(mode, o);
      if (o == pad.lead) {
        own.push_back({o, source, pad.kept});
        o += pad.kept - 1;
        continue;
      }
      PadRun* last = o == 0 || o == pad.lead + pad.kept ? nullptr : &own.back();
      if (last && last->length == 1) last->step = source - last->input;
      if (last && source == last->input + last->length * last->step) {
        ++last->length;
      } else {
        own.push_back({o, source});
      }
    }
    counts.push_back(std::ssize(own));
    if (counts.count() > kMostCopies) return {};
  }

  const View whole = lowering.result(input.order());
  Shape index = Shape::filled(input.rank(), 0);
  do {
    View to = whole, from = input;
    for (int axis = 0; axis < input.rank(); ++axis) {
      const PadRun& run = runs[axis][index[axis]];
      to = to.sliced(axis, run.output, run.length);
      from = from.sliced(axis, run.input, run.length, run.step);
    }
    lowering.add(copy_step(lowering.kernels(), to, from));
  } while (next_index(index, counts));
  return whole;
}

}  // namespace

void add_padding(Lowering& lowering, const View& whole, const View& from, const Shape& before, View filler) {
  View inside = whole;
  for (const int64_t next : whole.order()) {
    const auto axis = static_cast<int>(next);
    const int64_t end = before[axis] + from.shape[axis];
    for (const View& margin :
         {inside.sliced(axis, 0, before[axis]), inside.sliced(axis, end, inside.shape[axis] - end)}) {
      if (margin.shape[axis] == 0) continue;
      filler.shape = margin.shape;
      filler.strides = Shape::filled(margin.rank(), 0);
      lowering.add(copy_step(lowering.kernels(), margin, filler));
    }
    inside = inside.sliced(axis, before[axis], from.shape[axis]);
  }
  lowering.add(copy_step(lowering.kernels(), inside, from));
}

View lower(Lowering& lowering, const op::Pad& pad) {
  PadGeometry geometry = pad_geometry(lowering.input_tensors());
  if (pad.mode != op::PadMode::Constant) return lower_repeating_pad(lowering, pad.mode, geometry);
  View from = lowering.view(lowering.input(0));
  for (int axis = 0; axis < from.rank(); ++axis) {
    const PadAxis along(from.shape[axis], geometry.before[axis], geometry.after[axis]);
    if (along.kept <= 0) return {};
    from = from.sliced(axis, along.first, along.kept);
    geometry.before[axis] = along.lead;
  }

  const View filler = lowering.input(2) == kAbsent ? lowering.constant_view(Tensor::zeros(from.type, {}))
                                                   : lowering.view(lowering.input(2));
  const View whole = lowering.result(from.order());
  add_padding(lowering, whole, from, geometry.before, filler);
  return whole;
}

}  // namespace samebit::cpu
