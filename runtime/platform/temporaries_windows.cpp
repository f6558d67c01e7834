#include "runtime/platform/temporaries.hpp"

#include <mutex>

#include "runtime/platform/made_once.hpp"

namespace samebit {
namespace {

std::recursive_mutex& signal_lock() {
  return made_once([] { return std::recursive_mutex(); });
}

}  // namespace

SignalsHeld::SignalsHeld() { signal_lock().lock(); }
SignalsHeld::~SignalsHeld() { signal_lock().unlock(); }

}  // namespace samebit
