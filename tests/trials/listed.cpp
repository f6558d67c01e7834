#include "tests/trials/listed.hpp"

#include <algorithm>
#include <chrono>
#include <numeric>
#include <string_view>

#include "runtime/cpu/executor.hpp"
#include "runtime/cpu/isa.hpp"
#include "runtime/cpu/lowering.hpp"
#include "runtime/platform/cores.hpp"
#include "runtime/primitives/precision.hpp"
#include "tests/trials/int8.hpp"
#include "tests/trials/layers.hpp"

namespace samebit::test {
namespace {

using kernels::Kernels;

/// Channels-last, as between the layers of a network.
ValueId feature_map(Trial& trial, int64_t channels, int64_t side, DataType type = DataType::kFloat32) {
  return transpose(trial, trial.input({1, side, side, channels}, type), {0, 3, 1, 2});
}

ValueId byte_map(Trial& trial, int64_t channels, int64_t side) {
  return feature_map(trial, channels, side, DataType::kInt8);
}

ValueId square_int8_conv(Trial& trial, ValueId x, int64_t channels, int64_t taps, int64_t groups = 1) {
  const Tensor weights = trial.random.tensor({channels, trial.shape(x)[1] / groups, taps, taps},
                                             Numbers::kPlain, DataType::kInt8);
  const op::Conv primitive{{}, {1, 1}, {1, 1}, Ints(4, taps / 2), op::Padding::Explicit, groups};
  trial.layer(primitive, {x, trial.constant(weights), kAbsent, trial.constant(Tensor::scalar(0.002F))},
              Precision::kInt8);
  Formula formula;
  formula.cast(formula.apply(Opcode::kRound, Formula::kResult), DataType::kInt8);
  return trial.express(formula);
}

ValueId square_conv(Trial& trial, ValueId x, int64_t channels, int64_t taps, int64_t groups = 1,
                    op::Algorithm algorithm = op::Algorithm::Direct) {
  const op::Conv primitive{{}, {1, 1}, {1, 1}, Ints(4, taps / 2), op::Padding::Explicit, groups, algorithm};
  return trial.layer(primitive, {x, trial.weights({channels, trial.shape(x)[1] / groups, taps, taps})});
}

ValueId winograd_conv(Trial& trial) {
  return square_conv(trial, feature_map(trial, 32, 28), 32, 3, 1, op::Algorithm::Winograd);
}

struct Typical {
  std::string_view kernel;
  const char* description;
  ValueId (*build)(Trial&);
  bool only_fp32 = false;
};

constexpr Typical kTypical[] = {
    {"winograd", "3×3, 32 to 32 channels, 28×28", winograd_conv},
    {"depthwise", "3×3, 96 channels, 28×28",
     [](Trial& trial) { return square_conv(trial, feature_map(trial, 96, 28), 96, 3, 96); }},
    {"thin_conv", "3×3, 16 to 2 channels, 56×56",
     [](Trial& trial) { return square_conv(trial, feature_map(trial, 16, 56), 2, 3); }},
    {"sparse_gemm", "1×1 after a ReLU, 128 to 128 channels, 14×14",
     [](Trial& trial) {
       square_conv(trial, feature_map(trial, 8, 14), 128, 1);
       return square_conv(trial, rectified(trial), 128, 1);
     },
     true},
    {"igemm", "1×1, 32 to 96 channels, 28×28",
     [](Trial& trial) { return square_conv(trial, feature_map(trial, 32, 28), 96, 1); }},
    {"int8_gemm", "1×1 from and to bytes, 32 to 96 channels, 28×28",
     [](Trial& trial) { return square_int8_conv(trial, byte_map(trial, 32, 28), 96, 1); }, true},
    {"int8_winograd", "3×3 from and to bytes, 32 to 32 channels, 28×28",
     [](Trial& trial) { return square_int8_conv(trial, byte_map(trial, 32, 28), 32, 3); }, true},
    {"argmax_bytes", "21 channels, 56×56",
     [](Trial& trial) {
       return trial.layer(op::ArgMax{{}, 1}, {byte_map(trial, 21, 56)});
     },
     true},
    {"rescale", "Rounding to bytes, 32 channels, 56×56",
     [](Trial& trial) {
       Formula formula;
       const int factor = formula.number(60);
       formula.cast(formula.apply(Opcode::kRound,
                                  formula.apply(Opcode::kFma, Formula::kResult, factor, formula.number(3))),
                    DataType::kInt8);
       trial.layer(op::Elementwise{}, {feature_map(trial, 32, 56)});
       return trial.express(formula);
     },
     true},
    {"look_up", "SiLU of bytes, 32 channels, 56×56",
     [](Trial& trial) { return byte_function(trial, byte_map(trial, 32, 56)); }, true},
    {"pool_bytes", "3×3 maximum, stride 2, 32 channels, 56×56",
     [](Trial& trial) {
       const op::Pool primitive{{}, op::PoolKind::Max, {3, 3}, {2, 2}, {1, 1}, {1, 1, 1, 1}};
       return trial.layer(primitive, {byte_map(trial, 32, 56)});
     },
     true},
    {"winograd_weights", "32 to 32 channels", winograd_conv},
    {"pool", "3×3 maximum, stride 2, 32 channels, 56×56",
     [](Trial& trial) {
       const op::Pool primitive{{}, op::PoolKind::Max, {3, 3}, {2, 2}, {1, 1}, {1, 1, 1, 1}};
       return trial.layer(primitive, {feature_map(trial, 32, 56)});
     }},
    {"resize", "Linear, 32 channels, 28×28 to 56×56",
     [](Trial& trial) {
       return trial.layer(op::Resize{{}, op::Interpolation::Linear},
                          {feature_map(trial, 32, 28), kAbsent, kAbsent, trial.list({1, 32, 56, 56})});
     }},
    {"elementwise", "Product of two tensors of 65,536",
     [](Trial& trial) {
       const ValueId first = trial.input({65536});
       return binary(trial, Opcode::kMultiply, first, trial.input({65536}));
     }},
    {"typed_operation", "Sum of two int32 tensors of 65,536",
     [](Trial& trial) {
       const ValueId first = trial.input({65536}, DataType::kInt32);
       return binary(trial, Opcode::kAdd, first, trial.input({65536}, DataType::kInt32));
     },
     true},
    {"integer_gemm", "Two int32 matrices of 64×64",
     [](Trial& trial) {
       const ValueId left = trial.input({64, 64}, DataType::kInt32);
       return trial.layer(op::MatMul{}, {left, trial.input({64, 64}, DataType::kInt32)});
     },
     true},
    {"mix", "Linear GridSample, 32 channels, 28×28",
     [](Trial& trial) {
       const ValueId image = feature_map(trial, 32, 28);
       return trial.layer(op::GridSample{{}, op::Interpolation::Linear},
                          {image, trial.input({1, 28, 28, 2})});
     }},
    {"copy", "Packing 3×3 filters, 32 to 32 channels",
     [](Trial& trial) { return square_conv(trial, feature_map(trial, 32, 4), 32, 3); }},
    {"convert", "Planes to channels-last, 32 channels, 56×56",
     [](Trial& trial) {
       return transpose(trial, trial.input({1, 32, 56, 56}), {0, 2, 3, 1});
     }},
    {"gather_channels", "Reversing 64 channels, 28×28",
     [](Trial& trial) {
       Ints index(64);
       std::iota(index.rbegin(), index.rend(), 0);
       return trial.layer(op::Gather{{}, op::Indexing::Slices, 1},
                          {feature_map(trial, 64, 28), trial.list(index)});
     }},
    {"canonicalize_nans", "An output of 65,536", [](Trial& trial) { return trial.input({65536}); }},
    {"reduce", "Mean over 28×28, 96 channels",
     [](Trial& trial) {
       return trial.layer(op::Reduce{{}, op::ReduceKind::Mean, {2, 3}, true}, {feature_map(trial, 96, 28)});
     }},
    {"softmax", "196 rows of 196",
     [](Trial& trial) {
       return trial.layer(op::Softmax{{}, 1}, {trial.input({196, 196})});
     }},
    {"argmax", "21 channels, 56×56",
     [](Trial& trial) {
       return trial.layer(op::ArgMax{{}, 1}, {feature_map(trial, 21, 56)});
     }},
};

/// Of the one kernel that is being watched, since it was last reset.
std::optional<double> watched_seconds;

template <class... Arguments>
void watch(void (*&entry)(Arguments...)) {
  static void (*kernel)(Arguments...);
  kernel = entry;
  entry = [](Arguments... arguments) {
    const auto start = std::chrono::steady_clock::now();
    kernel(arguments...);
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    watched_seconds = watched_seconds.value_or(0) + taken.count();
  };
}

std::vector<void*> addresses_of(const std::vector<Tensor>& tensors) {
  std::vector<void*> addresses(tensors.size());
  std::transform(tensors.begin(), tensors.end(), addresses.begin(), std::mem_fn(&Tensor::data));
  return addresses;
}

}  // namespace

Job whole_job(const Graph& graph) {
  Job job{.layers = graph.layers,
          .layer_indices = std::vector<int>(graph.layers.size()),
          .facts = infer_graph(graph)};
  std::iota(job.layer_indices.begin(), job.layer_indices.end(), 0);
  for (const GraphInput& input : graph.inputs) job.inputs.push_back(input.value);
  for (const GraphOutput& output : graph.outputs) job.outputs.push_back(output.value);
  for (const Fact& fact : job.facts) job.is_model_constant.push_back(fact.is_constant());
  return job;
}

const std::vector<ListedKernel>& listed_kernels() {
  static const std::vector<ListedKernel> all = {
#define SAMEBIT_KERNEL(name, condition, parameters)                                       \
  {#name, [](const Kernels& table) { return reinterpret_cast<const void*>(table.name); }, \
   [](Kernels& table) { watch(table.name); }},
#include "kernels/list.hpp"
  };
  return all;
}

std::vector<Isa> kernel_isas() {
  std::vector<Isa> isas{Isa::kScalar, Isa::kNeon, Isa::kAvx2, Isa::kAvx512};
  std::erase_if(isas, [](Isa isa) { return !is_available(isa); });
  return isas;
}

bool is_compiled(const ListedKernel& kernel, Isa isa, Precision precision) {
  const auto takes_only_fp32 = [&](const Typical& typical) {
    return typical.kernel == kernel.name && typical.only_fp32;
  };
  if (is_reduced(precision) && std::ranges::any_of(kTypical, takes_only_fp32)) return false;
  const Kernels& table = kernels_for(isa);
  if (!computes_in_halves(precision)) return kernel.address(table) != nullptr;
  const void* in_halves = kernel.address(*table.half_math);
  return in_halves && in_halves != kernel.address(table);
}

std::optional<TypicalTrial> typical_trial(const ListedKernel& kernel, Precision precision) {
  for (const Typical& typical : kTypical) {
    if (typical.kernel != kernel.name) continue;
    Trial trial(0);
    trial.output(typical.build(trial));
    for (Layer& layer : trial.graph.layers) {
      if (!can_reduce_precision(layer.primitive) || is_reduced(layer.precision)) continue;
      layer.precision = precision;
      layer.block = computes_in_halves(precision) ? 16 : 0;
      layer.half_totals = half_block(layer) > 0;
    }
    return TypicalTrial{typical.description, std::move(trial)};
  }
  return std::nullopt;
}

KernelRun run_watched(const ListedKernel& kernel, Isa isa, Precision precision, const Trial& trial,
                      int runs) {
  Kernels table = kernels_for(isa);
  Kernels half_math = *table.half_math;
  table.half_math = &half_math;
  kernel.watch(computes_in_halves(precision) ? half_math : table);
  return run_on(table, trial, runs);
}

KernelRun run_on(const Kernels& table, const Trial& trial, int runs) {
  const Job job = whole_job(trial.graph);
  WeightCache weights(job.layers.size());
  watched_seconds.reset();
  const cpu::Plan plan =
      cpu::make_plan(job, table, weights, 1, choose_cores(allowed_cores(), "auto", 1).level2_bytes);
  const std::optional<double> packing = watched_seconds;

  KernelRun result;
  for (const ValueId output : job.outputs)
    result.outputs.push_back(Tensor::zeros(job.facts[output].type, job.facts[output].shape));
  cpu::Executor executor(1);
  for (int i = 0; i < runs; ++i) {
    watched_seconds.reset();
    executor.run(plan, addresses_of(trial.inputs), addresses_of(result.outputs), {});
    if (i == 0 || watched_seconds < result.seconds) result.seconds = watched_seconds;
  }
  if (!result.seconds) result.seconds = packing;
  return result;
}

}  // namespace samebit::test
