#pragma once

#include "kernels/frames.hpp"
#include "samebit/frame.hpp"

namespace samebit::frames {

/// The rows of a frame, as the kernels take them.
class FrameRows {
 public:
  /// Fails unless the frame's buffers hold all of its pixels.
  explicit FrameRows(const Frame& frame);

  /// Valid until the next call.
  const kernels::PixelRow& at(int64_t y);

 private:
  struct Plane {
    const uint8_t* data = nullptr;
    size_t row_bytes = 0;
    size_t stride = 0;
    uint8_t spare[4] = {};  ///< Holds a row that is shorter than the word that the kernels read.

    Plane() = default;
    Plane(const char* name, std::span<const uint8_t> bytes, size_t length, size_t step, int rows);
    const uint8_t* row(int64_t y);
    int32_t last_word() const;
  };

  Plane pixels_;
  Plane chroma_;
  kernels::PixelRow row_{};
};

}  // namespace samebit::frames
