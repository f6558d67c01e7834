#include "runtime/graph/graph.hpp"

#include "runtime/base/failure.hpp"

namespace samebit {

std::vector<ValueId> Layer::reads() const {
  std::vector<ValueId> all = inputs;
  all.insert(all.end(), operands.begin(), operands.end());
  std::erase(all, kAbsent);
  return all;
}

std::string Layer::label() const {
  if (origins.empty()) return name_of(primitive);
  return text(origins.front().type, " \"", origins.front().node, "\"");
}

ValueId Graph::add_value(Value value) {
  values.push_back(std::move(value));
  return static_cast<ValueId>(values.size() - 1);
}

}  // namespace samebit
