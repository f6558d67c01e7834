#pragma once

#include <initializer_list>
#include <span>

#include "runtime/cpu/plan.hpp"
#include "runtime/plan/view.hpp"

/// Turns views into the ports of a step.
namespace samebit::cpu {

struct NestOptions {
  /// The loops follow this view's order in memory.
  int guide = 0;
  /// An axis that the kernel takes as its channels, and whose extent may differ between the views. If
  /// negative, the channels are the innermost loop.
  int channel_axis = -1;
  /// The first axes, which go to the batch whatever their strides.
  int batch_axes = 0;
};

/// A step that visits views of one shape in as few loops as their strides allow. The outermost loop stays
/// apart as the rows, so that neighbouring steps can agree on them.
Step nest_step(const char* kernel, std::span<const View> views, const NestOptions& options = {});

/// A step over [N, C, H, W] views, each of its own size.
Step image_step(const char* kernel, std::span<const View> views);

/// A step whose rows are only shares of its work. Its ports give where the views begin, and the first is
/// written.
Step free_step(const char* kernel, std::span<const View> views, int64_t rows);

/// A port's format, until formats.cpp has chosen which floats to store as halves.
inline Format format_for(DataType type) {
  return type == DataType::kInt8 ? Format::kInt8 : type == DataType::kUint8 ? Format::kUint8 : Format::kFloat;
}

/// A row of an image whose elements have any type.
inline kernels::Line line_of(const Image& image, DataType type, int64_t y) {
  return {static_cast<std::byte*>(image.data) +
              image.slot(y) * image.row_stride * static_cast<int64_t>(size_of(type)),
          image.pixel_stride, image.channel_stride};
}

/// Calls body(y, pixels) for each part of the work's rows that is one line of pixels in all `ports`.
template <class Body>
void for_each_line(const Work& work, int ports, int64_t width, Body body) {
  for (int64_t y = work.rows.begin, end = 0; y < work.rows.end; y = end) {
    end = work.rows.end;
    for (int port = 0; port < ports; ++port) end = work.images[port].line_end(y, end, width);
    body(y, (end - y) * width);
  }
}

/// Sets `min_rows` so that a call has at least this many pixels.
void require_pixels(Step& step, int64_t pixels);

}  // namespace samebit::cpu
