// Reads a plan file, converts a few small models by it, and checks that their files load.
#include <vector>

#include "converter/convert.hpp"
#include "converter/onnx/reader.hpp"
#include "tests/fuzz/conversion.hpp"
#include "tests/fuzz/folder.hpp"
#include "tools/io/plan_file.hpp"

namespace samebit::fuzz {
namespace {

void convert_by(const std::string& plan_path) {
  // seeds.py writes plans for the same cases.
  static const std::vector<onnx::Model> kModels = {
      onnx::read_model(SAMEBIT_CASES "/fp16_instance_norm/model.onnx"),
      onnx::read_model(SAMEBIT_CASES "/fp16_mask_constant_where/model.onnx"),
      onnx::read_model(SAMEBIT_CASES "/quantize_static_qoperator/model.onnx")};
  const auto plan = unless_refused([&] { return read_plan(plan_path); });
  if (!plan) return;
  for (const onnx::Model& model : kModels) read_back([&] { return convert(model, {.plan = *plan}).graph; });
}

}  // namespace
}  // namespace samebit::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {  // NOLINT(readability-*)
  static const samebit::fuzz::Folder kFolder;
  samebit::fuzz::convert_by(kFolder.write("plan.json", {reinterpret_cast<const char*>(data), size}));
  return 0;
}
