#pragma once

#include <map>
#include <utility>

#include "runtime/plan/view.hpp"

namespace samebit {

/// The copies that a plan has made, so that it makes none twice.
class CopyCache {
 public:
  /// Returns an empty view if there is no such copy.
  View find(const View& from, const Shape& strides, bool rounded) const {
    const auto [first, last] = copies_.equal_range({from.storage, from.offset});
    for (auto entry = first; entry != last; ++entry) {
      const Copy& copy = entry->second;
      if (copy.from.has_elements_of(from) && copy.to.strides == strides && copy.rounded == rounded)
        return copy.to;
    }
    return {};
  }

  void add(const View& from, const View& to, bool rounded) {
    copies_.insert({{from.storage, from.offset}, {from, to, rounded}});
  }

 private:
  struct Copy {
    View from, to;
    bool rounded;
  };
  std::multimap<std::pair<int, int64_t>, Copy> copies_;  ///< By where the source begins.
};

}  // namespace samebit
