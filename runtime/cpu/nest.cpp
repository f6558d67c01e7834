#include "runtime/cpu/nest.hpp"

#include <algorithm>
#include <array>

namespace samebit::cpu {
namespace {

struct Loop {
  int64_t extent = 1;
  std::array<int64_t, Step::kMaxPorts> strides{};
};

Loop loop_over(std::span<const View> views, int64_t axis) {
  Loop loop{views[0].shape[axis]};
  for (size_t i = 0; i < views.size(); ++i) loop.strides[i] = views[i].strides[axis];
  return loop;
}

bool continues(const Loop& outer, const Loop& inner) {
  return std::equal(outer.strides.begin(), outer.strides.end(), inner.strides.begin(),
                    [&](int64_t a, int64_t b) { return a == b * inner.extent; });
}

/// The strides of loops of one turn are free: these let the kernels see contiguous channels and long lines.
Port tidied(Port port) {
  if (port.channels == 1) port.channel_stride = 1;
  if (port.width == 1) port.pixel_stride = port.row_stride;
  return port;
}

Port port_of(const View& view) {
  Port port{view.storage, static_cast<int64_t>(size_of(view.type)), view.offset};
  port.format = format_for(view.type);
  return port;
}

}  // namespace

Step nest_step(const char* kernel, std::span<const View> views, const NestOptions& options) {
  std::vector<Loop> batch;
  for (int axis = 0; axis < options.batch_axes; ++axis) batch.push_back(loop_over(views, axis));
  Order axes;
  for (const int64_t axis : views[options.guide].order()) {
    if (axis >= options.batch_axes && axis != options.channel_axis && views[0].shape[axis] > 1)
      axes.push_back(axis);
  }
  const bool own_channels = options.channel_axis >= 0;
  const bool has_images = views[0].rank() >= 3 && axes.rank() >= (own_channels ? 2 : 3) && axes[0] == 0;
  if (has_images) batch.push_back(loop_over(views, 0));

  std::vector<Loop> loops;
  for (const int64_t axis : axes.part(has_images ? 1 : 0, axes.rank())) {
    Loop loop = loop_over(views, axis);
    if (loops.size() > 1 && continues(loops.back(), loop)) {
      loop.extent *= loops.back().extent;
      loops.pop_back();
    }
    loops.push_back(loop);
  }
  const auto take = [&] {
    const Loop loop = loops.empty() ? Loop{} : loops.back();
    if (!loops.empty()) loops.pop_back();
    return loop;
  };
  const Loop channels = own_channels ? loop_over(views, options.channel_axis) : take();
  // A view that is contiguous along another loop than the channels wants that one as the pixels.
  for (size_t i = 0; i < views.size(); ++i) {
    const auto inner =
        std::find_if(loops.begin(), loops.end(), [&](const Loop& loop) { return loop.strides[i] == 1; });
    if (channels.strides[i] > 1 && inner != loops.end()) std::rotate(inner, inner + 1, loops.end());
  }
  const Loop width = loops.size() > 1 ? take() : Loop{};
  const Loop rows = take();
  batch.insert(batch.end(), loops.begin(), loops.end());

  Step step{kernel};
  for (const Loop& loop : batch) step.batch.push_back(loop.extent);
  for (size_t i = 0; i < views.size(); ++i) {
    Port port = port_of(views[i]);
    for (const Loop& loop : batch) port.batch_strides.push_back(loop.strides[i]);
    port.rows = rows.extent;
    port.width = width.extent;
    port.channels = own_channels ? views[i].shape[options.channel_axis] : channels.extent;
    port.row_stride = rows.strides[i];
    port.pixel_stride = width.strides[i];
    port.channel_stride = channels.strides[i];
    step.ports.push_back(tidied(port));
  }
  return step;
}

Step image_step(const char* kernel, std::span<const View> views) {
  Step step{kernel};
  step.batch = {views[0].shape[0]};
  for (const View& view : views) {
    Port port = port_of(view);
    port.batch_strides = {view.strides[0]};
    port.channels = view.shape[1];
    port.rows = view.shape[2];
    port.width = view.shape[3];
    port.channel_stride = view.strides[1];
    port.row_stride = view.strides[2];
    port.pixel_stride = view.strides[3];
    step.ports.push_back(tidied(port));
  }
  return step;
}

Step free_step(const char* kernel, std::span<const View> views, int64_t rows) {
  Step step{kernel};
  step.by_rows = false;
  for (const View& view : views)
    step.ports.push_back({view.storage, static_cast<int64_t>(size_of(view.type)), view.offset});
  step.ports[0].rows = rows;
  return step;
}

void require_pixels(Step& step, int64_t pixels) { step.min_rows = divide_up(pixels, step.ports[0].width); }

}  // namespace samebit::cpu
