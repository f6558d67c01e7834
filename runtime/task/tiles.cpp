#include "runtime/task/tiles.hpp"

#include <algorithm>

#include "runtime/vision/checks.hpp"

namespace samebit::tasks {
namespace {

/// A frame that would need more gets longer ones, which are fitted as the task says.
constexpr int64_t kMostTiles = 4;

struct Tiling {
  int64_t count;
  int64_t length;
  int64_t extent;

  /// Neighbours share at least a quarter of their length. A frame that is barely longer than a tile is one.
  Tiling(int64_t frame_extent, int64_t wanted) : count(1), length(frame_extent), extent(frame_extent) {
    if (8 * extent <= 9 * wanted) return;
    length = std::max(wanted, 4 * extent / (3 * kMostTiles + 1) + 1);
    count = 1 + (4 * (extent - length) + 3 * length - 1) / (3 * length);
  }
  int start(int64_t tile) const {
    return static_cast<int>(count == 1 ? 0 : tile * (extent - length) / (count - 1));
  }
};

}  // namespace

InstanceList& Tiles::run(const Frame& frame, Stage& stage, TaskDecoder& decoder) {
  frames::check_size("the frame", frame.width, frame.height);
  const Task& task = stage.task();
  const Selection& selection = decoder.selection();
  const Tiling across(frame.width, int64_t{frame.height} * task.width / task.height);
  const Tiling down(frame.height, int64_t{frame.width} * task.height / task.width);
  for (InstanceList* list : {&all_, &kept_})
    list->start_frame(task, selection.max_instances * kMostTiles, frame.width, frame.height);
  for (int64_t tile = 0; tile < across.count * down.count; ++tile) {
    const Rect region{across.start(tile), down.start(tile), static_cast<int>(across.length),
                      static_cast<int>(down.length)};
    const std::span<const TensorView> outputs = stage.run(frame, region);
    for (const Instance& found : decoder.decode(stage.mapping(), outputs).all()) all_.append(found);
  }

  // The best are taken first, and each is moved out of the way.
  constexpr float kSameInstance = 0.5F;
  const float max_overlap =
      task.boxes->suppression == Suppression::None ? kSameInstance : selection.max_overlap;
  for (std::span<Instance> left = all_.all();
       !left.empty() && std::ssize(kept_.all()) < selection.max_instances; left = left.subspan(1)) {
    std::swap(left[0], *std::ranges::max_element(left, {}, &Instance::score));
    kept_.append(left[0]);
    if (kept_.repeats_last(max_overlap)) kept_.drop_last();
  }
  return kept_;
}

}  // namespace samebit::tasks
