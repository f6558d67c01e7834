#include "runtime/plan/job.hpp"

#include <algorithm>
#include <map>

#include "runtime/plan/storage_type.hpp"

namespace samebit {

std::vector<ValueId> Job::renumber() {
  std::vector<ValueId> former;
  std::map<ValueId, size_t> numbers;
  const auto renumber_list = [&](std::vector<ValueId>& values) {
    for (ValueId& value : values) {
      if (value == kAbsent) continue;
      const auto [entry, is_new] = numbers.emplace(value, former.size());
      if (is_new) former.push_back(value);
      value = static_cast<ValueId>(entry->second);
    }
  };
  renumber_list(inputs);
  for (Layer& layer : layers) {
    for (auto* list : {&layer.inputs, &layer.operands, &layer.outputs}) renumber_list(*list);
  }
  renumber_list(outputs);
  return former;
}

std::vector<StorageType> find_storage_types(const Job& job) {
  // A value that every reader rounds may as well be rounded as it is written.
  std::vector<StorageType> types(job.facts.size(), StorageType::kFloat32);
  std::vector<bool> is_read(job.facts.size());
  for (const ValueId value : job.outputs) is_read[value] = true;
  for (const Layer& layer : job.layers) {
    const std::vector<ValueId> reads = layer.reads_by_index();
    for (size_t read = 0; read < reads.size(); ++read) {
      const ValueId value = reads[read];
      if (value == kAbsent || job.facts[value].type != DataType::kFloat32) continue;
      const StorageType wanted = storage_type_of_read(layer, read, DataType::kFloat32);
      types[value] = is_read[value] ? widest(types[value], wanted) : wanted;
      is_read[value] = true;
    }
  }
  for (const Layer& layer : job.layers) {
    const ValueId value = layer.outputs[0];
    if (job.facts[value].type == DataType::kFloat32)
      types[value] = narrowest(types[value], storage_type(layer.precision));
  }
  return types;
}

std::vector<ConcatPiece> find_concat_pieces(const Job& job, const std::vector<StorageType>& types) {
  constexpr int kMaxNesting = 64;  // Bounds the recursion of `place`.
  std::vector<ConcatPiece> pieces(job.facts.size());
  std::vector<int> nesting(job.facts.size());
  for (const Layer& layer : job.layers) {
    if (!layer.as<op::Concat>() || !layer.expression.empty()) continue;
    const ValueId whole = layer.outputs[0];
    const int axis = resolve_axis(layer.as<op::Concat>()->axis, job.facts[whole].shape.rank());
    int64_t end = 0;
    for (const ValueId piece : layer.inputs) {
      const int64_t start = std::exchange(end, end + job.facts[piece].shape[axis]);
      if (pieces[piece].concat || nesting[piece] == kMaxNesting || types[piece] != types[whole]) continue;
      pieces[piece] = {&layer, axis, start};
      nesting[whole] = std::max(nesting[whole], nesting[piece] + 1);
    }
  }
  return pieces;
}

}  // namespace samebit
