#include "runtime/cpu/thread_throttle.hpp"

#include <doctest/doctest.h>

namespace samebit::cpu {
namespace {

/// Runs for a while, and returns the share of the time that all threads worked.
double share_at_full_size(ThreadThrottle& throttle, double& now, double seconds, double stall_every_run) {
  const double end = now + seconds;
  double whole = 0;
  while (now < end) {
    const bool is_whole = throttle.size(now) == 2;
    const double elapsed = 1e-3 + (is_whole ? stall_every_run : 0);
    now += elapsed;
    if (!is_whole) continue;
    whole += elapsed;
    throttle.report(now, elapsed, stall_every_run);
  }
  return whole / seconds;
}

TEST_CASE("the caller works alone while threads lose their cores, and then they come back") {
  ThreadThrottle throttle(2);
  double now = 100;
  CHECK(share_at_full_size(throttle, now, 1, 0) > 0.99);
  throttle.report(now, 5e-3, 4e-3);
  CHECK(throttle.size(now) == 2);  // One hiccup is no reason.
  CHECK(share_at_full_size(throttle, now, 10, 4e-3) < 0.05);
  share_at_full_size(throttle, now, 1.1, 0);
  CHECK(share_at_full_size(throttle, now, 1, 0) > 0.99);
}

}  // namespace
}  // namespace samebit::cpu
