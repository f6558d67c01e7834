// A released file's task keeps its results, on every instruction set and device.

#include <doctest/doctest.h>

#include "samebit/digest.hpp"
#include "tests/runtime/session/golden_tasks.hpp"
#include "tests/trials/runners.hpp"

namespace samebit::test {
namespace {

TEST_CASE("golden tasks give their digests") {
  GoldenVideo video;
  for (const GoldenTask& golden : kGoldenTasks) {
    for (const Runner& runner : runners()) {
      if (runner.options.threads > 2) continue;
      INFO(std::string(golden.model), " on ", runner.name);
      Predictor predictor = golden.predictor(runner.options);
      std::string digests;
      size_t found = 0;
      for (int number = 0; number < GoldenVideo::kFrames; ++number) {
        if (number == 4) predictor.reset();
        const std::span<const Instance> instances = unwrap(predictor.predict(video.frame(number)));
        found += instances.size();
        digests += digest_of_instances(instances);
      }
      CHECK(found > 0);
      const int64_t shape[] = {std::ssize(digests)};
      const TensorView all{DataType::kUint8, shape, digests.data()};
      CHECK(digest_of({&all, 1}) == golden.digest);
    }
  }
}

}  // namespace
}  // namespace samebit::test
