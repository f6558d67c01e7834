#pragma once

#include "converter/onnx/model.hpp"
#include "tools/task/fields.hpp"

namespace samebit::tasks {

/// What Ultralytics' exporter writes into a model's metadata.
struct UltralyticsMetadata {
  std::string kind;  ///< Such as "pose".
  std::vector<std::string> classes;
  std::vector<std::string> keypoint_names;
  int keypoints = 0;
  int point_size = 0;
  int width = 0;
  int height = 0;
  int stride = 0;
  bool is_end_to_end = false;  ///< By its head, or by a suppression inside it.
};

/// Nothing if the model has none.
std::optional<UltralyticsMetadata> read_ultralytics_metadata(const onnx::Model& model);

}  // namespace samebit::tasks
