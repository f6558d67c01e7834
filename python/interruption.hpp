#pragma once

#include <exception>

#include "gil.hpp"
#include "runtime/base/cancellation.hpp"
#include "runtime/plan/step_time.hpp"

namespace samebit::python {

/// Like `without_gil`, for a body that runs a model. The run stops if a signal's handler raises, as Ctrl-C's
/// does, or once `terminate` is set, which may be null.
template <class Body>
auto interruptibly(const Body& body, const char* terminate = nullptr) {
  // Handlers need the GIL, which another thread may be slow to give up.
  constexpr double kSecondsBetweenChecks = 0.1;
  double next_check = seconds_now() + kSecondsBetweenChecks;
  std::exception_ptr raised;
  const auto wants_to_stop = [&] {
    if (!raised && seconds_now() > next_check) {
      try {
        GilRelease::check_signals();
      } catch (...) {
        raised = std::current_exception();
      }
      next_check = seconds_now() + kSecondsBetweenChecks;
    }
    return raised || (terminate != nullptr && __atomic_load_n(terminate, __ATOMIC_RELAXED) != 0);
  };
  try {
    return without_gil([&] {
      const CancelScope scope(wants_to_stop);
      return body();
    });
  } catch (...) {
    if (raised) std::rethrow_exception(raised);
    throw;
  }
}

}  // namespace samebit::python
