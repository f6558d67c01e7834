#include "tools/files/model_file.hpp"

#include "converter/writer.hpp"
#include "runtime/format/sniff.hpp"
#include "runtime/graph/failure.hpp"
#include "runtime/graph/limits.hpp"
#include "runtime/platform/mapped_file.hpp"
#include "runtime/session/internals.hpp"
#include "tools/files/atomic_file.hpp"
#include "tools/files/extension.hpp"

namespace samebit {

void check_output_path(const std::string& onnx_path, const std::string& output_path) {
  if (is_same_file(onnx_path, output_path)) {
    fail(ErrorCode::kInvalidArgument, output_path,
         ": this is the ONNX model itself; name another file to write");
  }
  if (extension_of(output_path) == ".onnx")
    fail(ErrorCode::kInvalidArgument, output_path,
         ": samebit writes no ONNX; give the file another extension");
}

Conversion convert_to_file(const std::string& onnx_path, const std::string& output_path,
                           const ConvertOptions& options, size_t& file_bytes) {
  check_output_path(onnx_path, output_path);
  Conversion conversion = convert(onnx_path, options);
  const std::vector<std::byte> bytes = write_graph(conversion.graph);
  AtomicFile(output_path, {bytes}).commit();
  file_bytes = bytes.size();
  return conversion;
}

Model open_or_convert(const std::string& path, std::vector<std::string>& warnings) {
  // The contents decide. The extension only chooses which reader reports a file that is neither.
  const std::string kind = describe_foreign_file(map_file(path).bytes).value_or("");
  if (kind.starts_with(kSbitPhrase) || (extension_of(path) == ".sbit" && !kind.starts_with(kOnnxPhrase))) {
    return unwrap(Model::open(path, current_limits()));
  }
  Conversion conversion = convert(path, {});
  warnings.insert(warnings.end(), conversion.warnings.begin(), conversion.warnings.end());
  // Constants may still lie in the mapped file, which the next export will overwrite.
  for (Value& value : conversion.graph.values) {
    if (value.constant) value.constant = value.constant.clone();
  }
  return Internals::make_model(std::move(conversion.graph));
}

}  // namespace samebit
