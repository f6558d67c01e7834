// arm_guest MODEL.sbit INPUT FOLDER RUNS
//
// samebit's side of the Arm estimate. It runs a model on one thread, and has plugin.cpp write the counts of
// run N to FOLDER/N. The last run's outputs go to FOLDER/output_N. If RUNS is "layers", it prints each step's
// time in place of that. INPUT and the outputs are raw elements.
#include <unistd.h>

#include <cstdio>
#include <fstream>

#include "runtime/base/failure.hpp"
#include "runtime/platform/mapped_file.hpp"
#include "runtime/session/internals.hpp"

namespace samebit {
namespace {

void mark(const char* path) { syscall(0x5B17, path); }

void print_layers(const Model& model, Session& session, const TensorView& input) {
  unwrap(session.run({&input, 1}));
  for (const StepTime& step : Internals::profile(session, {&input, 1})) {
    const std::string label = step.layer < 0 ? "" : Internals::graph(model).layers[step.layer].label();
    std::printf("%.0f\t%s\t%s\n", step.seconds * 1e9, step.kernel.c_str(), label.c_str());
  }
}

void run_guest(const std::vector<std::string>& arguments) {
  const Model model = unwrap(Model::open(arguments.at(0)));
  const MappedFile file = map_file(arguments.at(1));
  const TensorView input{model.inputs()[0].type, model.inputs()[0].shape.value(), file.bytes.data()};
  Session session = unwrap(Session::create(model, {.threads = 1}));
  if (arguments.at(3) == "layers") return print_layers(model, session, input);

  std::span<const TensorView> outputs;
  for (int run = 0; run < std::stoi(arguments[3]); ++run) {
    const std::string counts = text(arguments[2], "/", run);
    mark(nullptr);
    outputs = unwrap(session.run({&input, 1}));
    mark(counts.c_str());
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Tensor output = Tensor::borrow(outputs[i]);
    std::ofstream(text(arguments[2], "/output_", i), std::ios::binary)
        .write(output.as<char>(), static_cast<std::streamsize>(output.bytes()));
  }
}

}  // namespace
}  // namespace samebit

int main(int argc, char** argv) {
  try {
    samebit::run_guest({argv + 1, argv + argc});
    return 0;
  } catch (...) {
    std::fprintf(stderr, "%s\n", samebit::current_error().message.c_str());
    return 2;
  }
}
