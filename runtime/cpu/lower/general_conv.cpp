#include "runtime/cpu/lower/general_conv.hpp"

#include <array>

#include "kernels/pack.hpp"
#include "runtime/cpu/lower/epilogue.hpp"
#include "runtime/primitives/precision.hpp"

namespace samebit::cpu {
namespace {

constexpr int kAxes = 3;  // Depth, height and width.

/// Evenly spaced outputs along one axis that have the same taps. An ordinary convolution has one such run.
struct OutputRun {
  kernels::Axis axis;
  int64_t first_output = 0, output_step = 1;
  int64_t first_tap = 0, tap_step = 1;

  int64_t input_of(int64_t output, int64_t tap) const {
    return output * axis.stride - axis.pad + tap * axis.dilation;
  }
};
using OutputBox = std::array<OutputRun, kAxes>;

std::vector<OutputRun> runs_along(const kernels::Axis& axis, bool is_transposed) {
  if (!is_transposed) return {{axis}};
  std::vector<OutputRun> runs;
  for (int64_t offset = 0; offset < std::min(axis.stride, axis.output); ++offset) {
    const Phase phase(axis, offset);
    runs.push_back({phase.axis, offset, axis.stride, phase.first_tap, phase.tap_step});
  }
  return runs;
}

/// With axes of extent 1 before the spatial ones, until there are three.
View as_volume(const View& view) {
  View volume = view;
  volume.shape = volume.strides = Shape::filled(2 + kAxes, 1);
  for (int axis = 0; axis < view.rank(); ++axis) {
    const int to = axis < 2 ? axis : axis + 2 + kAxes - view.rank();
    volume.shape[to] = view.shape[axis];
    volume.strides[to] = view.strides[axis];
  }
  return volume;
}

/// Puts the filters of one box of outputs into panels, without allocating.
struct FilterPacker {
  kernels::PanelLayout layout;
  std::vector<int64_t> taps;  ///< Their offsets in the weights.
  int64_t depth, channels;    ///< Of one group.
  int64_t group_stride, input_stride, output_stride;

  void operator()(const kernels::Kernels& kernels, float* packed, const float* weights, Range panels) const {
    for (kernels::Panel panel : std::span(layout.panels).subspan(panels.begin, panels.size())) {
      const float* filters = weights + panel.output_channel / channels * group_stride +
                             panel.output_channel % channels * output_stride;
      for (const int64_t tap : taps) {
        kernels::pack_panel(kernels, panel, packed, Format::kFloat,
                            {const_cast<float*>(filters + tap), input_stride, output_stride}, depth);
        panel.offset += depth * round_up(panel.channels, kernels.lanes);
      }
    }
  }
};

class ConvLowerer {
 public:
  ConvLowerer(Lowering& lowering, const GeneralConv& conv, const View& input)
      : lowering_(lowering),
        conv_(conv),
        weights_(lowering.row_major_view(lowering.view(lowering.input(1)))),
        fused_(lowering, 1, lowering.constant(lowering.input(conv.bias))),
        built_(fused_.build()) {
    for (int axis = 0; axis < kAxes; ++axis) {
      const kernels::Axis whole = axis_of(conv.window, axis - kAxes + conv.window.input.rank());
      kernel_.push_back(whole.taps);
      runs_[axis] = runs_along(whole, conv.is_transposed);
    }
    depth_ = input.shape[1] / conv.groups;
    channels_ = lowering.results()[0].shape[1] / conv.groups;
    is_depthwise_ = conv.groups > 1 && depth_ == 1 && channels_ == 1 && !conv.is_transposed &&
                    kernel_[0] == 1 && kernel_[1] <= kernels::Depthwise::kMaxRows;
    input_ = padded(as_volume(input));
    if (const ValueId bias = lowering.input(conv.bias); bias != kAbsent && !lowering.constant(bias))
      bias_ = computed_bias(lowering.row_major_view(lowering.view(bias)));
  }

  View run() {
    const View result = lowering_.result(innermost(lowering_.results()[0].shape.rank(), 1));
    int64_t variant = kFirstVariant;
    for (const OutputRun& z : runs_[0]) {
      for (const OutputRun& y : runs_[1]) {
        for (const OutputRun& x : runs_[2]) add_box({z, y, x}, as_volume(result), variant++);
      }
    }
    return result;
  }

 private:
  static constexpr int64_t kFirstVariant = int64_t{1} << 48;  // Beyond those of the other lowerings.

