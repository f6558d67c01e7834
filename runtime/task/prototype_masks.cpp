#include "runtime/task/prototype_masks.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "runtime/base/failure.hpp"

namespace samebit::tasks {
namespace {

using frames::Axis;
using frames::Range;

/// The cells among `all` that some pixels are interpolated from. There is at least one.
Range cells_near(const frames::Line& to_pixels, int64_t begin, int64_t length, Range all) {
  const auto cell_at = [&](int64_t pixel, double margin) {
    const double cell = to_pixels.inverse().at(static_cast<double>(pixel)) + margin;
    return static_cast<int64_t>(
        std::clamp(cell, static_cast<double>(all.begin), static_cast<double>(all.end - 1)));
  };
  return {cell_at(begin, -1), cell_at(begin + length, 1) + 1};
}

/// The same mapping for a frame that is only this part of the other.
Mapping cut_to(Mapping mapping, const Rect& part) {
  mapping.frame_width = part.width;
  mapping.frame_height = part.height;
  mapping.region.x -= part.x;
  mapping.region.y -= part.y;
  return mapping;
}

}  // namespace

PrototypeMasks::PrototypeMasks(Isa isa)
    : to_grid_(unwrap(Decoder::create(isa))), to_frame_(unwrap(Decoder::create(isa))) {}

void PrototypeMasks::start_frame(const Mapping& mapping, const frames::Stack& prototypes,
                                 Alignment alignment) {
  prototypes_ = &prototypes;
  alignment_ = alignment;
  const auto [x, y, width, height] = mapping.placed;
  const int all_bits = x | y | width | height | mapping.input_width | mapping.input_height;
  for (step_ = 1; (all_bits & step_) == 0 && mapping.input_width / (2 * step_) >= prototypes.columns;)
    step_ *= 2;
  const Mapping before = std::exchange(on_grid_, mapping);
  on_grid_.input_width /= step_;
  on_grid_.input_height /= step_;
  on_grid_.placed = {x / step_, y / step_, width / step_, height / step_};

  const int64_t count = prototypes.rows * prototypes.columns;
  std::fill_n(logits_.take<float>(count), count, 0.0F);
  weights_.take<float>(prototypes.channels);
  // After a mask of the whole frame, the decoders have memory for that of any box.
  if (before.frame_width != mapping.frame_width || before.frame_height != mapping.frame_height)
    interpolate({0, 0, on_grid_.input_width, on_grid_.input_height},
                {0, 0, mapping.frame_width, mapping.frame_height});
}

std::span<const uint8_t> PrototypeMasks::interpolate(const Rect& cells, const Rect& pixels) {
  const int64_t coarse[] = {prototypes_->rows, prototypes_->columns}, fine[] = {cells.height, cells.width};
  const int width = on_grid_.input_width, height = on_grid_.input_height;
  const Mapping grid{width,
                     height,
                     width * step_,
                     height * step_,
                     {0, 0, width, height},
                     {0, 0, width * step_, height * step_}};
  const Maps sums{{DataType::kFloat32, coarse, logits_.take<float>(0)}, Layout::kChannelsFirst, alignment_};
  const float* values = unwrap(to_grid_.values(cut_to(grid, cells), sums)).data();

  Mapping frame = cut_to(on_grid_, pixels);
  frame.input_width = cells.width;
  frame.input_height = cells.height;
  frame.placed.x -= cells.x;
  frame.placed.y -= cells.y;
  return unwrap(to_frame_.mask(frame, {{DataType::kFloat32, fine, values}}, 0, 0.0F));
}

bool PrototypeMasks::add(InstanceList& found, const Table& rows, int32_t row) {
  const Box& box = found.all().back().box;
  if (!(box.x1 > box.x0 && box.y1 > box.y0)) return false;
  const auto whole = [](float side) { return static_cast<int>(std::ceil(side)); };
  const Rect pixels{whole(box.x0), whole(box.y0), whole(box.x1) - whole(box.x0),
                    whole(box.y1) - whole(box.y0)};
  if (pixels.width == 0 || pixels.height == 0) return false;
  const Axis x = Axis::across(on_grid_), y = Axis::down(on_grid_);
  const Range across = cells_near(x.to_frame, pixels.x, pixels.width, x.in_input);
  const Range down = cells_near(y.to_frame, pixels.y, pixels.height, y.in_input);

  const frames::Stack& stack = *prototypes_;
  float* const weights = weights_.take<float>(stack.channels);
  for (int64_t i = 0; i < stack.channels; ++i) weights[i] = rows.at(row, rows.columns - stack.channels + i);
  combine_channels(
      stack, weights, cells_near(stack.y_to_input, down.begin * step_, down.size() * step_, {0, stack.rows}),
      cells_near(stack.x_to_input, across.begin * step_, across.size() * step_, {0, stack.columns}),
      logits_.take<float>(0));
  const std::span<const uint8_t> levels =
      interpolate({static_cast<int>(across.begin), static_cast<int>(down.begin),
                   static_cast<int>(across.size()), static_cast<int>(down.size())},
                  pixels);
  std::memcpy(found.add_mask(pixels), levels.data(), levels.size());
  return std::memchr(levels.data(), 255, levels.size()) != nullptr;
}

}  // namespace samebit::tasks
