// Label maps, masks and values at the frame's size.
#include <algorithm>
#include <cmath>

#include "runtime/primitives/double_math.hpp"
#include "runtime/vision/decoder_state.hpp"

namespace samebit {

using namespace frames;

namespace {

/// The part of the frame that the model saw, in bands of rows.
class Bands {
 public:
  Bands(const Mapping& mapping, const Stack& stack, Filter filter, Workspace& memory)
      : stack_(stack), width_(mapping.frame_width), height_(mapping.frame_height) {
    const Axis x = Axis::across(mapping);
    const Axis y = Axis::down(mapping);
    columns_ = pixels_within(x.to_frame.inverse(), width_, x.in_input);
    if (columns_.size() > 0) rows_ = pixels_within(y.to_frame.inverse(), height_, y.in_input);
    if (rows_.size() == 0) return;
    down_ = make_taps(stack.y_to_input.then(y.to_frame).inverse(), rows_, {0, stack.rows}, filter, 2,
                      memory.down);
    band.across = make_taps(stack.x_to_input.then(x.to_frame).inverse(), columns_, {0, stack.columns}, filter,
                            2, memory.across);
    band.cell_step = static_cast<int32_t>(stack.cell_step);
    band.channel_step = stack.channel_step;
    band.channels = static_cast<int>(stack.channels);
    band.output_pitch = width_;
    band.scratch = memory.scratch.take<float>(2 * stack.channels * kernels::kFrameLanes);
  }

  /// Room for the result, with `outside` where no band will write.
  template <class T>
  std::span<T> make_result(Buffer& memory, T outside) const {
    T* const result = memory.take<T>(width_ * height_);
    for (int64_t y = 0; y < height_; ++y) {
      const Range kept = y >= rows_.begin && y < rows_.end ? columns_ : Range{};
      std::fill_n(result + y * width_, kept.begin, outside);
      std::fill_n(result + y * width_ + kept.end, width_ - kept.end, outside);
    }
    return {result, static_cast<size_t>(width_ * height_)};
  }

  /// Sets the members below to the next band, if there is one.
  bool next() {
    const int64_t first = done_;
    if (first == down_.width) return false;
    above = down_.indices[first];
    below = down_.indices[down_.pitch + first];
    while (done_ < down_.width && down_.indices[done_] == above &&
           down_.indices[down_.pitch + done_] == below)
      ++done_;
    band.above = stack_.at(0, above, 0);
    band.below = stack_.at(0, below, 0);
    band.above_weights = down_.weights + first;
    band.below_weights = down_.weights + down_.pitch + first;
    band.rows = done_ - first;
    start = (rows_.begin + first) * width_ + columns_.begin;
    return true;
  }

  kernels::Band band{};
  int64_t above = 0;  ///< Rows of the stack.
  int64_t below = 0;
  int64_t start = 0;  ///< In the result.

