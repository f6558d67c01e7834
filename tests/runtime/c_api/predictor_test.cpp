#include "samebit/predictor.h"

#include <doctest/doctest.h>

#include <algorithm>

#include "tests/runtime/session/golden_tasks.hpp"

namespace samebit::test {
namespace {

std::string taken_message(samebit_error* error) {
  const std::string message = samebit_error_message(error);
  samebit_error_free(error);
  return message;
}

TEST_CASE("the C predictor gives what the C++ one does, after its models are freed") {
  samebit_model *model = nullptr, *detector = nullptr;
  REQUIRE(taken_message(samebit_model_open(SAMEBIT_GOLDEN "/tasks/finder.sbit", nullptr, &model)) == "");
  REQUIRE(taken_message(samebit_model_open(SAMEBIT_GOLDEN "/tasks/pose.sbit", nullptr, &detector)) == "");
  const char* labels[] = {"nobody"};
  samebit_predictor_options options{
      .size = sizeof options, .detector = detector, .label_count = 1, .labels = labels, .smooth = 1};
  samebit_predictor* predictor = nullptr;
  CHECK(taken_message(samebit_predictor_create(model, &options, &predictor))
            .starts_with("the model has no class"));
  CHECK(predictor == nullptr);
  labels[0] = "person";
  REQUIRE(taken_message(samebit_predictor_create(model, &options, &predictor)) == "");
  samebit_model_free(model);
  samebit_model_free(detector);

  const samebit_skeleton* skeleton = samebit_predictor_skeleton(predictor);
  REQUIRE((skeleton->name_count == 2 && skeleton->limb_count == 1));
  CHECK(std::string(skeleton->names[skeleton->limbs[1]]) == "blue");
  Predictor twin = GoldenTask{"finder", "pose"}.predictor({});
  GoldenVideo video;
  const samebit_instance* instances = nullptr;
  size_t count = 0;
  for (const double seconds : {0.0, 0.1, 0.3}) {
    const Frame own = video.frame(static_cast<int>(seconds * 10));
    const samebit_frame frame{sizeof frame,      SAMEBIT_PIXELS_NV12, 0, own.width, own.height,
                              own.pixels.data(), own.pixels.size()};
    REQUIRE(taken_message(samebit_predict(predictor, &frame, &seconds, &instances, &count)) == "");
    const std::span<const Instance> expected = unwrap(twin.predict(own, seconds));
    char digest[SAMEBIT_DIGEST_SIZE];
    CHECK(taken_message(samebit_predictor_digest(predictor, digest)) == "");
    CHECK(digest == digest_of_instances(expected));
    REQUIRE((count > 0 && count == expected.size()));
    const samebit_instance& last = instances[count - 1];
    CHECK((last.box.y1 == expected.back().box.y1 && last.id == expected.back().id &&
           last.label == expected.back().label));
    CHECK(last.keypoints[last.keypoint_count - 1].x == expected.back().keypoints.back().x);
    CHECK(std::ranges::equal(
        std::span(last.mask, static_cast<size_t>(last.mask_region.width) * last.mask_region.height),
        expected.back().mask));
  }
  CHECK(taken_message(samebit_predict(predictor, nullptr, nullptr, &instances, &count)).find("frame") !=
        std::string::npos);
  CHECK((instances == nullptr && count == 0));
  samebit_predictor_reset(predictor);
  CHECK(taken_message(samebit_predictor_save_pipeline_cache(predictor)) == "");
  samebit_predictor_free(predictor);
}

}  // namespace
}  // namespace samebit::test
