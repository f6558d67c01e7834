#include "runtime/plan/backend.hpp"
#include "runtime/base/failure.hpp"
#include "runtime/cpu/executor.hpp"
#include "runtime/cpu/isa.hpp"
#include "runtime/cpu/lowering.hpp"
#include "runtime/graph/blame.hpp"
#include "runtime/platform/cores.hpp"
#include "runtime/platform/cpu.hpp"
#include "runtime/platform/made_once.hpp"

namespace samebit {
namespace {

class CpuExecutable final : public Executable {
 public:
  CpuExecutable(cpu::Plan plan, const Graph& graph, cpu::Executor& executor)
      : plan_(std::move(plan)), graph_(graph), executor_(executor) {}

  void run(std::span<void* const> inputs, std::span<void* const> outputs,
           std::vector<StepTime>* profile) override {
    std::vector<double> seconds(profile ? plan_.steps.size() : 0);
    try {
      executor_.run(plan_, inputs, outputs, seconds);
    } catch (...) {
      if (executor_.failed_layer() < 0) throw;
      rethrow_for(graph_.layers[executor_.failed_layer()]);
    }
    if (!profile) return;
    for (const cpu::ParallelLoop& loop : plan_.loops) {
      for (int i = loop.first_step; i < loop.first_step + loop.steps; ++i)
        profile->push_back({plan_.steps[i].layer, plan_.steps[i].kernel, seconds[i], i > loop.first_step});
    }
  }

  size_t arena_bytes() const override { return plan_.arena_bytes; }

 private:
  cpu::Plan plan_;
  const Graph& graph_;
  cpu::Executor& executor_;
};

class CpuBackend final : public Backend {
 public:
  CpuBackend(const Graph& graph, WeightCache& weights, const SessionOptions& options)
      : graph_(graph),
        weights_(weights),
        kernels_(kernels_for(options.isa)),
        threads_(options.threads),
        cores_(choose_cores(allowed_cores(), options.cores, threads_)),
        executor_(threads_, cores_.ids, options.thread_pool) {}

  const DeviceInfo& info() const override {
    return made_once([] { return describe_cpu(); });
  }

  std::unique_ptr<Executable> plan(const Job& job) override {
    return std::make_unique<CpuExecutable>(
        cpu::make_plan(job, kernels_, weights_, threads_, cores_.level2_bytes), graph_, executor_);
  }

  void release_memory() override { executor_.release_memory(); }

 private:
  const Graph& graph_;
  WeightCache& weights_;
  const kernels::Kernels& kernels_;
  int threads_;
  CoreChoice cores_;
  cpu::Executor executor_;
};

}  // namespace

DeviceInfo describe_cpu() {
  const int cores = usable_cores();
  DeviceInfo info{"cpu", text("CPU with ", cores, cores == 1 ? " usable core" : " usable cores")};
  for (const Isa isa : {Isa::kAvx512, Isa::kAvx2, Isa::kNeon, Isa::kWasm, Isa::kScalar}) {
    if (is_available(isa)) info.features.emplace_back(name_of(isa));
  }
  return info;
}

std::unique_ptr<Backend> open_cpu(const Graph& graph, WeightCache& weights, const SessionOptions& options) {
  return std::make_unique<CpuBackend>(graph, weights, options);
}

}  // namespace samebit
