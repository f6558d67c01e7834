#pragma once

#include <array>
#include <string_view>

#include "samebit/predictor.hpp"
#include "tools/io/image.hpp"

namespace samebit {

using Colour = std::array<uint8_t, 3>;

/// Draws on an image, with smooth edges. Positions may lie outside it, and those that are not finite are
/// skipped.
class Canvas {
 public:
  explicit Canvas(Image& image) : image_(image) {}

  /// With round ends, so that from a point to itself it is a disc.
  void line(Point from, Point to, float radius, Colour colour, float opacity = 1);
  void outline(const Box& box, float radius, Colour colour);
  /// Tints an instance's mask, and its edge more strongly.
  void tint(const Instance& instance, Colour colour);
  /// Dark letters on a coloured tag that stands on this point, or as near as the image allows. Each of the
  /// font's pixels is `scale` wide. It has only ASCII, and draws "?" for the rest.
  void tag(Point bottom_left, std::string_view words, int scale, Colour colour);

  void blend(int64_t x, int64_t y, Colour colour, float opacity);

 private:
  void fill(const Rect& rect, Colour colour);

  Image& image_;
};

}  // namespace samebit
