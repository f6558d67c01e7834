#pragma once

#include <string>
#include <vector>

#include "runtime/base/failure.hpp"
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
    {"pose", nullptr, "@0"},   {"segment", nullptr, "@1"},  {"anchors", nullptr, "@2"},
    {"finder", nullptr, "@3"}, {"labels", nullptr, "@4"},   {"recurrent", nullptr, "@5"},
    {"finder", "pose", "@6"},  {"finder", "anchors", "@7"},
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

}  // namespace samebit::test
