#pragma once

#include "runtime/task/stage.hpp"
#include "runtime/task/task_decoder.hpp"

namespace samebit::tasks {

/// Runs a detector on overlapping tiles along a frame's longer side, so that a small input is not spent on a
/// letterbox's padding.
class Tiles {
 public:
  /// The result is valid until the next call.
  InstanceList& run(const Frame& frame, Stage& stage, TaskDecoder& decoder);

 private:
  struct Origin {
    Box tile;
    bool is_cut;  ///< It reaches an edge of its tile that is none of the frame's.
  };
  void join_pieces();

  InstanceList all_, kept_;
  std::vector<Origin> origins_;  ///< Of `all_`.
};

}  // namespace samebit::tasks
