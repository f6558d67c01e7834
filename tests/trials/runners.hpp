#pragma once

#include <doctest/doctest.h>

#include <functional>
#include <string>
#include <vector>

#include "runtime/base/failure.hpp"
#include "runtime/session/internals.hpp"
#include "tests/trials/layers.hpp"

/// Holds every way of running a graph to the bits of the references.
namespace samebit::test {

struct Runner {
  std::string name;
  SessionOptions options;
};

/// The instruction sets that this machine has; or, with SAMEBIT_DEVICE=vulkan, that device alone.
const std::vector<Runner>& runners();

/// Whether the runner is a GPU that does.
bool flushes_subnormals();
SessionOptions gpu_options(Numerics numerics = Numerics::kExact);
/// The names of those that a run takes; for a GPU, empty unless a layer has no shader.
std::string kernels_on_cpu(Session& session, const std::vector<Tensor>& inputs);

/// With all layers in one precision.
Model model_in(Graph graph, Precision precision);
Session session_of(const Model& model, const SessionOptions& options);
std::vector<TensorView> views_of(const std::vector<Tensor>& tensors);
/// Copies of the outputs. Throws Failure.
std::vector<Tensor> run(Session& session, const std::vector<Tensor>& inputs);
std::vector<Tensor> reference_outputs(const Model& model, const std::vector<Tensor>& inputs);
/// Empty if all bits agree; else the first place where they do not.
std::string difference(const std::vector<Tensor>& found, const std::vector<Tensor>& expected);

/// How the fastest instruction set runs a trial on one thread.
struct Route {
  bool used_reference = false;
  size_t arena_bytes = 0;
  std::optional<bool> on_gpu;  ///< If a GPU ran it: whether all of it.
};

/// Checks the trial at every precision and on every runner. The inputs are read-only, and touch a page that
/// cannot be read. A GPU that flushes subnormals is given none, and is spared the runs that make one.
Route check_runners(const Trial& original);

/// Checks `count` trials with consecutive seeds, which take each kind of Numbers in turn. Since a reference
/// agrees with itself, at least `least_on_kernels` of them (a fraction) must run with none. If their layers
/// have shaders, a GPU must run most of those without the CPU.
///
/// SAMEBIT_TRIALS=N multiplies the count, and SAMEBIT_SEED=S runs only the trial that a failure named.
/// SAMEBIT_SHARE=K/N runs only every Nth trial from the Kth on, each at one precision.
void check_trials(int count, const std::function<void(Trial&)>& build, double least_on_kernels = 0.7,
                  bool has_shaders = true);

}  // namespace samebit::test
