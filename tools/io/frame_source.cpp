#include "tools/io/frame_source.hpp"

#include <algorithm>

#include "tools/io/load.hpp"
#include "tools/io/paths.hpp"
#include "tools/text/table.hpp"

namespace samebit {
namespace {

bool is_moving_source(const std::string& name) { return is_video(name) || !camera_device(name).empty(); }

std::vector<std::string> pictures_in(const std::string& folder, std::vector<std::string>& warnings) {
  const std::vector<std::string> known(kImageExtensions.begin(), kImageExtensions.end());
  std::vector<std::string> pictures, others;
  for (const std::string& path : list_folder(folder))
    (std::ranges::count(known, extension_of(path)) > 0 && !is_folder(path) ? pictures : others)
        .push_back(path);
  if (pictures.empty())
    fail(ErrorCode::kInvalidArgument, folder, ": this folder has no file that ends in ", join(known, ", "));
  if (!others.empty()) {
    warnings.push_back(text(others[0],
                            others.size() > 1 ? text(" and ", others.size() - 1, " more are") : " is",
                            " left out, since only files that end in ", join(known, ", "), " are read"));
  }
  return pictures;
}

}  // namespace

bool has_many_frames(const std::string& name) { return is_folder(name) || is_moving_source(name); }

FrameSource::FrameSource(const std::vector<std::string>& names, std::vector<std::string>& warnings)
    : is_one_picture_(names.size() == 1 && !has_many_frames(names[0])) {
  for (const std::string& name : names) {
    if (is_moving_source(name)) {
      if (names.size() > 1)
        fail(ErrorCode::kInvalidArgument, name, ": a video or a camera must be the only source of frames");
      is_camera_ = !is_video(name);
      video_.emplace(name);
    } else {
      const std::vector<std::string> found =
          is_folder(name) ? pictures_in(name, warnings) : std::vector{name};
      pictures_.insert(pictures_.end(), found.begin(), found.end());
    }
  }
}

bool FrameSource::read(SourceFrame& frame, const std::function<void(const std::string&)>& on_fault) {
  if (video_) {
    if (!video_->read(frame.image)) {
      if (!video_->fault().empty()) on_fault(video_->fault());
      return false;
    }
    const auto now = std::chrono::steady_clock::now();
    if (next_ == 0) start_ = now;
    frame.index = next_++;
    frame.seconds = is_camera_ ? std::chrono::duration<double>(now - start_).count() : video_->seconds();
    return true;
  }
  while (next_ < std::ssize(pictures_)) {
    frame.index = next_++;
    frame.path = pictures_[frame.index];
    try {
      frame.image = load_image({frame.path});
      return true;
    } catch (const Failure& failure) {
      if (is_one_picture_) throw;
      on_fault(failure.what());
    }
  }
  return false;
}

}  // namespace samebit
