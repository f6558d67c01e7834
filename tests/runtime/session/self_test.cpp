#include "samebit/digest.hpp"
#include "tests/trials/runners.hpp"
#include "tools/runner/selftest_graphs.hpp"

namespace samebit::test {
namespace {

TEST_CASE("the graphs of `samebit selftest` have their digests with this compiler and processor") {
  for (const SelfTest& test : self_tests()) {
    INFO(test.name);
    Session session = session_of(Internals::make_model(test.graph), {1});
    CHECK(digest_of(views_of(run(session, {test.input}))) == test.digest);
  }
}

}  // namespace
}  // namespace samebit::test
