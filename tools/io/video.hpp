#pragma once

#include <fstream>
#include <optional>
#include <string>

#include "runtime/platform/process/child_process.hpp"
#include "tools/io/image.hpp"

/// Videos and cameras, through the ffmpeg program.
namespace samebit {

/// By its extension.
bool is_video(const std::string& path);
/// The device of "camera", "camera:N" or "/dev/videoN", unless a file has such a name. Otherwise empty.
std::string camera_device(const std::string& name);

/// What a drawn video takes over from its source. Both are ratios, as ffmpeg writes them.
struct VideoFormat {
  int64_t frames = 30;  ///< In so many `seconds`, at the nominal rate.
  int64_t seconds = 1;
  int64_t pixel_width = 1;
  int64_t pixel_height = 1;
};

/// One run of ffmpeg, with a temporary folder for its messages and its output.
class Ffmpeg {
 public:
  /// The folder's name begins with `prefix`.
  explicit Ffmpeg(const std::string& prefix);
  Ffmpeg(const Ffmpeg&) = delete;
  Ffmpeg& operator=(const Ffmpeg&) = delete;
  ~Ffmpeg();

  /// Fails if it is not installed.
  void start(const std::vector<std::string>& arguments);
  const ChildProcess& process() const { return *process_; }
  const std::string& folder() const { return folder_; }

  struct Ending {
    bool succeeded;
    std::string message;  ///< The first error that it reported, if any.
  };
  Ending finish();

 private:
  std::string folder_;
  std::optional<ChildProcess> process_;
};

/// Gives a video's frames upright and once each, or a camera's as they come.
class VideoReader {
 public:
  explicit VideoReader(const std::string& name);

  /// Returns false at the end. Fails if not even the first frame can be read.
  bool read(Image& image);
  /// After the end: why it came early, or why frames may be wrong. Empty if all was well.
  const std::string& fault() const { return fault_; }
  const VideoFormat& format() const { return format_; }
  /// The time of the frame that was read last. It grows from frame to frame. A camera's frames have none.
  double seconds() const { return static_cast<double>(microseconds_) / 1e6; }

 private:
  void read_time();

  std::string name_;
  VideoFormat format_;
  Ffmpeg ffmpeg_;
  std::ifstream times_;
  int64_t microseconds_ = -1;
  int64_t count_ = 0;
  std::string fault_;
};

/// Writes a video, which appears when it is committed. The extension chooses the format.
class VideoWriter {
 public:
  /// Fails if the format cannot have the alpha that the frames will.
  VideoWriter(const std::string& path, const VideoFormat& format, bool has_alpha);

  /// Fails on a frame of another size than the first. The frame before is repeated until this one's time.
  void write(const Image& image, std::optional<double> seconds);
  void finish();
  void commit();

 private:
  std::string unfinished() const;
  void send_pixels();

  std::string path_;
  VideoFormat format_;
  std::vector<std::string> encoding_;
  Ffmpeg ffmpeg_;
  int64_t width_ = 0;
  int64_t height_ = 0;
  std::vector<uint8_t> pixels_;  ///< Of the latest frame.
  int64_t count_ = 0;
};

}  // namespace samebit
