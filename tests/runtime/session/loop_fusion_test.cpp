#include "runtime/cpu/loop_fusion.hpp"

#include <doctest/doctest.h>

#include <array>

namespace samebit::cpu {
namespace {

constexpr int64_t kRows = 24;

Step step_between(int output, int input, int64_t row_tile = 1) {
  const auto port = [](int storage) { return Port{.storage = storage, .rows = kRows, .row_stride = 1}; };
  return {.ports = {port(output), port(input)}, .row_tile = row_tile};
}

TEST_CASE("loop fusion knows when whole tiles would read the rows of another band") {
  // The tiled step writes a ring, and reads an output, which all bands share.
  using enum Storage::Kind;
  constexpr size_t kBytes = kRows * sizeof(float);
  const Plan plan{.storages = {{kInput, kBytes}, {kOutput, kBytes}, {kArena, kBytes}, {kOutput, kBytes}},
                  .steps = {step_between(1, 0), step_between(2, 1, 4), step_between(3, 2)}};
  LoopFusion fusion(plan);
  REQUIRE(fusion.select(0, 2));
  const auto stays_in = [&](Range band) {
    std::array<Range, 3> rows;
    fusion.trace(band, rows);
    return fusion.stays_in_band(rows);
  };
  CHECK(stays_in({4, 12}));
  CHECK_FALSE(stays_in({4, 10}));
  CHECK_FALSE(stays_in({6, 12}));
}

}  // namespace
}  // namespace samebit::cpu
