#include <algorithm>
#include <array>
#include <cmath>

#include "runtime/primitives/arithmetic.hpp"
#include "runtime/primitives/cubic.hpp"
#include "runtime/primitives/geometry.hpp"
#include "runtime/primitives/rules.hpp"
#include "runtime/primitives/strided.hpp"

namespace samebit {
namespace {

using op::Coordinates;
using op::Interpolation;

/// How one axis is resized.
struct Axis {
  int64_t input = 0;
  int64_t output = 0;
  double scale = 1;  ///< A given scale, or a ratio of extents that has not been rounded to float.
  float roi_start = 0;
  float roi_end = 1;
};

using Axes = std::array<Axis, kMaxRank>;

int64_t to_extent(float extent) {
  require(extent < 0x1p56F, "the scales give an extent of ", extent);
  return static_cast<int64_t>(extent);
}

/// Gives all `named` axes one scale: the smallest or largest of those that the sizes ask for.
void keep_aspect(op::AspectPolicy policy, const Shape& named, Axes& axes) {
  std::optional<double> scale;
  bool known = true;
  for (const int64_t i : named) {
    const double own = axes[i].scale;
    known = known && axes[i].input != kDynamic && axes[i].output != kDynamic;
    if (!scale || (policy == op::AspectPolicy::NotLarger ? own < *scale : own > *scale)) scale = own;
  }
  for (const int64_t i : named) {
    axes[i].scale = *scale;
    const float extent = static_cast<float>(*scale) * static_cast<float>(axes[i].input);
    axes[i].output = known ? to_extent(std::floor(extent + 0.5F)) : kDynamic;
  }
}

/// Extents are worked out in float32, as ONNX Runtime does, since exporters rely on 10 * 0.7 giving 7.
Axes plan_axes(const op::Resize& resize, const Shape& input, const List& roi, const List& scales,
               const List& sizes) {
  const Shape named =
      resize.axes.empty() ? first_axes(input.rank()) : resolve_axes(resize.axes, input.rank());
  const bool by_scales = scales.size() > 0 || (scales.size() == kDynamic && sizes.size() == 0);
  require(by_scales ? sizes.size() <= 0 : sizes.size() != 0, "needs either scales or sizes");
  const List& given = by_scales ? scales : sizes;
  given.require_size(named.rank(), by_scales ? "scales" : "sizes");
  if (roi.size() != 0) roi.require_size(int64_t{2} * named.rank(), "roi");

  Axes axes;
  for (int i = 0; i < input.rank(); ++i) axes[i] = {input[i], input[i]};
  for (int i = 0; i < named.rank(); ++i) {
    Axis& axis = axes[named[i]];
    if (roi.size() != 0 && roi.knows_all()) {
      axis.roi_start = roi.real(i);
      axis.roi_end = roi.real(named.rank() + i);
    }
    if (!given.knows(i)) {
      axis.output = kDynamic;
    } else if (by_scales) {
      const float scale = scales.real(i);
      require(scale > 0 && std::isfinite(scale), "scales must be positive, but one is ", scale);
      axis.scale = scale;
      if (axis.input != kDynamic && scale != 1)
        axis.output = to_extent(scale * static_cast<float>(axis.input));
    } else if (sizes[i] != -1) {
      require(sizes[i] >= 0, "sizes must not be negative, but one is ", sizes[i]);
      require(axis.input != 0 || sizes[i] == 0, "cannot resize an empty axis to ", sizes[i]);
      axis.output = sizes[i];
      if (axis.input > 0) axis.scale = static_cast<double>(axis.output) / static_cast<double>(axis.input);
    }
  }
  if (!by_scales && resize.aspect != op::AspectPolicy::Stretch) keep_aspect(resize.aspect, named, axes);
  return axes;
}

bool crops(const op::Resize& resize) { return resize.coordinates == Coordinates::TfCropAndResize; }

Axes plan_axes(const op::Resize& resize, const rules::Call& call) {
  return plan_axes(resize, call.inputs[0].shape, crops(resize) ? List(call.optional(1)) : List(),
                   List(call.optional(2)), List(call.optional(3)));
}

/// Where an output lies in the input. In float, the order and the precision are ONNX Runtime's.
template <class T>
T coordinate(Coordinates mode, const Axis& axis, int64_t position) {
  const auto o = static_cast<T>(position);
  const auto input = static_cast<T>(axis.input);
  const auto output = static_cast<T>(axis.output);
  const auto scale = static_cast<T>(axis.scale);
  const T half = 0.5;
  const T start = axis.roi_start;
  const T end = axis.roi_end;
  switch (mode) {
    case Coordinates::HalfPixel: return (o + half) / scale - half;
    case Coordinates::HalfPixelSymmetric:
      return static_cast<T>(input / 2 * (1 - output / (scale * input)) + (double{o} + 0.5) / scale - 0.5);
    case Coordinates::PytorchHalfPixel: return output > 1 ? (o + half) / scale - half : 0;
    case Coordinates::AlignCorners: return output > 1 ? o * (input - 1) / (output - 1) : 0;
    case Coordinates::Asymmetric: return o / scale;
    case Coordinates::TfHalfPixelForNn: return (o + half) / scale;
    default:
      return output > 1 ? start * (input - 1) + o * (end - start) * (input - 1) / (output - 1)
                        : half * (start + end) * (input - 1);
  }
}

bool is_outside(const op::Resize& resize, const Axis& axis, int64_t position) {
  if (!crops(resize)) return false;
  const auto x = coordinate<float>(resize.coordinates, axis, position);
  return !(x >= 0 && x <= static_cast<float>(axis.input - 1));
}

int64_t clamp_index(const Axis& axis, double index) {
  return index > 0 ? std::min(static_cast<int64_t>(std::min(index, 0x1p60)), axis.input - 1) : 0;
}

int64_t nearest_index(const op::Resize& resize, const Axis& axis, int64_t position) {
  using op::Rounding;
  const double x = coordinate<float>(resize.coordinates, axis, position);
  if (resize.rounding == Rounding::PreferFloor || resize.rounding == Rounding::PreferCeil) {
    // Float rounding would push a true tie to either side, so ties are found in double.
    const auto exact = coordinate<double>(resize.coordinates, axis, position);
    const double middle = std::floor(exact) + 0.5;
    const double at = std::fabs(exact - middle) < 0x1p-30 ? middle : x;
    return clamp_index(axis,
                       resize.rounding == Rounding::PreferCeil ? std::floor(at + 0.5) : std::ceil(at - 0.5));
  }
  const bool up =
      resize.rounding == Rounding::Ceil || (resize.rounding == Rounding::Legacy && axis.scale < 1);
  return clamp_index(axis, up ? std::ceil(x) : std::floor(x));
}

bool is_identity(const op::Resize& resize, const Axis& axis) {
  if (axis.input != axis.output) return false;
  if (axis.scale == 1 && axis.roi_start == 0 && axis.roi_end == 1) return true;
  for (int64_t o = 0; o < axis.output; ++o) {
    const bool own = resize.interpolation == Interpolation::Nearest
                         ? nearest_index(resize, axis, o) == o
                         : coordinate<float>(resize.coordinates, axis, o) == static_cast<float>(o);
    if (!own || is_outside(resize, axis, o)) return false;
  }
  return true;
}

/// Antialiasing stretches the filter by the inverse of this.
double filter_scale(const op::Resize& resize, const Axis& axis) {
  return resize.antialias && axis.output > 0 ? std::min(axis.scale, 1.0) : 1.0;
}

int64_t tap_count(const op::Resize& resize, const Axis& axis) {
  if (resize.interpolation == Interpolation::Nearest) return 1;
  const double radius = resize.interpolation == Interpolation::Cubic ? 2 : 1;
  return 2 * static_cast<int64_t>(std::ceil(radius / filter_scale(resize, axis)));
}

void filter_taps(const op::Resize& resize, const Axis& axis, double x, int64_t taps, int64_t* index,
                 float* weight) {
  const double first = std::floor(x) + 1 - static_cast<double>(taps) / 2;
  const auto weigh = [&](int64_t tap) {
    const double at = first + static_cast<double>(tap);
    if (resize.exclude_outside && (at < 0 || at >= static_cast<double>(axis.input))) return 0.0;
    const double distance = (at - x) * filter_scale(resize, axis);
    return resize.interpolation == Interpolation::Cubic ? cubic_weight(distance, resize.cubic_a)
                                                        : std::max(1 - std::fabs(distance), 0.0);
  };
  double total = 0;
  for (int64_t tap = 0; tap < taps; ++tap) total += weigh(tap);
  for (int64_t tap = 0; tap < taps; ++tap) {
    index[tap] = clamp_index(axis, first + static_cast<double>(tap));
    weight[tap] = static_cast<float>(weigh(tap) / total);
  }
}

/// Writes `tap_count` indices and weights for each output.
void fill_taps(const op::Resize& resize, const Axis& axis, int64_t* index, float* weight) {
  const int64_t taps = tap_count(resize, axis);
  for (int64_t o = 0; o < axis.output; ++o, index += taps, weight += taps) {
    const float x = is_outside(resize, axis, o) ? 0 : coordinate<float>(resize.coordinates, axis, o);
    if (resize.interpolation == Interpolation::Nearest) {
      index[0] = nearest_index(resize, axis, o);
      weight[0] = 1;
    } else if (resize.interpolation == Interpolation::Linear && taps == 2) {
      const float inside = std::clamp(x, 0.0F, static_cast<float>(axis.input - 1));
      index[0] = clamp_index(axis, inside);
      index[1] = std::min(index[0] + 1, axis.input - 1);
      weight[1] = inside - std::floor(inside);
      weight[0] = 1 - weight[1];
    } else {
      filter_taps(resize, axis, x, taps, index, weight);
    }
  }
}

/// Scratch holds one axis's indices, two tensors that the axes pass back and forth, and the weights.
struct ScratchLayout {
  int64_t entries = 0;
  int64_t tensor_bytes = 0;

