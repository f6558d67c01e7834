#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

namespace samebit {

/// Lets all plans and sessions of a model share its packed weights, and what a scan of them found. It has no
/// lock for a fork() to leave held: threads that want the same packing at once each make it, and one is kept.
class WeightCache {
 public:
  /// The lanes of the kernel that reads the weights, and which of the layer's packings it is.
  using Key = std::pair<int, int64_t>;
  /// Of a type that the back end knows. A cache serves one kind of back end.
  using Packed = std::shared_ptr<void>;

  explicit WeightCache(size_t layers);
  ~WeightCache();

  Packed get(int layer, const Key& key, const std::function<Packed()>& pack);

 private:
  struct Entry {
    Key key;
    Packed weights;
    const Entry* earlier = nullptr;
  };

  std::vector<std::atomic<const Entry*>> latest_;  ///< By layer.
};

}  // namespace samebit
