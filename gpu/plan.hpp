#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "gpu/epilogue.hpp"
#include "gpu/module.hpp"
#include "gpu/parameters.hpp"
#include "gpu/traits.hpp"
#include "kernels/kernels.hpp"
#include "runtime/plan/backend.hpp"
#include "runtime/plan/storage_type.hpp"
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
  DataType type = DataType::kFloat32;  ///< As stored, which `plan_memory` may narrow.
  int64_t elements = 0;
  /// Of each `line` elements, those after the first `used` are padding, which any write may overwrite.
  int64_t line = 1, used = 1;
  StorageType rounds_to = StorageType::kFloat32;  ///< What every write rounds to.
  bool canonical = false;                         ///< Every write makes NaNs canonical.
  /// int8 or uint8 if the floats that shaders write here are all such bytes.
  DataType holds = DataType::kFloat32;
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
  int buffer = 0;               ///< Operands in one storage share one.
  bool is_per_channel = false;  ///< Whether it is the same at all the pixels of a tile.
};

/// What a kernel's dot products multiply.
enum class Terms : uint8_t {
  kNone,
  kFloats,
  kHalves,    ///< So each product is exact.
  kHalfSums,  ///< And each sum is rounded to fp16.
  kBytes,     ///< Whole numbers up to 255, whose sums are exact in a block of kExactBlock, and then in int32.
  kPackedBytes,  ///< Bytes as they are, four in a word.
};

inline constexpr int kExactBlock = 256;

/// Whether each multiply-add takes dozens of instructions.
inline bool is_emulated(Terms terms, const Arithmetic& arithmetic) {
  return !arithmetic.relaxed &&
         (terms == Terms::kFloats ? !arithmetic.fma : terms == Terms::kHalfSums && !arithmetic.half_fma);
}

struct Dispatch {
  const char* name = "";
  Kernel kernel = Kernel::kMap;
  int layer = -1;
  std::vector<uint32_t> constants;  ///< The kernel's own specialisation constants.
  int axes = 1;
  int group_size = 64;  ///< At most 128, which is Vulkan's minimum.
  int shared_quads = 1;
  int64_t invocations = 0;
  int results = 1;            ///< The quads that an invocation finishes.
  int64_t multiply_adds = 0;  ///< Of its dot products.
  int64_t operations = 0;  ///< Roughly. A kernel gives those of its loops, and `Lowering::add` adds the rest.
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

  bool has_calls() const {
    return std::ranges::any_of(submissions,
                               [](const Submission& submission) { return !submission.calls.empty(); });
  }
};

/// How a device keeps numbers that are rounded to `type`.
inline StorageType stored_as(StorageType type, const Arithmetic& arithmetic) {
  return arithmetic.widening ? type : StorageType::kFloat32;
}

/// Puts fp16 numbers and bytes in elements of their own size where they are written in whole quads, and
/// places all storages so that those which are never alive together share memory.
void plan_memory(Plan& plan, const Traits& traits, const Arithmetic& arithmetic);

}  // namespace samebit::gpu
