#include <algorithm>
#include <array>

#include "runtime/primitives/arithmetic.hpp"
#include "runtime/primitives/rules.hpp"
#include "runtime/primitives/strided.hpp"

namespace samebit::rules {
namespace {

/// Ordered from the largest key, and equal keys by index: a total order, so any sort gives one result.
struct Candidate {
  int64_t key;
  int64_t index;

  bool operator<(const Candidate& other) const {
    return key != other.key ? key > other.key : index < other.index;
  }
};

/// The first of `count` floats, `stride` apart, that is not at most `bound` once it is multiplied by `sign`;
/// or `count`. Most candidates fall at this test, so it takes several at a time.
int64_t first_beyond(const float* x, int64_t stride, int64_t count, float sign, float bound) {
  constexpr int kRun = 16;
  int64_t i = 0;
  for (; stride == 1 && i + kRun <= count; i += kRun) {
    int within = 0;
#pragma omp simd reduction(+ : within)
    for (int j = 0; j < kRun; ++j) within += x[i + j] * sign <= bound ? 1 : 0;
    if (within < kRun) break;
  }
  while (i < count && x[i * stride] * sign <= bound) ++i;
  return i;
}

/// Leaves the first `wanted` of a line's elements in `best`, in order.
void select_best(const Tensor& x, int64_t first, const Lines& lines, bool smallest, Candidate* best,
                 int64_t wanted) {
  const auto candidate = [&](int64_t i) {
    const int64_t key = key_at(x, first + i * lines.stride);
    return Candidate{smallest ? ~key : key, i};
  };
  // Candidates gather until they are twice too many. The last of the better half then sets the bar.
  int64_t count = 0;
  std::optional<Candidate> bar;
  const float sign = smallest ? -1 : 1;
  for (int64_t i = 0; i < lines.length; ++i) {
    if (bar && x.type == DataType::kFloat32) {
      const float* line = x.as<float>() + first;
      i += first_beyond(line + i * lines.stride, lines.stride, lines.length - i, sign,
                        line[bar->index * lines.stride] * sign);
      if (i == lines.length) break;
    }
    if (const Candidate next = candidate(i); !bar || next < *bar) best[count++] = next;
    if (count < 2 * wanted) continue;
    std::nth_element(best, best + wanted - 1, best + count);
    bar = best[wanted - 1];
    count = wanted;
  }
  std::sort(best, best + count);
}

/// The corners of a box on one axis.
struct Interval {
  float low, high;
};

Interval interval_of(const float* box, int axis, bool centered) {
  if (centered) return {box[axis] - box[axis + 2] / 2, box[axis] + box[axis + 2] / 2};
  return {std::min(box[axis], box[axis + 2]), std::max(box[axis], box[axis + 2])};
}

using Box = std::array<Interval, 2>;

bool overlap_exceeds(const Box& a, const Box& b, float threshold) {
  const auto shared_length = [&](int axis) {
    return std::min(a[axis].high, b[axis].high) - std::max(a[axis].low, b[axis].low);
  };
  const auto area = [](const Box& box) { return (box[0].high - box[0].low) * (box[1].high - box[1].low); };
  // Most pairs are apart, but on which axis is beyond predicting, so both share one branch.
  if (int{shared_length(0) > 0} + int{shared_length(1) > 0} < 2) return false;
  const float shared = shared_length(0) * shared_length(1);
  return shared / (area(a) + area(b) - shared) > threshold;
}

}  // namespace

TensorType infer(const op::ArgMax& arg_max, const Inputs& in) {
  in.expect(1);
  in.ordered_type();
  if (!in[0].ranked) return {DataType::kInt64};
  const Shape& x = in[0].shape;
  const int axis = resolve_axis(arg_max.axis, x.rank());
  require(x[axis] != 0, "axis ", axis, " has no element to pick");
  Shape shape = x.part(0, axis);
  if (arg_max.keep_axis) shape.push_back(1);
  return {DataType::kInt64, join(shape, x.part(axis + 1, x.rank()))};
}

void run(const op::ArgMax& arg_max, const Call& call) {
  const Tensor& x = call.inputs[0];
  const Lines lines(x.shape, resolve_axis(arg_max.axis, x.shape.rank()));
  for (int64_t line = 0; line < lines.count(); ++line) {
    const int64_t first = lines.start(line);
    Candidate best = {INT64_MIN, 0};
    for (int64_t i = 0; i < lines.length; ++i) {
      int64_t key = key_at(x, first + i * lines.stride);
      const bool is_nan = is_float(x.type) && key == INT64_MAX;
      if (arg_max.smallest && !is_nan) key = ~key;
      if (key > best.key || (arg_max.last && key == best.key)) best = {key, i};
    }
    call.outputs[0].as<int64_t>()[line] = best.index;
  }
}

TensorType infer(const op::TopK& top_k, const Inputs& in) {
  in.expect(2);
  const DataType type = in.number_type();
  in.require_index_type(1, "k");
  const List k = in.single(1, "k");
  if (!in[0].ranked) return {type};
  Shape shape = in[0].shape;
  int64_t& extent = shape[resolve_axis(top_k.axis, shape.rank())];
  if (k.knows(0)) {
    require(k[0] >= 0 && (extent == kDynamic || k[0] <= extent), "cannot pick k = ", k[0], " along axis ",
            top_k.axis, " of ", shape);
  }
  extent = k.knows(0) ? k[0] : kDynamic;
  return {type, shape};
}

int64_t scratch(const op::TopK& top_k, const Call& call) {
  const Shape& shape = call.inputs[0].shape;
  const int axis = resolve_axis(top_k.axis, shape.rank());
  return std::min(shape[axis], 2 * call.outputs[0].shape[axis]) * int64_t{sizeof(Candidate)};
}

void run(const op::TopK& top_k, const Call& call) {
  const Tensor& x = call.inputs[0];
  const int axis = resolve_axis(top_k.axis, x.shape.rank());
  const Lines from(x.shape, axis);
  const Lines to(call.outputs[0].shape, axis);
  auto* candidates = reinterpret_cast<Candidate*>(call.scratch);
  for (int64_t line = 0; line < from.count(); ++line) {
    const int64_t first = from.start(line);
    select_best(x, first, from, top_k.smallest, candidates, to.length);

    for (int64_t i = 0, at = to.start(line); i < to.length; ++i, at += to.stride) {
      copy_run(x, first + candidates[i].index * from.stride, 1, call.outputs[0], at, 1);
      call.outputs[1].as<int64_t>()[at] = candidates[i].index;
    }
  }
}

TensorType infer(const op::NonMaxSuppression&, const Inputs& in) {
  in.expect(2, 3);
  in.require_like(0, DataType::kFloat32, {kDynamic, kDynamic, 4}, "the boxes");
  const Shape boxes = in.shape(0, 3, "the boxes");
  in.require_like(1, DataType::kFloat32, {boxes[0], kDynamic, boxes[1]}, "the scores");
  in.require_index_type(2, "the number of boxes per class");
  in.single(2, "the number of boxes per class");
  for (const size_t index : {3, 4}) {
    in.require_type(index, DataType::kFloat32, "a threshold");
    in.single(index, "a threshold");
  }
  return {DataType::kInt64, Shape{kDynamic, 3}};
}

Tensor suppress(const op::NonMaxSuppression& nms, const Call& call) {
  const Tensor& scores = call.inputs[1];
  if (scores.count() == 0) return Tensor::zeros(DataType::kInt64, {0, 3});
  const int64_t limit = call.optional(2) ? load_word(call.inputs[2], 0) : 0;
  const float max_overlap = call.optional(3) ? load<float>(call.inputs[3], 0) : 0;
  const float* min_score = call.optional(4).as<float>();
  const int64_t classes = scores.shape[1];
  const int64_t box_count = scores.shape[2];

  const auto memory = allocate_aligned(box_count * sizeof(Candidate));
  auto* candidates = reinterpret_cast<Candidate*>(memory.get());
  const auto box_memory = allocate_aligned(box_count * sizeof(Box));
  auto* kept_boxes = reinterpret_cast<Box*>(box_memory.get());
  std::vector<int64_t> rows;
  for (int64_t line = 0; line < scores.shape[0] * classes; ++line) {
    const float* boxes = call.inputs[0].as<float>() + line / classes * box_count * 4;
    const float* own = scores.as<float>() + line * box_count;
    int64_t count = 0;
    for (int64_t box = 0; box < box_count; ++box) {
      if (min_score) box += first_beyond(own + box, 1, box_count - box, 1, *min_score);
      if (box < box_count && (!min_score || own[box] > *min_score))
        candidates[count++] = {key_at(scores, line * box_count + box), box};
    }
    std::sort(candidates, candidates + count);

    for (int64_t i = 0, kept = 0; i < count && kept < limit; ++i) {
      const int64_t box = candidates[i].index;
      const Box corners{interval_of(boxes + box * 4, 0, nms.center_boxes),
                        interval_of(boxes + box * 4, 1, nms.center_boxes)};
      int64_t other = 0;
      while (other < kept && !overlap_exceeds(corners, kept_boxes[other], max_overlap)) ++other;
      if (other < kept) continue;
      kept_boxes[kept++] = corners;
      for (const int64_t entry : {line / classes, line % classes, box}) rows.push_back(entry);
    }
  }
  return Tensor::of({std::ssize(rows) / 3, 3}, rows);
}

}  // namespace samebit::rules
