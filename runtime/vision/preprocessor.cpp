#include <algorithm>
#include <cstring>

#include "runtime/platform/float_mode.hpp"
#include "runtime/primitives/arithmetic.hpp"
#include "runtime/vision/axis.hpp"
#include "runtime/vision/checks.hpp"
#include "runtime/vision/frame_rows.hpp"
#include "runtime/vision/picture_input.hpp"

namespace samebit {

using namespace frames;

namespace {

constexpr int kLevels = 256;

/// Looks up a row of levels, whose channels take turns, in tables of `Element`.
template <class Element>
void translate(const float* levels, int64_t pixels, int channels, const std::byte* tables,
               std::byte* output) {
  const auto* from = reinterpret_cast<const Element*>(tables);
  auto* to = reinterpret_cast<Element*>(output);
  for (int64_t c = 0; c < channels; ++c) {
    for (int64_t i = c; i < pixels * channels; i += channels)
      to[i] = from[c * kLevels + static_cast<int>(levels[i])];
  }
}

}  // namespace

struct Preprocessor::State {
  State(const TensorInfo& info, const FrameOptions& options)
      : input(info, options),
        filter(options.filter),
        steps(frame_kernels(options.isa)),
        element_bytes(static_cast<int64_t>(size_of(input.type))),
        planes(input.channels_last ? 1 : input.channels),
        interleaved(input.channels / planes),
        tables(Tensor::zeros(input.type, {input.channels, kLevels})) {
    check_choice("filter", filter, Filter::kNearest);
    for (int i = 0; i < input.channels * kLevels; ++i) {
      const float value =
          (static_cast<float>(i % kLevels) - input.mean[i / kLevels]) / input.deviation[i / kLevels];
      store_word(tables, i, cast(to_word(value), DataType::kFloat32, input.type));
      expect(is_float(input.type) || load_as<float>(tables, i) == value,
             "{} is {}, which cannot hold normalised pixels; convert with another --mean and --std",
             input.label.c_str(), name_of(input.type));
    }
    padding = options.padding;
    if (input.channels == 1) {
      padding[0] =
          static_cast<uint8_t>((padding[0] * 19595 + padding[1] * 38470 + padding[2] * 7471 + 32768) >> 16);
    } else if (input.bgr) {
      std::swap(padding[0], padding[2]);
    }
  }

  Prepared prepare(const Frame& frame, const Rect& region) {
    FrameRows source(frame);
    mapping = input.place(frame, region);
    shape = input.shape(mapping);
    tensor = tensor_memory.take<std::byte>(shape.count() * element_bytes);
    const Axis x = Axis::across(mapping);
    const Axis y = Axis::down(mapping);
    const Range columns = pixels_within(x.to_frame, x.input_extent, x.in_frame);
    const Range rows = columns.size() > 0 ? pixels_within(y.to_frame, y.input_extent, y.in_frame) : Range{};
    if (columns.size() < x.input_extent || rows.size() < y.input_extent) pad_around(columns, rows);
    if (rows.size() > 0) {
      resample(source, make_taps(x.to_frame, columns, x.in_frame, filter, 1, across_memory),
               make_taps(y.to_frame, rows, y.in_frame, filter, 1, down_memory), columns.begin, rows.begin,
               input.channels == 1 || frame.format == PixelFormat::kGrey);
    }
    return {{input.type, shape, tensor}, mapping};
  }

  std::byte* pixel_at(int64_t plane, int64_t y, int64_t x) const {
    return tensor +
           ((plane * mapping.input_height + y) * mapping.input_width + x) * interleaved * element_bytes;
  }

  void pad_around(Range columns, Range rows) {
    const int64_t width = mapping.input_width;
    const int64_t pixel_bytes = interleaved * element_bytes;
    std::byte* const blank = row_memory.take<std::byte>(width * pixel_bytes);
    for (int plane = 0; plane < planes; ++plane) {
      for (int64_t i = 0; i < width * interleaved; ++i) {
        const int64_t c = plane + i % interleaved;
        std::memcpy(blank + i * element_bytes,
                    tables.as<std::byte>() + (c * kLevels + padding[c]) * element_bytes, element_bytes);
      }
      for (int64_t y = 0; y < mapping.input_height; ++y) {
        const Range kept = y >= rows.begin && y < rows.end ? columns : Range{};
        std::memcpy(pixel_at(plane, y, 0), blank, kept.begin * pixel_bytes);
        std::memcpy(pixel_at(plane, y, kept.end), blank, (width - kept.end) * pixel_bytes);
      }
    }
  }

