#pragma once

#include "kernels/frames.hpp"
#include "runtime/vision/buffer.hpp"
#include "samebit/frame.hpp"

/// The geometry of resampling, one axis at a time.
namespace samebit::frames {

struct Range {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t size() const { return end - begin; }
};

/// Takes a position on one axis to another, as (scale * position + shift) / divisor. The three are whole
/// numbers or halves, so that the division is the only rounding and a centre on an edge stays on it.
struct Line {
  double scale = 1;
  double shift = 0;
  double divisor = 1;

  double at(double position) const { return (scale * position + shift) / divisor; }
  double at_centre(int64_t pixel) const { return at(static_cast<double>(pixel) + 0.5); }
  Line inverse() const { return {divisor, -shift, scale}; }
  Line then(const Line& next) const {
    return {next.scale * scale, next.scale * shift + next.shift * divisor, next.divisor * divisor};
  }
};

/// One axis of a Mapping.
struct Axis {
  int frame_extent;
  int input_extent;
  Line to_frame;
  Range in_frame;  ///< The parts of `region` and of `placed` that are within their pictures.
  Range in_input;

  static Axis across(const Mapping& mapping);
  static Axis down(const Mapping& mapping);
};

/// The pixels, of `count`, whose centres `line` takes into `target`.
Range pixels_within(const Line& line, int64_t count, Range target);

/// The taps of `outputs`, which `line` takes to a source that has the pixels `source`. There are at least
/// `least`, and they stay valid until the next use of `memory`.
kernels::Taps make_taps(const Line& line, Range outputs, Range source, Filter filter, int least,
                        Buffer& memory);

}  // namespace samebit::frames
