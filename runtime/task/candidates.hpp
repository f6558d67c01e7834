#pragma once

#include <vector>

#include "runtime/task/sweeps.hpp"
#include "runtime/task/task.hpp"

namespace samebit::tasks {

/// Which instances to keep.
struct Selection {
  /// Fails on options that are out of range, or that the task has no use for.
  Selection(const Task& task, const PredictorOptions& options);

  bool wants(int64_t class_id) const {
    return classes.empty() || (class_id < std::ssize(classes) && classes[class_id] != 0);
  }

  float min_score;
  float max_overlap;
  int max_instances;
  std::vector<uint8_t> classes;  ///< Whether each is wanted. Empty: all.
};

/// A row of a detector's output whose score is high enough.
struct Candidate {
  Box box;  ///< In the input's pixels.
  float score;
  int32_t class_id;
  int32_t row;
  int32_t next = -1;  ///< In the list of those that a kept candidate has suppressed.
};

/// Reads the rows of a BoxHead, and suppresses those that overlap better ones.
class Candidates {
 public:
  explicit Candidates(const BoxHead& head) : head_(head) {}

  /// `scores` is `rows` itself, unless the head has an output for them.
  void find(const Table& rows, const Table& scores, const Mapping& mapping, const Selection& selection);

  /// The best first, and the earlier row of two that are as good.
  std::span<const int32_t> kept() const { return kept_; }
  const Candidate& operator[](int32_t index) const { return all_[index]; }
  /// The column of the rows after their boxes and scores.
  int64_t first_extra() const { return 4 + (head_.scores >= 0 ? 0 : head_.classes == 0 ? 2 : head_.classes); }

  /// A kept candidate's box, and one coordinate of its keypoints, in the input's pixels. If the head blends,
  /// they are means over all that it suppressed, weighted by score.
  Box box_of(int32_t index) const;
  double coordinate_of(int32_t index, const Table& table, int64_t column, int axis, Unit unit) const;

 private:
  void add_if_good(const Table& rows, const Table& scores, int32_t row, const Selection& selection);
  double position(int32_t row, double stored, int axis, Unit unit) const;
  double size(int32_t row, double stored, int axis) const;
  void suppress(const Selection& selection);
  template <class Number>
  double blended(int32_t index, const Number& number) const;

  const BoxHead& head_;
  std::array<int, 2> input_size_{};
  std::vector<Candidate> all_;
  std::vector<int32_t> kept_;
  frames::Buffer highest_;
};

}  // namespace samebit::tasks
