#include <algorithm>

#include "gpu/plan.hpp"

namespace samebit::gpu {
namespace {

/// The times at which a storage is first and last in use.
struct Life {
  int first = INT32_MAX, last = -1;

  void include(int time) { *this = {std::min(first, time), std::max(last, time)}; }
  bool meets(const Life& other) const { return first <= other.last && other.first <= last; }
};

void choose_formats(Plan& plan) {
  // Two invocations cannot write the halves of one word.
  std::vector<bool> in_quads(plan.storages.size(), true);
  for (const Stage& stage : plan.stages) {
    for (const Dispatch& dispatch : stage.dispatches) {
      const Port& output = dispatch.ports[kOutput];
      if (output.lanes != Lanes::kAdjacent) in_quads[output.storage] = false;
    }
  }
  for (size_t i = 0; i < in_quads.size(); ++i) {
    Storage& storage = plan.storages[i];
    if (storage.kind == Storage::Kind::kArena && storage.rounded && in_quads[i])
      storage.type = DataType::kFloat16;
  }
}

/// Gives each storage that has a life the lowest free offset, from the largest down. Returns the bytes used.
size_t place(std::vector<Storage>& storages, const std::vector<Life>& lives, size_t Storage::*offset,
             size_t alignment) {
  std::vector<std::pair<size_t, int>> by_size, by_offset;
  for (int i = 0; i < std::ssize(lives); ++i) {
    if (lives[i].last >= 0) by_size.emplace_back(storages[i].bytes(), i);
  }
  std::sort(by_size.rbegin(), by_size.rend());
  const auto end_of = [&](int i) -> size_t {
    return round_up(
        checked_add(static_cast<int64_t>(storages[i].*offset), static_cast<int64_t>(storages[i].bytes())),
        static_cast<int64_t>(alignment));
  };
  size_t total = 0;
  for (const auto& [bytes, index] : by_size) {
    size_t start = 0;
    for (const auto& [other_start, other] : by_offset) {
      if (!lives[other].meets(lives[index])) continue;
      if (start + bytes <= other_start) break;
      start = std::max(start, end_of(other));
    }
    storages[index].*offset = start;
    total = std::max(total, end_of(index));
    const std::pair entry(start, index);
    by_offset.insert(std::lower_bound(by_offset.begin(), by_offset.end(), entry), entry);
  }
  return total;
}

}  // namespace

void plan_memory(Plan& plan, const Traits& traits) {
  choose_formats(plan);
  std::vector<Life> on_device(plan.storages.size()), on_host(plan.storages.size());
  int time = 0;
  const auto host_uses = [&](int storage) {
    if (storage >= 0) on_host[storage].include(time);
  };
  const auto device_uses = [&](int storage) {
    const Storage::Kind kind = storage < 0 ? Storage::Kind::kConstant : plan.storages[storage].kind;
    if (kind == Storage::Kind::kConstant) return;
    (kind == Storage::Kind::kExchange && traits.is_unified ? on_host : on_device)[storage].include(time);
  };
  const auto transfer = [&](const std::vector<int>& storages) {
    ++time;
    std::for_each(storages.begin(), storages.end(), host_uses);
    std::for_each(storages.begin(), storages.end(), device_uses);
  };

  for (const Plan::Endpoint& input : plan.inputs) host_uses(input.storage);
  for (const Stage& stage : plan.stages) {
    transfer(stage.uploads);
    for (const Dispatch& dispatch : stage.dispatches) {
      ++time;
      for (const Port& port : dispatch.ports) device_uses(port.storage);
    }
    transfer(stage.downloads);
    for (const HostCall& call : stage.calls) {
      ++time;
      std::for_each(call.inputs.begin(), call.inputs.end(), host_uses);
      std::for_each(call.outputs.begin(), call.outputs.end(), host_uses);
    }
  }
  for (const Plan::Endpoint& output : plan.outputs) host_uses(output.storage);

  plan.arena_bytes = place(plan.storages, on_device, &Storage::arena_offset, traits.alignment);
  plan.host_bytes = place(plan.storages, on_host, &Storage::host_offset, traits.alignment);
}

}  // namespace samebit::gpu
