// Reads and converts an ONNX model, and checks that the file which it gives can be read back.
//
// The converter makes no use of the IR version, so that chooses the options.

#include "converter/convert.hpp"
#include "converter/onnx/reader.hpp"
#include "converter/writer/writer.hpp"
#include "runtime/format/reader.hpp"
#include "runtime/primitives/infer.hpp"
#include "tests/fuzz/target.hpp"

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

void convert_and_read_back(std::span<const std::byte> bytes) {
  const ResourceLimits resource_limits(kLimits);
  const LimitScope scope(resource_limits);
  const auto written = unless_refused([&] {
    // With an owner, tensors point into the bytes, as they do into a mapped file.
    const onnx::Model model = onnx::parse_model(bytes, std::make_shared<int>());
    return write_graph(convert(model, options_for(model)).graph);
  });
  if (!written) return;
  const auto facts = capture([&] {
    const std::shared_ptr<std::byte> file = allocate_aligned(written->size());
    std::copy(written->begin(), written->end(), file.get());
    return infer_graph(read_graph({file.get(), written->size()}, file));
  });
  if (!facts && facts.error().code != ErrorCode::kLimit)
    report_fault("the converter wrote a file that does not load: " + facts.error().message);
}

}  // namespace
}  // namespace samebit::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {  // NOLINT(readability-*)
  samebit::fuzz::convert_and_read_back(std::as_bytes(std::span(data, size)));
  return 0;
}
