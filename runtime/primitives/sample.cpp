#include <algorithm>
#include <array>
#include <cmath>

#include "runtime/primitives/arithmetic.hpp"
#include "runtime/primitives/rules.hpp"
#include "runtime/primitives/sampling.hpp"

namespace samebit::rules {
namespace {

/// Interpolates along the last axis first, as Resize does.
template <class T>
T interpolate(const T* x, const Taps<T>* taps, int axes) {
  T sum = 0;
  for (int i = 0; i < taps->count; ++i) {
    const int64_t offset = taps->offset[i];
    const T value = offset == kOutside ? 0
                    : axes == 1        ? x[offset]
                                       : interpolate(x + offset, taps + 1, axes - 1);
    if (taps->count == 1) return value;
    sum = i == 0 ? value * taps->weight[i] : std::fma(value, taps->weight[i], sum);
  }
  return sum;
}

template <class T>
void sample_grid(const op::GridSample& grid, const Tensor& x, const Tensor& points, const Tensor& y) {
  const int axes = x.shape.rank() - 2;
  const Shape strides = x.shape.strides();
  const int64_t channels = x.shape[1];
  const int64_t positions = y.shape.strides()[1];
  std::array<Taps<T>, kMaxRank> taps;
  for (int64_t n = 0; n < y.shape[0]; ++n) {
    for (int64_t position = 0; position < positions; ++position) {
      for (int axis = 0; axis < axes; ++axis) {
        // A point lists its coordinates from the last axis to the first.
        const T normalized = load_as<T>(points, (n * positions + position + 1) * axes - 1 - axis);
        taps[axis] = grid_taps(grid, normalized, x.shape[axis + 2], strides[axis + 2]);
      }
      for (int64_t plane = n * channels; plane < (n + 1) * channels; ++plane) {
        y.as<T>()[plane * positions + position] =
            interpolate(x.as<T>() + plane * strides[1], taps.data(), axes);
      }
    }
  }
}

/// ONNX's "max" mode takes the largest of the four weighted corners, not of the interpolated values.
template <class T>
T sample_region(Opcode opcode, const T* plane, int64_t width, const Taps<T>& row, const Taps<T>& column) {
  T result = 0;
  for (int i = 0; i < row.count; ++i) {
    for (int j = 0; j < column.count; ++j) {
      const T corner = row.weight[i] * column.weight[j] * plane[row.offset[i] * width + column.offset[j]];
      result = i + j == 0 ? corner : combine(opcode, type_of<T>(), result, corner);
    }
  }
  return result;
}

template <class T>
void align_region(const op::RoiAlign& align, const Shape& shape, const T* image, const T* box, T* y) {
  const RegionAxis<T> rows(align, box[1], box[3], align.height, shape[2]);
  const RegionAxis<T> columns(align, box[0], box[2], align.width, shape[3]);
  const Opcode opcode = align.max ? Opcode::kMax : Opcode::kAdd;
  const int64_t bins = align.height * align.width;
  const int64_t samples = rows.samples() * columns.samples();
  std::fill_n(y, shape[1] * bins, T{0});
  for (int64_t bin = 0; bin < bins; ++bin) {
    for (int64_t sample = 0; sample < samples; ++sample) {
      const Taps<T> row = rows.taps(bin / align.width, sample / columns.samples());
      const Taps<T> column = columns.taps(bin % align.width, sample % columns.samples());
      for (int64_t channel = 0; channel < shape[1]; ++channel) {
        const T value = sample_region(opcode, image + channel * shape[2] * shape[3], shape[3], row, column);
        T& result = y[channel * bins + bin];
        result = sample == 0 ? value : combine(opcode, type_of<T>(), result, value);
        if (!align.max && sample + 1 == samples) result /= static_cast<T>(samples);
      }
    }
  }
}

void require_pixels(const Shape& x) {
  require(!contains(x.part(2, x.rank()), 0), "cannot sample the empty input ", x);
}

}  // namespace

TensorType infer(const op::GridSample& grid, const Inputs& in) {
  in.expect(2);
  require_enum(grid.interpolation, "the interpolation");
  require_enum(grid.border, "the border mode");
  const DataType type = in.float_type();
  require(is_float(in[1].type), "the grid must hold floats, not ", in[1].type);
  if (!in[0].ranked && !in[1].ranked) return {type};
  const int rank = in[in[0].ranked ? 0 : 1].shape.rank();
  const Shape x = in.shape(0, rank, "the input");
  const Shape points = in.shape(1, rank, "the grid");
  require(rank >= 3 && compatible(x[0], points[0]) && compatible(points[rank - 1], rank - 2),
          "a grid of shape ", points, " does not fit the input ", x);
  require_pixels(x);
  return {type, join({std::max(x[0], points[0]), x[1]}, points.part(1, rank - 1))};
}

void run(const op::GridSample& grid, const Call& call) {
  const Tensor& y = call.outputs[0];
  with_float_type(y.type, [&]<class T>(T) { sample_grid<T>(grid, call.inputs[0], call.inputs[1], y); });
}

TensorType infer(const op::RoiAlign& align, const Inputs& in) {
  in.expect(3);
  const DataType type = in.float_type();
  require(align.height > 0 && align.width > 0, "the output's height and width must be positive");
  require(align.sampling_ratio <= kMaxSamplesPerAxis, "the sampling ratio is above ", kMaxSamplesPerAxis);
  const Shape x = in.shape(0, 4, "the input");
  require_pixels(x);
  in.require_index_type(2, "the batch indices");
  const int64_t count = in.shape(2, 1, "the batch indices")[0];
  in.require_like(1, type, {count, 4}, "the regions");
  return {type, Shape{std::max(count, in.shape(1, 2, "the regions")[0]), x[1], align.height, align.width}};
}

void run(const op::RoiAlign& align, const Call& call) {
  const Tensor& x = call.inputs[0];
  const Tensor& y = call.outputs[0];
  for (int64_t region = 0; region < y.shape[0]; ++region) {
    const int64_t n = image_of_region(call.inputs[2], region, x.shape[0]);
    with_float_type(x.type, [&]<class T>(T) {
      align_region(align, x.shape, x.as<T>() + n * x.shape.strides()[0], call.inputs[1].as<T>() + region * 4,
                   y.as<T>() + region * y.shape.strides()[0]);
    });
  }
}

}  // namespace samebit::rules
