#pragma once

#include <cstdint>
#include <vector>

#include "samebit/frame.hpp"
#include "tools/io/bytes.hpp"

namespace samebit {

/// Rows of 8-bit red, green and blue, top first. No colour profile or gamma is applied, as in the
/// libraries that models are trained with.
struct Image {
  int64_t width = 0;
  int64_t height = 0;
  std::vector<uint8_t> rgb;
  bool had_transparency = false;  ///< The alpha channel is dropped, and some pixel was not opaque.
  std::vector<uint8_t> alpha;  ///< Only of a picture that is to be written: empty, or a level for each pixel.

  Frame frame() const { return {PixelFormat::kRgb, static_cast<int>(width), static_cast<int>(height), rgb}; }
  /// Red, green and blue, and alpha if there is any.
  std::vector<uint8_t> interleaved() const;
};

/// Fails beyond the limit on pixels, so that a damaged header cannot exhaust memory.
void check_image_size(int64_t width, int64_t height);

/// Turns an image as the orientation in its EXIF block says. Like image viewers, ignores a damaged block.
Image turn_upright(Image image, Bytes exif);

/// Each of these takes every kind of pixel that its format has, and returns the image upright.
Image decode_png(Bytes bytes);
Image decode_jpeg(Bytes bytes);
Image decode_ppm(Bytes bytes);
Image decode_webp(Bytes bytes);

/// Removes the fourth byte of each pixel, and notes whether any was not opaque.
void drop_alpha(Image& image);

/// Binary PPM, or its grey form, PGM.
bool is_ppm(Bytes bytes);

std::vector<uint8_t> encode_png(const Image& image);
std::vector<uint8_t> encode_webp(const Image& image);
/// These have no alpha.
std::vector<uint8_t> encode_jpeg(const Image& image);
std::vector<uint8_t> encode_ppm(const Image& image);

}  // namespace samebit
