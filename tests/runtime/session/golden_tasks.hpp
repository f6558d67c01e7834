#pragma once

#include <string>
#include <vector>

#include "runtime/base/failure.hpp"
#include "samebit/digest.hpp"
#include "samebit/predictor.hpp"

/// The files of tests/golden/tasks, and a video for them.
namespace samebit::test {

struct GoldenTask {
  const char* model;
  const char* detector;  ///< May be null.
  const char* digest;    ///< Of the digests of the video's frames, with smoothing. It never changes.

  Predictor predictor(const SessionOptions& session) const {
    const auto open = [](const char* name) {
      return unwrap(Model::open(text(SAMEBIT_GOLDEN "/tasks/", name, ".sbit")));
    };
    PredictorOptions options{.smooth = true, .session = session};
    if (detector) options.detector = open(detector);
    return unwrap(Predictor::create(open(model), options));
  }
};

inline constexpr GoldenTask kGoldenTasks[] = {
    {"pose", nullptr, "10aacc3ff21f833ffbea367c472fec40"},
    {"segment", nullptr, "d843708ef5069e9ef82f34ae8520f215"},
    {"anchors", nullptr, "0e99b135911e8115162060fe35cdcb38"},
    {"finder", nullptr, "af5d97b17526e2979d210f84a9595feb"},
    {"labels", nullptr, "74cd4074527ee10ec3e5d7d787562851"},
    {"recurrent", nullptr, "42fe1d50f49ed51460cb73d79432a40e"},
    {"finder", "pose", "aaf6ae3b80c10f4e35da748cbc9160ab"},
    {"finder", "anchors", "cdf0dcd95d8724391cb5da95e0324787"},
};

/// NV12 frames of a bright disc that moves and grows, over colours that change across the frame.
class GoldenVideo {
 public:
  static constexpr int kFrames = 8;

  Frame frame(int number) {
    for (int i = 0; i < std::ssize(bytes_); ++i) {
      const int x = i % kWidth - 50 - 3 * number, y = i / kWidth - 40, radius = 30 + number;
      const int luma = x * x + y * y < radius * radius ? 225 : 40 + i % 7;
      bytes_[i] = static_cast<uint8_t>(
          i < kWidth * kHeight ? luma : 20 + (i % 2 == 0 ? i % kWidth : i / kWidth) * 13 % 210);
    }
    return {PixelFormat::kNv12, kWidth, kHeight, bytes_};
  }

 private:
  static constexpr int kWidth = 150, kHeight = 86;
  std::vector<uint8_t> bytes_ = std::vector<uint8_t>(kWidth * kHeight * 3 / 2);
};

/// What a GoldenTask's digest is of. Fails if nothing is found in the whole video.
inline std::string digest_of_video(Predictor predictor) {
  GoldenVideo video;
  std::string digests;
  size_t found = 0;
  for (int number = 0; number < GoldenVideo::kFrames; ++number) {
    if (number == 4) predictor.reset();
    const std::span<const Instance> instances = unwrap(predictor.predict(video.frame(number)));
    found += instances.size();
    digests += digest_of_instances(instances);
  }
  require(found > 0, "the video gave no instance");
  const int64_t shape[] = {std::ssize(digests)};
  const TensorView all{DataType::kUint8, shape, digests.data()};
  return digest_of({&all, 1});
}

}  // namespace samebit::test
