#include "runtime/cpu/arena.hpp"

#include <vector>

#include "runtime/graph/shape.hpp"

namespace samebit::cpu {

size_t place_blocks(std::span<Block> blocks, size_t alignment) {
  const auto end_of = [&](const Block& block) {
    const auto step = static_cast<int64_t>(alignment);
    const int64_t end = checked_add(static_cast<int64_t>(block.offset), static_cast<int64_t>(block.bytes));
    return static_cast<size_t>(checked_add(end, step - 1) / step * step);
  };
  std::vector<Block*> by_size, by_offset;
  for (Block& block : blocks) {
    if (block.is_used()) by_size.push_back(&block);
  }
  std::sort(by_size.begin(), by_size.end(), [](const Block* a, const Block* b) {
    return a->bytes != b->bytes ? a->bytes > b->bytes : a < b;
  });

  size_t total = 0;
  for (Block* block : by_size) {
    block->offset = 0;
    for (const Block* other : by_offset) {
      const bool meets = other->first <= block->last && block->first <= other->last;
      if (!meets && (!other->keeps_size || other->bytes == block->bytes)) continue;
      if (block->offset + block->bytes <= other->offset) break;
      block->offset = std::max(block->offset, end_of(*other));
    }
    total = std::max(total, end_of(*block));
    const auto lies_after = [&](const Block* other) { return other->offset > block->offset; };
    by_offset.insert(std::find_if(by_offset.begin(), by_offset.end(), lies_after), block);
  }
  return total;
}

}  // namespace samebit::cpu
