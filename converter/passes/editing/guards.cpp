#include "converter/passes/editing/guards.hpp"

#include <algorithm>
#include <iterator>

namespace samebit::passes {
namespace {

// A condition is a value and a state of it. The two states of a bool differ in the lowest bit alone.
enum State { kFalse, kTrue, kLive, kStateSpan = 4 };

int64_t condition(ValueId value, State state) { return int64_t{value} * kStateSpan + state; }

Guard guard_of_merge(const Layer& merge, std::span<const Guard> guards, std::span<const Fact> facts) {
  const Guard& a = guards[merge.inputs[0]];
  const Guard& b = guards[merge.inputs[1]];
  if (facts[merge.inputs[0]].dead) return b;
  if (facts[merge.inputs[1]].dead) return a;
  Guard common;
  Guard differing;
  std::set_intersection(a.begin(), a.end(), b.begin(), b.end(), std::back_inserter(common));
  std::set_symmetric_difference(a.begin(), a.end(), b.begin(), b.end(), std::back_inserter(differing));
  const bool are_opposite =
      a.size() == b.size() && differing.size() == 2 && (differing[0] ^ 1) == differing[1];
  if (!are_opposite) common.push_back(condition(merge.outputs[0], kLive));
  return common;
}

}  // namespace

Guard guard_of(const Layer& layer, std::span<const Guard> guards, std::span<const Fact> facts) {
  Guard guard;
  if (layer.as<op::Merge>()) {
    guard = guard_of_merge(layer, guards, facts);
  } else {
    for (const ValueId value : layer.reads())
      guard.insert(guard.end(), guards[value].begin(), guards[value].end());
  }
  if (const auto* branch = layer.as<op::Switch>(); branch && !facts[layer.inputs[1]].is_constant()) {
    guard.push_back(condition(layer.inputs[1], branch->when ? kTrue : kFalse));
  }
  std::sort(guard.begin(), guard.end());
  guard.erase(std::unique(guard.begin(), guard.end()), guard.end());
  return guard;
}

}  // namespace samebit::passes