  ScratchLayout(const op::Resize& resize, const Tensor& x, const Tensor& y) {
    Shape shape = x.shape;
    for (int axis = shape.rank() - 1; axis >= 0; --axis) {
      // A scale is at least half the ratio of the extents, so this bounds output * tap_count.
      entries = std::max(entries, 4 * y.shape[axis] + (resize.antialias ? 9 * x.shape[axis] : 0));
      shape[axis] = y.shape[axis];
      if (axis > 0)
        tensor_bytes = std::max(tensor_bytes, static_cast<int64_t>(Tensor{x.type, shape}.bytes()));
    }
    tensor_bytes = checked_multiply(steps_to_cover(tensor_bytes, 8), 8);
  }
};

template <class T>
void interpolate(const T* from, const Lines& lines, int64_t outputs, int64_t taps, const int64_t* index,
                 const float* weight, T* to) {
  for (int64_t outer = 0; outer < lines.outer; ++outer, from += lines.length * lines.stride) {
    for (int64_t entry = 0; entry < outputs * taps; entry += taps) {
      for (int64_t i = 0; i < lines.stride; ++i) {
        T sum = from[index[entry] * lines.stride + i] * weight[entry];
        for (int64_t tap = entry + 1; tap < entry + taps; ++tap) {
          sum = std::fma(from[index[tap] * lines.stride + i], T{weight[tap]}, sum);
        }
        *to++ = sum;
      }
    }
  }
}

void pick(const Tensor& from, const Lines& lines, int64_t outputs, const int64_t* index, const Tensor& to) {
  for (int64_t outer = 0; outer < lines.outer; ++outer) {
    for (int64_t o = 0; o < outputs; ++o) {
      copy_run(from, (outer * lines.length + index[o]) * lines.stride, 1, to,
               (outer * outputs + o) * lines.stride, lines.stride);
    }
  }
}

void extrapolate(const op::Resize& resize, const Axis& axis, const Lines& lines, const Tensor& y) {
  const Word value = cast(to_word(resize.extrapolation), DataType::kFloat32, y.type);
  for (int64_t o = 0; o < axis.output; ++o) {
    if (!is_outside(resize, axis, o)) continue;
    for (int64_t line = 0; line < lines.count(); ++line)
      store_word(y, lines.start(line) + o * lines.stride, value);
  }
}

}  // namespace

std::vector<ResizeTaps> resize_taps(const op::Resize& resize, std::span<const Tensor> inputs,
                                    const Shape& output) {
  const Axes axes = plan_axes(resize, {inputs});
  std::vector<ResizeTaps> all(output.rank());
  for (size_t i = 0; i < all.size(); ++i) {
    const Axis& axis = axes[i];
    ResizeTaps& taps = all[i];
    taps.identity = is_identity(resize, axis);
    if (taps.identity) continue;
    taps.taps = tap_count(resize, axis);
    taps.index = std::vector<int64_t>(axis.output * taps.taps);
    taps.weight = std::vector<float>(taps.index.size());
    fill_taps(resize, axis, taps.index.data(), taps.weight.data());
    if (!crops(resize)) continue;
    taps.outside = std::vector<uint8_t>(axis.output);
    for (int64_t o = 0; o < axis.output; ++o) taps.outside[o] = is_outside(resize, axis, o);
  }
  return all;
}

rules::TensorType rules::infer(const op::Resize& resize, const Inputs& in) {
  in.expect(1, 3);
  require_enum(resize.interpolation, "the interpolation");
  require_enum(resize.coordinates, "the coordinate mode");
  require_enum(resize.rounding, "the rounding mode");
  require_enum(resize.aspect, "the aspect policy");
  const DataType type = resize.interpolation == Interpolation::Nearest ? in[0].type : in.float_type();
  const List roi = crops(resize) ? in.list(1, "roi") : List();
  const List scales = in.list(2, "scales");
  const List sizes = in.list(3, "sizes");
  if (roi.size() != 0) in.require_type(1, DataType::kFloat32, "roi");
  if (scales.size() != 0) in.require_type(2, DataType::kFloat32, "scales");
  if (sizes.size() != 0) in.require_index_type(3, "sizes");
  const int64_t listed = std::max(scales.size(), sizes.size());
  if (!in[0].ranked && (!resize.axes.empty() || listed <= 0)) return {type};

  Shape shape = in[0].ranked ? in[0].shape : Shape::filled(listed, kDynamic);
  const Axes axes = plan_axes(resize, shape, roi, scales, sizes);
  for (int i = 0; i < shape.rank(); ++i) shape[i] = axes[i].output;
  return {type, shape};
}

int64_t rules::scratch(const op::Resize& resize, const Call& call) {
  const ScratchLayout layout(resize, call.inputs[0], call.outputs[0]);
  return checked_add(checked_multiply(layout.entries, sizeof(int64_t) + sizeof(float)),
                     checked_multiply(layout.tensor_bytes, 2));
}

void rules::run(const op::Resize& resize, const Call& call) {
  const Tensor& y = call.outputs[0];
  const Axes axes = plan_axes(resize, call);
  Shape changed;
  for (int i = y.shape.rank() - 1; i >= 0; --i) {
    if (!is_identity(resize, axes[i])) changed.push_back(i);
  }
  if (changed.rank() == 0) return call.copy(0);

  const ScratchLayout layout(resize, call.inputs[0], y);
  auto* index = reinterpret_cast<int64_t*>(call.scratch);
  auto* tensors = reinterpret_cast<std::byte*>(index + layout.entries);
  auto* weight = reinterpret_cast<float*>(tensors + 2 * layout.tensor_bytes);
  Tensor from = call.inputs[0];
  for (int pass = 0; pass < changed.rank(); ++pass) {
    const auto i = static_cast<int>(changed[pass]);
    const Axis& axis = axes[i];
    const Lines lines(from.shape, i);
    Tensor to = {y.type, from.shape,
                 pass + 1 == changed.rank() ? y.data : tensors + pass % 2 * layout.tensor_bytes};
    to.shape[i] = axis.output;
    fill_taps(resize, axis, index, weight);
    if (resize.interpolation == Interpolation::Nearest) {
      pick(from, lines, axis.output, index, to);
    } else {
      with_float_type(y.type, [&]<class T>(T) {
        interpolate(from.as<T>(), lines, axis.output, tap_count(resize, axis), index, weight, to.as<T>());
      });
    }
    from = to;
  }
  for (const int64_t i : changed) extrapolate(resize, axes[i], Lines(y.shape, static_cast<int>(i)), y);
}

}  // namespace samebit
