#include "tools/io/samples.hpp"

#include <algorithm>

#include "runtime/base/failure.hpp"
#include "tools/io/paths.hpp"
#include "tools/io/video.hpp"
#include "tools/text/table.hpp"

namespace samebit {
namespace {

/// They are held in memory, so there are few.
InputFiles first_frames(const InputFile& given) {
  constexpr size_t kMostFrames = 16;
  VideoReader video(given.path);
  InputFiles frames;
  for (Image image; video.read(image);) {
    if (frames.size() == kMostFrames) {
      frames[0].caveat = text(given.path, ": only its first ", kMostFrames,
                              " frames are used; for more, give a folder of pictures");
      return frames;
    }
    const auto ppm = std::make_shared<const std::vector<uint8_t>>(encode_ppm(image));
    frames.push_back(
        {{text(given.path, ", frame ", frames.size()), std::as_bytes(std::span(*ppm))}, given.input, ppm});
  }
  frames[0].caveat = video.fault();
  return frames;
}

InputFiles files_at(const InputFile& given) {
  if (given.contents.empty() && is_video(given.path)) return first_frames(given);
  if (!is_folder(given.path)) return {given};
  std::vector<std::string> known(kTensorExtensions.begin(), kTensorExtensions.end());
  known.insert(known.end(), kImageExtensions.begin(), kImageExtensions.end());
  InputFiles files;
  for (const std::string& path : list_folder(given.path)) {
    if (std::ranges::count(known, extension_of(path)) > 0) files.push_back({{path}, given.input});
  }
  if (files.empty())
    fail(ErrorCode::kInvalidArgument, given.path, ": this folder has no file that ends in ",
         join(known, ", "));
  return files;
}

}  // namespace

std::vector<InputFiles> split_into_samples(std::span<const TensorInfo> inputs, const InputFiles& all,
                                           std::span<const Tensor> defaults) {
  std::map<size_t, InputFiles> named;
  InputFiles unnamed;
  for (const InputFile& given : all) {
    const bool is_named = !given.input.empty() && inputs.size() > 1;
    for (const InputFile& file : files_at(given))
      (is_named ? named[find_input(inputs, given.input)] : unnamed).push_back(file);
  }

  size_t unfilled = 0;
  for (size_t i = 0; i < inputs.size(); ++i)
    unfilled += !named.contains(i) && (defaults.empty() || !defaults[i]);
  std::vector<InputFiles> samples;
  size_t room = 0;
  for (const InputFile& file : unnamed) {
    const bool is_whole = extension_of(file.path) == ".npz";
    if (room == 0 || is_whole) {
      samples.emplace_back();
      room = is_whole ? 1 : std::max<size_t>(unfilled, 1);
    }
    samples.back().push_back(file);
    --room;
  }
  size_t count = samples.size();
  for (const auto& [input, files] : named) count = std::max(count, files.size());
  samples.resize(count);
  for (const auto& [input, files] : named) {
    if (files.size() != 1 && files.size() != count) {
      fail(ErrorCode::kInvalidArgument, "input \"", inputs[input].name, "\" has ", files.size(),
           " files for ", count, " samples; give it one for each, or one for all");
    }
    for (size_t i = 0; i < count; ++i) samples[i].push_back(files[i % files.size()]);
  }
  return samples;
}

void check_is_no_sample(const InputFiles& all, const std::string& target) {
  if (target.empty()) return;
  for (const InputFile& given : all) {
    if (!given.contents.empty()) continue;
    for (const InputFile& file : is_folder(given.path) ? files_at(given) : InputFiles{given}) {
      if (is_same_file(file.path, target))
        fail(ErrorCode::kInvalidArgument, target, ": this is one of the inputs; name another file to write");
    }
  }
}

std::string label_of(const InputFiles& sample) {
  std::vector<std::string> labels;
  for (const InputFile& file : sample)
    labels.push_back(text(file.input, file.input.empty() ? "" : "=", file.path));
  return join(labels, ", ");
}

std::vector<Tensor> load_sample(std::span<const TensorInfo> inputs, const InputFiles& files,
                                std::vector<std::string>& warnings, const FrameOptions& images,
                                std::map<std::string, Mapping>* mappings, std::span<const Tensor> defaults) {
  std::vector<Tensor> tensors = load_inputs(inputs, files, warnings, images, mappings, defaults);
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (tensors[i]) continue;
    fail(ErrorCode::kInvalidArgument, "the sample of ", label_of(files), " lacks input \"", inputs[i].name,
         "\", ", describe(inputs[i]));
  }
  return tensors;
}

}  // namespace samebit
