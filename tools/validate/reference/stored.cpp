#include "tools/validate/reference/stored.hpp"

#include <algorithm>
#include <functional>

#include "converter/onnx/reader.hpp"
#include "runtime/platform/mapped_file.hpp"
#include "runtime/platform/paths.hpp"
#include "samebit/digest.hpp"
#include "tools/io/data_file.hpp"
#include "tools/io/npy.hpp"
#include "tools/io/npz.hpp"
#include "tools/io/paths.hpp"
#include "tools/text/words.hpp"

namespace samebit::validation {
namespace {

constexpr const char* kProvenanceFile = "/reference.txt";
/// Marks a run whose tensor_N.pb files are complete, even if the model has none.
constexpr const char* kLayersMarker = "with_layers";

std::vector<NamedArray> read_arrays(const DataFile& data) {
  return read_data_file(data, [](const MappedFile& file) -> std::vector<NamedArray> {
    if (is_npy(file.bytes)) return {{"", parse_npy(file.bytes)}};
    if (as_text(file.bytes).starts_with("PK")) return parse_npz(file.bytes);
    const onnx::NamedTensor tensor = onnx::parse_tensor(file.bytes, file.owner);
    return {{tensor.name, tensor.value}};
  });
}

/// File names cannot hold all that tensor names can, so only letters, of any script, and digits count.
std::string letters_of(std::string name) {
  std::erase_if(name, std::not_fn(is_letter_or_digit));
  return name;
}

std::optional<std::string> output_numbered(const std::string& label,
                                           const std::vector<std::string>& outputs) {
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (label == text("output_", i) || label == text("arr_", i)) return outputs[i];
  }
  return std::nullopt;
}

std::optional<std::string> output_called(const std::string& label, const std::vector<std::string>& outputs) {
  if (std::find(outputs.begin(), outputs.end(), label) != outputs.end()) return label;
  for (const std::string& output : outputs) {
    if (letters_of(output) == letters_of(label)) return output;
  }
  return output_numbered(label, outputs);
}

}  // namespace

ReferenceRun::ReferenceRun(const DataFile& stored, const std::vector<std::string>& outputs) {
  std::vector<NamedArray> unplaced;
  const bool is_single = !is_folder(stored.path);
  for (const std::string& file : is_single ? std::vector{stored.path} : list_folder(stored.path)) {
    const std::string stem = to_path(file).stem().string();
    has_layers_ = has_layers_ || stem == kLayersMarker;
    const std::string extension = extension_of(file);
    const bool is_pb = extension == ".pb";
    if (!is_single && !is_pb && extension != ".npy" && extension != ".npz") continue;
    if (!is_single && stem.starts_with("input") && !output_called(stem, outputs)) {
      input_files_.push_back({{file}});
      continue;
    }
    for (NamedArray& array : read_arrays({file, stored.contents})) {
      const bool is_named = std::find(outputs.begin(), outputs.end(), array.name) != outputs.end();
      // In ONNX's layout the number counts, even where an output is called "output_1".
      const std::string label = is_pb && !is_named   ? output_numbered(stem, outputs).value_or(stem)
                                : array.name.empty() ? stem
                                                     : array.name;
      if (is_pb && stem.starts_with("tensor_")) {
        files_[array.name] = file;
      } else if (const std::optional<std::string> output = output_called(label, outputs)) {
        held_[*output] = array.tensor;
      } else {
        unplaced.push_back({label, array.tensor});
      }
    }
  }
  if (held_.empty() && outputs.size() == 1 && unplaced.size() == 1) unplaced[0].name = outputs[0];
  for (const NamedArray& array : unplaced) held_.emplace(array.name, array.tensor);
}

Tensor ReferenceRun::find(const std::string& name) const {
  if (const auto held = held_.find(name); held != held_.end()) return held->second;
  const auto file = files_.find(name);
  return file == files_.end() ? Tensor() : read_arrays({file->second}).at(0).tensor;
}

void ReferenceRun::forget_layers() {
  files_.clear();
  has_layers_ = false;
}

std::vector<std::string> list_runs(const std::string& path) {
  std::vector<std::string> runs = is_folder(path) ? list_folder(path) : std::vector<std::string>();
  std::erase_if(runs, [](const std::string& run) {
    return !to_path(run).filename().string().starts_with("test_data_set") || !is_folder(run);
  });
  return runs.empty() ? std::vector{path} : runs;
}

Provenance Provenance::read(const std::string& folder) {
  const Result<MappedFile> file = capture([&] { return map_file(folder + kProvenanceFile); });
  const std::string lines(file ? as_text(file->bytes) : "");
  const size_t end = lines.find("\nmodel ");
  if (end == lines.npos) return {};
  const std::string rest = lines.substr(end + std::string_view("\nmodel ").size());
  return {lines.substr(0, end), rest.substr(0, rest.find('\n'))};
}

void Provenance::write(const std::string& folder) const {
  const std::string lines = text(runtime, "\nmodel ", model, "\n");
  AtomicFile(folder + kProvenanceFile, {std::as_bytes(std::span(lines))}).commit();
}

std::string digest_of_file(const std::string& path) {
  const MappedFile file = map_file(path);
  const int64_t size = std::ssize(file.bytes);
  const TensorView view{DataType::kUint8, {&size, 1}, file.bytes.data()};
  return digest_of({&view, 1});
}

}  // namespace samebit::validation
