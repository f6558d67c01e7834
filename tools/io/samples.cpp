#include "tools/io/samples.hpp"

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <map>

#include "runtime/base/failure.hpp"
#include "tools/io/extension.hpp"
#include "tools/io/load.hpp"
#include "tools/text/table.hpp"

namespace samebit {
namespace {

namespace fs = std::filesystem;
using Files = std::vector<std::string>;

Files files_at(const std::string& path) {
  std::error_code error;
  if (!fs::is_directory(path, error)) return {path};
  const Files known = {".npy", ".npz", ".pb", ".png", ".jpg", ".jpeg", ".ppm", ".pgm"};
  Files files = list_folder(path);
  std::erase_if(files,
                [&](const std::string& file) { return std::ranges::count(known, extension_of(file)) == 0; });
  if (files.empty())
    fail(ErrorCode::kInvalidArgument, path, ": this folder has no file that ends in ", join(known, ", "));
  return files;
}

}  // namespace

std::vector<std::string> list_folder(const std::string& folder) {
  const auto key = [](const std::string& name) {
    std::string padded;
    for (size_t i = 0, end = 0; i < name.size(); i = end) {
      end = std::max(i + 1, std::min(name.size(), name.find_first_not_of("0123456789", i)));
      const bool is_number = std::isdigit(static_cast<unsigned char>(name[i])) != 0;
      padded += std::string(is_number && end - i < 20 ? 20 - (end - i) : 0, '0') + name.substr(i, end - i);
    }
    return padded;
  };
  std::error_code error;
  std::vector<std::pair<std::string, std::string>> entries;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    const std::string name = entry.path().filename().string();
    if (!name.starts_with('.')) entries.emplace_back(key(name), entry.path().string());
  }
  if (error) fail(ErrorCode::kIo, folder, ": ", error.message());
  std::sort(entries.begin(), entries.end());
  std::vector<std::string> paths;
  paths.reserve(entries.size());
  for (auto& entry : entries) paths.push_back(std::move(entry.second));
  return paths;
}

std::vector<Files> split_into_samples(std::span<const TensorInfo> inputs, const Files& arguments) {
  std::map<size_t, Files> named;
  Files unnamed;
  for (const std::string& argument : arguments) {
    const auto [input, path] = split_input_argument(inputs, argument);
    const bool is_named = input && inputs.size() > 1;
    for (const std::string& file : files_at(path)) {
      (is_named ? named[*input] : unnamed).push_back(input ? text(inputs[*input].name, "=", file) : file);
    }
  }

  std::vector<Files> samples;
  size_t room = 0;
  for (const std::string& file : unnamed) {
    const bool is_whole = extension_of(file) == ".npz";
    if (room == 0 || is_whole) {
      samples.emplace_back();
      room = is_whole ? 1 : std::max<size_t>(inputs.size() - named.size(), 1);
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

std::vector<Tensor> load_sample(std::span<const TensorInfo> inputs, const Files& arguments, Files& warnings,
                                const FrameOptions& images, std::map<std::string, Mapping>* mappings) {
  std::vector<Tensor> tensors = load_inputs(inputs, arguments, warnings, images, mappings);
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (tensors[i]) continue;
    fail(ErrorCode::kInvalidArgument, "the sample of ", join(arguments, ", "), " lacks input \"",
         inputs[i].name, "\", ", describe(inputs[i]));
  }
  return tensors;
}

}  // namespace samebit
