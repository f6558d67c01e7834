#include "runtime/platform/temporaries.hpp"

namespace samebit {

constinit std::set<std::string>* temporaries = nullptr;

void note_temporary(const std::string& path) {
  const SignalsHeld held;
  if (temporaries) temporaries->insert(path);
}

void forget_temporary(const std::string& path) {
  const SignalsHeld held;
  if (temporaries) temporaries->erase(path);
}

}  // namespace samebit
