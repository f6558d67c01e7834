// gpu_compile ARITHMETIC MODEL.sbit...
//
// Compiles the pipelines of models for the first Vulkan device, and runs nothing. So the probe cannot say
// what the device's arithmetic allows, and ARITHMETIC does: it is a list of the members of gpu::Arithmetic.
// With "usual" among them, the emulation's branches for rare operands are left out, so as not to be counted.
// Each dispatch is printed as a line, after what layer.cpp prints for its pipeline.
#include <algorithm>
#include <cstdio>

#include "gpu/lowering.hpp"
#include "gpu/pipelines.hpp"
#include "runtime/base/failure.hpp"
#include "runtime/session/graph_runner.hpp"
#include "runtime/session/internals.hpp"

namespace samebit::gpu {
namespace {

/// Of a kernel's innermost loop, by the constants of its shader. 0 if it has no loop of multiply-adds.
int64_t multiply_adds_in_round(const Dispatch& dispatch) {
  const std::vector<uint32_t>& constants = dispatch.constants;
  const int64_t sums = int64_t{kQuad} * dispatch.results;
  if (dispatch.kernel == Kernel::kDepthwise) return sums * constants[1];
  if (dispatch.kernel != Kernel::kProduct) return 0;
  const uint32_t step = constants[3], steps = constants[4], is_windowed = constants[6];
  if (steps == 0) return sums;
  return (step == 2 || step == 3) && is_windowed == 0 ? 0 : sums * step * steps;
}

struct Idle final : Executable {
  void run(std::span<void* const>, std::span<void* const>, std::vector<StepTime>*) override {}
  size_t arena_bytes() const override { return 0; }
};

struct Compiler final : Backend {
  Compiler(const Traits& of_device, Pipelines& compiled, const Arithmetic& allowed, bool only_usual,
           const LoadedModel& model)
      : traits(of_device),
        pipelines(compiled),
        arithmetic(allowed),
        drops_rare(only_usual),
        weights(model.graph.layers.size()),
        host(open_cpu(model.graph, model.cpu_weights, {.threads = 1, .isa = Isa::kScalar})) {}

  const DeviceInfo& info() const override { return host->info(); }

  std::unique_ptr<Executable> plan(const Job& job) override {
    Plan lowered = Lowering(job, traits, arithmetic, weights, *host).run();
    plan_memory(lowered, traits, arithmetic);
    for (const Submission& submission : lowered.submissions) {
      for (const Dispatch& dispatch : submission.dispatches) {
        print(dispatch, shader_of(dispatch, lowered.storages, traits, arithmetic));
      }
    }
    return std::make_unique<Idle>();
  }

  void print(const Dispatch& dispatch, Shader shader) {
    if (drops_rare) {
      for (const char* rare : {"scaled_fma", "looped_scaled_fma"})
        shader.hooks.emplace_back(Hook{rare}).call("negated", {Argument::parameter(2)});
    }
    const void* pipeline = pipelines.get(shader);
    const bool has_loop =
        std::ranges::count(shader.constants, std::pair<uint32_t, uint32_t>(kUnrollsEpilogueId, 0)) > 0;
    // There the innermost loop is the emulation's, which tells nothing of the product.
    const bool loops_over_lanes = traits.family.is_tight && is_emulated(dispatch.terms, arithmetic);
    std::string name = dispatch.name;
    for (const uint32_t constant : dispatch.constants) name += text(" ", constant);
    std::printf("dispatch %p %s\n", pipeline,
                text(dispatch.invocations, " ", dispatch.multiply_adds, " ",
                     loops_over_lanes ? 0 : multiply_adds_in_round(dispatch), " ",
                     has_loop ? dispatch.results : 1, " ", name)
                    .c_str());
  }

  const Traits& traits;
  Pipelines& pipelines;
  Arithmetic arithmetic;
  bool drops_rare;
  WeightCache weights;
  std::unique_ptr<Backend> host;
};

void compile(std::span<char* const> arguments) {
  const auto has = [list = text(",", arguments[0], ",")](const char* word) {
    return list.find(text(",", word, ",")) != std::string::npos;
  };
  const Device device(std::make_shared<Instance>(), 0);
  const Arithmetic arithmetic{has("relaxed"),
                              has("fma"),
                              has("narrowing"),
                              has("widening"),
                              has("half_fma"),
                              device.traits().has_byte_dot,
                              device.traits().float32.has_fma};
  std::printf("device %s\n", device.properties().deviceName);
  Pipelines pipelines(device);
  for (const char* path : arguments.subspan(1)) {
    std::printf("model %s\n", path);
    const LoadedModel model(Internals::graph(unwrap(Model::open(path))));
    if (model.segments.size() > 1)
      fail(ErrorCode::kUnsupported, path, ": its shapes depend on data, and nothing is computed here");
    GraphRunner runner(model, {.threads = 1, .isa = Isa::kScalar});
    runner.machine.backend =
        std::make_unique<Compiler>(device.traits(), pipelines, arithmetic, has("usual"), model);
    std::vector<Tensor> inputs;
    for (const TensorInfo& input : model.inputs)
      inputs.push_back(Tensor::zeros(input.type, Shape(input.shape.value())));
    runner.run(inputs);
  }
}

}  // namespace
}  // namespace samebit::gpu

int main(int argc, char** argv) {
  try {
    samebit::gpu::compile({argv + 1, argv + argc});
    return 0;
  } catch (...) {
    std::fprintf(stderr, "%s\n", samebit::current_error().message.c_str());
    return 2;
  }
}
