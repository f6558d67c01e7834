#pragma once

#include <memory>
#include <span>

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
};

/// The name that the command line uses, such as "avx2".
const char* name_of(Isa isa);
/// Whether this build and this CPU can run it.
bool is_available(Isa isa);

struct SessionOptions {
  int threads = 0;  ///< 0: as many as the process's affinity and cgroup allow.
  Isa isa = Isa::kAuto;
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
  /// The first run at a set of input shapes makes a plan. Later runs at those shapes allocate nothing,
  /// unless the size of a tensor depends on data. A failed run leaves the session usable.
  Result<std::span<const TensorView>> run(std::span<const TensorView> inputs);

  /// The options in force, with the defaults resolved.
  SessionOptions options() const;

 private:
  friend struct Internals;
  struct State;
  explicit Session(std::unique_ptr<State> state);
  std::unique_ptr<State> state_;
};

}  // namespace samebit
