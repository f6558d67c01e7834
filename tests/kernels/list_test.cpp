// Every kernel of kernels/list.hpp must be reached by a trial.

#include "tests/trials/listed.hpp"
#include "tests/trials/runners.hpp"

namespace samebit::test {
namespace {

TEST_CASE("each listed kernel is called by its trial, and gives the reference's bits") {
  for (const ListedKernel& kernel : listed_kernels()) {
    for (const Precision precision : {Precision::kFp32, Precision::kFp16, Precision::kFp16Math}) {
      INFO(text(kernel.name, " in ", name_of(precision)));
      const std::optional<TypicalTrial> typical = typical_trial(kernel, precision);
      REQUIRE_MESSAGE(typical, "add a trial for it to tests/trials/listed.cpp");
      const Trial& trial = typical->trial;
      std::vector<Tensor> expected;
      for (const Isa isa : kernel_isas()) {
        if (!is_compiled(kernel, isa, precision)) continue;
        INFO(std::string(name_of(isa)));
        if (expected.empty()) expected = reference_outputs(Internals::make_model(trial.graph), trial.inputs);
        const KernelRun found = run_watched(kernel, isa, precision, trial, 1);
        CHECK_MESSAGE(found.seconds, "the trial runs on other kernels");
        CHECK(difference(found.outputs, expected) == "");
      }
    }
  }
}

}  // namespace
}  // namespace samebit::test
