#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

/// Shares one piece of memory between tensors that live at different times, for every back end.
namespace samebit {

struct Block {
  size_t bytes = 0;
  int first = INT32_MAX, last = -1;  ///< The times at which it is first and last in use.
  bool keeps_size = false;           ///< Whether only a block of its size may take its place.
  size_t offset = 0;

  void use_at(int time) {
    first = std::min(first, time);
    last = std::max(last, time);
  }
  bool is_used() const { return last >= 0; }
};

/// Gives each used block, from the largest down, the lowest offset that is free for its whole life. Returns
/// the bytes that they take.
size_t place_blocks(std::span<Block> blocks, size_t alignment);

/// The same for a plan's storages, which have one block each. It sets their `offset`.
template <class Storage>
size_t place_storages(std::vector<Storage>& storages, size_t Storage::*offset, std::span<Block> blocks,
                      size_t alignment) {
  const size_t total = place_blocks(blocks, alignment);
  for (size_t i = 0; i < blocks.size(); ++i) {
    if (blocks[i].is_used()) storages[i].*offset = blocks[i].offset;
  }
  return total;
}

}  // namespace samebit
