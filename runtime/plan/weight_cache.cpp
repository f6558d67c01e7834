#include "runtime/plan/weight_cache.hpp"

namespace samebit {

WeightCache::WeightCache(size_t layers) : latest_(layers) {}

WeightCache::~WeightCache() {
  for (const Entry* entry : latest_) {
    while (entry) delete std::exchange(entry, entry->earlier);
  }
}

WeightCache::Packed WeightCache::get(int layer, const Key& key, const std::function<Packed()>& pack) {
  std::atomic<const Entry*>& latest = latest_[layer];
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

}  // namespace samebit
