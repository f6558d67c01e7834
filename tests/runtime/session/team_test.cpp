#include "runtime/cpu/team.hpp"

#include <doctest/doctest.h>

namespace samebit::cpu {
namespace {

/// Runs for a while, and returns the share of the time that the team was whole.
double share_at_full_size(Team& team, double& now, double seconds, double stall_every_run) {
  const double end = now + seconds;
  double whole = 0;
  while (now < end) {
    const bool is_whole = team.size(now) == 2;
    const double elapsed = 1e-3 + (is_whole ? stall_every_run : 0);
    now += elapsed;
    if (!is_whole) continue;
    whole += elapsed;
    team.report(now, elapsed, stall_every_run);
  }
  return whole / seconds;
}

TEST_CASE("a team shrinks while its threads lose their cores, and comes back") {
  Team team(2);
  double now = 100;
  CHECK(share_at_full_size(team, now, 1, 0) > 0.99);
  team.report(now, 5e-3, 4e-3);
  CHECK(team.size(now) == 2);  // One hiccup is no reason.
  CHECK(share_at_full_size(team, now, 10, 4e-3) < 0.05);
  share_at_full_size(team, now, 1.1, 0);
  CHECK(share_at_full_size(team, now, 1, 0) > 0.99);
}

}  // namespace
}  // namespace samebit::cpu
