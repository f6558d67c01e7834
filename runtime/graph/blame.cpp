#include "runtime/graph/blame.hpp"

#include "runtime/base/failure.hpp"

namespace samebit {

void rethrow_for(const Layer& layer) {
  Error error = current_error();
  const std::string prefix = layer.label() + ": ";
  if (!error.message.starts_with(prefix)) error.message.insert(0, prefix);
  throw Failure(std::move(error));
}

}  // namespace samebit
