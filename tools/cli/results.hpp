#pragma once

#include <string>

#include "tools/cli/commands.hpp"
#include "tools/text/json.hpp"

/// What `bench` and `selftest` find, which `report` prints too.
namespace samebit {

struct Printout {
  Json json;
  std::string listing;
  bool passed = true;
};

Printout bench(const BenchFlags& flags);
Printout selftest(const SelfTestFlags& flags);

}  // namespace samebit
