#include "tools/io/output_files.hpp"

#include <set>

#include "runtime/platform/paths.hpp"
#include "tools/io/npy.hpp"
#include "tools/io/paths.hpp"
#include "tools/text/words.hpp"

namespace samebit {
namespace {

/// Leaves room for a number and the extension within the 255 bytes that file systems allow.
constexpr size_t kMaxStemBytes = 200;

/// A tensor's name as a file name that stays in its folder, and that FAT, as on a memory card, can hold.
std::string file_stem(std::string name) {
  if (name.size() > kMaxStemBytes) {
    name.erase(0, name.size() - kMaxStemBytes);
    while (!name.empty() && (name[0] & 0xC0) == 0x80) name.erase(0, 1);
  }
  for (char& c : name) {
    if (!is_letter_or_digit(c) && c != '.' && c != '-') c = '_';
  }
  for (size_t i = 0; i < name.size() && (name[i] == '.' || name[i] == '-'); ++i) name[i] = '_';
  if (is_device_name(name)) name.insert(0, "_");
  return name.empty() ? "output" : name;
}

}  // namespace

std::vector<std::string> output_paths(const std::string& folder, std::span<const TensorInfo> outputs) {
  std::set<std::string> taken;
  std::vector<std::string> paths;
  for (const TensorInfo& output : outputs) {
    const std::string unique = unique_name(file_stem(output.name), taken);
    paths.push_back(path_in(folder, unique + ".npy"));
  }
  return paths;
}

std::vector<AtomicFile> write_outputs(const std::vector<std::string>& paths,
                                      std::span<const TensorView> outputs) {
  constexpr size_t kMostOpenFiles = 64;  // Far below any usual limit on them.
  std::vector<AtomicFile> files;
  for (size_t i = 0; i < outputs.size(); ++i) {
    files.push_back(write_npy(paths[i], outputs[i]));
    if (i >= kMostOpenFiles) files.back().close();
  }
  return files;
}

}  // namespace samebit
