#include "tools/results/drawings.hpp"

#include <filesystem>
#include <map>

#include "runtime/platform/paths.hpp"
#include "tools/io/paths.hpp"

namespace samebit {

std::string FrameNames::next(const SourceFrame& frame) {
  constexpr size_t kDigits = 6;
  const std::string number = text(frame.index);
  if (frame.path.empty()) return std::string(kDigits - std::min(number.size(), kDigits), '0') + number;
  return unique_name(to_path(frame.path).stem().string(), taken_);
}

Drawings::Drawings(const std::string& path, const FrameSource& source, bool has_alpha) : path_(path) {
  const std::map<std::string, decltype(encode_)> encoders = {{".png", encode_png},
                                                             {".jpg", encode_jpeg},
                                                             {".jpeg", encode_jpeg},
                                                             {".webp", encode_webp},
                                                             {".ppm", encode_ppm}};
  const std::string extension = is_folder(path) ? "" : extension_of(path);
  if (is_video(path)) {
    video_.emplace(path, source.format(), has_alpha);
  } else if (encoders.contains(extension)) {
    encode_ = encoders.at(extension);
    if (!source.is_one_picture()) {
      fail(ErrorCode::kInvalidArgument, "--draw ", path,
           " is one picture, and the input has many frames; name a folder or a video, such as out.mp4");
    }
    if (has_alpha && encode_ != encode_png && encode_ != encode_webp)
      fail(ErrorCode::kInvalidArgument, path, ": a ", extension,
           " picture has no alpha; write a cut-out as .png or .webp");
    picture_.emplace(AtomicFile::begin(path));
  } else if (!extension.empty()) {
    fail(
        ErrorCode::kInvalidArgument, "--draw ", path, ": samebit writes no ", extension,
        " files. Name a .png, .jpg, .webp or .ppm picture, a video such as .mp4, or a folder that ends in /");
  } else {
    for (const std::string& picture : source.pictures()) {
      const auto holds = [&](std::filesystem::path place) {
        return is_same_file(place.replace_filename(to_path(".")).string(), path);
      };
      const std::filesystem::path file = to_path(picture);
      std::error_code unreadable;
      if (!holds(file) && !(std::filesystem::is_symlink(file, unreadable) &&
                            holds(std::filesystem::weakly_canonical(file, unreadable))))
        continue;
      fail(ErrorCode::kInvalidArgument, "--draw ", path,
           " holds the input's pictures, which drawings could replace; name another folder");
    }
    make_folder(path);
  }
}

void Drawings::add(const SourceFrame& frame) {
  if (video_) return video_->write(frame.image, frame.seconds);
  const std::vector<uint8_t> bytes = (picture_ ? encode_ : encode_png)(frame.image);
  if (picture_) return picture_->append({std::as_bytes(std::span(bytes))});
  AtomicFile(path_in(path_, names_.next(frame) + ".png"), {std::as_bytes(std::span(bytes))}).commit();
}

void Drawings::finish() {
  if (video_) video_->finish();
  if (picture_) picture_->finish();
}

void Drawings::commit() {
  if (video_) video_->commit();
  if (picture_) picture_->commit();
}

}  // namespace samebit
