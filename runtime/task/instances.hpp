#pragma once

#include <vector>

#include "runtime/task/task.hpp"

namespace samebit::tasks {

/// The least level of a mask at which a pixel belongs to its instance.
inline constexpr int kInsideLevel = 128;

/// Owns instances, with their keypoints and masks. Its memory only grows.
class InstanceList {
 public:
  InstanceList() = default;
  explicit InstanceList(std::span<const Instance> others);
  InstanceList(InstanceList&&) = default;
  InstanceList& operator=(InstanceList&&) = default;

  /// Empties it, with room for this many of the task's instances, and for masks that cover the frame twice.
  void start_frame(const Task& task, size_t most, int width, int height);

  /// Adds one with room for its keypoints, and no mask. References to earlier ones do not outlive this.
  Instance& add(size_t keypoints);
  /// Gives the last one a mask of zeros.
  uint8_t* add_mask(const Rect& region);
  void drop_last();
  /// Adds a copy of one of another list's.
  void append(const Instance& other);
  /// Whether any but the last is of that one's class, and overlaps it by more than this.
  bool repeats_last(float max_overlap) const;

  std::span<Instance> all() { return instances_; }
  std::span<const Instance> all() const { return instances_; }
  /// Of one of this list's instances.
  std::span<Keypoint> keypoints_of(const Instance& instance);

 private:
  void point_at_own_memory();

  std::vector<Instance> instances_;
  std::vector<Keypoint> keypoints_;
  std::vector<uint8_t> levels_;
};

/// Intersection over union. It is 0 for boxes that do not meet.
float overlap_of(const Box& a, const Box& b);

/// As a float, with the canonical NaN.
float narrowed(double value);

}  // namespace samebit::tasks
