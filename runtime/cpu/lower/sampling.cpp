// The primitives that read an image at places which the model computes: GridSample, RoiAlign and DeformConv.

#include "runtime/primitives/sampling.hpp"

#include "runtime/cpu/lower/general_conv.hpp"

namespace samebit::cpu {
namespace {

using kernels::Mix;
using Taps = rules::Taps<float>;
static_assert(rules::kOutside == Mix::kZeros);

/// The samples that one call of the kernel takes.
constexpr int64_t kSamples = 32;
constexpr int kMostTaps = 4;  // Along one axis.

/// Gathers samples, and then interpolates each along its rows, and between those.
class Sampler {
 public:
  static size_t scratch_bytes(int64_t channels) { return kSamples * kMostTaps * channels * sizeof(float); }

  /// The samples go `stride` apart.
  Sampler(const kernels::Kernels& kernels, const float* image, int64_t channels, float* output,
          int64_t stride, const Work& work)
      : mix_(kernels.mix),
        image_(image),
        channels_(channels),
        output_(output),
        stride_(stride),
        rows_(reinterpret_cast<float*>(work.scratch)) {}

  /// All have the same numbers of taps.
  [[gnu::always_inline]] void add(const Taps& y, const Taps& x) {
    const int taps = taps_ = y.count;
    for (int i = 0; i < taps; ++i) {
      const int64_t row = count_ * taps + i;
      const bool is_outside = y.offset[i] == Mix::kZeros;
      between_[row] = is_outside ? Mix::kZeros : row * channels_;
      between_weights_[row] = y.weight[i];
      __builtin_prefetch(image_ + std::max<int64_t>(y.offset[i] + x.offset[0], 0));
      for (int j = 0; j < taps; ++j) {
        along_[row * taps + j] =
            is_outside || x.offset[j] == Mix::kZeros ? Mix::kZeros : y.offset[i] + x.offset[j];
        along_weights_[row * taps + j] = x.weight[j];
      }
    }
    if (++count_ == kSamples) flush();
  }

  void flush() {
    if (taps_ == 1) {
      mix_({Mix::Kind::kFused, 1, along_}, output_, stride_, image_, count_, channels_);
    } else {
      mix_({Mix::Kind::kFused, taps_, along_, along_weights_}, rows_, channels_, image_, count_ * taps_,
           channels_);
      mix_({Mix::Kind::kFused, taps_, between_, between_weights_}, output_, stride_, rows_, count_,
           channels_);
    }
    output_ += std::exchange(count_, 0) * stride_;
  }

 private:
  decltype(kernels::Kernels::mix) mix_;
  const float* image_;
  int64_t channels_;
  float* output_;
  int64_t stride_;
  float* rows_;
  int64_t count_ = 0;
  int taps_ = 1;
  int64_t along_[kSamples * kMostTaps * kMostTaps], between_[kSamples * kMostTaps];
  float along_weights_[kSamples * kMostTaps * kMostTaps], between_weights_[kSamples * kMostTaps];
};

bool samples_floats(const Lowering& lowering, size_t places) {
  return lowering.results()[0].shape.rank() == 4 && lowering.results()[0].type == DataType::kFloat32 &&
         lowering.input_fact(places).type == DataType::kFloat32;
}

View dense_input(Lowering& lowering, size_t index) {
  return lowering.row_major_view(lowering.view(lowering.input(index)));
}

/// One axis of a deformable convolution's sample, with zeros all around the image.
Taps bilinear_taps(float at, int64_t extent, int64_t stride) {
  const float low = std::floor(at);
  const auto first = static_cast<int64_t>(low);
  return {2,
          {first < 0 ? Mix::kZeros : first * stride, first + 1 < extent ? (first + 1) * stride : Mix::kZeros},
          {1 - (at - low), at - low}};
}

/// The samples of one row of a deformable convolution's outputs, for one group of offsets, as
/// [x][tap][channel].
struct PatchSampler {
  Window window;
  View input;
  int64_t groups;
  bool has_mask;

