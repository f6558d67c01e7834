#include "runtime/plan/weight_cache.hpp"

namespace samebit {

WeightCache::WeightCache(size_t layers) : layers_(layers) {}

WeightCache::~WeightCache() {
  for (const Slot& layer : layers_) {
    for (const Entry* entry = layer.latest; entry;) delete std::exchange(entry, entry->earlier);
  }
}

WeightCache::Packed WeightCache::get(int layer, const Key& key, const std::function<Packed()>& pack) {
  std::atomic<const Entry*>& latest = layers_[layer].latest;
  std::unique_ptr<Entry> own;
  while (true) {
    const Entry* seen = latest;
    for (const Entry* entry = seen; entry; entry = entry->earlier) {
      if (entry->key == key) return entry->weights;
    }
    if (!own) own.reset(new Entry{key, pack()});
    own->earlier = seen;
    if (latest.compare_exchange_strong(seen, own.get())) return own.release()->weights;
  }
}

bool WeightCache::is_finite(int layer, const std::function<bool()>& scan) {
  std::atomic<Scan>& found = layers_[layer].scan;
  if (found == Scan::kNotYet) found = scan() ? Scan::kFinite : Scan::kNotFinite;
  return found == Scan::kFinite;
}

}  // namespace samebit
