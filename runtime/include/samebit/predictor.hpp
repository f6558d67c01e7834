#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "samebit/decoder.hpp"
#include "samebit/model.hpp"

/// From a frame to the people or objects in it, in one call, with the same bits on every device.
namespace samebit {

/// Its corners are Points.
struct Box {
  float x0 = 0;
  float y0 = 0;
  float x1 = 0;
  float y1 = 0;

  bool operator==(const Box&) const = default;
};

/// One person or object, in the frame's coordinates.
struct Instance {
  Box box;
  float score = 0;
  int class_id = 0;
  std::string_view label;  ///< The name of its class. Empty if the task has none.
  int id = 0;              ///< From 1 on, and the same from frame to frame. 0 without tracking.
  std::span<const Keypoint> keypoints;
  Rect mask_region;  ///< Outside it the mask is 0.
  /// Rows of levels that cover `mask_region`. From 128 up a pixel belongs to the instance. Empty if the task
  /// has no masks.
  std::span<const uint8_t> mask;
};

/// What to call and how to connect the keypoints of each instance.
struct Skeleton {
  std::span<const std::string> names;  ///< Empty if the task has none.
  std::vector<std::array<int, 2>> limbs;
  float min_score = 0;  ///< A keypoint with a lower score counts as not seen.
};

struct PredictorOptions {
  /// Makes the prediction top-down: the model runs on the region of each person that this one finds. The four
  /// options below are then the detector's.
  std::optional<Model> detector;
  std::optional<float> min_score;    ///< An instance's score must be above it. By default, the task's.
  std::optional<float> max_overlap;  ///< Of two boxes whose IoU is above it, the better stays.
  int max_instances = 300;
  std::vector<std::string> labels;  ///< The classes to keep, by name. Empty: all.

  bool track = false;       ///< Gives each instance an `id`.
  bool smooth = false;      ///< Tracks, and passes boxes and keypoints through a One Euro filter.
  float min_cutoff = 0.5F;  ///< That filter's cutoff at rest, in hertz. Less gives less jitter.
  float beta = 40;          ///< The hertz that a speed of one box a second adds. More gives less lag.

  SessionOptions session;
};

/// Fits a frame, runs a model and decodes its outputs, as the task in the model's file says. It carries the
/// model's state from each frame to the next. Use it from one thread at a time.
class Predictor {
 public:
  static Result<Predictor> create(const Model& model, const PredictorOptions& options = {});

  Predictor(Predictor&&) noexcept;
  Predictor& operator=(Predictor&&) noexcept;
  ~Predictor();

  /// The instances stay valid until the next call. A detector's come from the highest score down. `seconds`
  /// is the frame's time, for tracking and smoothing; by default frames are a thirtieth of a second apart.
  /// A frame of another size than the last starts a new sequence.
  ///
  /// At a steady size it allocates nothing, unless the model's own sizes depend on data, or the masks'
  /// regions cover more than twice the frame and more than ever before.
  Result<std::span<const Instance>> predict(const Frame& frame, std::optional<double> seconds = std::nullopt);
  /// Starts a new sequence: the state and the tracks are forgotten.
  void reset();

  const Skeleton& skeleton() const;
  /// As Session::save_pipeline_cache.
  Result<std::monostate> save_pipeline_cache();

 private:
  struct State;
  explicit Predictor(std::unique_ptr<State> state);
  std::unique_ptr<State> state_;
};

/// For one frame, the digest that `samebit run --results` writes. It covers all but the labels, and never
/// changes.
std::string digest_of_instances(std::span<const Instance> instances);

}  // namespace samebit
