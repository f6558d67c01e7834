#pragma once

#include "runtime/vision/axis.hpp"
#include "samebit/decoder.hpp"

/// Outputs as the decoder reads them.
namespace samebit::frames {

struct Floats {
  const float* data;
  Shape shape;
};

/// The tensor's own elements if they are float32, and otherwise a copy in `memory`. Fails if it has none.
Floats floats_of(const TensorView& tensor, Buffer& memory);

/// From a position among `cells` cells, whose centres are at 0.5, 1.5 and so on, to one among `pixels`.
Line cells_to_input(int64_t cells, int pixels, Alignment alignment);

/// Maps, checked and with their layout settled.
struct Stack {
  Stack(const Mapping& mapping, const Maps& maps, Buffer& memory);

  const float* at(int64_t channel, int64_t row, int64_t column) const {
    return data + channel * channel_step + (row * columns + column) * cell_step;
  }
  /// Fails unless the stack has this channel.
  void check_channel(int64_t channel) const;

  const float* data;
  Layout layout;
  int64_t channels;
  int64_t rows;
  int64_t columns;
  int64_t channel_step;
  int64_t cell_step;
  Line x_to_input;
  Line y_to_input;
};

}  // namespace samebit::frames
