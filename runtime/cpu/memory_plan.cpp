#include <algorithm>

#include "runtime/cpu/plan.hpp"
#include "runtime/plan/arena.hpp"
#include "runtime/plan/storage_type.hpp"

namespace samebit::cpu {
namespace {

/// Places the storages of one kind, and returns the bytes used. Those of up to `owned_bytes` as float32 share
/// memory only if they have the same size.
size_t place(std::vector<Storage>& storages, std::vector<Block> blocks, Storage::Kind kind,
             size_t owned_bytes = 0) {
  for (size_t i = 0; i < blocks.size(); ++i) {
    const Storage& storage = storages[i];
    blocks[i].bytes = storage.bytes;
    blocks[i].keeps_size =
        storage.bytes <= owned_bytes / sizeof(float) * size_of(data_type(storage.rounds_to));
    if (storage.kind != kind) blocks[i] = {};
  }
  return place_storages(storages, &Storage::place, blocks, kAlignment);
}

}  // namespace

void plan_memory(Plan& plan, int threads) {
  std::vector<Block> lives(plan.storages.size());
  for (int index = 0; index < std::ssize(plan.loops); ++index) {
    const ParallelLoop& loop = plan.loops[index];
    for (const Step& step : std::span(plan.steps).subspan(loop.first_step, loop.steps)) {
      plan.scratch_bytes = std::max(plan.scratch_bytes, step.scratch_bytes);
      for (const Port& port : step.ports) lives[port.storage].use_at(index);
    }
  }
  checked_add(static_cast<int64_t>(plan.scratch_bytes), kAlignment);  // Refuses a size that would overflow.
  plan.scratch_bytes = round_up(static_cast<int64_t>(plan.scratch_bytes), kAlignment);
  // Such as the widened form of weights that were then packed.
  for (size_t i = 0; i < lives.size(); ++i) {
    if (!lives[i].is_used()) plan.storages[i].constant = {};
  }
  // Each thread's share of a small tensor stays in its own cache. A tensor of another size in the same place
  // would be shared out differently, and its lines would have to change cores. So sizes are kept apart,
  // unless there are so many that it would take much more memory.
  constexpr size_t kSpareBytes = 4 << 20;
  using enum Storage::Kind;
  const size_t tight = plan.arena_bytes = place(plan.storages, lives, kArena);
  if (threads > 1) plan.arena_bytes = place(plan.storages, lives, kArena, threads * plan.cache_bytes / 2);
  if (plan.arena_bytes > 2 * tight + kSpareBytes) plan.arena_bytes = place(plan.storages, lives, kArena);
  plan.ring_bytes = place(plan.storages, lives, kRing);
}

}  // namespace samebit::cpu
