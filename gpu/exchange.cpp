// What moves between the host and the device: a job's inputs and outputs, and the layers that run on the
// CPU.

#include <algorithm>
#include <set>

#include "gpu/lowering.hpp"

namespace samebit::gpu {

int Lowering::new_exchange(const Fact& fact) {
  return new_view({Storage::Kind::kExchange, fact.type}, fact.shape, row_major(fact.shape.rank()),
                  Padded::kNo)
      .storage;
}

View Lowering::view_of(ValueId value) {
  const Fact& fact = job_.facts[value];
  if (views_[value]) return views_[value];
  if (fact.is_constant()) return views_[value] = constant(fact.value);
  return {hosted_[value], fact.type, fact.shape, fact.shape.strides()};
}

int Lowering::on_host(ValueId value) {
  if (hosted_[value] >= 0) return hosted_[value];
  const Fact& fact = job_.facts[value];
  const View view = views_[value];
  const Storage& home = plan_.storages[view.storage];
  int index = view.storage;
  const DataType type = is_narrow(fact.type) ? DataType::kFloat32 : fact.type;
  if (home.kind != Storage::Kind::kArena || home.type != type || home.elements != view.shape.count() ||
      !view.is_row_major()) {
    index = new_exchange(Fact::of(type, fact.shape));
    map("copy", {{index, type, view.shape, view.shape.strides()}}, view);
  }
  plan_.storages[index].kind = Storage::Kind::kExchange;
  plan_.storages[index].canonical = true;
  plan_.submissions.back().downloads.push_back(index);
  return hosted_[value] = is_narrow(fact.type) ? narrow_on_host(index, fact) : index;
}

int Lowering::narrow_on_host(int floats, const Fact& bytes) {
  const Expression narrowing{
      {}, {.opcode = Opcode::kRound}, {.opcode = Opcode::kCast, .type = bytes.type, .a = 1}};
  const Job job{.layers = {{.inputs = {0}, .outputs = {1}, .expression = narrowing}},
                .layer_indices = {-1},
                .inputs = {0},
                .outputs = {1},
                .facts = {Fact::of(DataType::kFloat32, bytes.shape), Fact::of(bytes.type, bytes.shape)},
                .is_model_constant = {false, false}};
  const int storage = new_exchange(bytes);
  plan_.storages[storage].canonical = true;
  plan_.submissions.back().calls.push_back({host_.plan(job), {floats}, {storage}});
  return storage;
}

void Lowering::call_host(Job job, std::span<const ValueId> reads) {
  HostCall call;
  std::set<ValueId> seen;
  for (const ValueId value : reads) {
    const Fact& fact = job_.facts[value];
    if (fact.dead || fact.is_constant() || !seen.insert(value).second) continue;
    job.inputs.push_back(value);
    call.inputs.push_back(on_host(value));
  }
  for (const ValueId value : job.outputs) call.outputs.push_back(new_exchange(job_.facts[value]));
  for (const ValueId value : job.renumber()) {
    job.facts.push_back(job_.facts[value]);
    job.is_model_constant.push_back(job_.is_model_constant[value]);
  }
  call.executable = host_.plan(job);
  plan_.submissions.back().calls.push_back(std::move(call));
}

void Lowering::lower_on_host() {
  const std::vector<ValueId>& outputs = layer().outputs;
  plan_.layers_on_host.push_back(layer_);
  call_host({.layers = {layer()}, .layer_indices = {layer_}, .outputs = outputs}, layer().reads());
  for (size_t i = 0; i < outputs.size(); ++i) {
    const int storage = hosted_[outputs[i]] = plan_.submissions.back().calls.back().outputs[i];
    plan_.storages[storage].canonical = true;
    if (i == 0) plan_.storages[storage].rounds_to = storage_type(layer().precision);
    waiting_.insert(storage);
  }
}

Plan::Endpoint Lowering::output_of(ValueId value) {
  const Fact& fact = job_.facts[value];
  if (fact.dead) return {};
  int storage = fact.is_constant() ? -1 : on_host(value);
  // A constant or an input, whose NaNs the CPU makes canonical as it copies.
  if (storage < 0 || !plan_.storages[storage].canonical) {
    call_host({.outputs = {value}}, {&value, 1});
    storage = plan_.submissions.back().calls.back().outputs[0];
  }
  return {storage, Tensor{fact.type, fact.shape}.bytes()};
}

void Lowering::keep_states() {
  // The host must never want them, and only shaders may have written them.
  const auto can_stay = [&](const Job::State& state) {
    const int output = plan_.outputs[state.output].storage;
    return plan_.outputs[state.output].bytes > 0 && plan_.inputs[state.input].bytes > 0 &&
           std::ranges::count(plan_.outputs, output, &Plan::Endpoint::storage) == 1;
  };
  if (plan_.has_calls() || !std::ranges::all_of(job_.states, can_stay)) return;
  for (const Job::State& state : job_.states) {
    const Plan::State kept{plan_.inputs[state.input].storage, plan_.outputs[state.output].storage};
    plan_.states.push_back(kept);
    plan_.outputs[state.output].bytes = 0;
    for (Submission& submission : plan_.submissions) {
      std::erase(submission.uploads, kept.input);
      std::erase(submission.downloads, kept.output);
    }
  }
}

}  // namespace samebit::gpu
