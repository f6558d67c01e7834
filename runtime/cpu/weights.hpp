#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "kernels/kernels.hpp"
#include "runtime/base/tensor.hpp"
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

/// Lets all plans and sessions of a model share its packed weights, and what a scan of them found. It has no
/// lock for a fork() to leave held: threads that want the same packing at once each make it, and one is kept.
class WeightCache {
 public:
  /// The kernels' lanes, and which of the layer's packings it is.
  using Key = std::pair<int, int64_t>;

  explicit WeightCache(size_t layers);
  ~WeightCache();

  std::shared_ptr<const PackedWeights> get(int layer, const Key& key,
                                           const std::function<PackedWeights()>& pack);
  bool is_finite(int layer, const std::function<bool()>& scan);

 private:
  struct Entry {
    Key key;
    std::shared_ptr<const PackedWeights> weights;
    const Entry* earlier = nullptr;
  };
  enum class Scan { kNotYet, kFinite, kNotFinite };
  struct Slot {
    std::atomic<const Entry*> latest = nullptr;
    std::atomic<Scan> scan = Scan::kNotYet;
  };

  std::vector<Slot> layers_;
};

}  // namespace samebit::cpu
