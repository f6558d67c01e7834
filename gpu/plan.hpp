#pragma once

#include <memory>
#include <vector>

#include "gpu/epilogue.hpp"
#include "gpu/module.hpp"
#include "gpu/parameters.hpp"
#include "gpu/traits.hpp"
#include "kernels/kernels.hpp"
#include "runtime/plan/backend.hpp"
#include "runtime/plan/view.hpp"

/// How a GPU runs some layers at fixed shapes. Nothing decided here changes a bit.
namespace samebit::gpu {

using kernels::divide_up;
using kernels::round_up;

class Buffer;

/// The elements that an invocation reads or writes at once.
inline constexpr int kQuad = 4;

/// Numbers that no run changes. They wait on the host until a plan that needs them is loaded.
struct Constant {
  Tensor waiting;
  DataType type = DataType::kFloat32;
  size_t bytes = 0;
  bool outlives_plan = false;
  std::shared_ptr<const Buffer> buffer;
  size_t offset = 0;

  static std::shared_ptr<Constant> of(const Tensor& tensor) {
    return std::make_shared<Constant>(Constant{tensor, tensor.type, tensor.bytes()});
  }
};

struct Storage {
  enum class Kind : uint8_t {
    kArena,
    kConstant,
    kExchange,  ///< A dense tensor that the host reads or writes.
  };
  Kind kind = Kind::kArena;
  DataType type = DataType::kFloat32;  ///< As stored: float16 where that holds a float32 tensor.
  int64_t elements = 0;
  /// Of each `line` elements, those after the first `used` are padding, which any write may overwrite.
  int64_t line = 1, used = 1;
  StorageType rounds_to = StorageType::kFloat32;  ///< What every write rounds to.
  bool canonical = false;                         ///< Every write makes NaNs canonical.
  std::shared_ptr<Constant> constant;
  size_t arena_offset = 0;
  size_t host_offset = 0;

  /// In whole quads, which is how shaders see a buffer.
  size_t bytes() const {
    return round_up(round_up(elements, kQuad) * static_cast<int64_t>(size_of(type)), kQuad * sizeof(float));
  }
};

/// How the four lanes of a quad lie in memory.
enum class Lanes : uint8_t {
  kAdjacent,  ///< And aligned.
  kSame,
  kScattered,
};

struct Port {
  int storage = -1;
  Lanes lanes = Lanes::kScattered;
  int buffer = 0;  ///< Operands in one storage share one.
};

/// What a kernel's dot products multiply.
enum class Terms : uint8_t {
  kNone,
  kFloats,
  kHalves,    ///< So each product is exact.
  kHalfSums,  ///< And each sum is rounded to fp16.
  kBytes,     ///< Whole numbers up to 255, whose sums are exact in a block of kExactBlock, and then in int32.
};

inline constexpr int kExactBlock = 256;

struct Dispatch {
  const char* name = "";
  Kernel kernel = Kernel::kMap;
  int layer = -1;
  std::vector<uint32_t> constants;  ///< The kernel's own specialisation constants.
  int axes = 1;
  int group_size = 64;  ///< A whole number of every GPU's warps, and within Vulkan's minimum.
  int shared_quads = 1;
  int64_t invocations = 0;
  int64_t operations = 0;  ///< Roughly, where there are many for each result.
  Parameters parameters;
  std::vector<Port> ports = std::vector<Port>(kFirstOperand);
  Epilogue epilogue;
  Terms terms = Terms::kNone;
  bool half_totals = false;       ///< With Terms::kHalfSums.
  const char* combine = nullptr;  ///< For a kernel with that hook.
};

/// A layer that has no shader, or a copy, on the CPU.
struct HostCall {
  std::unique_ptr<Executable> executable;
  std::vector<int> inputs, outputs;  ///< Storages.
};

/// What goes to the device's queue at once, and then the host's turn.
struct Submission {
  std::vector<int> uploads;
  std::vector<Dispatch> dispatches;
  std::vector<int> downloads;
  std::vector<HostCall> calls;
  int64_t operations = 0;
};

struct Plan {
  /// A tensor of the job. The storage is -1 where it is dead, or an input that planning knew.
  struct Endpoint {
    int storage = -1;
    size_t bytes = 0;
  };

  std::vector<Storage> storages;
  std::vector<Submission> submissions;
  std::vector<Endpoint> inputs, outputs;
  /// The storages of the states that stay on the device. Each run ends by copying the output to the input.
  struct State {
    int input;
    int output;
  };
  std::vector<State> states;
  std::vector<int> layers_on_host;
  size_t arena_bytes = 0;
  size_t host_bytes = 0;
};

/// Puts rounded storages in 16 bits where they are written in whole quads, and places all so that those which
/// are never alive together share memory.
void plan_memory(Plan& plan, const Traits& traits);

}  // namespace samebit::gpu
