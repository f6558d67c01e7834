// Instances from a detector: each kept box, with its keypoints and its mask.
#include <algorithm>

#include "runtime/primitives/double_math.hpp"
#include "runtime/task/task_decoder.hpp"
#include "runtime/vision/checks.hpp"

namespace samebit::tasks {
namespace {

using frames::Axis;

/// An output with a row for each of `rows` candidates, or for -1 with as many as its shape says.
Table table_of(const TensorView& output, bool transposed, int64_t rows = -1) {
  const Shape shape(output.shape);
  const int rank = shape.rank();
  if (rows < 0) {
    frames::expect(rank == 2 || (rank == 3 && shape[0] == 1), "the boxes are {}, which is not one list",
                   shape);
    rows = shape[rank - (transposed ? 1 : 2)];
  }
  if (rows == 0) return {};
  frames::expect(shape.count() % rows == 0 && rows <= INT32_MAX,
                 "the output {} has no row for each of {} boxes", shape, rows);
  const int64_t columns = shape.count() / rows;
  return {static_cast<const float*>(output.data), rows, columns, transposed ? 1 : columns,
          transposed ? rows : 1};
}

float within_frame(const Axis& axis, double in_input) {
  return narrowed(std::clamp<double>(axis.to_frame.at(in_input), 0, axis.frame_extent));
}

}  // namespace

void TaskDecoder::decode_boxes(const Mapping& mapping, std::span<const TensorView> outputs) {
  const BoxHead& head = *task_.boxes;
  const Table rows = table_of(numbers_of(outputs, head.output), head.transposed);
  const auto beside_rows = [&](int output, bool transposed) {
    return output < 0 || output == head.output ? rows
                                               : table_of(numbers_of(outputs, output), transposed, rows.rows);
  };
  Candidates& candidates = *candidates_;
  candidates.find(rows, beside_rows(head.scores, head.transposed), mapping, selection_);
  if (rows.rows == 0) return;

  const KeypointHead* keypoints = task_.keypoints.get();
  const Table points = keypoints ? beside_rows(keypoints->output, head.transposed) : Table();
  if (keypoints) {
    frames::check_choice("unit of keypoints", Unit{keypoints->unit}, Unit::kFractions);
    frames::check_choice("activation of a keypoint", Activation{keypoints->activation}, Activation::kSigmoid);
    const int64_t size = keypoints->point_size;
    frames::expect(keypoints->first >= 0 && size >= 2 && keypoints->score >= 0 && keypoints->score < size &&
                       keypoints->first + keypoints->count * size <= points.columns,
                   "each box has {} numbers, which cannot hold {} keypoints of {} from number {} on",
                   points.columns, keypoints->count, size, keypoints->first);
  }
  std::optional<frames::Stack> prototypes;
  if (task_.mask) {
    frames::Buffer unused;
    prototypes.emplace(mapping, mask_maps(numbers_of(outputs, task_.mask->output)), unused);
    frames::expect(rows.columns - candidates.first_extra() >= prototypes->channels,
                   "each box has {} numbers after its scores, and there are {} mask prototypes",
                   rows.columns - candidates.first_extra(), prototypes->channels);
    masks_->start_frame(mapping, *prototypes, Alignment{task_.mask->alignment});
  }

  const Axis x = Axis::across(mapping), y = Axis::down(mapping);
  for (const int32_t index : candidates.kept()) {
    const Candidate& candidate = candidates[index];
    Instance& instance = add_instance(candidate.class_id, candidate.score, keypoints ? keypoints->count : 0);
    const Box box = candidates.box_of(index);
    instance.box = {within_frame(x, box.x0), within_frame(y, box.y0), within_frame(x, box.x1),
                    within_frame(y, box.y1)};
    if (keypoints) place_keypoints(mapping, index, points, found_.keypoints_of(instance));
    if (prototypes && !masks_->add(found_, rows, candidate.row)) found_.drop_last();
  }
}

void TaskDecoder::place_keypoints(const Mapping& mapping, int32_t candidate, const Table& table,
                                  std::span<Keypoint> points) {
  const KeypointHead& head = *task_.keypoints;
  const Axis axes[] = {Axis::across(mapping), Axis::down(mapping)};
  int64_t column = head.first;
  for (Keypoint& point : points) {
    float place[2];
    for (int axis = 0; axis < 2; ++axis) {
      const double in_input = candidates_->coordinate_of(
          candidate, table, column + (head.y_first ? 1 - axis : axis), axis, Unit{head.unit});
      place[axis] =
          head.clipped ? within_frame(axes[axis], in_input) : narrowed(axes[axis].to_frame.at(in_input));
    }
    double score = head.score == 0 ? 1 : table.at((*candidates_)[candidate].row, column + head.score);
    if (head.score != 0 && Activation{head.activation} == Activation::kSigmoid)
      score = double_math::sigmoid(score);
    point = {place[0], place[1], narrowed(score)};
    column += head.point_size;
  }
}

}  // namespace samebit::tasks
