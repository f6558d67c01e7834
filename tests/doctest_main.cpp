#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include <cstdio>
#include <string>

#include "samebit/session.hpp"

/// The tests pass over an instruction set that the CPU lacks, so a run ends by naming those.
int main(int argc, char** argv) {
  const int status = doctest::Context(argc, argv).run();
  using enum samebit::Isa;
  std::string present, absent;
  for (const samebit::Isa isa : {kScalar, kAvx2, kAvx512, kNeon})
    (is_available(isa) ? present : absent).append(" ").append(name_of(isa));
  std::printf("instruction sets of this CPU:%s\ncould not be tried:%s\n", present.c_str(), absent.c_str());
  return status;
}
