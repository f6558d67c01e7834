// A released file's task keeps its results, on every instruction set and device.

#include <doctest/doctest.h>

#include "tests/runtime/session/golden_tasks.hpp"
#include "tests/trials/runners.hpp"

namespace samebit::test {
namespace {

TEST_CASE("golden tasks give their digests") {
  for (const GoldenTask& golden : kGoldenTasks) {
    for (const Runner& runner : runners()) {
      if (runner.options.threads > 2) continue;
      INFO(std::string(golden.model), " on ", runner.name);
      CHECK(digest_of_video(golden.predictor(runner.options)) == golden.digest);
    }
  }
}

}  // namespace
}  // namespace samebit::test
