// The primitives that copy elements from place to place.

#include <algorithm>
#include <cstring>

#include "runtime/cpu/lowering.hpp"
#include "runtime/primitives/canonical_nan.hpp"
#include "runtime/primitives/int8.hpp"

namespace samebit::cpu {
namespace {

/// For the element sizes that no kernel has.
template <class T>
void copy_pixels(const kernels::Line& output, const kernels::Line& input, int64_t pixels, int64_t channels) {
  const int64_t to_step = output.channel_stride, from_step = input.channel_stride;
  for (int64_t p = 0; p < pixels; ++p) {
    T* to = static_cast<T*>(output.data) + p * output.pixel_stride;
    const T* from = static_cast<const T*>(input.data) + p * input.pixel_stride;
    if (to_step == 1 && from_step == 1 && channels > 4) {
      std::memcpy(to, from, channels * sizeof(T));
      continue;
    }
    for (int64_t c = 0; c < channels; ++c, to += to_step, from += from_step)
      __builtin_memcpy(to, from, sizeof(T));
  }
}

/// The view's outermost and innermost axes among those longer than 1.
std::pair<int64_t, int64_t> outer_and_inner(const View& view) {
  Order axes;
  for (const int64_t axis : view.order()) {
    if (view.shape[axis] > 1) axes.push_back(axis);
  }
  if (axes.rank() == 0) return {-1, -1};
  return {axes[axes.rank() > 2 && axes[0] == 0 ? 1 : 0], axes[axes.rank() - 1]};
}

}  // namespace

void copy_elements(const kernels::Kernels& kernels, DataType type, kernels::Line to, kernels::Line from,
                   int64_t pixels, int64_t channels) {
  const size_t size = size_of(type);
  to.format = from.format = size == 1 ? Format::kUint8 : Format::kFloat;
  const auto copy = size == 2 ? copy_pixels<uint16_t> : size == 8 ? copy_pixels<uint64_t> : kernels.convert;
  copy(to, from, pixels, channels);
}

Step copy_step(const kernels::Kernels& kernels, const View& to, const View& from) {
  // To transpose, the loops must leave both views' innermost axes to the kernel.
  const int guide = outer_and_inner(to).first == outer_and_inner(from).second ? 1 : 0;
  const View views[] = {to, from};
  Step step = nest_step("copy", views, {.guide = guide});
  const int64_t width = step.ports[0].width;
  const int64_t channels = step.ports[0].channels;
  const bool transposes = step.ports[0].channel_stride != 1 || step.ports[1].channel_stride > 1;
  if (transposes) require_pixels(step, kernels::kMaxLanes);
  step.cycles = static_cast<double>(to.shape.count()) / kernels.lanes * (transposes ? 3 : 1);

  const bool converts = size_of(to.type) == sizeof(float) || is_byte(to.type);
  for (Port& port : step.ports) port.access = Access::kConverts;
  step.run = [=, &kernels, type = to.type](const Work& work) {
    for_each_line(work, 2, width, [&](int64_t y, int64_t pixels) {
      if (converts) return kernels.convert(work.images[0].line(y), work.images[1].line(y), pixels, channels);
      copy_elements(kernels, type, line_of(work.images[0], type, y), line_of(work.images[1], type, y), pixels,
                    channels);
    });
  };
  return step;
}

Step gather_step(const kernels::Kernels& kernels, const View& to, const View& from, int axis,
                 std::vector<int32_t> index) {
  const View views[] = {to, from};
  Step step = nest_step("gather", views, {.channel_axis = axis});
  step.only_selects = true;
  for (Port& port : step.ports)
    port.access = kernels.format == Format::kHalf ? Access::kHalves : Access::kFloats;
  step.cycles = static_cast<double>(to.shape.count());
  step.run = [width = step.ports[0].width, index = std::move(index),
              gather = kernels.gather_channels](const Work& work) {
    for_each_line(work, 2, width, [&](int64_t y, int64_t pixels) {
      gather(work.images[0].line(y), work.images[1].line(y), pixels, std::ssize(index), index.data());
    });
  };
  return step;
}

Step canonicalize_step(const kernels::Kernels& kernels, const View& view) {
  const View views[] = {view, view};
  Step step = nest_step("canonical NaN", views);
  step.only_selects = true;
  step.cycles = static_cast<double>(view.shape.count()) / kernels.lanes;
  // The view is row-major, so its rows are contiguous.
  const int64_t length = step.ports[0].width * step.ports[0].channels;
  step.run = [length, type = view.type, kernel = kernels.canonicalize_nans](const Work& work) {
    void* data = static_cast<std::byte*>(work.images[0].data) + work.rows.begin * length * size_of(type);
    if (type == DataType::kFloat32) return kernel(static_cast<float*>(data), work.rows.size() * length);
    canonicalize_nans({type, {work.rows.size() * length}, data});
  };
  return step;
}

void Lowering::copy_piece(const View& to, const View& from) {
  View source = from;
  // A constant whose elements are all alike is read as one element, which needs no transposition.
  if (const Tensor& tensor = plan_.storages[from.storage].constant) {
    const size_t size = size_of(tensor.type);
    if (std::memcmp(tensor.data, tensor.as<std::byte>() + size, tensor.bytes() - size) == 0)
      source.strides = Shape::filled(source.rank(), 0);
  }
  add(copy_step(kernels_, to, source));
}

View lower(Lowering& lowering, const op::Gather& gather) {
  const Tensor* indices = lowering.constant(lowering.input(1));
  if (gather.indexing != op::Indexing::Slices || !indices || indices->shape.rank() > 1) return {};
  const View input = lowering.view(lowering.input(0));
  const int axis = resolve_axis(gather.axis, input.rank());
  const int64_t extent = input.shape[axis];
  if (extent > INT32_MAX) return {};
  std::vector<int32_t> index;
  for (int64_t i = 0; i < indices->count(); ++i) {
    const int64_t at =
        indices->type == DataType::kInt32 ? indices->as<int32_t>()[i] : indices->as<int64_t>()[i];
    if (at < -extent || at >= extent) return {};  // The reference reports it.
    index.push_back(static_cast<int32_t>(at < 0 ? at + extent : at));
  }

  if (index.size() == 1)
    return input.sliced(axis, index[0], 1).reshaped(lowering.results()[0].shape).value_or(View{});
  if ((size_of(input.type) != sizeof(float) && !is_byte(input.type)) || input.strides[axis] != 1) return {};
  Order order = input.order();
  int64_t* position = std::find(order.begin(), order.end(), axis);
  std::rotate(position, position + 1, order.end());
  const View output = lowering.result(order);
  lowering.add(gather_step(lowering.moving_kernels(), output, input, axis, std::move(index)));
  return output;
}

}  // namespace samebit::cpu
