#include "runtime/task/top_down.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "runtime/vision/checks.hpp"
#include "runtime/vision/picture_input.hpp"

namespace samebit::tasks {
namespace {

/// A model with no score of its own is believed wherever the detector found somebody.
Selection selection_in_region(const Task& task) {
  Selection selection(task, {.max_instances = 1});
  if (!task.score) selection.min_score = -std::numeric_limits<float>::infinity();
  return selection;
}

}  // namespace

TopDown::TopDown(const Model& model, const Task& detector, const SessionOptions& options)
    : stage_(model, options),
      decoder_(stage_.task(), selection_in_region(stage_.task()), options.isa),
      to_rgb_(rgb_converter(options.isa)) {
  const Task& task = stage_.task();
  frames::expect(detector.boxes != nullptr, "the detector's task has no boxes; are the two models swapped?");
  frames::expect(
      !task.boxes && (task.keypoints || (task.mask && task.mask->decoder != MaskDecoder::Labels)),
      "a detector serves a model for one person, and this model's task finds its instances itself");
  const frames::PictureInput input(model.inputs()[task.input], frame_options_of(task));
  frames::expect(input.width != kDynamic && input.height != kDynamic,
                 "a model that runs on regions needs a size; give its task one");
  width_ = static_cast<int>(input.width);
  height_ = static_cast<int>(input.height);
  for (int i = 0; detector.region && i < std::ssize(detector.keypoint_names); ++i) {
    if (detector.keypoint_names[i] == detector.region->centre) centre_ = i;
    if (detector.keypoint_names[i] == detector.region->top) top_ = i;
  }
  if (centre_ < 0 || top_ < 0) centre_ = top_ = -1;
}

std::optional<Affine> TopDown::region_of(const Instance& detected) const {
  const Box& box = detected.box;
  double x = (double{box.x0} + box.x1) / 2, y = (double{box.y0} + box.y1) / 2;
  double across = double{box.x1} - box.x0, along = double{box.y1} - box.y0;
  double up_x = 0, up_y = -1;
  if (centre_ >= 0) {
    x = detected.keypoints[centre_].x;
    y = detected.keypoints[centre_].y;
    up_x = detected.keypoints[top_].x - x;
    up_y = detected.keypoints[top_].y - y;
    const double radius = std::sqrt(up_x * up_x + up_y * up_y);
    up_x /= radius;
    up_y /= radius;
    across = along = 2 * radius;
  }
  const RegionRule* rule = stage_.task().region.get();
  const double step = std::max(across / width_, along / height_) * (rule ? rule->scale : 1);
  if (!(step > 0) || !std::isfinite(step + x + y)) return std::nullopt;
  Affine to_frame{-up_y * step, -up_x * step, 0, up_x * step, -up_y * step, 0};
  to_frame.x0 = x - to_frame.x_at(width_ / 2.0, height_ / 2.0);
  to_frame.y0 = y - to_frame.y_at(width_ / 2.0, height_ / 2.0);
  return to_frame;
}

/// The detector has checked the frame.
PixelGrid TopDown::grid_of(const Frame& frame) {
  using enum PixelFormat;
  const PixelFormat format = frame.format;
  PixelGrid grid{frame.pixels.data(),
                 frame.width,
                 frame.height,
                 static_cast<int64_t>(frame.stride),
                 3,
                 3,
                 {0, 1, 2},
                 frame_options_of(stage_.task()).padding};
  if (format == kBgr || format == kBgra) grid.offsets = {2, 1, 0};
  if (format == kRgba || format == kBgra) grid.pixel_bytes = 4;
  if (format == kGrey || format == kNv12 || format == kNv21) {
    grid.data = static_cast<const uint8_t*>(unwrap(to_rgb_.prepare(frame)).tensor.data);
    grid.stride = 0;
  }
  if (grid.stride == 0) grid.stride = grid.width * grid.pixel_bytes;
  return grid;
}

InstanceList& TopDown::run(const Frame& frame, std::span<const Instance> detected, int max_instances) {
  const Task& task = stage_.task();
  const PixelGrid source = grid_of(frame);
  const size_t bytes = size_t{3} * width_ * height_;
  const bool is_first = stage_.mapping().frame_width == 0;
  uint8_t* const pixels = pixels_.take<uint8_t>(static_cast<int64_t>(bytes));
  const auto run_on_pixels = [&] {
    stage_.reset();  // The regions are no sequence.
    const std::span<const TensorView> outputs =
        stage_.run({PixelFormat::kRgb, width_, height_, {pixels, bytes}});
    return decoder_.decode(stage_.mapping(), outputs).all();
  };
  // The model is planned on the first frame, even if nobody is in that.
  if (is_first) {
    std::fill_n(pixels, bytes, 0);
    run_on_pixels();
  }
  found_.start_frame(task, max_instances, frame.width, frame.height);
  for (const Instance& person : detected) {
    const std::optional<Affine> to_frame = region_of(person);
    if (!to_frame) continue;
    warp(source, *to_frame, width_, height_, pixels);
    const size_t before = found_.all().size();
    for (const Instance& found : run_on_pixels()) add_in_frame(found, person, *to_frame, frame);
    // The regions of two faces may lead the model to one body.
    constexpr float kSameBody = 0.8F;
    if (centre_ >= 0 && found_.all().size() > before && found_.repeats_last(kSameBody)) found_.drop_last();
  }
  return found_;
}

void TopDown::add_in_frame(const Instance& found, const Instance& detected, const Affine& to_frame,
                           const Frame& frame) {
  const Task& task = stage_.task();
  const auto in_frame = [&](const Keypoint& point) {
    return Keypoint{narrowed(to_frame.x_at(point.x, point.y)), narrowed(to_frame.y_at(point.x, point.y)),
                    point.score};
  };
  Instance& instance = found_.add(found.keypoints.size());
  instance.score = task.score ? found.score : detected.score;
  instance.class_id = detected.class_id;
  instance.label = detected.label;
  std::ranges::transform(found.keypoints, found_.keypoints_of(instance).begin(), in_frame);
  // A detector that turns regions has a box around the face alone.
  const bool needs_own_box = centre_ >= 0;
  instance.box = needs_own_box && task.keypoints
                     ? box_around(instance.keypoints, task.keypoints->min_score, frame.width, frame.height)
                     : detected.box;
  if (found.mask.empty()) return;

  const Rect& own = found.mask_region;
  const auto [left, top, right, bottom] = box_of({own.x - 1, own.y - 1, own.width + 2, own.height + 2});
  const Keypoint corners[] = {in_frame({left, top}), in_frame({right, top}), in_frame({left, bottom}),
                              in_frame({right, bottom})};
  const Box around = box_around(corners, 0, frame.width, frame.height);
  Rect region{static_cast<int>(around.x0), static_cast<int>(around.y0)};
  region.width = static_cast<int>(std::ceil(around.x1)) - region.x;
  region.height = static_cast<int>(std::ceil(around.y1)) - region.y;
  // The inverse of a turn and a scale is its transpose over the scale's square.
  const double square = to_frame.xx * to_frame.xx + to_frame.yx * to_frame.yx;
  Affine to_mask{to_frame.xx / square, to_frame.yx / square, 0,
                 to_frame.xy / square, to_frame.yy / square, 0};
  to_mask.x0 = to_mask.x_at(region.x - to_frame.x0, region.y - to_frame.y0) - own.x;
  to_mask.y0 = to_mask.y_at(region.x - to_frame.x0, region.y - to_frame.y0) - own.y;
  uint8_t* const levels = found_.add_mask(region);
  warp({found.mask.data(), own.width, own.height, own.width, 1, 1}, to_mask, region.width, region.height,
       levels);

  find_bounds(levels, region.width, region.height, bounds_);
  const Rect inside = bounds_from(bounds_, kInsideLevel);
  if (inside.width == 0) return found_.drop_last();
  if (needs_own_box)
    instance.box = box_of({region.x + inside.x, region.y + inside.y, inside.width, inside.height});
}

}  // namespace samebit::tasks
