#pragma once

#include <set>

#include "runtime/platform/atomic_file.hpp"
#include "tools/io/frame_source.hpp"

namespace samebit {

/// Gives each frame a name of its own, with no extension: that of its picture, or else its number.
class FrameNames {
 public:
  std::string next(const SourceFrame& frame);

 private:
  std::set<std::string> taken_;
};

/// Where `run --draw` writes: a picture or a video by its extension, and otherwise a folder of PNG files.
/// Those appear one by one, and a picture or a video when it is committed.
class Drawings {
 public:
  /// Fails if that kind of file cannot hold the source's frames, or if it would replace one of its pictures.
  Drawings(const std::string& path, const FrameSource& source, bool has_alpha);

  void add(const SourceFrame& frame);
  void finish();
  void commit();

 private:
  std::string path_;
  std::vector<uint8_t> (*encode_)(const Image&) = nullptr;  ///< Of one picture.
  std::optional<AtomicFile> picture_;
  std::optional<VideoWriter> video_;
  FrameNames names_;
};

}  // namespace samebit
