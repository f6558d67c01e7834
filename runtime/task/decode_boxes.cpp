// Instances from a detector: each kept box, with its keypoints and its mask.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "runtime/primitives/double_math.hpp"
#include "runtime/task/task_decoder.hpp"
#include "runtime/vision/checks.hpp"

namespace samebit::tasks {
namespace {

using frames::Axis;
using frames::Range;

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

/// The cells that these pixels of the frame are interpolated from.
Range cells_under(const frames::Line& to_frame, int begin, int length, int64_t cells) {
  const auto bounded = [&](double cell) {
    return static_cast<int64_t>(std::clamp(cell, 0.0, static_cast<double>(cells)));
  };
  const frames::Line to_cells = to_frame.inverse();
  return {std::min(bounded(to_cells.at(begin) - 1), cells - 1),
          std::max<int64_t>(bounded(to_cells.at(begin + length) + 2), 1)};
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
    const Maps maps = mask_maps(numbers_of(outputs, task_.mask->output));
    prototypes.emplace(mapping, maps, logits_);
    frames::expect(rows.columns - candidates.first_extra() >= prototypes->channels,
                   "each box has {} numbers after its scores, and there are {} mask prototypes",
                   rows.columns - candidates.first_extra(), prototypes->channels);
    // After a mask of the whole frame, the decoder has memory for that of any box.
    const std::array size{mapping.frame_width, mapping.frame_height};
    if (std::exchange(frame_size_, size) != size) unwrap(decoder_.mask(mapping, maps, 0, 0.0F));
    logits_.take<float>(prototypes->rows * prototypes->columns);
    weights_.take<float>(prototypes->channels);
  }

  const Axis x = Axis::across(mapping), y = Axis::down(mapping);
  for (const int32_t index : candidates.kept()) {
    const Candidate& candidate = candidates[index];
    Instance& instance = add_instance(candidate.class_id, candidate.score, keypoints ? keypoints->count : 0);
    const Box box = candidates.box_of(index);
    instance.box = {within_frame(x, box.x0), within_frame(y, box.y0), within_frame(x, box.x1),
                    within_frame(y, box.y1)};
    if (keypoints) place_keypoints(mapping, index, points, found_.keypoints_of(instance));
    if (prototypes && !add_mask(mapping, *prototypes, rows, candidate.row)) found_.drop_last();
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

/// Only the cells under the box are combined, and only its pixels interpolated. Returns whether any is
/// inside.
bool TaskDecoder::add_mask(const Mapping& mapping, const frames::Stack& prototypes, const Table& rows,
                           int32_t row) {
  const Box& box = found_.all().back().box;
  if (!(box.x1 > box.x0 && box.y1 > box.y0)) return false;
  const auto whole = [](float side) { return static_cast<int>(std::ceil(side)); };
  const Rect region{whole(box.x0), whole(box.y0), whole(box.x1) - whole(box.x0),
                    whole(box.y1) - whole(box.y0)};
  if (region.width == 0 || region.height == 0) return false;

  float* const weights = weights_.take<float>(prototypes.channels);
  for (int64_t i = 0; i < prototypes.channels; ++i)
    weights[i] = rows.at(row, rows.columns - prototypes.channels + i);
  float* const logits = logits_.take<float>(prototypes.rows * prototypes.columns);
  combine_channels(prototypes, weights,
                   cells_under(prototypes.y_to_input.then(Axis::down(mapping).to_frame), region.y,
                               region.height, prototypes.rows),
                   cells_under(prototypes.x_to_input.then(Axis::across(mapping).to_frame), region.x,
                               region.width, prototypes.columns),
                   logits);

  Mapping of_box = mapping;
  of_box.frame_width = region.width;
  of_box.frame_height = region.height;
  of_box.region.x -= region.x;
  of_box.region.y -= region.y;
  const int64_t shape[] = {prototypes.rows, prototypes.columns};
  const std::span<const uint8_t> levels = unwrap(decoder_.mask(
      of_box, {{DataType::kFloat32, shape, logits}, Layout::kChannelsFirst, Alignment{task_.mask->alignment}},
      0, 0.0F));
  std::memcpy(found_.add_mask(region), levels.data(), levels.size());
  return std::memchr(levels.data(), 255, levels.size()) != nullptr;
}

}  // namespace samebit::tasks
