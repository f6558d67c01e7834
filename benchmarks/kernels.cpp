// Times each kernel of kernels/list.hpp on its typical trial, for each instruction set and precision.
// The arguments, if any, are the names of the kernels to time.

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <set>
#include <string_view>

#include "runtime/base/failure.hpp"
#include "tests/trials/listed.hpp"

namespace samebit::test {
namespace {

constexpr Precision kPrecisions[] = {Precision::kFp32, Precision::kFp16, Precision::kFp16Math};

/// One cell of the table.
void print_time(const ListedKernel& kernel, Isa isa, Precision precision, const Trial& trial) {
  constexpr int kRunsPerPlan = 5;
  const auto end = std::chrono::steady_clock::now() + std::chrono::milliseconds(50);
  double least = INFINITY;
  do {
    const std::optional<double> seconds = run_watched(kernel, isa, precision, trial, kRunsPerPlan).seconds;
    if (!seconds) fail(ErrorCode::kInvalidArgument, "the trial of ", kernel.name, " runs on other kernels");
    least = std::min(least, *seconds);
  } while (std::chrono::steady_clock::now() < end);
  std::printf(" %.1f |", least * 1e6);
}

void print_row(const ListedKernel& kernel, Isa isa) {
  for (const Precision precision : kPrecisions) {
    const std::optional<TypicalTrial> typical = typical_trial(kernel, precision);
    if (!typical) fail(ErrorCode::kInvalidArgument, kernel.name, " has no trial in tests/trials/listed.cpp");
    if (precision == kPrecisions[0])
      std::printf("| %s | %s | %s |", kernel.name, typical->description, name_of(isa));
    if (is_compiled(kernel, isa, precision)) {
      print_time(kernel, isa, precision, typical->trial);
    } else {
      std::printf(" |");
    }
  }
  std::printf("\n");
}

void print_table(const std::set<std::string_view>& names) {
  std::set<std::string_view> unknown = names;
  for (const ListedKernel& kernel : listed_kernels()) unknown.erase(kernel.name);
  if (!unknown.empty())
    fail(ErrorCode::kInvalidArgument, "kernels/list.hpp has no kernel ", *unknown.begin());

  std::printf(
      "Microseconds in the kernel, on one thread, in the fastest run.\n\n| Kernel | Trial | Instruction set "
      "|");
  for (const Precision precision : kPrecisions) std::printf(" %s |", name_of(precision));
  std::printf("\n|---|---|---|");
  for (size_t i = 0; i < std::size(kPrecisions); ++i) std::printf("---:|");
  std::printf("\n");
  for (const ListedKernel& kernel : listed_kernels()) {
    if (!names.empty() && !names.contains(kernel.name)) continue;
    for (const Isa isa : kernel_isas()) print_row(kernel, isa);
  }
}

}  // namespace
}  // namespace samebit::test

int main(int count, char** arguments) try {
  samebit::test::print_table({arguments + 1, arguments + count});
  return 0;
} catch (const std::exception& error) {
  (void)std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
