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
  kernels::Format format;

  PackedWeights(std::vector<kernels::Panel> layout, int64_t floats,
                kernels::Format as = kernels::Format::kFloat)
      : panels(std::move(layout)),
        memory(allocate_aligned(floats * bytes_of(as))),
        bytes(floats * bytes_of(as)),
        format(as) {
    prefault(memory.get(), bytes);
  }
  int64_t count() const { return static_cast<int64_t>(bytes) / bytes_of(format); }
  PackedWeights converted(const kernels::Kernels& kernels, kernels::Format to) const {
    if (to == format) return *this;
    PackedWeights result(panels, count(), to);
    kernels.convert({result.data(), 0, 1, to}, {data(), 0, 1, format}, 1, count());
    return result;
  }
  float* data() const { return reinterpret_cast<float*>(memory.get()); }
};

/// Lets all plans and sessions of a model share its packed weights, and what a scan of them found.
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

  bool is_finite(int layer, const std::function<bool()>& scan) {
    const std::lock_guard lock(mutex_);
    if (!is_finite_.contains(layer)) is_finite_[layer] = scan();
    return is_finite_[layer];
  }

 private:
  std::mutex mutex_;
  std::map<Key, std::shared_ptr<const PackedWeights>> entries_;
  std::map<int, bool> is_finite_;
};

}  // namespace samebit::cpu
