// convert_and_digest [PATTERN=PRECISION...] IN.onnx OUT.sbit [ISA THREADS INPUT.pb...]
//
// Converts a model and, given inputs, runs the written file and prints its digest. Unlike the samebit
// command it links no other library, so a cross-build of it needs no packages for the target.
#include <cstdio>
#include <fstream>

#include "converter/convert.hpp"
#include "converter/onnx/reader.hpp"
#include "converter/writer/writer.hpp"
#include "runtime/base/failure.hpp"
#include "runtime/platform/mapped_file.hpp"
#include "runtime/primitives/precision.hpp"
#include "samebit/digest.hpp"
#include "samebit/session.hpp"

namespace samebit {
namespace {

Isa find_isa(const std::string& name) {
  for (const Isa isa : {Isa::kScalar, Isa::kAvx2, Isa::kAvx512, Isa::kNeon}) {
    if (name == name_of(isa)) return isa;
  }
  fail(ErrorCode::kInvalidArgument, "unknown instruction set ", name);
}

void convert_and_digest(std::vector<std::string> arguments) {
  ConvertOptions conversion;
  for (; !arguments.at(0).ends_with(".onnx"); arguments.erase(arguments.begin())) {
    const size_t split = arguments[0].rfind('=');
    conversion.plan.rules.push_back(
        {arguments[0].substr(0, split), precision_named(arguments[0].substr(split + 1)).value()});
  }
  const std::vector<std::byte> bytes = write_graph(convert(arguments.at(0), conversion).graph);
  std::ofstream file(arguments.at(1), std::ios::binary);
  file.write(reinterpret_cast<const char*>(bytes.data()), static_cast<std::streamsize>(bytes.size()));
  require(file.flush().good(), arguments[1], " cannot be written");
  if (arguments.size() == 2) return;

  const SessionOptions options{std::stoi(arguments.at(3)), find_isa(arguments.at(2))};
  std::vector<Tensor> inputs(arguments.size() - 4);
  std::vector<TensorView> views;
  for (size_t i = 0; i < inputs.size(); ++i) {
    inputs[i] = onnx::parse_tensor(map_file(arguments[i + 4]).bytes).value;
    views.push_back(inputs[i].view());
  }
  Session session = unwrap(Session::create(unwrap(Model::open(arguments[1])), options));
  std::puts(digest_of(unwrap(session.run(views))).c_str());
}

}  // namespace
}  // namespace samebit

int main(int argc, char** argv) {
  try {
    samebit::convert_and_digest({argv + 1, argv + argc});
    return 0;
  } catch (...) {
    std::fprintf(stderr, "%s\n", samebit::current_error().message.c_str());
    return 2;
  }
}
