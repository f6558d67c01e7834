#include "runtime/plan/job.hpp"

#include <algorithm>
#include <map>

#include "runtime/primitives/precision.hpp"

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

std::vector<bool> find_rounded_values(const Job& job) {
  // A value that every reader rounds may as well be rounded as it is written.
  std::vector<bool> rounded(job.facts.size(), true);
  for (const ValueId value : job.outputs) rounded[value] = false;
  for (const Layer& layer : job.layers) {
    size_t read = 0;
    for (const auto* list : {&layer.inputs, &layer.operands}) {
      for (const ValueId value : *list) {
        if (!rounds_read(layer, read++) && value != kAbsent) rounded[value] = false;
      }
    }
  }
  for (const Layer& layer : job.layers) {
    if (stores_halves(layer.precision)) rounded[layer.outputs[0]] = true;
  }
  for (size_t value = 0; value < rounded.size(); ++value)
    rounded[value] = rounded[value] && job.facts[value].type == DataType::kFloat32;
  return rounded;
}

std::vector<ConcatPiece> find_concat_pieces(const Job& job, const std::vector<bool>& is_rounded) {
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
      if (pieces[piece].concat || nesting[piece] == kMaxNesting || is_rounded[piece] != is_rounded[whole])
        continue;
      pieces[piece] = {&layer, axis, start};
      nesting[whole] = std::max(nesting[whole], nesting[piece] + 1);
    }
  }
  return pieces;
}

std::vector<Tensor> input_tensors(const Layer& layer, std::span<const Fact> facts) {
  std::vector<Tensor> tensors;
  for (const ValueId value : layer.inputs) {
    if (value == kAbsent) {
      tensors.emplace_back();
    } else {
      // A tensor that is not known yet has an address all the same, since null means absent.
      const Fact& fact = facts[value];
      tensors.push_back(fact.is_constant() ? fact.value : Tensor::borrow({fact.type, fact.shape}));
    }
  }
  return tensors;
}

}  // namespace samebit
