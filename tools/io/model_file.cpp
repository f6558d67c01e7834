#include "tools/io/model_file.hpp"

#include <cstring>
#include <new>

#include "converter/onnx/foreign_file.hpp"
#include "converter/onnx/reader.hpp"
#include "converter/writer/writer.hpp"
#include "runtime/base/failure.hpp"
#include "runtime/base/limits.hpp"
#include "runtime/format/header.hpp"
#include "runtime/format/reader.hpp"
#include "runtime/platform/float_mode.hpp"
#include "runtime/platform/mapped_file.hpp"
#include "runtime/session/internals.hpp"
#include "tools/io/bytes.hpp"
#include "tools/io/paths.hpp"
#include "tools/io/slow_layers.hpp"

namespace samebit {
namespace {

std::vector<std::byte> file_contents(const Graph& graph, const std::string& path) try {
  return write_graph(graph);
} catch (const std::bad_alloc&) {
  size_t bytes = 0;
  for (const Value& value : graph.values) bytes += value.constant ? value.constant.bytes() : 0;
  fail(ErrorCode::kOutOfMemory, path, ": out of memory: writing it needs ", bytes, " bytes or more");
}

/// A copy of the bytes, as `map_file` would give a file of them, or refuse it. Messages begin with `label`.
MappedFile copy_as_file(Bytes bytes, const std::string& label) {
  require(!bytes.empty(), label, ": the file is empty; the download or export that made it failed");
  require_within(Limit::kFileBytes, bytes.size(), label, ": the file has ", bytes.size(), " bytes");
  // Like a mapped file, it does not count against the memory limit.
  void* copy = ::operator new (bytes.size(), std::align_val_t{kAlignment}, std::nothrow);
  if (!copy) fail(ErrorCode::kOutOfMemory, label, ": out of memory: a copy needs ", bytes.size(), " bytes");
  std::memcpy(copy, bytes.data(), bytes.size());
  return {{static_cast<const std::byte*>(copy), bytes.size()}, std::shared_ptr<void>(copy, [](void* memory) {
            ::operator delete (memory, std::align_val_t{kAlignment});
          })};
}

}  // namespace

Model model_of(Conversion conversion, std::vector<std::string>& warnings) {
  warnings.insert(warnings.end(), conversion.warnings.begin(), conversion.warnings.end());
  // Constants may still lie in the ONNX file, which the next export will overwrite.
  for (Value& value : conversion.graph.values) {
    if (value.constant) value.constant = value.constant.clone();
  }
  return Internals::make_model(std::move(conversion.graph));
}

void check_output_path(const std::string& onnx_path, const std::string& output_path) {
  if (is_same_file(onnx_path, output_path)) {
    fail(ErrorCode::kInvalidArgument, output_path,
         ": this is the ONNX model itself; name another file to write");
  }
  if (extension_of(output_path) == ".onnx")
    fail(ErrorCode::kInvalidArgument, output_path,
         ": samebit writes no ONNX; give the file another extension");
}

ConvertedFile convert_to_file(const std::string& onnx_path, const std::string& output_path,
                              const ConvertOptions& options) {
  check_output_path(onnx_path, output_path);
  Conversion conversion = convert(onnx_path, options);
  // A model that is beyond a limit at the shapes that this guesses still converts.
  if (const auto slow = capture([&] { return name_slow_layers(conversion.graph); }))
    conversion.notes.insert(conversion.notes.end(), slow->begin(), slow->end());
  const std::vector<std::byte> bytes = file_contents(conversion.graph, output_path);
  return {std::move(conversion), bytes.size(), AtomicFile(output_path, {bytes})};
}

Model open_model(const std::string& path) {
  Result<Model> model = Model::open(path, current_limits());
  if (!model && model.error().code == ErrorCode::kInvalidModel) {
    const MappedFile file = map_file(path);
    const std::string_view magic(kFileMagic.data(), kFileMagic.size());
    const bool is_damaged_model = magic.starts_with(as_text(file.bytes).substr(0, magic.size()));
    if (const auto kind = describe_foreign_file(file.bytes); kind && !is_damaged_model)
      fail(ErrorCode::kInvalidModel, path, ": not a .sbit model: this is ", *kind);
  }
  return unwrap(std::move(model));
}

Model open_or_convert(const std::string& path, std::vector<std::string>& warnings) {
  // The contents decide. The extension only chooses which reader reports a file that is neither.
  const std::string kind = describe_foreign_file(map_file(path).bytes).value_or("");
  if (kind.starts_with(kSbitPhrase) || (extension_of(path) == ".sbit" && !kind.starts_with(kOnnxPhrase))) {
    return open_model(path);
  }
  return model_of(convert(path, {}), warnings);
}

Model open_or_convert(std::span<const std::byte> bytes, std::vector<std::string>& warnings) {
  const std::string label = "the model's bytes";
  const MappedFile file = copy_as_file(bytes, label);
  if (!describe_foreign_file(file.bytes).value_or("").starts_with(kSbitPhrase))
    return model_of(convert(onnx::parse_model(file.bytes, file.owner, label), {}), warnings);
  const DefaultFloatMode mode;
  Result<Graph> graph = capture([&] { return read_graph(file.bytes, file.owner); });
  if (!graph) fail(graph.error().code, label, ": ", graph.error().message);
  return Internals::make_model(*std::move(graph));
}

}  // namespace samebit
