#pragma once

#include <nanobind/nanobind.h>

#include <thread>

#include <utility>

/// Releasing and retaking the GIL, in a way that a daemon thread survives the interpreter's end.
namespace samebit::python {

/// Before 3.14, Python ends a thread that asks for the GIL during its shutdown by unwinding its stack, which
/// aborts the process at the first noexcept frame. Such a thread waits here for the exit, as it does in 3.14.
inline void take_gil(PyThreadState* state) noexcept {
  try {
    PyEval_RestoreThread(state);
  } catch (...) {
    while (true) std::this_thread::sleep_for(std::chrono::hours(1));
  }
}

class GilRelease {
 public:
  GilRelease() : state_(PyEval_SaveThread()), outer_(std::exchange(innermost_, this)) {}
  ~GilRelease() {
    innermost_ = outer_;
    take_gil(state_);
  }
  GilRelease(const GilRelease&) = delete;
  GilRelease& operator=(const GilRelease&) = delete;

  /// From inside such a scope, runs Python's signal handlers, and throws what they raise.
  static void check_signals() {
    take_gil(innermost_->state_);
    const struct Reset {
      ~Reset() { PyEval_SaveThread(); }
    } reset;
    if (PyErr_CheckSignals() != 0) throw nanobind::python_error();
  }

 private:
  static inline thread_local const GilRelease* innermost_ = nullptr;
  PyThreadState* state_;
  const GilRelease* outer_;
};

template <class Body>
auto without_gil(const Body& body) {
  const GilRelease release;
  return body();
}

}  // namespace samebit::python
