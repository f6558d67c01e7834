#include "runtime/platform/temporaries.hpp"

#include <pthread.h>

namespace samebit {

SignalsHeld::SignalsHeld() {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &outer_);
}

SignalsHeld::~SignalsHeld() { pthread_sigmask(SIG_SETMASK, &outer_, nullptr); }

}  // namespace samebit
