#include "runtime/plan/arena.hpp"

#include <bit>

#include "runtime/base/failure.hpp"
#include "runtime/base/shape.hpp"

namespace samebit {
namespace {

struct Extent {
  size_t begin, end;
};

/// Offsets that are taken, as extents in order that do not touch.
class ExtentSet {
 public:
  void add(Extent extent) {
    const auto first = std::partition_point(extents_.begin(), extents_.end(),
                                            [&](const Extent& other) { return other.end < extent.begin; });
    auto last = first;
    for (; last != extents_.end() && last->begin <= extent.end; ++last)
      extent = {std::min(extent.begin, last->begin), std::max(extent.end, last->end)};
    if (first == last) {
      extents_.insert(first, extent);
    } else {
      *first = extent;
      extents_.erase(first + 1, last);
    }
  }

  /// The lowest offset from `offset` on that has `bytes` free.
  size_t next_gap(size_t offset, size_t bytes) const {
    auto next = std::partition_point(extents_.begin(), extents_.end(),
                                     [&](const Extent& other) { return other.end <= offset; });
    for (; next != extents_.end() && next->begin < offset + bytes; ++next) offset = next->end;
    return offset;
  }

 private:
  std::vector<Extent> extents_;
};

/// Which offsets are taken when. It is a segment tree over time, so a block meets a few merged sets and not
/// every other block.
class Occupancy {
 public:
  explicit Occupancy(int last_time) : times_(std::bit_ceil(last_time + size_t{1})), nodes_(2 * times_) {}

  size_t lowest_gap(const Block& block) {
    select(block);
    size_t offset = 0;
    for (size_t before = SIZE_MAX; offset != before;) {
      before = offset;
      for (const auto& [node, is_covered] : selected_)
        offset = (is_covered ? nodes_[node].at_times : nodes_[node].throughout).next_gap(offset, block.bytes);
    }
    return offset;
  }

  /// For the block of the latest `lowest_gap`.
  void take(Extent extent) {
    for (const auto& [node, is_covered] : selected_) {
      is_covered ? cover(node, extent) : nodes_[node].at_times.add(extent);
    }
  }

  void take_for_ever(Extent extent) { cover(1, extent); }

 private:
  /// A period. Node 1 is all time, and nodes 2n and 2n + 1 are the halves of node n.
  struct Node {
    ExtentSet throughout;  ///< Of the blocks that live for all of it, but not for all of its parent.
    ExtentSet at_times;    ///< Of these, of the same in every node below, and of some above.
  };

  /// The longest periods below the node are told too. Each then has all that it meets in one set, where a
  /// search would otherwise go back and forth between sets that fill each other's gaps.
  void cover(size_t node, Extent extent) {
    constexpr size_t kMostPeriods = 256, kShortestPeriod = 128;
    nodes_[node].throughout.add(extent);
    nodes_[node].at_times.add(extent);
    const size_t told = std::min(kMostPeriods, 2 * times_ / kShortestPeriod);
    for (size_t first = 2 * node, count = 2; first < told; first *= 2, count *= 2) {
      for (size_t below = first; below < first + count; ++below) nodes_[below].at_times.add(extent);
    }
  }

  /// Finds the nodes that make up the block's life, and those above them.
  void select(const Block& block) {
    selected_.clear();
    select(block, 1, 0, times_);
  }
  void select(const Block& block, size_t node, size_t begin, size_t end) {
    const auto first = static_cast<size_t>(block.first), last = static_cast<size_t>(block.last);
    if (end <= first || last < begin) return;
    const bool is_covered = first <= begin && end <= last + 1;
    selected_.emplace_back(node, is_covered);
    if (is_covered) return;
    select(block, 2 * node, begin, (begin + end) / 2);
    select(block, 2 * node + 1, (begin + end) / 2, end);
  }

  size_t times_;
  std::vector<Node> nodes_;
  std::vector<std::pair<size_t, bool>> selected_;  ///< With whether the block lives for all of the node.
};

}  // namespace

size_t place_blocks(std::span<Block> blocks, size_t alignment) {
  const auto end_of = [&](const Block& block) {
    const auto step = static_cast<int64_t>(alignment);
    const int64_t end = checked_add(static_cast<int64_t>(block.offset), static_cast<int64_t>(block.bytes));
    if constexpr (sizeof(size_t) < sizeof end) {
      if (end > PTRDIFF_MAX)
        fail(ErrorCode::kOutOfMemory, "out of memory: the tensors need ", end, " bytes or more");
    }
    return static_cast<size_t>(checked_add(end, step - 1) / step * step);
  };
  std::vector<Block*> by_size;
  int last_time = 0;
  for (Block& block : blocks) {
    if (block.is_used()) by_size.push_back(&block);
    last_time = std::max(last_time, block.last);
  }
  std::sort(by_size.begin(), by_size.end(), [](const Block* a, const Block* b) {
    return a->bytes != b->bytes ? a->bytes > b->bytes : a < b;
  });

  Occupancy occupancy(last_time);
  size_t total = 0;
  auto larger = by_size.begin();
  for (Block* block : by_size) {
    for (; (*larger)->bytes > block->bytes; ++larger) {
      if ((*larger)->keeps_size) occupancy.take_for_ever({(*larger)->offset, end_of(**larger)});
    }
    block->offset = occupancy.lowest_gap(*block);
    occupancy.take({block->offset, end_of(*block)});
    total = std::max(total, end_of(*block));
  }
  return total;
}

}  // namespace samebit