  /// Each row of the frame that has a weight is resampled once, into a ring that holds one output's rows.
  void resample(FrameRows& source, const kernels::Taps& across, const kernels::Taps& down, int64_t left,
                int64_t top, bool grey) {
    const int64_t slot_size = 3 * across.pitch;
    float* const ring = ring_memory.take<float>((slot_size + 1) * down.count);
    float* const weights = ring + slot_size * down.count;
    const float** const slots = slot_memory.take<const float*>(down.count);
    kernels::InputRow row{slots, weights, down.count, across.width, grey ? 0 : across.pitch, input.channels};
    // Other types than float32 go through the tables, from a row of plain levels.
    const bool is_direct = input.type == DataType::kFloat32;
    float* const levels = is_direct ? nullptr : row_memory.take<float>(slot_size);
    for (int c = 0; c < 3; ++c) {
      row.mean[c] = is_direct ? input.mean[c] : 0;
      row.deviation[c] = is_direct ? input.deviation[c] : 1;
    }
    if (planes > 1)
      row.output_pitch = is_direct ? int64_t{mapping.input_width} * mapping.input_height : across.pitch;

    int32_t newest = -1;
    for (int64_t y = 0; y < down.width; ++y) {
      for (int tap = 0; tap < down.count; ++tap) {
        const int32_t index = down.indices[tap * down.pitch + y];
        float* const slot = ring + index % down.count * slot_size;
        // Pillow, which this filter follows, rounds between the two passes.
        if (index > newest)
          steps.resample_row(source.at(index), across, {slot, grey, input.bgr, filter == Filter::kAntialias});
        newest = std::max(newest, index);
        slots[tap] = slot;
        weights[tap] = down.weights[tap * down.pitch + y];
      }
      row.output = is_direct ? reinterpret_cast<float*>(pixel_at(0, top + y, left)) : levels;
      steps.normalise_row(row);
      for (int64_t plane = 0; plane < planes && !is_direct; ++plane) {
        const auto look_up = element_bytes == 1   ? translate<uint8_t>
                             : element_bytes == 2 ? translate<uint16_t>
                             : element_bytes == 4 ? translate<uint32_t>
                                                  : translate<uint64_t>;
        look_up(levels + plane * across.pitch, across.width, interleaved,
                tables.as<std::byte>() + plane * kLevels * element_bytes, pixel_at(plane, top + y, left));
      }
    }
  }

  const PictureInput input;
  const Filter filter;
  const kernels::FrameKernels& steps;
  const int64_t element_bytes;
  const int planes;
  const int interleaved;           ///< The channels in a plane.
  const Tensor tables;             ///< Each channel's levels, normalised and in the input's type.
  std::array<uint8_t, 3> padding;  ///< In the input's channels.

  Mapping mapping;
  Shape shape;
  std::byte* tensor = nullptr;
  Buffer tensor_memory, across_memory, down_memory, ring_memory, slot_memory, row_memory;
};

Preprocessor::Preprocessor(std::unique_ptr<State> state) : state_(std::move(state)) {}
Preprocessor::Preprocessor(Preprocessor&&) noexcept = default;
Preprocessor& Preprocessor::operator=(Preprocessor&&) noexcept = default;
Preprocessor::~Preprocessor() = default;

Result<Preprocessor> Preprocessor::create(const TensorInfo& input, const FrameOptions& options) {
  const DefaultFloatMode mode;
  return capture([&] { return Preprocessor(std::make_unique<State>(input, options)); });
}

Result<Prepared> Preprocessor::prepare(const Frame& frame, const std::optional<Rect>& region) {
  const DefaultFloatMode mode;
  return capture([&] {
    return state_->prepare(frame, region.value_or(Rect{0, 0, frame.width, frame.height}));
  });
}

}  // namespace samebit
