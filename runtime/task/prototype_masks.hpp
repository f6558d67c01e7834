#pragma once

#include "runtime/task/instances.hpp"
#include "runtime/task/sweeps.hpp"

namespace samebit::tasks {

/// Makes each box's mask from shared prototypes. Their weighted sum is first interpolated to a grid on whose
/// lines the letterbox's edges lie, and its padding is cut off. Then it is interpolated to the frame, where
/// the pixels of the box that are above 0 are inside. Only the part under the box is computed at each step.
class PrototypeMasks {
 public:
  explicit PrototypeMasks(Isa isa);

  /// The prototypes outlive the calls of `add` for this frame.
  void start_frame(const Mapping& mapping, const frames::Stack& prototypes, Alignment alignment);
  /// Gives the last instance its mask, from the weights at the end of its row. Returns whether any pixel is
  /// inside.
  bool add(InstanceList& found, const Table& rows, int32_t row);

 private:
  /// For these cells of the grid, and then for these pixels of the frame.
  std::span<const uint8_t> interpolate(const Rect& cells, const Rect& pixels);

  Decoder to_grid_, to_frame_;
  frames::Buffer logits_, weights_;
  const frames::Stack* prototypes_ = nullptr;
  Alignment alignment_ = Alignment::kCentres;
  int step_ = 1;     ///< The input's pixels in a cell of the grid.
  Mapping on_grid_;  ///< The frame's mapping, with those cells for the input's pixels.
};

}  // namespace samebit::tasks