  /// A dense, channels-last copy with zeros wherever a tap reads. The runs then count from its corner.
  View padded(const View& input) {
    Shape before = Shape::filled(input.rank(), 0), shape = input.shape;
    for (int axis = 0; axis < kAxes; ++axis) {
      int64_t &lead = before[2 + axis], &end = shape[2 + axis];
      for (const OutputRun& run : runs_[axis]) {
        for (const int64_t tap : {int64_t{0}, std::max<int64_t>(run.axis.taps - 1, 0)}) {
          lead = std::max(lead, -run.input_of(0, tap));
          end = std::max(end, run.input_of(run.axis.output - 1, tap) + 1);
        }
      }
      end += lead;
      for (OutputRun& run : runs_[axis]) {
        run.axis.pad -= lead;
        run.axis.input = end;
      }
    }
    const Order order = innermost(input.rank(), 1);
    if (shape == input.shape && input.strides == dense_strides(shape, order)) return input;
    const View whole = lowering_.temporary(input.type, shape, order);
    add_padding(lowering_, whole, input, before, lowering_.constant_view(Tensor::scalar(0.0F)));
    return whole;
  }

  /// In the form that `Epilogue::bias` asks for.
  View computed_bias(const View& given) {
    const int64_t count = given.shape[0], room = count + kernels::kMaxLanes;
    const View views[] = {lowering_.temporary(given.type, {room}, {0}), given};
    Step step = free_step("pack", views, 1);
    step.run = [=](const Work& work) {
      for (int64_t c = 0; c < room; ++c)
        work.images[0].row(0)[c] = c < count ? work.images[1].row(0)[c] + 0.0F : 0;
    };
    lowering_.add(std::move(step));
    return views[0];
  }

  FilterPacker packer_for(const OutputBox& box) const {
    const int64_t all_taps = kernel_.count();
    FilterPacker packer{{},
                        {},
                        depth_,
                        channels_,
                        depth_ * channels_ * all_taps,
                        (conv_.is_transposed ? channels_ : 1) * all_taps,
                        (conv_.is_transposed ? 1 : depth_) * all_taps};
    const Shape taps{box[0].axis.taps, box[1].axis.taps, box[2].axis.taps};
    Shape tap{0, 0, 0};
    for (int64_t i = 0; i < taps.count(); ++i, next_index(tap, taps)) {
      int64_t& offset = packer.taps.emplace_back(0);
      for (int axis = 0; axis < kAxes; ++axis)
        offset = offset * kernel_[axis] + box[axis].first_tap + tap[axis] * box[axis].tap_step;
    }
    // The weights of a depthwise convolution lie as panels of one vector do.
    kernels::Kernels widths = lowering_.kernels();
    if (is_depthwise_) {
      widths.panel_vectors = 1;
      packer.channels = conv_.groups;
    }
    packer.layout = kernels::lay_out_panels(widths, is_depthwise_ ? 1 : conv_.groups, taps.count(), depth_,
                                            packer.channels);
    return packer;
  }

  View packed_weights(const std::shared_ptr<const FilterPacker>& packer, int64_t variant) {
    const kernels::Kernels& kernels = lowering_.kernels();
    const int64_t floats = packer->layout.floats, panels = std::ssize(packer->layout.panels);
    if (const Tensor* known = lowering_.constant(lowering_.input(1))) {
      const auto packed = lowering_.packed(lowering_.input(1), variant, [&] {
        PackedWeights result({}, floats);
        (*packer)(kernels, result.data(), known->as<float>(), {0, panels});
        return result;
      });
      return lowering_.constant_view({DataType::kFloat32, {floats}, packed->data(), packed});
    }
    const View views[] = {lowering_.temporary(DataType::kFloat32, {floats + 1}, {0}), weights_};
    Step step = free_step("pack", views, panels);
    step.cycles = static_cast<double>(floats);
    step.run = [packer, &kernels](const Work& work) {
      (*packer)(kernels, work.images[0].row(0), work.images[1].row(0), work.rows);
    };
    lowering_.add(std::move(step));
    return views[0];
  }

  /// Each plane of the box's outputs is a 2-D convolution over the rows of several planes of the input.
  Step step_over(const OutputBox& box, const View& result, const View& packed) const {
    const auto part_of = [&](View view) {
      for (int axis = 0; axis < kAxes; ++axis)
        view = view.sliced(2 + axis, box[axis].first_output, box[axis].axis.output, box[axis].output_step);
      return view;
    };
    std::vector<View> volumes{part_of(result),
                              input_.sliced(2, box[0].input_of(0, 0), 2, box[0].axis.stride)};
    if (fused_.addend()) volumes.push_back(part_of(as_volume(fused_.addend())));
    Step step{is_depthwise_ ? "depthwise" : conv_.is_transposed ? "transposed conv" : "conv"};
    step.by_rows = false;
    step.batch = {result.shape[0], box[0].axis.output};
    for (const View& view : volumes) {
      step.ports.push_back({view.storage,
                            static_cast<int64_t>(size_of(view.type)),
                            view.offset,
                            {view.strides[0], view.strides[2]},
                            view.shape[3],
                            view.shape[4],
                            view.shape[1],
                            view.strides[3],
                            view.strides[4],
                            1,
                            Access::kAny,
                            format_for(view.type)});
    }
    step.ports[1].access = Access::kFloats;
    for (const View& view : {packed, bias_ ? bias_ : packed})
      step.ports.push_back({view.storage, sizeof(float), view.offset, {0, 0}});
    return step;
  }

