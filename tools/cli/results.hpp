#pragma once

#include <string>

#include "tools/cli/commands.hpp"
#include "tools/text/json.hpp"

/// What a command finds, in both forms. `report` prints those of `bench` and `selftest` too.
namespace samebit {

struct Printout {
  Json json;
  std::string listing;
  bool passed = true;
};

Printout bench(const BenchFlags& flags);
Printout selftest(const SelfTestFlags& flags);

}  // namespace samebit
