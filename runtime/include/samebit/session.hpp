#pragma once

#include <memory>
#include <span>
#include <string>
#include <variant>

#include "samebit/device.hpp"
#include "samebit/model.hpp"
#include "samebit/result.hpp"
#include "samebit/tensor.hpp"

namespace samebit {

/// The instruction set of the CPU kernels. The choice changes speed, never output bits.
enum class Isa {
  kAuto,       ///< The fastest that this CPU has.
  kReference,  ///< No kernels: each layer's plain definition, on one thread. Slow; for checking.
  kScalar,
  kAvx2,
  kAvx512,
  kNeon,
  kWasm,  ///< The 128-bit vectors of WebAssembly.
};

/// The name that the command line uses, such as "avx2".
const char* name_of(Isa isa);
/// Whether this build and this CPU can run it.
bool is_available(Isa isa);

enum class Numerics {
  kExact,    ///< The same bits as on every other device.
  kRelaxed,  ///< A GPU may use its driver's own arithmetic. The CPU is exact all the same.
};

/// The host's own threads, for a session to run on in place of samebit's.
struct ThreadPool {
  /// Must have `task(argument)` called once, on another thread, and return without waiting for that. A run
  /// works on its calling thread too, and goes on without a task that starts late. So a task may outlive its
  /// session, and then returns at once.
  void (*post)(void* pool, void (*task)(void*), void* argument) = nullptr;
  void* pool = nullptr;
};

struct SessionOptions {
  int threads = 0;  ///< 0: one for each of `cores`, as far as the process's cgroup allows.
  Isa isa = Isa::kAuto;
  /// "cpu", "vulkan" for the most capable GPU, or an id from devices(), such as "vulkan:1".
  ///
  /// With "auto", the first run times the CPU and each GPU that gives the CPU's bits, and takes the fastest.
  /// The result is kept in the user's cache, for later sessions of the model at those input shapes.
  std::string device = "cpu";
  Numerics numerics = Numerics::kExact;
  /// A file of compiled GPU pipelines, which shortens the first run. It is read if it exists, and written by
  /// Session::save_pipeline_cache.
  std::string pipeline_cache = {};
  /// The CPU's cores to run on: "auto" for those that should make a run faster, "all", "big", "little", or a
  /// list such as "0,4-7". A run moves its threads there, and back afterwards.
  std::string cores = "auto";
  /// With one, set `threads` too: a run posts one task fewer than that.
  ThreadPool thread_pool = {};
};

/// The memory and plans for running a model. Use it from one thread at a time.
class Session {
 public:
  static Result<Session> create(const Model& model, const SessionOptions& options = {});

  Session(Session&&) noexcept;
  Session& operator=(Session&&) noexcept;
  ~Session();

  /// Runs the model on `inputs`, in the order of Model::inputs(). The outputs come in the order of
  /// Model::outputs(), and stay valid until the next run, which may take them as inputs, or until the session
  /// is gone.
  ///
  /// The first run at a set of input shapes makes a plan. Later runs at any of the 16 latest sets allocate
  /// nothing, unless the size of a tensor depends on data. A failed run leaves the session usable.
  Result<std::span<const TensorView>> run(std::span<const TensorView> inputs);

  /// While this is set, runs fail with kCancelled. One that is under way stops within about a layer's time.
  /// Unlike the rest, it may be called from any thread, and from a signal handler.
  void set_cancelled(bool cancelled);

  /// The options in force, with the defaults resolved.
  SessionOptions options() const;
  /// Where it runs. Show the user its notice, if it has one.
  /// With "auto", this and `options` say so only after the first run.
  const DeviceInfo& device() const;
  /// Which device "auto" has taken, and why; else empty.
  std::string choice() const;
  /// What the user should do if the runs so far were much slower than they need be on this device; else
  /// empty.
  std::string advice() const;

  /// Writes the pipelines that runs have compiled so far to the file that the options name, unless it has
  /// them already. Does nothing on the CPU, or with no file. The value means nothing.
  Result<std::monostate> save_pipeline_cache();

 private:
  friend struct Internals;
  struct State;
  explicit Session(std::unique_ptr<State> state);
  std::unique_ptr<State> state_;
};

}  // namespace samebit
