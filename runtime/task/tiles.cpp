#include "runtime/task/tiles.hpp"

#include <algorithm>
#include <limits>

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

/// The score of a piece that another instance stands for.
constexpr float kJoined = -std::numeric_limits<float>::infinity();
constexpr float kSameInstance = 0.5F;

float area_of(const Box& box) { return std::max(0.0F, box.x1 - box.x0) * std::max(0.0F, box.y1 - box.y0); }

Box shared_by(const Box& a, const Box& b) {
  return {std::max(a.x0, b.x0), std::max(a.y0, b.y0), std::min(a.x1, b.x1), std::min(a.y1, b.y1)};
}

bool is_cut(const Box& box, const Box& tile, const Frame& frame) {
  const float margin = std::max(tile.x1 - tile.x0, tile.y1 - tile.y0) / 50;
  return (tile.x0 > 0 && box.x0 < tile.x0 + margin) || (tile.y0 > 0 && box.y0 < tile.y0 + margin) ||
         (tile.x1 < static_cast<float>(frame.width) && box.x1 > tile.x1 - margin) ||
         (tile.y1 < static_cast<float>(frame.height) && box.y1 > tile.y1 - margin);
}

}  // namespace

/// A piece gives way to what another tile found in its place. Of two pieces the larger stays, with a box
/// around both.
void Tiles::join_pieces() {
  const std::span<Instance> all = all_.all();
  for (size_t i = 0; i < all.size(); ++i) {
    const Box& tile = origins_[i].tile;
    for (size_t k = 0; origins_[i].is_cut && all[i].score != kJoined && k < all.size(); ++k) {
      const Box piece = all[i].box, other = all[k].box;
      const bool is_same_tile = origins_[k].tile.x0 == tile.x0 && origins_[k].tile.y0 == tile.y0;
      if (is_same_tile || all[k].score == kJoined || all[k].class_id != all[i].class_id) continue;
      const float smaller = std::min(area_of(piece), area_of(shared_by(other, tile)));
      if (!(area_of(shared_by(piece, other)) > kSameInstance * smaller)) continue;
      if (origins_[k].is_cut) {
        if (area_of(piece) > area_of(other)) all[k] = all[i];
        all[k].box = {std::min(piece.x0, other.x0), std::min(piece.y0, other.y0),
                      std::max(piece.x1, other.x1), std::max(piece.y1, other.y1)};
      } else if (area_of(other) < kSameInstance * area_of(piece)) {
        continue;  // Somebody small in front of it.
      }
      all[i].score = kJoined;
    }
  }
}

InstanceList& Tiles::run(const Frame& frame, Stage& stage, TaskDecoder& decoder) {
  frames::check_size("the frame", frame.width, frame.height);
  const Task& task = stage.task();
  const Selection& selection = decoder.selection();
  const Tiling across(frame.width, int64_t{frame.height} * task.width / task.height);
  const Tiling down(frame.height, int64_t{frame.width} * task.height / task.width);
  for (InstanceList* list : {&all_, &kept_})
    list->start_frame(task, selection.max_instances * kMostTiles, frame.width, frame.height);
  origins_.clear();
  origins_.reserve(selection.max_instances * kMostTiles);
  for (int64_t tile = 0; tile < across.count * down.count; ++tile) {
    const Rect region{across.start(tile), down.start(tile), static_cast<int>(across.length),
                      static_cast<int>(down.length)};
    const std::span<const TensorView> outputs = stage.run(frame, region);
    for (const Instance& found : decoder.decode(stage.mapping(), outputs).all()) {
      all_.append(found);
      origins_.push_back({box_of(region), is_cut(found.box, box_of(region), frame)});
    }
  }
  join_pieces();

  // The best are taken first, and each is moved out of the way.
  const float max_overlap =
      task.boxes->suppression == Suppression::None ? kSameInstance : selection.max_overlap;
  for (std::span<Instance> left = all_.all();
       !left.empty() && std::ssize(kept_.all()) < selection.max_instances; left = left.subspan(1)) {
    std::swap(left[0], *std::ranges::max_element(left, {}, &Instance::score));
    if (left[0].score == kJoined) break;
    kept_.append(left[0]);
    if (kept_.repeats_last(max_overlap)) kept_.drop_last();
  }
  return kept_;
}

}  // namespace samebit::tasks
