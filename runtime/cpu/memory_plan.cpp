#include <algorithm>

#include "runtime/cpu/plan.hpp"
#include "runtime/platform/cpu.hpp"

namespace samebit::cpu {
namespace {

struct Block {
  Storage* storage = nullptr;
  int first_pass = 0;
  int last_pass = 0;
};

size_t padded(size_t bytes) {
  checked_add(static_cast<int64_t>(bytes), kAlignment);  // Refuses a size that would overflow.
  return round_up(static_cast<int64_t>(bytes), kAlignment);
}

/// Largest first, each at the lowest offset that is free for its whole life. Returns the bytes used.
/// Blocks of up to `owned_bytes` as float32 share memory only if they have the same size.
size_t place(std::vector<Block> blocks, size_t owned_bytes) {
  std::sort(blocks.begin(), blocks.end(), [](const Block& a, const Block& b) {
    return a.storage->bytes != b.storage->bytes ? a.storage->bytes > b.storage->bytes : a.storage < b.storage;
  });
  int64_t total = 0;
  std::vector<Block> placed;  // By offset.
  for (const Block& block : blocks) {
    const size_t bytes = padded(block.storage->bytes);
    size_t offset = 0;
    for (const Block& other : placed) {
      const bool may_share = other.storage->bytes * (other.storage->rounded ? 2 : 1) > owned_bytes ||
                             other.storage->bytes == block.storage->bytes;
      if (may_share && (other.last_pass < block.first_pass || other.first_pass > block.last_pass)) continue;
      if (offset + bytes <= other.storage->place) break;
      offset = std::max(offset, other.storage->place + padded(other.storage->bytes));
    }
    block.storage->place = offset;
    total = std::max(total, checked_add(static_cast<int64_t>(offset), static_cast<int64_t>(bytes)));
    placed.insert(std::find_if(placed.begin(), placed.end(),
                               [&](const Block& other) { return other.storage->place > offset; }),
                  block);
  }
  return static_cast<size_t>(total);
}

}  // namespace

void plan_memory(Plan& plan, int threads) {
  std::vector<Block> lives(plan.storages.size());
  for (int index = 0; index < std::ssize(plan.passes); ++index) {
    const Pass& pass = plan.passes[index];
    for (const Step& step : std::span(plan.steps).subspan(pass.first_step, pass.steps)) {
      plan.scratch_bytes = std::max(plan.scratch_bytes, padded(step.scratch_bytes));
      for (const Port& port : step.ports) {
        Block& life = lives[port.storage];
        if (!life.storage) life = {&plan.storages[port.storage], index, index};
        life.last_pass = index;
      }
    }
  }
  // Such as the widened form of weights that were then packed.
  for (size_t i = 0; i < lives.size(); ++i) {
    if (!lives[i].storage) plan.storages[i].constant = {};
  }
  const auto of_kind = [&](Storage::Kind kind) {
    std::vector<Block> blocks = lives;
    std::erase_if(blocks, [&](const Block& block) { return !block.storage || block.storage->kind != kind; });
    return blocks;
  };
  // Each thread's share of a small tensor stays in its own cache. A tensor of another size in the same place
  // would be shared out differently, and its lines would have to change cores. So sizes are kept apart,
  // unless there are so many that it would take much more memory.
  constexpr size_t kSpareBytes = 4 << 20;
  const std::vector<Block> arena = of_kind(Storage::Kind::kArena);
  const size_t tight = plan.arena_bytes = place(arena, 0);
  if (threads > 1) plan.arena_bytes = place(arena, threads * level2_cache_bytes() / 2);
  if (plan.arena_bytes > 2 * tight + kSpareBytes) plan.arena_bytes = place(arena, 0);
  plan.ring_bytes = place(of_kind(Storage::Kind::kRing), 0);
}

}  // namespace samebit::cpu
