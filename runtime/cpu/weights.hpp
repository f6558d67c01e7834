#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <tuple>
#include <vector>

#include "kernels/kernels.hpp"
#include "runtime/graph/tensor.hpp"
#include "runtime/platform/cpu.hpp"

namespace samebit::cpu {

/// A layer's weights in the order in which one instruction set's kernel reads them.
struct PackedWeights {
  std::vector<kernels::Panel> panels;
  std::shared_ptr<std::byte> memory;
  size_t bytes = 0;

  PackedWeights(std::vector<kernels::Panel> layout, int64_t floats)
      : panels(std::move(layout)),
        memory(allocate_aligned(floats * sizeof(float))),
        bytes(floats * sizeof(float)) {
    prefault(memory.get(), bytes);
  }
  float* data() const { return reinterpret_cast<float*>(memory.get()); }
};

/// Lets all plans and sessions of a model share its packed weights.
class WeightCache {
 public:
  /// The layer, the kernels' lanes, and which of the layer's packings it is.
  using Key = std::tuple<int, int, int64_t>;

  std::shared_ptr<const PackedWeights> get(const Key& key, const std::function<PackedWeights()>& pack) {
    const std::lock_guard lock(mutex_);
    std::shared_ptr<const PackedWeights>& entry = entries_[key];
    if (!entry) entry = std::make_shared<PackedWeights>(pack());
    return entry;
  }

 private:
  std::mutex mutex_;
  std::map<Key, std::shared_ptr<const PackedWeights>> entries_;
};

}  // namespace samebit::cpu
