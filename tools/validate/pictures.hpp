#pragma once

#include <optional>
#include <vector>

#include "tools/io/image.hpp"
#include "tools/judge/readings.hpp"

/// Pictures on their way to an input and back, in the ways that preprocessing code commonly takes.
namespace samebit::validation {

/// Rows of red, green and blue in 0..255. They are not whole numbers where they came from a tensor.
struct Picture {
  Size size;
  std::vector<float> rgb;

  static Picture of(const Image& image);
  Image rounded() const;
  float& at(int64_t y, int64_t x, int64_t channel) { return rgb[(y * size.width + x) * 3 + channel]; }
  float at(int64_t y, int64_t x, int64_t channel) const { return rgb[(y * size.width + x) * 3 + channel]; }
};

struct Interpolation {
  const char* name;
  double radius;  ///< 0.5 is a box, 1 a triangle and 2 a cubic. 0 takes the nearest pixel.
  bool antialias;
  bool from_corner = false;
};
/// The first is the one that `validate` uses unless told otherwise.
std::span<const Interpolation> interpolations();

Picture resized(const Picture& picture, Size size, const Interpolation& interpolation);

/// Whether it is one picture with 1 or 3 channels, and if so whether they come last.
std::optional<bool> has_channels_last(const Shape& shape);

/// The recorded format with one mean and one deviation for each of three channels. Without a record, it is
/// the usual format that gives the tensor's range. Nothing if the tensor is no picture.
std::optional<ImageFormat> format_of(const Tensor& tensor, const std::optional<ImageFormat>& recorded);

/// Undoes the format, for the first picture of a batch.
Picture picture_in(const Tensor& tensor, const ImageFormat& format);

}  // namespace samebit::validation
