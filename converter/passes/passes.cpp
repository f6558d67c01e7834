#include "converter/passes/passes.hpp"

namespace samebit {

void optimize(Conversion& /*conversion*/) {}

}  // namespace samebit
