#pragma once

#include <optional>
#include <vector>

#include "kernels/kernels.hpp"
#include "runtime/plan/job.hpp"
#include "samebit/session.hpp"
#include "tests/trials/trial.hpp"

/// A typical trial for each kernel of kernels/list.hpp, which the tests and the kernel benchmark share.
namespace samebit::test {

struct ListedKernel {
  const char* name;
  /// Null where the table lacks the kernel.
  const void* (*address)(const kernels::Kernels&);
  /// Makes the table's entry add up the time of its calls.
  void (*watch)(kernels::Kernels&);
};
const std::vector<ListedKernel>& listed_kernels();

/// The instruction sets that this machine has.
std::vector<Isa> kernel_isas();

/// Whether there is such a kernel. In fp16-math, only one with fp16 arithmetic of its own counts.
bool is_compiled(const ListedKernel& kernel, Isa isa, Precision precision);

struct TypicalTrial {
  const char* description;
  Trial trial;
};
/// Nothing if the kernel has none.
std::optional<TypicalTrial> typical_trial(const ListedKernel& kernel, Precision precision);

struct KernelRun {
  std::vector<Tensor> outputs;
  /// The time in the kernel during the fastest run, or during packing if no run calls it. Nothing if it was
  /// never called.
  std::optional<double> seconds;
};
/// Plans the trial for one thread, and runs it so many times.
KernelRun run_watched(const ListedKernel& kernel, Isa isa, Precision precision, const Trial& trial, int runs);

/// The same with any table of kernels.
KernelRun run_on(const kernels::Kernels& table, const Trial& trial, int runs = 1);

/// All of a graph of fixed shapes, for a back end to plan.
Job whole_job(const Graph& graph);

}  // namespace samebit::test
