#pragma once

#include "tools/task/trial.hpp"
#include "tools/task/ultralytics.hpp"

/// Finds out from a trial how a YOLO head of Ultralytics' kind is laid out.
namespace samebit::tasks {

/// What a task expects after each box's scores.
struct YoloExtras {
  bool has_keypoints = false;
  int64_t coefficients = 0;
};

struct YoloHead {
  BoxHead boxes;  ///< Without its unit and its thresholds.
  int keypoints = 0;
  int point_size = 0;
};

/// Fails unless the output is such a head, with those extras.
YoloHead find_yolo_head(const Trial& trial, int output, const YoloExtras& extras,
                        const std::optional<UltralyticsMetadata>& metadata);

/// "yolo", "yolo-pose" or "yolo-seg" if an output has a row for each of YOLO's anchors. Otherwise empty.
std::string recognize_yolo(const Trial& trial);

}  // namespace samebit::tasks
