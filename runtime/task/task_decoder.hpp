#pragma once

#include "runtime/task/candidates.hpp"
#include "runtime/task/prototype_masks.hpp"

namespace samebit::tasks {

/// Turns a model's outputs into instances, as its task says. Callers hold the default floating-point mode.
class TaskDecoder {
 public:
  /// The task has been checked, and outlives the decoder.
  TaskDecoder(const Task& task, Selection selection, Isa isa);

  /// The result is valid until the next call.
  InstanceList& decode(const Mapping& mapping, std::span<const TensorView> outputs);

  const Selection& selection() const { return selection_; }
  /// An output as float32, with its scale applied. It is valid until the next call for the same output.
  TensorView numbers_of(std::span<const TensorView> outputs, int index);

 private:
  void decode_boxes(const Mapping& mapping, std::span<const TensorView> outputs);
  void place_keypoints(const Mapping& mapping, int32_t candidate, const Table& table,
                       std::span<Keypoint> points);

  std::span<const Keypoint> decode_keypoints(const Mapping& mapping, std::span<const TensorView> outputs);
  void decode_single(const Mapping& mapping, std::span<const TensorView> outputs);
  void decode_labels(const Mapping& mapping, std::span<const TensorView> outputs);

  Maps mask_maps(const TensorView& tensor) const;
  Instance& add_instance(int class_id, float score, size_t keypoints);

  const Task& task_;
  Selection selection_;
  Decoder decoder_;
  std::optional<Candidates> candidates_;
  std::optional<PrototypeMasks> masks_;
  InstanceList found_;
  std::vector<frames::Buffer> widened_;  ///< By output.
  LevelBounds bounds_;
};

Box box_of(const Rect& rect);
/// Around the keypoints that are seen, or around all if none is, within the frame.
Box box_around(std::span<const Keypoint> keypoints, float min_score, int frame_width, int frame_height);

}  // namespace samebit::tasks
