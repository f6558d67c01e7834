#include "tools/io/image.hpp"

#include <algorithm>

#include "runtime/base/limits.hpp"

namespace samebit {
namespace {

constexpr uint64_t kUpright = 1;

/// EXIF is a TIFF file: a byte order, the offset of a directory, and there a list of 12-byte entries.
uint64_t read_orientation(Bytes exif) try {
  constexpr uint64_t kOrientationTag = 0x112;
  const bool big_endian = as_text(exif).starts_with("MM");
  const uint64_t directory = read_unsigned(exif, 4, 4, big_endian);
  const uint64_t entries = read_unsigned(exif, directory, 2, big_endian);
  for (uint64_t i = 0; i < entries; ++i) {
    const uint64_t entry = directory + 2 + 12 * i;
    if (read_unsigned(exif, entry, 2, big_endian) == kOrientationTag) {
      return read_unsigned(exif, entry + 8, 2, big_endian);
    }
  }
  return kUpright;
} catch (const Failure&) {
  return kUpright;
}

}  // namespace

void check_image_size(int64_t width, int64_t height) {
  require_within(Limit::kImagePixels, checked_multiply(width, height), "the image is ", width, "x", height);
}

std::vector<uint8_t> Image::interleaved() const {
  if (alpha.empty()) return rgb;
  std::vector<uint8_t> rgba(4 * alpha.size());
  for (size_t i = 0; i < alpha.size(); ++i) *std::copy_n(&rgb[3 * i], 3, &rgba[4 * i]) = alpha[i];
  return rgba;
}

void drop_alpha(Image& image) {
  const int64_t count = image.width * image.height;
  for (int64_t i = 0; i < count; ++i) {
    image.had_transparency |= image.rgb[i * 4 + 3] != 0xFF;
    for (int channel = 0; channel < 3; ++channel) image.rgb[i * 3 + channel] = image.rgb[i * 4 + channel];
  }
  image.rgb.resize(count * 3);
}

Image turn_upright(Image image, Bytes exif) {
  const uint64_t orientation = exif.empty() ? kUpright : read_orientation(exif);
  if (orientation < 2 || orientation > 8) return image;
  // The flips are of the stored image, and come before the transposition.
  const bool transpose = orientation >= 5;
  const bool flip_columns = orientation == 2 || orientation == 3 || orientation >= 7;
  const bool flip_rows = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;

  Image upright = image;
  if (transpose) std::swap(upright.width, upright.height);
  for (int64_t row = 0; row < image.height; ++row) {
    for (int64_t column = 0; column < image.width; ++column) {
      int64_t y = flip_rows ? image.height - 1 - row : row;
      int64_t x = flip_columns ? image.width - 1 - column : column;
      if (transpose) std::swap(x, y);
      std::copy_n(&image.rgb[(row * image.width + column) * 3], 3, &upright.rgb[(y * upright.width + x) * 3]);
    }
  }
  return upright;
}

}  // namespace samebit
