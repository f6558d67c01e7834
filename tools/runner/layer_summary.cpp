#include "tools/runner/layer_summary.hpp"

#include <set>

#include "runtime/base/failure.hpp"
#include "runtime/primitives/int8.hpp"
#include "tools/text/table.hpp"

namespace samebit {

std::string layer_name(const Layer& layer) {
  return layer.origins.empty() ? name_of(layer.primitive) : layer.origins.front().node;
}

std::string layer_operators(const Layer& layer) {
  constexpr size_t kMostListed = 4;
  std::vector<std::string> types;
  for (const Origin& origin : layer.origins) types.push_back(origin.type);
  if (types.empty()) return name_of(layer.primitive);
  if (types.size() > kMostListed) {
    types.resize(kMostListed);
    types.back() = text(layer.origins.size() - kMostListed + 1, " more");
  }
  return join(types, "+");
}

std::string layer_precision(const Layer& layer, std::span<const Fact> facts) {
  if (is_reduced(layer.precision)) return name_of(layer.precision);
  // A float layer may round its results to bytes, for the int8 layers after it.
  const bool quantizes = !layer.expression.empty() && is_byte(layer.expression.back().type) &&
                         is_float(layer.expression[layer.expression.back().a].type);
  const DataType type =
      quantizes ? layer.expression[layer.expression.back().a].type : facts[layer.outputs.front()].type;
  return is_float(type) ? text("fp", size_of(type) * 8) : name_of(type);
}

std::string shape_text(const Fact& fact) {
  if (fact.dead) return "not run";
  return fact.ranked ? text(fact.shape) : "any shape";
}

int64_t add_amounts(int64_t a, int64_t b) {
  return a == kDynamic || b == kDynamic ? kDynamic : checked_add(a, b);
}

int64_t count_bytes(const std::vector<ValueId>& values, std::span<const Fact> facts) {
  int64_t bytes = 0;
  for (const ValueId id : std::set(values.begin(), values.end())) {
    const Fact& fact = facts[id];
    if (fact.dead) continue;
    if (!fact.is_fixed()) return kDynamic;
    bytes = checked_add(bytes, static_cast<int64_t>(Tensor{fact.type, fact.shape}.bytes()));
  }
  return bytes;
}

}  // namespace samebit
