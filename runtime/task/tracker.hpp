#pragma once

#include <vector>

#include "runtime/task/instances.hpp"
#include "runtime/vision/buffer.hpp"

namespace samebit::tasks {

/// Gives instances their identities from frame to frame, and smooths their positions.
class Tracker {
 public:
  /// Each instance has this many keypoints.
  Tracker(const PredictorOptions& options, size_t keypoints);

  void update(InstanceList& found, double seconds);
  /// Identities are never used again.
  void reset();

 private:
  struct Track {
    int id = 0;  ///< 0: the place is free.
    int class_id = 0;
    Box box;
    Point velocity;  ///< In pixels a second.
    double seen = 0;
    bool is_matched = false;
  };
  /// The One Euro filter (Casiez, Roussel and Vogel, 2012) of one coordinate.
  struct Smoothed {
    float value;
    float speed;
  };
  struct Pair {
    float overlap;
    int32_t instance;
    int32_t track;
  };

  void follow(size_t place, InstanceList& found, Instance& instance, double seconds);
  void smooth(Smoothed& state, float& value, double elapsed, double size) const;

  bool smooths_;
  double min_cutoff_, beta_;
  size_t coordinates_;  ///< Of each instance.
  std::vector<Track> tracks_;
  frames::Buffer smoothed_;  ///< By track, and then by coordinate.
  std::vector<Pair> pairs_;
  int last_id_ = 0;
};

}  // namespace samebit::tasks
