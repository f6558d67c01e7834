#include "tools/io/video.hpp"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <sstream>

#include "runtime/platform/atomic_file.hpp"
#include "runtime/platform/mapped_file.hpp"
#include "runtime/platform/paths.hpp"
#include "runtime/platform/process/environment.hpp"
#include "runtime/platform/temporaries.hpp"
#include "tools/io/paths.hpp"
#include "tools/text/words.hpp"

namespace samebit {
namespace {

using Arguments = std::vector<std::string>;

Arguments operator+(Arguments first, const Arguments& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

std::string temporary_prefix() {
  return (std::filesystem::temp_directory_path() / to_path("samebit-")).string();
}

/// With "file:", no name is taken for an option or an address, and a playlist can name only other files.
Arguments input_arguments(const std::string& name) {
  const std::string camera = camera_device(name);
  if (!camera.empty() && !has_numbered_cameras())
    fail(ErrorCode::kUnsupported, name,
         ": the command reads cameras only on Linux; record a video and name that");
  if (!camera.empty()) return {"-nostdin", "-f", "v4l2", "-i", camera};
  return {"-nostdin", "-protocol_whitelist", "file", "-i", "file:" + name, "-map", "0:v:0"};
}

/// From the header of a YUV4MPEG stream, such as "YUV4MPEG2 W640 H480 F30000:1001 Ip A1:1".
VideoFormat find_format(const std::string& name) {
  Ffmpeg ffmpeg(temporary_prefix());
  ffmpeg.start(input_arguments(name) +
               Arguments{"-frames:v", "1", "-pix_fmt", "gray", "-f", "yuv4mpegpipe", "-"});
  const std::string header = ffmpeg.process().read_line().value_or("");
  std::istringstream fields(header.substr(std::min(header.find(" F"), header.size())));
  VideoFormat format;
  char mark = 0;
  std::string interlacing;
  fields >> mark >> format.frames >> mark >> format.seconds >> interlacing >> mark >> format.pixel_width >>
      mark >> format.pixel_height;
  if (format.pixel_width <= 0 || format.pixel_height <= 0) format.pixel_width = format.pixel_height = 1;
  if (fields && format.frames > 0 && format.seconds > 0) return format;
  const std::string message = ffmpeg.finish().message;
  fail(ErrorCode::kInvalidArgument, name, ": ffmpeg can read no frame from it", message.empty() ? "" : ": ",
       message);
}

/// These filters put two lines in ffmpeg's log for each frame, of which one has its time in microseconds.
/// They then space the frames evenly, since ffmpeg would otherwise drop and repeat some to get a steady rate.
std::string timing_filters(const VideoFormat& format) {
  return text(
      "settb=AVTB,metadata=add:key=frame:value=1,metadata=print:key=frame:file='pipe\\:2':direct=1,setpts=N*",
      format.seconds, "/", format.frames, "/TB");
}

bool is_timing(const std::string& line) { return line.starts_with("frame:") || line.starts_with("frame="); }

/// The start of a hidden name beside a file, once it is known that the file can be written.
std::string prefix_beside(const std::string& path) {
  AtomicFile::begin(path);
  return to_path(path).replace_filename(to_path(".samebit-")).string();
}

/// Empty where ffmpeg's own choice of codec will do.
Arguments encoding_for(const std::string& path, bool has_alpha) {
  const std::string extension = extension_of(path);
  if (!has_alpha) return {};
  if (extension == ".webm") return {"-c:v", "libvpx-vp9", "-pix_fmt", "yuva420p"};
  if (extension == ".mov") return {"-c:v", "prores_ks", "-profile:v", "4444", "-pix_fmt", "yuva444p10le"};
  if (extension == ".mkv") return {"-c:v", "ffv1", "-pix_fmt", "bgra"};
  fail(ErrorCode::kInvalidArgument, path, ": a ", extension,
       " video has no alpha; write a cut-out as .mov, .webm or .mkv, or to a folder");
}

}  // namespace

bool is_video(const std::string& path) {
  constexpr std::string_view kExtensions[] = {".3gp",   ".avi", ".flv",  ".gif", ".h264", ".m2ts", ".m4v",
                                              ".mjpeg", ".mkv", ".mov",  ".mp4", ".mpeg", ".mpg",  ".mts",
                                              ".ogv",   ".ts",  ".webm", ".wmv", ".y4m"};
  return std::ranges::count(kExtensions, extension_of(path)) > 0 && !is_folder(path);
}

std::string camera_device(const std::string& name) {
  constexpr std::string_view kDevice = "/dev/video", kWord = "camera:";
  std::error_code ignored;
  if (name.starts_with(kDevice) || name.starts_with("/dev/v4l/")) return name;
  if (std::filesystem::exists(to_path(name), ignored)) return "";
  const std::optional<unsigned> number = name == "camera" ? 0
                                         : name.starts_with(kWord)
                                             ? parse_all<unsigned>(name.substr(kWord.size()))
                                             : std::nullopt;
  return number ? text(kDevice, *number) : "";
}

Ffmpeg::Ffmpeg(const std::string& prefix) : folder_(make_unique_folder(prefix)) {}

Ffmpeg::~Ffmpeg() {
  process_.reset();
  std::error_code ignored;
  std::filesystem::remove_all(to_path(folder_), ignored);
  forget_temporary(folder_);
}

void Ffmpeg::start(const std::vector<std::string>& arguments) {
  if (process_.emplace(Arguments{"ffmpeg", "-v", "error"} + arguments, folder_ + "/log").has_started())
    return;
  fail(ErrorCode::kNotFound, "videos and cameras need the program ffmpeg, which is not on the PATH. ",
       how_to_install_ffmpeg(), " Pictures and folders of them work without it.");
}

Ffmpeg::Ending Ffmpeg::finish() {
  Ending ending{process_->finish()};
  std::ifstream log(to_path(folder_ + "/log"));
  while (std::getline(log, ending.message) && is_timing(ending.message)) ending.message.clear();
  // Without the decoder's address, as in "[h264 @ 0x55d0] ".
  if (ending.message.starts_with('[')) ending.message.erase(0, ending.message.find(']') + 2);
  return ending;
}

VideoReader::VideoReader(const std::string& name) : name_(name), ffmpeg_(temporary_prefix()) {
  Arguments filters;
  if (camera_device(name).empty()) {
    map_file(name);  // It says best why a file cannot be read.
    format_ = find_format(name);
    filters = {"-vf", timing_filters(format_)};
  }
  ffmpeg_.start(input_arguments(name) + filters +
                Arguments{"-pix_fmt", "rgb24", "-c:v", "ppm", "-f", "image2pipe", "-"});
}

/// From a line such as "frame:2 pts:80000 pts_time:0.08".
void VideoReader::read_time() {
  if (!times_.is_open()) times_.open(to_path(ffmpeg_.folder() + "/log"));
  times_.clear();
  std::string word;
  while (times_ >> word && !word.starts_with("pts:")) word.clear();
  microseconds_ =
      std::max(microseconds_ + 1, word.empty() ? 0 : parse_all<int64_t>(word.substr(4)).value_or(0));
}

bool VideoReader::read(Image& image) {
  const ChildProcess& process = ffmpeg_.process();
  if (process.read_line() == "P6") {
    std::istringstream(process.read_line().value_or("")) >> image.width >> image.height;
    check_image_size(image.width, image.height);
    image.rgb.resize(image.width * image.height * 3);
    if (process.read_line() && process.read(image.rgb)) {
      ++count_;
      read_time();
      return true;
    }
  }
  const auto [succeeded, message] = ffmpeg_.finish();
  const std::string cause = message.empty() ? "" : ": " + message;
  if (count_ == 0) fail(ErrorCode::kInvalidArgument, name_, ": ffmpeg can read no frame from it", cause);
  if (!succeeded || !message.empty())
    fault_ = text(name_, ": the video is damaged or breaks off, and gave ", count_, " frames", cause);
  return false;
}

VideoWriter::VideoWriter(const std::string& path, const VideoFormat& format, bool has_alpha)
    : path_(path), format_(format), encoding_(encoding_for(path, has_alpha)), ffmpeg_(prefix_beside(path)) {}

std::string VideoWriter::unfinished() const { return ffmpeg_.folder() + "/video" + extension_of(path_); }

void VideoWriter::send_pixels() {
  if (!ffmpeg_.process().send(as_text(std::as_bytes(std::span(pixels_)))))
    fail(ErrorCode::kIo, path_, ": ffmpeg cannot write it: ", ffmpeg_.finish().message);
  ++count_;
}

void VideoWriter::write(const Image& image, std::optional<double> seconds) {
  if (width_ == 0) {
    width_ = image.width;
    height_ = image.height;
    // Most players want colour at half the resolution, which only even sizes can have.
    if (encoding_.empty() && extension_of(path_) != ".gif")
      encoding_ = {"-pix_fmt", width_ % 2 == 0 && height_ % 2 == 0 ? "yuv420p" : "yuv444p"};
    // A player guesses the colour matrix from the size, unless it is named.
    if (!encoding_.empty() && encoding_.back().starts_with("yuv"))
      encoding_ = encoding_ + Arguments{"-colorspace", "smpte170m"};
    if (format_.pixel_width != format_.pixel_height)
      encoding_ =
          encoding_ + Arguments{"-vf", text("setsar=", format_.pixel_width, "/", format_.pixel_height)};
    ffmpeg_.start(Arguments{"-f", "rawvideo", "-pix_fmt", image.alpha.empty() ? "rgb24" : "rgba",
                            "-video_size", text(width_, "x", height_), "-framerate",
                            text(format_.frames, "/", format_.seconds), "-i", "-"} +
                  encoding_ + Arguments{"file:" + unfinished()});
  }
  if (image.width != width_ || image.height != height_) {
    fail(ErrorCode::kInvalidArgument, path_, ": a video's frames have one size, and these are ", width_, "x",
         height_, " and ", image.width, "x", image.height, "; draw to a folder");
  }
  const double place =
      seconds.value_or(0) * static_cast<double>(format_.frames) / static_cast<double>(format_.seconds);
  while (count_ > 0 && count_ < std::llround(place)) send_pixels();
  pixels_ = image.interleaved();
  send_pixels();
}

void VideoWriter::finish() {
  const auto [succeeded, message] = ffmpeg_.finish();
  if (!succeeded) fail(ErrorCode::kIo, path_, ": ffmpeg cannot write it: ", message);
}

void VideoWriter::commit() {
  std::error_code error;
  std::filesystem::rename(to_path(unfinished()), to_path(path_), error);
  if (error) fail_to_write(path_, error.default_error_condition().value());
}

}  // namespace samebit
