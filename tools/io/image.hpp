#pragma once

#include <cstdint>
#include <vector>

#include "tools/io/bytes.hpp"

namespace samebit {

/// Rows of 8-bit red, green and blue, top first. No colour profile or gamma is applied, as in the
/// libraries that models are trained with.
struct Image {
  int64_t width = 0;
  int64_t height = 0;
  std::vector<uint8_t> rgb;
  bool had_transparency = false;  ///< The alpha channel is dropped, and some pixel was not opaque.
};

/// Fails beyond the limit on pixels, so that a damaged header cannot exhaust memory.
void check_image_size(int64_t width, int64_t height);

/// Turns an image as the orientation in its EXIF block says. Like image viewers, ignores a damaged block.
Image turn_upright(Image image, Bytes exif);

/// Each of these takes every kind of pixel that its format has, and returns the image upright.
Image decode_png(Bytes bytes);
Image decode_jpeg(Bytes bytes);
Image decode_ppm(Bytes bytes);

/// Binary PPM, or its grey form, PGM.
bool is_ppm(Bytes bytes);

std::vector<uint8_t> encode_png(const Image& image);

}  // namespace samebit
