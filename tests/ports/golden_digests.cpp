// Usage: golden_digests ISA THREADS FILE...
//
// Prints the line of digests.txt for each file, which is a golden one unless its path is absolute. It fails
// if a golden task does not give its digest. It needs only the runtime, which compiles in a fraction of the
// command's time.

#include <cfenv>
#include <cstdio>
#include <cstdlib>

#include "kernels/parts.hpp"
#include "tests/golden/golden.hpp"
#include "tests/runtime/session/golden_tasks.hpp"

namespace samebit::test {
namespace {

Isa isa_named(std::string_view name) {
  for (const Isa isa : {Isa::kReference, Isa::kScalar, Isa::kAvx2, Isa::kAvx512, Isa::kNeon}) {
    if (name == name_of(isa)) return isa;
  }
  fail(ErrorCode::kInvalidArgument, "there is no instruction set ", name);
}

void print_digests(std::span<char*> words) {
  require(words.size() > 2, "usage: golden_digests ISA THREADS FILE...");
  const SessionOptions options{std::atoi(words[1]), isa_named(words[0])};
  std::fesetround(FE_UPWARD);  // A host's mode must not matter.
  for (const char* name : words.subspan(2)) {
    const Model model = unwrap(Model::open(text(name[0] == '/' ? "" : SAMEBIT_GOLDEN "/", name)));
    std::printf("%s %s\n", golden_digest(model, options).c_str(), name);
  }
  if constexpr (kIsPartial) return;
  for (const GoldenTask& task : kGoldenTasks)
    require(digest_of_video(task.predictor(options)) == task.digest, "the task ", task.model,
            " has other bits");
}

}  // namespace
}  // namespace samebit::test

int main(int argc, char** argv) {
  try {
    samebit::test::print_digests({argv + 1, argv + argc});
  } catch (const samebit::Failure& failure) {
    std::fprintf(stderr, "%s\n", failure.what());
    return 1;
  }
}
