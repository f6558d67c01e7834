#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tools/io/video.hpp"

namespace samebit {

struct SourceFrame {
  Image image;
  int64_t index = 0;
  std::string path;               ///< Of a picture.
  std::optional<double> seconds;  ///< Of a video's or a camera's frame.
};

/// The frames of pictures, of folders of them, of a video or of a camera.
class FrameSource {
 public:
  /// A video or a camera must be the only one of `names`.
  FrameSource(const std::vector<std::string>& names, std::vector<std::string>& warnings);

  /// Returns false at the end. A picture among several that cannot be read is left out, and goes to
  /// `on_fault`, as does the reason why a video ended early.
  bool read(SourceFrame& frame, const std::function<void(const std::string&)>& on_fault);

  bool is_one_picture() const { return is_one_picture_; }
  bool is_camera() const { return is_camera_; }
  bool is_moving() const { return video_.has_value(); }
  /// Empty for a video or a camera.
  const std::vector<std::string>& pictures() const { return pictures_; }
  VideoFormat format() const { return video_ ? video_->format() : VideoFormat(); }

 private:
  std::vector<std::string> pictures_;
  std::optional<VideoReader> video_;
  bool is_one_picture_ = false;
  bool is_camera_ = false;
  int64_t next_ = 0;
  std::chrono::steady_clock::time_point start_;
};

/// Whether the name is that of a folder, a video or a camera.
bool has_many_frames(const std::string& name);

}  // namespace samebit