  void operator()(const kernels::Kernels& kernels, const Work& work, int64_t n, int64_t y,
                  int64_t group) const {
    const int64_t taps = window.kernel.count(), width = window.output[1], plane = window.output.count();
    const int64_t stride = input.shape[1], channels = stride / groups;
    const int64_t first = (n * groups + group) * taps * plane + y * width;
    const float* offsets = work.images[2].row(0) + 2 * first - y * width;
    float* output = work.images[0].row(0) + (n * plane + y * width) * taps * stride + group * channels;
    for (int64_t tap = 0; tap < taps; ++tap, offsets += 2 * plane, output += stride) {
      const auto place = [&](int axis, int64_t position, int64_t along) {
        return static_cast<float>(position * window.stride[axis] - window.pad_begin[axis] +
                                  along * window.dilation[axis]);
      };
      Sampler sampler(kernels, work.images[1].row(0) + n * input.strides[0] + group * channels, channels,
                      output, taps * stride, work);
      for (int64_t x = 0; x < width; ++x) {
        const float row = place(0, y, tap / window.kernel[1]) + offsets[x];
        const float column = place(1, x, tap % window.kernel[1]) + offsets[plane + x];
        const bool is_near = row > -1 && row < static_cast<float>(window.input[0]) && column > -1 &&
                             column < static_cast<float>(window.input[1]);
        const Taps nowhere{2, {Mix::kZeros, Mix::kZeros}};
        sampler.add(is_near ? bilinear_taps(row, window.input[0], input.strides[2]) : nowhere,
                    is_near ? bilinear_taps(column, window.input[1], input.strides[3]) : nowhere);
      }
      sampler.flush();
      constexpr int64_t kItself = 0;
      for (int64_t x = 0; has_mask && x < width; ++x) {
        float* sample = output + x * taps * stride;
        kernels.mix({Mix::Kind::kFused, 1, &kItself, work.images[3].row(0) + first + tap * plane + x}, sample,
                    0, sample, 1, channels);
      }
    }
  }
};

/// One bin of a region. Each sample is a sum of its corners, and they are then summed in order.
void align_bin(const kernels::Kernels& kernels, const rules::RegionAxis<float>& rows,
               const rules::RegionAxis<float>& columns, int64_t y, int64_t x, const View& input,
               const float* image, float* output, float* scratch) {
  const int64_t channels = input.shape[1], samples = rows.samples() * columns.samples();
  int64_t offsets[kSamples * 4];
  float weights[kSamples * 4];
  if (samples == 0) std::fill_n(output, channels, 0.0F);
  // The scratch starts with the sum so far.
  for (int64_t first = 0; first < samples; first += kSamples) {
    const int64_t count = std::min(kSamples, samples - first);
    for (int64_t i = 0; i < count; ++i) {
      const Taps row = rows.taps(y, (first + i) / columns.samples());
      const Taps column = columns.taps(x, (first + i) % columns.samples());
      for (int corner = 0; corner < 4; ++corner) {
        const int64_t offset =
            row.offset[corner / 2] * input.strides[2] + column.offset[corner % 2] * input.strides[3];
        offsets[i * 4 + corner] = row.count == 0 || column.count == 0 ? Mix::kZeros : offset;
        weights[i * 4 + corner] = row.weight[corner / 2] * column.weight[corner % 2];
      }
    }
    kernels.mix({Mix::Kind::kProducts, 4, offsets, weights}, scratch + channels, channels, image, count,
                channels);
    for (int64_t i = 0; i <= count; ++i) offsets[i] = i * channels;
    const bool is_last = first + count == samples;
    const int64_t skipped = first == 0 ? 1 : 0;
    const auto divisor = static_cast<float>(samples);
    kernels.mix(
        {Mix::Kind::kFused, count + 1 - skipped, offsets + skipped, nullptr, is_last ? &divisor : nullptr},
        is_last ? output : scratch, 0, scratch, 1, channels);
  }
}

/// Channels-last, with no stride that could be taken for Mix::kZeros.
View sampled_image(Lowering& lowering) {
  const View view = lowering.view(lowering.input(0));
  const bool fits = view.is_contiguous(1) && view.strides[2] >= 0 && view.strides[3] >= 0;
  return fits ? view : lowering.copied(view, innermost(4, 1));
}

}  // namespace

View lower(Lowering& lowering, const op::GridSample& grid) {
  if (!samples_floats(lowering, 1)) return {};
  const Shape shape = lowering.results()[0].shape;
  const View input = sampled_image(lowering), points = dense_input(lowering, 1);
  const View views[] = {lowering.temporary(input.type, shape, innermost(4, 1)), input, points};
  const int64_t channels = shape[1], plane = shape[2] * shape[3];
  Step step = free_step("sample", views, shape[0] * plane);
  step.min_rows = kSamples;
  step.cycles = 40 * static_cast<double>(step.rows()) + 8 * lowering.sweep_cycles(shape.count());
  step.scratch_bytes = Sampler::scratch_bytes(channels);
  step.run = [=, &kernels = lowering.kernels()](const Work& work) {
    for (int64_t at = work.rows.begin; at < work.rows.end;) {
      const int64_t n = at / plane, end = std::min(work.rows.end, (n + 1) * plane);
      Sampler sampler(kernels, work.images[1].row(0) + n * input.strides[0], channels,
                      work.images[0].row(0) + at * channels, channels, work);
      const float* point = work.images[2].row(0) + 2 * at;
      if (grid.interpolation == op::Interpolation::Linear) {
        for (; at < end; ++at, point += 2) {
          sampler.add(rules::grid_taps<float, true>(grid, point[1], input.shape[2], input.strides[2]),
                      rules::grid_taps<float, true>(grid, point[0], input.shape[3], input.strides[3]));
        }
      }
      for (; at < end; ++at, point += 2) {
        sampler.add(rules::grid_taps(grid, point[1], input.shape[2], input.strides[2]),
                    rules::grid_taps(grid, point[0], input.shape[3], input.strides[3]));
      }
      sampler.flush();
    }
  };
  lowering.add(std::move(step));
  return views[0];
}

View lower(Lowering& lowering, const op::RoiAlign& align) {
  if (!samples_floats(lowering, 1) || align.max) return {};
  const Shape shape = lowering.results()[0].shape;
  const View input = sampled_image(lowering), boxes = dense_input(lowering, 1),
             images = dense_input(lowering, 2);
  const View views[] = {lowering.temporary(input.type, shape, innermost(4, 1)), input, boxes, images};
  Step step = free_step("sample", views, shape[0]);
  step.cycles = 32 * lowering.sweep_cycles(shape.count());
  step.scratch_bytes = Sampler::scratch_bytes(shape[1]);
  step.run = [=, &kernels = lowering.kernels()](const Work& work) {
    for (int64_t region = work.rows.begin; region < work.rows.end; ++region) {
      const int64_t n =
          rules::image_of_region({images.type, {}, work.images[3].data}, region, input.shape[0]);
      const float* box = work.images[2].row(0) + 4 * region;
      const rules::RegionAxis<float> rows(align, box[1], box[3], shape[2], input.shape[2]);
      const rules::RegionAxis<float> columns(align, box[0], box[2], shape[3], input.shape[3]);
      for (int64_t bin = 0, bins = shape[2] * shape[3]; bin < bins; ++bin) {
        align_bin(kernels, rows, columns, bin / shape[3], bin % shape[3], input,
                  work.images[1].row(0) + n * input.strides[0],
                  work.images[0].row(0) + (region * bins + bin) * shape[1],
                  reinterpret_cast<float*>(work.scratch));
      }
    }
  };
  lowering.add(std::move(step));
  return views[0];
}

/// The samples are laid side by side, and then convolved with a filter that is one row of all the taps.
View lower(Lowering& lowering, const op::DeformConv& conv) {
  const Window window = window_of(conv, lowering.input_fact(0).shape, lowering.input_fact(1).shape);
  const int64_t taps = window.kernel.count(), height = window.output[0], width = window.output[1];
  const GeneralConv general{
      {{height, width * taps}, window.output, {1, taps}, {1, taps}, {1, 1}, {0, 0}, {0, 0}},
      conv.groups,
      false,
      3};
  if (!fits_general_conv(lowering, general)) return {};

  const View input = sampled_image(lowering);
  const PatchSampler sample{window, input, conv.offset_groups, lowering.input(4) != kAbsent};
  const View patches =
      lowering.temporary(input.type, {input.shape[0], input.shape[1], height, width * taps}, innermost(4, 1));
  const View views[] = {patches, input, dense_input(lowering, 2),
                        dense_input(lowering, sample.has_mask ? 4 : 2)};
  Step step = free_step("sample", views, input.shape[0] * height);
  step.cycles = 12 * lowering.sweep_cycles(patches.shape.count());
  step.scratch_bytes = Sampler::scratch_bytes(input.shape[1]);
  step.run = [sample, height, &kernels = lowering.kernels()](const Work& work) {
    for (int64_t row = work.rows.begin; row < work.rows.end; ++row) {
      for (int64_t group = 0; group < sample.groups; ++group)
        sample(kernels, work, row / height, row % height, group);
    }
  };
  lowering.add(std::move(step));
  return lower_general_conv(lowering, general, patches);
}

}  // namespace samebit::cpu
