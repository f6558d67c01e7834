#pragma once

#include <cstdint>

namespace samebit {

/// What a model may ask for. Anything beyond fails with ErrorCode::kLimit, and the message names the field.
/// The defaults are far above real use; on a small device, lower `memory_bytes` to what it can spare.
struct Limits {
  /// The size of the file or buffer.
  uint64_t file_bytes = uint64_t{8} << 30;
  /// The layers of the graph.
  uint64_t nodes = 250'000;
  /// The axes of any tensor. At most 12.
  uint64_t rank = 12;
  /// The size of any tensor, and all that the model or any one of its sessions holds in tensors and working
  /// memory. At most 2^40.
  uint64_t memory_bytes = uint64_t{16} << 30;
  /// The rounds of one loop, along with those of the loops inside it.
  uint64_t loop_rounds = 100'000;
};

}  // namespace samebit
