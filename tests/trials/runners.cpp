#include "tests/trials/runners.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "runtime/primitives/precision.hpp"
#include "tests/trials/subnormals.hpp"

#if defined(__GLIBC__)
#include <malloc.h>
#endif

namespace samebit::test {
namespace {

/// A choice that is stored in the file, and so has reference bits of its own.
struct Variant {
  const char* name;
  Graph (*rewrite)(Graph);
};

/// Gives each layer one of the precisions, and in fp16-math a block length that is often not a whole tap.
Graph lowered(Graph graph, std::initializer_list<Precision> precisions) {
  uint64_t seed = graph.values.size();

  for (const GraphInput& input : graph.inputs) {
    for (const int64_t extent : input.shape.value_or(Shape{})) seed = seed * 31 + extent;
  }
  Random random(seed);
  const std::vector<Fact> facts = infer_graph(graph);
  const auto is_float16 = [&](ValueId value) { return facts[value].type == DataType::kFloat16; };
  for (Layer& layer : graph.layers) {
    const std::vector<ValueId> reads = layer.reads();
    if (!can_reduce_precision(layer.primitive) || computes_in_integers(layer.precision) ||
        std::any_of(reads.begin(), reads.end(), is_float16))
      continue;
    layer.precision = random.among(precisions);
    if (layer.precision != Precision::kFp16Math) continue;
    layer.block = random.among<uint16_t>({1, 3, 7, 16, 32, 32});
    if (auto* conv = layer.as<op::Conv>(); conv && random.among({0, 1, 1}))
      conv->algorithm = op::Algorithm::Direct;
    layer.half_totals = half_block(layer) > 0 && random.among({0, 1, 1});
  }
  return graph;
}

using enum Precision;
constexpr Variant kVariants[] = {
    {"fp32", [](Graph graph) { return graph; }},
    {"fp16", [](Graph graph) { return lowered(std::move(graph), {kFp16}); }},
    {"fp16-math", [](Graph graph) { return lowered(std::move(graph), {kFp16Math}); }},
    {"mixed",
     [](Graph graph) {
       return lowered(std::move(graph), {kFp32, kFp32, kFp16, kFp16Math});
     }},
};

/// A read-only copy that ends, or starts, at a page that cannot be read.
Tensor guarded(const Tensor& tensor, bool at_end) {
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  const size_t usable = (tensor.bytes() / page + 1) * page;  // Never 0, which qemu refuses.
  void* mapping = mmap(nullptr, usable + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  require(mapping != MAP_FAILED, "cannot map ", usable, " bytes");
  std::byte* first = static_cast<std::byte*>(mapping) + page;
  Tensor copy{tensor.type, tensor.shape, first + (at_end ? usable - tensor.bytes() : 0),
              std::shared_ptr<void>(mapping, [=](void* address) { munmap(address, usable + 2 * page); })};
  require(mprotect(first, usable, PROT_READ | PROT_WRITE) == 0, "cannot unprotect a page");
  std::memcpy(copy.data, tensor.data, tensor.bytes());
  require(mprotect(first, usable, PROT_READ) == 0, "cannot protect a page");
  return copy;
}

/// Otherwise an element that is never written could hold the right value from the session before.
void scribble_on_new_memory() {
#if defined(M_PERTURB)
  mallopt(M_PERTURB, 0x35);
#endif
}

std::string element_of(const Tensor& tensor, int64_t index) {
  uint64_t bits = 0;
  std::memcpy(&bits, tensor.as<std::byte>() + index * size_of(tensor.type), size_of(tensor.type));
  return tensor.type == DataType::kFloat32 ? text(tensor.as<float>()[index], " (bits ", bits, ")")
                                           : text(bits);
}

std::optional<int> setting(const char* name) {
  const char* value = std::getenv(name);
  return value ? std::optional(std::stoi(value)) : std::nullopt;
}

/// A GPU takes a tenth of a second to compile the shaders of a trial, so SAMEBIT_SHARE may thin them out.
bool is_in_share(int trial_number, ptrdiff_t variant) {
  const char* share = std::getenv("SAMEBIT_SHARE");
  int which = 0, of = 1;
  if (!share || std::sscanf(share, "%d/%d", &which, &of) != 2) return true;
  return trial_number % of == which && trial_number / of % std::ssize(kVariants) == variant;
}

/// Null if the random attributes break a primitive's rules.
std::optional<Trial> build_trial(int seed, const std::function<void(Trial&)>& build) {
  using enum Numbers;
  constexpr Numbers kTurns[] = {kPlain, kWhole, kSpiked, kPlain, kTiny, kSpiked, kExtreme};
  Trial trial(seed, kTurns[seed % std::size(kTurns)]);
  try {
    build(trial);
  } catch (const Failure& failure) {
    if (failure.error().code != ErrorCode::kInvalidModel) throw;
    return std::nullopt;
  }
  return trial;
}

}  // namespace

SessionOptions gpu_options(Numerics numerics) {
  const char* device = std::getenv("SAMEBIT_DEVICE");
  SessionOptions options{.threads = 1, .device = device ? device : "vulkan", .numerics = numerics};
  // While one session lives, the others find the device open and its shaders compiled.
  [[maybe_unused]] static const Session* const holder =
      new Session(session_of(Internals::make_model({}), options));
  return options;
}

/// Without the copies of outputs, which is how the host narrows one of bytes.
std::string kernels_on_cpu(Session& session, const std::vector<Tensor>& inputs) {
  std::string kernels;
  for (const StepTime& step : Internals::profile(session, views_of(inputs)))
    kernels += step.on_gpu || step.layer < 0 ? "" : step.kernel + ";";
  return kernels;
}

const std::vector<Runner>& runners() {
  static const std::vector<Runner> all = [] {
    std::vector<Runner> rows;
    if (std::getenv("SAMEBIT_DEVICE")) return std::vector<Runner>{{gpu_options().device, gpu_options()}};
    for (const int threads : {1, 2, 3, 7}) {
      for (const Isa isa : {Isa::kScalar, Isa::kNeon, Isa::kAvx2, Isa::kAvx512}) {
        if (is_available(isa))
          rows.push_back({text(name_of(isa), " on ", threads, " threads"), {threads, isa}});
      }
    }
    return rows;
  }();
  return all;
}

bool flushes_subnormals() {
  static const bool flushes =
      session_of(Internals::make_model({}), runners()[0].options).device().exactness ==
      Exactness::kFlushesSubnormals;
  return flushes;
}

Model model_in(Graph graph, Precision precision) {
  for (Layer& layer : graph.layers) {
    layer.precision = precision;
    layer.block = precision == Precision::kFp16Math ? 32 : 0;
  }
  return Internals::make_model(std::move(graph));
}

Session session_of(const Model& model, const SessionOptions& options) {
  return unwrap(Session::create(model, options));
}

std::vector<TensorView> views_of(const std::vector<Tensor>& tensors) {
  std::vector<TensorView> views(tensors.size());
  std::transform(tensors.begin(), tensors.end(), views.begin(), std::mem_fn(&Tensor::view));
  return views;
}

std::vector<Tensor> run(Session& session, const std::vector<Tensor>& inputs) {
  std::vector<Tensor> outputs;
  for (const TensorView& view : unwrap(session.run(views_of(inputs))))
    outputs.push_back(Tensor::borrow(view).clone());
  return outputs;
}

std::vector<Tensor> reference_outputs(const Model& model, const std::vector<Tensor>& inputs) {
  Session session = session_of(model, {1, Isa::kReference});
  return run(session, inputs);
}

std::string difference(const std::vector<Tensor>& found, const std::vector<Tensor>& expected) {
  if (found.size() != expected.size()) return text(found.size(), " outputs for ", expected.size());
  for (size_t i = 0; i < found.size(); ++i) {
    const Tensor& a = found[i];
    const Tensor& b = expected[i];
    if (a.same_bits(b)) continue;
    if (a.type != b.type || a.shape != b.shape)
      return text("out", i, " is ", a.type, " ", a.shape, " for ", b.type, " ", b.shape);
    const std::byte* bytes = a.as<std::byte>();
    const int64_t at = (std::mismatch(bytes, bytes + a.bytes(), b.as<std::byte>()).first - bytes) /
                       static_cast<int64_t>(size_of(a.type));
    return text("out", i, " has ", element_of(a, at), " for ", element_of(b, at), " at element ", at);
  }
  return {};
}

Route check_runners(const Trial& original) {
  const Trial trial = flushes_subnormals() ? without_subnormals(original) : original;
  scribble_on_new_memory();
  std::vector<Tensor> inputs[2];
  for (const Tensor& input : trial.inputs) {
    inputs[0].push_back(guarded(input, true));
    inputs[1].push_back(guarded(input, false));
  }
  Route route;
  static int trials = 0;
  const int number = trials++;
  for (const Variant& variant : kVariants) {
    if (!is_in_share(number, &variant - kVariants)) continue;
    const Model model = Internals::make_model(variant.rewrite(trial.graph));
    if (flushes_subnormals() && makes_subnormals(Internals::graph(model), trial.inputs)) continue;
    const std::vector<Tensor> expected = reference_outputs(model, trial.inputs);
    // Emulated fp16 is slow, so each reduced-precision variant takes one of the thread counts, in turn.
    const int threads = runners()[(trial.graph.values.size() + (&variant - kVariants)) * 5 % runners().size()]
                            .options.threads;
    for (const Runner& runner : runners()) {
      if (&variant != kVariants && runner.options.threads != threads) continue;
      Session session = session_of(model, runner.options);
      const std::vector<Tensor>& given = inputs[runner.options.threads % 2 == 0 ? 1 : 0];
      if (const std::string fault = difference(run(session, given), expected); !fault.empty()) {
        FAIL_CHECK(text(variant.name, ", ", runner.name, ": ", fault, trial.describe()));
        return route;
      }
      if (runner.options.device != "cpu") route.on_gpu = kernels_on_cpu(session, given).empty();
    }
  }
  Session session = session_of(Internals::make_model(trial.graph), {1});
  for (const StepTime& step : Internals::profile(session, views_of(trial.inputs)))
    route.used_reference = route.used_reference || step.kernel == "reference";
  route.arena_bytes = Internals::arena_bytes(session);
  return route;
}

void check_trials(int count, const std::function<void(Trial&)>& build, double least_on_kernels,
                  bool has_shaders) {
  const std::optional<int> only = setting("SAMEBIT_SEED");
  const int wanted = count * setting("SAMEBIT_TRIALS").value_or(1);
  int valid = 0;
  int on_kernels = 0;
  int gpu_lead = 0;
  for (int seed = only.value_or(0); only ? seed == *only : valid < wanted && seed < 3 * wanted; ++seed) {
    INFO("SAMEBIT_SEED=", seed);
    const std::optional<Trial> trial = build_trial(seed, build);
    if (!trial) continue;
    ++valid;
    const Route route = check_runners(*trial);
    on_kernels += route.used_reference ? 0 : 1;
    const auto is_float32 = [](const Tensor& input) { return input.type == DataType::kFloat32; };
    if (route.on_gpu && !route.used_reference &&
        std::all_of(trial->inputs.begin(), trial->inputs.end(), is_float32))
      gpu_lead += *route.on_gpu ? 1 : -2;
  }
  if (only) return;
  CHECK(valid == wanted);
  CHECK(on_kernels >= least_on_kernels * wanted);
  // Of the float32 trials that the CPU has kernels for, a GPU runs two thirds without it, give or take one.
  if (has_shaders) CHECK(gpu_lead >= -2);
}

}  // namespace samebit::test
