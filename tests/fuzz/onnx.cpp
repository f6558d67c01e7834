// Reads and converts an ONNX model, and checks that the file which it gives can be read back.
//
// The converter makes no use of the IR version, so that chooses the options.

#include "converter/convert.hpp"
#include "converter/onnx/reader.hpp"
#include "tests/fuzz/conversion.hpp"
#include "tests/fuzz/folder.hpp"

namespace samebit::fuzz {
namespace {

ConvertOptions options_for(const onnx::Model& model) {
  ConvertOptions options;
  switch (model.ir_version & 7) {
    case 1: options.optimize = false; break;
    case 2: options.plan.fallback = Precision::kFp16; break;
    case 3: options.plan.fallback = Precision::kFp16Math; break;
    case 4:
      if (!model.graph.nodes.empty())
        options.plan.rules = {{"op:" + model.graph.nodes.back().type, Precision::kFp16}};
      break;
    case 5: options.mean = {1}; break;
    case 6: options.input_shapes = {{"", {kDynamic, 3, 9, kDynamic}}}; break;
    default: break;
  }
  return options;
}

/// Reads the model from a folder with external data. Beside that folder is a file which it must not read.
onnx::Model read_in_folder(std::string_view bytes) {
  constexpr std::string_view kPrivate = "private!";
  static const Folder kFolder;
  [[maybe_unused]] static const bool kIsFilled = [&] {
    std::string outside;
    for (int i = 0; i < 512; ++i) outside += kPrivate;
    const std::filesystem::path file = kFolder.write("model.onnx.data", outside);
    const std::filesystem::path data = kFolder.write("model/model.onnx.data", std::string(4096, '\1'));
    kFolder.write("model/below/data", std::string(100, '\0'));
    std::filesystem::create_symlink(file, data.parent_path() / "link");
    std::filesystem::create_directory_symlink(file.parent_path(), data.parent_path() / "up");
    return true;
  }();
  onnx::Model model = onnx::read_model(kFolder.write("model/model.onnx", bytes));
  for (const onnx::NamedTensor& weights : model.graph.initializers) {
    const std::string_view content(weights.value.as<char>(), weights.value ? weights.value.bytes() : 0);
    if (content.find(kPrivate) != std::string_view::npos && bytes.find("priv") == std::string_view::npos)
      report_fault("it read a file outside the model's folder");
  }
  return model;
}

Graph converted(std::string_view bytes) {
  // With an owner, tensors point into the bytes, as they do into a mapped file.
  const onnx::Model model = bytes.find("location") == std::string_view::npos
                                ? onnx::parse_model(std::as_bytes(std::span(bytes)), std::make_shared<int>())
                                : read_in_folder(bytes);
  return convert(model, options_for(model)).graph;
}

}  // namespace
}  // namespace samebit::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {  // NOLINT(readability-*)
  using namespace samebit::fuzz;
  read_back([&] { return converted({reinterpret_cast<const char*>(data), size}); });
  return 0;
}