 private:
  const Stack& stack_;
  int64_t width_;
  int64_t height_;
  Range columns_;
  Range rows_;
  kernels::Taps down_{};
  int64_t done_ = 0;
};

std::span<const uint8_t> decode_labels(const Mapping& mapping, const Maps& maps, uint8_t outside,
                                       Workspace& memory) {
  const Stack stack(mapping, maps, memory.widened);
  const bool has_labels = stack.channels == 1;
  expect(!has_labels || !is_float(maps.tensor.type),
         "one channel of floats has no labels; decode it as a mask");
  expect(stack.channels <= 256, "labels are bytes, so there cannot be {} channels", stack.channels);

  const kernels::Taps cells =
      make_taps({}, {0, stack.columns}, {0, stack.columns}, Filter::kNearest, 1, memory.across);
  float* const winners = memory.winners.take<float>(stack.rows * cells.pitch);
  for (int64_t row = 0; row < stack.rows; ++row) {
    float* const found = winners + row * cells.pitch;
    if (!has_labels) {
      memory.steps->find_winners({stack.at(0, row, 0), nullptr, static_cast<int32_t>(stack.cell_step),
                                  stack.channel_step, static_cast<int>(stack.channels), cells},
                                 found);
    }
    for (int64_t column = 0; column < stack.columns && has_labels; ++column) {
      found[column] = *stack.at(0, row, column);
      expect(found[column] >= 0 && found[column] <= 255,
             "labels are bytes, and this output has one that is not from 0 to 255");
    }
  }

  Bands bands(mapping, stack, has_labels ? Filter::kNearest : Filter::kLinear, memory);
  const std::span<uint8_t> labels = bands.make_result(memory.map, outside);
  while (bands.next()) {
    memory.steps->label_band(bands.band, winners + bands.above * cells.pitch,
                             winners + bands.below * cells.pitch, &labels[bands.start]);
  }
  return labels;
}

/// Probabilities may stray a little, as after a cubic resize. Logits go much further.
bool holds_logits(const Stack& stack) {
  int strays = 0;
  for (int64_t cell = 0; cell < stack.rows * stack.columns; ++cell)
    strays |= std::fabs(stack.data[cell * stack.cell_step] - 0.5F) > 1.5F ? 1 : 0;
  return strays != 0;
}

/// As levels, or else as floats. Returns the first element.
const void* shade(const Mapping& mapping, const Maps& maps, std::optional<int> chosen,
                  std::optional<float> threshold, std::optional<float> float_outside, Workspace& memory) {
  Stack stack(mapping, maps, memory.widened);
  expect(chosen || stack.channels == 1, "the output has {} channels; say which one is meant", stack.channels);
  const int channel = chosen.value_or(0);
  stack.check_channel(channel);
  kernels::Shading shading{channel, maps.activation == Activation::kSoftmax,
                           maps.activation == Activation::kSigmoid, threshold.has_value(),
                           threshold.value_or(0)};
  const double limit = shading.threshold;
  expect(limit == limit && (maps.activation == Activation::kNone || (limit >= 0 && limit <= 1)),
         "the threshold is not a probability");
  expect(!shading.softmax || stack.channels > 1, "a softmax over one channel is always 1; use a sigmoid");
  if (!shading.softmax) {
    stack.data = stack.at(channel, 0, 0);
    stack.channels = 1;
    shading.channel = 0;
  }
  expect(float_outside || threshold || maps.activation != Activation::kNone || !holds_logits(stack),
         "the output goes far beyond 0..1, so it holds no probabilities; give its activation or a threshold, "
         "or decode its values");
  if (shading.sigmoid && threshold) {
    shading.sigmoid = false;
    shading.threshold = static_cast<float>(double_math::log(limit / (1 - limit)));
  }

  Bands bands(mapping, stack, Filter::kLinear, memory);
  float* const values = float_outside ? bands.make_result(memory.map, *float_outside).data() : nullptr;
  uint8_t* const levels = values ? nullptr : bands.make_result(memory.map, uint8_t{0}).data();
  while (bands.next()) {
    shading.values = values ? values + bands.start : nullptr;
    shading.levels = levels ? levels + bands.start : nullptr;
    memory.steps->shade_band(bands.band, shading);
  }
  return values ? static_cast<const void*>(values) : levels;
}

template <class T>
std::span<const T> frame_of(const Mapping& mapping, const void* first) {
  return {static_cast<const T*>(first), static_cast<size_t>(mapping.frame_width) * mapping.frame_height};
}

}  // namespace

Decoder::Decoder(std::unique_ptr<State> state) : state_(std::move(state)) {}
Decoder::Decoder(Decoder&&) noexcept = default;
Decoder& Decoder::operator=(Decoder&&) noexcept = default;
Decoder::~Decoder() = default;

Result<Decoder> Decoder::create(Isa isa) {
  return capture([&] {
    auto state = std::make_unique<State>();
    state->steps = &frame_kernels(isa);
    return Decoder(std::move(state));
  });
}

Result<std::span<const uint8_t>> Decoder::labels(const Mapping& mapping, const Maps& maps, uint8_t outside) {
  const DefaultFloatMode mode;
  return capture([&] { return decode_labels(mapping, maps, outside, *state_); });
}

Result<std::span<const uint8_t>> Decoder::mask(const Mapping& mapping, const Maps& maps,
                                               std::optional<int> channel, std::optional<float> threshold) {
  const DefaultFloatMode mode;
  return capture(
      [&] { return frame_of<uint8_t>(mapping, shade(mapping, maps, channel, threshold, {}, *state_)); });
}

Result<std::span<const float>> Decoder::values(const Mapping& mapping, const Maps& maps,
                                               std::optional<int> channel, float outside) {
  const DefaultFloatMode mode;
  return capture(
      [&] { return frame_of<float>(mapping, shade(mapping, maps, channel, {}, outside, *state_)); });
}

}  // namespace samebit
