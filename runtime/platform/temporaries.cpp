#include "runtime/platform/temporaries.hpp"

#include <pthread.h>

namespace samebit {

SignalsHeld::SignalsHeld() {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &outer_);
}

SignalsHeld::~SignalsHeld() { pthread_sigmask(SIG_SETMASK, &outer_, nullptr); }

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
