#pragma once

#include "tools/task/yolo.hpp"

namespace samebit::tasks {

/// Fills in each head of a task from its fields, and from a trial where they are silent.
class HeadReader {
 public:
  HeadReader(const Trial& trial, const std::optional<UltralyticsMetadata>& metadata, Task& task,
             std::vector<std::string>& notes)
      : trial_(trial), metadata_(metadata), task_(task), notes_(notes) {}

  /// The mask comes first, and then the boxes.
  void read_mask(Fields& fields);
  void read_boxes(Fields& fields, bool has_keypoints);
  void read_keypoints(Fields& fields);
  void read_score(Fields& fields);

  /// After the heads.
  void read_classes(Fields& fields);

 private:
  void read_anchors(Fields& fields, BoxHead& head) const;
  void read_row_keypoints(Fields& fields, KeypointHead& head);
  void read_heatmaps(Fields& fields, KeypointHead& head) const;
  void read_simcc(Fields& fields, KeypointHead& head) const;
  void read_coordinates(Fields& fields, KeypointHead& head) const;
  void read_skeleton(Fields& fields, int count);
  /// Sets the layout and the alignment, and returns the channels.
  int64_t read_maps(Fields& fields, int output, uint8_t& layout, uint8_t& alignment) const;

  int64_t candidates(const Trial& of) const;
  /// The first two numbers of each of `count` points in the rows of real detections.
  std::vector<float> positions_in_rows(int output, int64_t first, int64_t count, int64_t step);

  const Trial& trial_;
  const std::optional<UltralyticsMetadata>& metadata_;
  Task& task_;
  std::vector<std::string>& notes_;
  int64_t mask_channels_ = 0;
  std::optional<YoloHead> yolo_;
  std::optional<Trial> without_thresholds_;
};

std::optional<uint8_t> read_activation(Fields& fields);

}  // namespace samebit::tasks
