#include <cstring>
#include <numeric>

#include "runtime/cpu/lower/mix_along.hpp"
#include "runtime/cpu/lower/window.hpp"

namespace samebit::cpu {
namespace {

/// Whether the kernel can do the axis, and a later output never needs an earlier input.
bool fits_kernel(const ResizeTaps& taps) {
  if (taps.identity) return true;
  for (size_t i = taps.taps; i < taps.index.size(); ++i) {
    if (taps.index[i] < taps.index[i - taps.taps]) return false;
  }
  return true;
}

/// An axis that is left alone is a nearest one to the kernel.
ResizeTaps spelled_out(ResizeTaps taps, int64_t extent, bool linear) {
  if (taps.identity) {
    taps = {.index = std::vector<int64_t>(extent)};
    std::iota(taps.index.begin(), taps.index.end(), 0);
  }
  if (!linear) taps.weight.clear();
  return taps;
}

kernels::ResizeAxis kernel_axis(const ResizeTaps& taps) {
  return {std::ssize(taps.index) / taps.taps, taps.index.data(),
          taps.weight.empty() ? nullptr : taps.weight.data()};
}

void repeat_bytes(const ResizeTaps& y, const ResizeTaps& x, int64_t channels, const Work& work) {
  const Image &output = work.images[0], &input = work.images[1];
  for (int64_t row = work.rows.begin; row < work.rows.end; ++row) {
    std::byte* to = output.address(row);
    const std::byte* from = input.address(y.index[row]);
    for (size_t i = 0; i < x.index.size(); ++i, to += output.pixel_stride)
      std::memcpy(to, from + x.index[i] * input.pixel_stride, channels);
  }
}

/// Linear resizing along x with whole vectors, for pixels that fill only a part of one.
struct ThinTaps {
  std::vector<kernels::LaneTaps> taps;
  std::vector<int64_t> offsets;
};

/// Empty unless each tap of each vector of outputs lies within one vector of the input.
ThinTaps thin_taps(const ResizeTaps& x, const Port& input, int64_t lanes) {
  const int64_t channels = input.channels;
  const int64_t floats = std::ssize(x.index) / 2 * channels;
  if (channels * 2 > lanes || input.pixel_stride != channels || input.width * channels < lanes) return {};
  ThinTaps thin;
  for (int64_t first = 0; first < floats; first += lanes) {
    for (const int tap : {0, 1}) {
      const int64_t offset =
          std::min(x.index[first / channels * 2 + tap] * channels, input.width * channels - lanes);
      kernels::LaneTaps& taps = thin.taps.emplace_back();
      thin.offsets.push_back(offset);
      for (int64_t i = first; i < std::min(first + lanes, floats); ++i) {
        const int64_t lane = x.index[i / channels * 2 + tap] * channels + i % channels - offset;
        if (lane >= lanes) return {};
        taps.lane[i - first] = static_cast<int32_t>(lane);
        taps.weight[i - first] = x.weight[i / channels * 2 + tap];
      }
    }
  }
  return thin;
}

}  // namespace

View lower(Lowering& lowering, const op::Resize& resize) {
  const Fact& fact = lowering.results()[0];
  const bool linear = resize.interpolation == op::Interpolation::Linear && !resize.antialias;
  const bool nearest = resize.interpolation == op::Interpolation::Nearest;
  // The region of a crop need not be known until the model runs.
  if (resize.coordinates == op::Coordinates::TfCropAndResize) return {};
  if (is_byte_image(fact) ? !nearest : !is_float_image(fact) || !(linear || nearest))
    return lower_general_resize(lowering, resize);
  const std::vector<ResizeTaps> taps = resize_taps(resize, lowering.input_tensors(), fact.shape);
  const int rank = fact.shape.rank();
  // The channels are the second axis, or the last in a graph that is channels-last itself.
  const int channel_axis = taps[1].identity ? 1 : rank - 1;
  if (!taps[0].identity || !taps[channel_axis].identity ||
      !std::all_of(taps.begin(), taps.end(), fits_kernel))
    return lower_general_resize(lowering, resize);

  Order axes{0, channel_axis};
  for (int axis = 1; axis < rank; ++axis) {
    if (axis != channel_axis) axes.push_back(axis);
  }
  const View input = lowering.contiguous(lowering.view(lowering.input(0)), channel_axis);
  const View result = lowering.result(innermost(rank, channel_axis));
  const View views[] = {as_image(result.transposed(axes)), as_image(input.transposed(axes))};
  Step step = image_step("resize", views);
  const Port& output = step.ports[0];
  const auto y = std::make_shared<ResizeTaps>(
      spelled_out(rank == 4 ? taps[axes[2]] : ResizeTaps{true}, output.rows, linear));
  const auto x = std::make_shared<ResizeTaps>(spelled_out(taps[axes[rank - 1]], output.width, linear));

  // Each call starts by resizing two input rows, so give it a few input rows' worth of outputs.
  step.min_rows = std::clamp<int64_t>(2 * output.rows / step.ports[1].rows, 1, 8);
  step.cycles = 3 * lowering.sweep_cycles(fact.shape.count());
  step.scratch_bytes = 2 * (output.width * output.channels + kernels::kMaxLanes) * sizeof(float);
  step.has_halo = true;
  step.only_selects = !linear;
  if (!y->weight.empty()) {
    step.ports[0].access = Access::kAny;
    step.ports[1].access = Access::kConverts;
  }
  step.reach = [y, last = output.rows - 1](Range rows) {
    const auto taps_of = [&](int64_t row) {
      return std::span(y->index).subspan(std::clamp<int64_t>(row, 0, last) * y->taps, y->taps);
    };
    return Range{taps_of(rows.begin).front(), rows.end > 0 ? taps_of(rows.end - 1).back() + 1 : rows.end};
  };
  if (is_byte(fact.type)) {
    for (Port& port : step.ports) port.access = Access::kAny;
    step.run = [x, y, channels = output.channels](const Work& work) { repeat_bytes(*y, *x, channels, work); };
    lowering.add(std::move(step));
    return result;
  }
  const bool both_linear = !x->weight.empty() && !y->weight.empty();
  step.run = [x, y, thin = both_linear ? thin_taps(*x, step.ports[1], lowering.kernels().lanes) : ThinTaps{},
              channels = output.channels, kernel = lowering.kernels().resize](const Work& work) {
    kernel({kernel_axis(*y), kernel_axis(*x), channels, thin.taps.empty() ? nullptr : thin.taps.data(),
            thin.offsets.data()},
           work.images[0], work.images[1], work.rows, reinterpret_cast<float*>(work.scratch));
  };
  lowering.add(std::move(step));
  return result;
}

}  // namespace samebit::cpu
