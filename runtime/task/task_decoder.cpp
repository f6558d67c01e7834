// What all tasks share, and those that have no boxes.
#include "runtime/task/task_decoder.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "runtime/primitives/double_math.hpp"
#include "runtime/vision/checks.hpp"

namespace samebit::tasks {

Box box_of(const Rect& rect) {
  return {static_cast<float>(rect.x), static_cast<float>(rect.y), static_cast<float>(rect.x + rect.width),
          static_cast<float>(rect.y + rect.height)};
}

Box box_around(std::span<const Keypoint> keypoints, float min_score, int frame_width, int frame_height) {
  const auto is_seen = [&](const Keypoint& point) { return point.score >= min_score; };
  const bool any_is_seen = std::ranges::any_of(keypoints, is_seen);
  const auto width = static_cast<float>(frame_width), height = static_cast<float>(frame_height);
  Box box{width, height, 0, 0};
  for (const Keypoint& point : keypoints) {
    if (any_is_seen && !is_seen(point)) continue;
    box = {std::min(box.x0, point.x), std::min(box.y0, point.y), std::max(box.x1, point.x),
           std::max(box.y1, point.y)};
  }
  const float right = std::min(box.x1, width), bottom = std::min(box.y1, height);
  return {std::clamp(box.x0, 0.0F, right), std::clamp(box.y0, 0.0F, bottom), right, bottom};
}

TaskDecoder::TaskDecoder(const Task& task, Selection selection, Isa isa)
    : task_(task), selection_(std::move(selection)), decoder_(unwrap(Decoder::create(isa))) {
  if (task.boxes) candidates_.emplace(*task.boxes);
  if (task.boxes && task.mask) masks_.emplace(isa);
}

TensorView TaskDecoder::numbers_of(std::span<const TensorView> outputs, int index) {
  const TensorView& output = outputs[index];
  const int64_t count = Shape(output.shape).count();
  if (output.type == DataType::kFloat32 || count == 0) return {DataType::kFloat32, output.shape, output.data};
  widened_.resize(outputs.size());
  const float scale = task_.scales.empty() ? 1 : task_.scales[index];
  const float zero_point = task_.scales.empty() ? 0 : task_.zero_points[index];
  float* const numbers = widened_[index].take<float>(count);
  if (output.type == DataType::kInt8 || output.type == DataType::kUint8) {
    dequantize_bytes(output, count, zero_point, scale, numbers);
  } else {
    frames::floats_of(output, widened_[index]);
    for (int64_t i = 0; i < count; ++i) numbers[i] = (numbers[i] - zero_point) * scale;
  }
  return {DataType::kFloat32, output.shape, numbers};
}

Maps TaskDecoder::mask_maps(const TensorView& tensor) const {
  const MaskHead& head = *task_.mask;
  return {tensor, Layout{head.layout}, Alignment{head.alignment}, Activation{head.activation}};
}

Instance& TaskDecoder::add_instance(int class_id, float score, size_t keypoints) {
  Instance& instance = found_.add(keypoints);
  instance.score = score;
  instance.class_id = class_id;
  if (class_id < std::ssize(task_.class_names)) instance.label = task_.class_names[class_id];
  return instance;
}

InstanceList& TaskDecoder::decode(const Mapping& mapping, std::span<const TensorView> outputs) {
  frames::check_mapping(mapping);
  found_.start_frame(task_, selection_.max_instances, mapping.frame_width, mapping.frame_height);
  if (task_.boxes) {
    decode_boxes(mapping, outputs);
  } else if (task_.mask && task_.mask->decoder == MaskDecoder::Labels) {
    decode_labels(mapping, outputs);
  } else if (task_.mask || task_.keypoints) {
    decode_single(mapping, outputs);
  }
  return found_;
}

std::span<const Keypoint> TaskDecoder::decode_keypoints(const Mapping& mapping,
                                                        std::span<const TensorView> outputs) {
  const KeypointHead& head = *task_.keypoints;
  const Activation activation{head.activation};
  const Refinement refinement{head.refinement};
  const Unit unit{head.unit};
  const Maps maps{numbers_of(outputs, head.output),
                  Layout{head.layout},
                  Alignment{head.alignment},
                  activation,
                  head.first,
                  head.count};
  const auto second = [&] { return numbers_of(outputs, head.second_output); };
  const std::span<const Keypoint> points =
      unwrap(head.decoder == KeypointDecoder::Heatmaps ? decoder_.heatmaps(mapping, maps, refinement)
             : head.decoder == KeypointDecoder::Offsets
                 ? decoder_.offsets(mapping, maps,
                                    {second(), head.first_offset, head.y_first, head.paired, unit,
                                     head.offset_scale, head.logit})
             : head.decoder == KeypointDecoder::Simcc
                 ? decoder_.simcc(mapping, {maps.tensor, second(), activation, refinement})
                 : decoder_.coordinates(
                       mapping, {maps.tensor, head.point_size, head.y_first, head.score, unit, activation}));
  frames::expect(std::ssize(points) >= head.count, "the output has {} keypoints, and the task has {}",
                 std::ssize(points), head.count);
  return points.first(head.count);
}

void TaskDecoder::decode_single(const Mapping& mapping, std::span<const TensorView> outputs) {
  const std::span<const Keypoint> points =
      task_.keypoints ? decode_keypoints(mapping, outputs) : std::span<const Keypoint>();
  double score = points.empty() ? 1 : 0;
  for (const Keypoint& point : points) score += point.score / static_cast<double>(points.size());
  if (task_.score) {
    const TensorView presence = numbers_of(outputs, task_.score->output);
    frames::expect(Shape(presence.shape).count() == 1, "the score is {}, and not one number",
                   Shape(presence.shape));
    frames::check_choice("activation of a score", Activation{task_.score->activation}, Activation::kSigmoid);
    score = *static_cast<const float*>(presence.data);
    if (Activation{task_.score->activation} == Activation::kSigmoid) score = double_math::sigmoid(score);
  }

  const uint8_t* levels = nullptr;
  if (const MaskHead* head = task_.mask.get()) {
    levels = unwrap(decoder_.mask(mapping, mask_maps(numbers_of(outputs, head->output)), head->channel,
                                  head->has_threshold ? std::optional(head->threshold) : std::nullopt))
                 .data();
    find_bounds(levels, mapping.frame_width, mapping.frame_height, bounds_);
  }
  const Rect inside = levels ? bounds_from(bounds_, kInsideLevel) : Rect();
  if (!(narrowed(score) > selection_.min_score) || (levels && inside.width == 0)) return;

  Instance& instance = add_instance(0, narrowed(score), points.size());
  std::ranges::copy(points, found_.keypoints_of(instance).begin());
  instance.box =
      levels ? box_of(inside)
             : box_around(points, task_.keypoints->min_score, mapping.frame_width, mapping.frame_height);
  if (!levels) return;
  const Rect region = bounds_from(bounds_, 1);
  uint8_t* to = found_.add_mask(region);
  for (int64_t y = region.y; y < region.y + region.height; ++y)
    to = std::copy_n(levels + y * mapping.frame_width + region.x, region.width, to);
}

void TaskDecoder::decode_labels(const Mapping& mapping, std::span<const TensorView> outputs) {
  const MaskHead& head = *task_.mask;
  // Without a scale, integers are labels already.
  const bool has_scale = !task_.scales.empty() && task_.scales[head.output] != 1;
  const auto outside = static_cast<uint8_t>(head.background);
  const std::span<const uint8_t> labels = unwrap(decoder_.labels(
      mapping, mask_maps(has_scale ? numbers_of(outputs, head.output) : outputs[head.output]), outside));
  find_bounds(labels.data(), mapping.frame_width, mapping.frame_height, bounds_);
  for (int label = 0; label < std::ssize(bounds_) && std::ssize(found_.all()) < selection_.max_instances;
       ++label) {
    const Rect region = bounds_[label];
    if (region.width == 0 || label == outside || !selection_.wants(label)) continue;
    add_instance(label, 1, 0).box = box_of(region);
    uint8_t* const to = found_.add_mask(region);
    for (int64_t y = 0; y < region.height; ++y) {
      select_level(&labels[(region.y + y) * mapping.frame_width + region.x], region.width,
                   static_cast<uint8_t>(label), to + y * region.width);
    }
  }
}

}  // namespace samebit::tasks