  void add_box(const OutputBox& box, const View& result, int64_t variant) {
    const auto packer = std::make_shared<const FilterPacker>(packer_for(box));
    Step step = step_over(box, result, packed_weights(packer, variant));
    const auto& [z, y, x] = box;

    std::vector<int64_t> tap_rows;
    for (int64_t tap = 0; tap < z.axis.taps * y.axis.taps; ++tap)
      tap_rows.push_back(tap / y.axis.taps * z.axis.dilation * y.axis.input +
                         tap % y.axis.taps * y.axis.dilation);
    // Taps that walk backwards reach planes before the first, so the rows are counted from the lowest.
    const int64_t lowest_row =
        std::min<int64_t>(std::max<int64_t>(z.axis.taps - 1, 0) * z.axis.dilation, 0) * y.axis.input;
    for (int64_t& row : tap_rows) row -= lowest_row;
    step.ports[1].offset += lowest_row * step.ports[1].row_stride;
    kernels::Conv conv{y.axis, x.axis, depth_, packer->layout.panels.data(), nullptr, built_.epilogue};
    conv.y.taps = std::ssize(tap_rows);
    if (!is_depthwise_) conv.y.input *= z.axis.input;

    require_pixels(step, 48);
    step.parts = is_depthwise_ ? 1 : std::ssize(packer->layout.panels);
    step.weight_bytes = packer->layout.floats * sizeof(float);
    step.scratch_bytes = conv.scratch_bytes();
    step.cycles = lowering_.sweep_cycles(packer->layout.floats / 2) *
                  static_cast<double>(step.batch.count() * y.axis.output * x.axis.output);
    step.run = [conv, packer, tap_rows, owner = built_.owner, adds = bool(fused_.addend()),
                has_bias = bool(bias_), is_depthwise = is_depthwise_,
                &kernels = lowering_.kernels()](const Work& work) {
      const float* weights = work.images[adds ? 3 : 2].row(0);
      kernels::Conv own = conv;
      own.tap_rows = tap_rows.data();
      if (has_bias) own.epilogue.bias = work.images[adds ? 4 : 3].data;
      if (is_depthwise)
        return kernels.depthwise({own.y, own.x, packer->channels, weights, own.epilogue},
                                 conv_images(work, adds), work.rows);
      kernels.igemm(own, weights, conv_images(work, adds), work.rows, work.parts,
                    reinterpret_cast<kernels::Indirection*>(work.scratch));
    };
    lowering_.add(std::move(step));
  }

  Lowering& lowering_;
  const GeneralConv& conv_;
  View weights_, input_, bias_;  ///< The bias is empty unless it is computed at run time.
  FusedEpilogue fused_;
  FusedEpilogue::Built built_;
  Shape kernel_;
  std::array<std::vector<OutputRun>, kAxes> runs_;
  int64_t depth_, channels_;  ///< The inputs and the outputs of one group.
  bool is_depthwise_;
};

}  // namespace

bool fits_general_conv(const Lowering& lowering, const GeneralConv& conv) {
  const Layer& layer = lowering.layer();
  const Window& window = conv.window;
  if (lowering.results()[0].type != DataType::kFloat32 || computes_in_integers(layer.precision) ||
      half_block(layer) > 0 || window.input.rank() > kAxes || lowering.input_fact(1).shape.count() == 0)
    return false;
  // Each box of outputs is a step, and a padded copy must not dwarf the input.
  constexpr double kMostBoxes = 512, kMostGrowth = 64;
  double boxes = 1, growth = 1;
  for (int axis = 0; axis < window.input.rank(); ++axis) {
    if (conv.is_transposed) boxes *= static_cast<double>(std::min(window.stride[axis], window.output[axis]));
    const int64_t reach =
        window.kernel[axis] * window.dilation[axis] + window.pad_begin[axis] + std::abs(window.pad_end[axis]);
    growth *= 1 + static_cast<double>(reach) / static_cast<double>(window.input[axis] + window.output[axis]);
  }
  return boxes <= kMostBoxes && growth <= kMostGrowth;
}

View lower_general_conv(Lowering& lowering, const GeneralConv& conv, const View& input) {
  return ConvLowerer(lowering, conv, input).run();
}

}  // namespace samebit::cpu
