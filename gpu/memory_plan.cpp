#include <algorithm>

#include "gpu/plan.hpp"
#include "runtime/plan/arena.hpp"
#include "runtime/primitives/int8.hpp"

namespace samebit::gpu {
namespace {

void choose_formats(Plan& plan, const Arithmetic& arithmetic) {
  // Two invocations cannot write parts of one word.
  std::vector<bool> in_quads(plan.storages.size(), true);
  for (const Submission& submission : plan.submissions) {
    for (const Dispatch& dispatch : submission.dispatches) {
      const Port& output = dispatch.ports[kOutput];
      if (output.lanes != Lanes::kAdjacent) in_quads[output.storage] = false;
    }
  }
  for (size_t i = 0; i < in_quads.size(); ++i) {
    Storage& storage = plan.storages[i];
    if (storage.kind != Storage::Kind::kArena || storage.type != DataType::kFloat32 || !in_quads[i]) continue;
    storage.type =
        is_byte(storage.holds) ? storage.holds : data_type(stored_as(storage.rounds_to, arithmetic));
  }
}

}  // namespace

void plan_memory(Plan& plan, const Traits& traits, const Arithmetic& arithmetic) {
  choose_formats(plan, arithmetic);
  std::vector<Block> on_device(plan.storages.size()), on_host(plan.storages.size());
  for (size_t i = 0; i < on_host.size(); ++i)
    on_device[i].bytes = on_host[i].bytes = plan.storages[i].bytes();
  int time = 0;
  const auto host_uses = [&](int storage) {
    if (storage >= 0) on_host[storage].use_at(time);
  };
  const auto device_uses = [&](int storage) {
    const Storage::Kind kind = storage < 0 ? Storage::Kind::kConstant : plan.storages[storage].kind;
    if (kind == Storage::Kind::kConstant) return;
    (kind == Storage::Kind::kExchange && traits.is_unified ? on_host : on_device)[storage].use_at(time);
  };
  const auto transfer = [&](const std::vector<int>& storages) {
    ++time;
    std::for_each(storages.begin(), storages.end(), host_uses);
    std::for_each(storages.begin(), storages.end(), device_uses);
  };

  for (const Plan::Endpoint& input : plan.inputs) host_uses(input.storage);
  for (const Plan::State& state : plan.states) device_uses(state.input);
  for (const Submission& submission : plan.submissions) {
    transfer(submission.uploads);
    for (const Dispatch& dispatch : submission.dispatches) {
      ++time;
      for (const Port& port : dispatch.ports) device_uses(port.storage);
    }
    transfer(submission.downloads);
    for (const HostCall& call : submission.calls) {
      ++time;
      std::for_each(call.inputs.begin(), call.inputs.end(), host_uses);
      std::for_each(call.outputs.begin(), call.outputs.end(), host_uses);
    }
  }
  for (const Plan::State& state : plan.states) transfer({state.input, state.output});
  for (const Plan::Endpoint& output : plan.outputs) host_uses(output.storage);

  plan.arena_bytes = place_storages(plan.storages, &Storage::arena_offset, on_device, traits.alignment);
  plan.host_bytes = place_storages(plan.storages, &Storage::host_offset, on_host, traits.alignment);
}

}  // namespace samebit::gpu
