// convert_and_digest [[PATTERN=PRECISION...] IN.onnx] MODEL.sbit [ISA THREADS INPUT.pb...]
// convert_and_digest MODEL.sbit ISA THREADS --frame RGB.pb [DETECTOR.sbit]
//
// Given an ONNX file, it converts that. Given inputs, it runs the .sbit file and prints its digest, and given
// a frame, that of its instances. Unlike
// the samebit command it links no other library, so a cross-build of it needs no packages for the target.
#include <cstdio>
#include <fstream>

#include "converter/convert.hpp"
#include "converter/onnx/reader.hpp"
#include "converter/writer/writer.hpp"
#include "runtime/base/failure.hpp"
#include "runtime/platform/mapped_file.hpp"
#include "runtime/primitives/precision.hpp"
#include "samebit/digest.hpp"
#include "samebit/predictor.hpp"

namespace samebit {
namespace {

Isa find_isa(const std::string& name) {
  for (const Isa isa : {Isa::kScalar, Isa::kAvx2, Isa::kAvx512, Isa::kNeon}) {
    if (name == name_of(isa)) return isa;
  }
  fail(ErrorCode::kInvalidArgument, "unknown instruction set ", name);
}

void convert_file(std::span<const std::string> rules, const std::string& source, const std::string& target) {
  ConvertOptions conversion;
  for (const std::string& rule : rules) {
    const size_t split = rule.rfind('=');
    conversion.plan.rules.push_back({rule.substr(0, split), precision_named(rule.substr(split + 1)).value()});
  }
  const std::vector<std::byte> bytes = write_graph(convert(source, conversion).graph);
  std::ofstream file(target, std::ios::binary);
  file.write(reinterpret_cast<const char*>(bytes.data()), static_cast<std::streamsize>(bytes.size()));
  require(file.flush().good(), target, " cannot be written");
}

void digest_frame(const std::vector<std::string>& arguments, PredictorOptions options) {
  if (arguments.size() > 5) options.detector = unwrap(Model::open(arguments[5]));
  Predictor predictor = unwrap(Predictor::create(unwrap(Model::open(arguments[0])), options));
  const Tensor rgb = onnx::parse_tensor(map_file(arguments.at(4)).bytes).value;
  const Frame frame{PixelFormat::kRgb,
                    static_cast<int>(rgb.shape[1]),
                    static_cast<int>(rgb.shape[0]),
                    {rgb.as<uint8_t>(), rgb.bytes()}};
  std::puts(digest_of_instances(unwrap(predictor.predict(frame))).c_str());
}

void convert_and_digest(std::vector<std::string> arguments) {
  const auto sbit =
      std::ranges::find_if(arguments, [](const std::string& word) { return word.ends_with(".sbit"); });
  require(sbit != arguments.end(), "no .sbit file is named");
  if (sbit != arguments.begin()) convert_file({arguments.begin(), sbit - 1}, sbit[-1], *sbit);
  arguments.erase(arguments.begin(), sbit);
  if (arguments.size() == 1) return;

  const SessionOptions options{std::stoi(arguments.at(2)), find_isa(arguments.at(1))};
  if (arguments.size() > 3 && arguments[3] == "--frame") return digest_frame(arguments, {.session = options});
  std::vector<Tensor> inputs(arguments.size() - 3);
  std::vector<TensorView> views;
  for (size_t i = 0; i < inputs.size(); ++i) {
    inputs[i] = onnx::parse_tensor(map_file(arguments[i + 3]).bytes).value;
    views.push_back(inputs[i].view());
  }
  Session session = unwrap(Session::create(unwrap(Model::open(arguments[0])), options));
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
