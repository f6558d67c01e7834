#include "runtime/vision/stack.hpp"

#include <algorithm>
#include <cstdlib>
#include <limits>

#include "runtime/primitives/arithmetic.hpp"
#include "runtime/vision/checks.hpp"

namespace samebit::frames {
namespace {

/// Whether some stride, rounded either way, takes the input to these extents.
bool has_proportions(const Mapping& mapping, int64_t rows, int64_t columns) {
  return std::abs(rows * mapping.input_width - columns * mapping.input_height) <
         std::max(mapping.input_width, mapping.input_height);
}

}  // namespace

Floats floats_of(const TensorView& view, Buffer& memory) {
  check_choice("data type", view.type, DataType::kUint64);
  const Shape shape(view.shape);
  expect(view.data != nullptr && std::all_of(shape.begin(), shape.end(), [](int64_t n) { return n > 0; }),
         "the output is {}, and has no elements to decode", shape);
  const int64_t count = shape.count();
  expect(count <= std::numeric_limits<int32_t>::max() / 4, "the output is {}, which is too large to decode",
         shape);
  if (view.type == DataType::kFloat32) return {static_cast<const float*>(view.data), shape};

  const Tensor tensor = Tensor::borrow(view);
  float* const floats = memory.take<float>(count);
  constexpr int64_t kBlock = 256;
  Word words[kBlock];
  for (int64_t first = 0; first < count; first += kBlock) {
    const auto length = static_cast<int>(std::min(kBlock, count - first));
    load_words(tensor, first, 1, length, words);
    for (int i = 0; i < length; ++i)
      floats[first + i] = from_word<float>(cast(words[i], view.type, DataType::kFloat32));
  }
  return {floats, shape};
}

Line cells_to_input(int64_t cells, int pixels, Alignment alignment) {
  const auto count = static_cast<double>(cells);
  const auto length = static_cast<double>(pixels);
  if (alignment == Alignment::kOrigin) return {length, (count - length) / 2, count};
  if (alignment == Alignment::kCorners && cells > 1 && pixels > 1)
    return {length - 1, (count - length) / 2, count - 1};
  return {length, 0, count};
}

Stack::Stack(const Mapping& mapping, const Maps& maps, Buffer& memory) : layout(maps.layout) {
  check_mapping(mapping);
  check_choice("layout", maps.layout, Layout::kChannelsLast);
  check_choice("alignment", maps.alignment, Alignment::kOrigin);
  check_choice("activation", maps.activation, Activation::kSoftmax);
  const auto [elements, shape] = floats_of(maps.tensor, memory);
  const int rank = shape.rank();
  expect(rank == 2 || rank == 3 || (rank == 4 && shape[0] == 1),
         "the output is {}, which is not the shape of one picture's maps", shape);
  const int64_t outer = rank == 2 ? 1 : shape[rank - 3];
  const int64_t middle = shape[rank - 2];
  const int64_t inner = shape[rank - 1];
  if (rank == 2) layout = Layout::kChannelsFirst;
  if (layout == Layout::kAuto) {
    const bool last = has_proportions(mapping, outer, middle);
    expect(last != has_proportions(mapping, middle, inner),
           "the output is {}, which does not show where its channels are; give its layout", shape);
    layout = last ? Layout::kChannelsLast : Layout::kChannelsFirst;
  }
  const bool last = layout == Layout::kChannelsLast;
  channels = last ? inner : outer;
  rows = last ? outer : middle;
  columns = last ? middle : inner;
  channel_step = last ? 1 : rows * columns;
  cell_step = last ? channels : 1;
  x_to_input = cells_to_input(columns, mapping.input_width, maps.alignment);
  y_to_input = cells_to_input(rows, mapping.input_height, maps.alignment);

  check_channel(maps.first);
  expect(maps.count >= 0, "the count of channels is negative");
  if (maps.count > 0) check_channel(int64_t{maps.first} + maps.count - 1);
  data = elements + maps.first * channel_step;
  channels = maps.count > 0 ? maps.count : channels - maps.first;
}

void Stack::check_channel(int64_t channel) const {
  expect(channel >= 0 && channel < channels, "there is no channel {} among {}", channel, channels);
}

}  // namespace samebit::frames
