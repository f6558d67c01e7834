#include "tools/validate/pictures.hpp"

#include <algorithm>
#include <cmath>

#include "tools/judge/widen.hpp"

namespace samebit::validation {
namespace {

constexpr Interpolation kInterpolations[] = {
    {"bilinear interpolation with antialiasing (Pillow)", 1, true},
    {"bilinear interpolation without antialiasing (OpenCV)", 1, false},
    {"bicubic interpolation with antialiasing (Pillow)", 2, true},
    {"bicubic interpolation without antialiasing (OpenCV)", 2, false},
    {"area interpolation", 0.5, true},
    {"nearest-neighbour interpolation (Pillow)", 0, false},
    {"nearest-neighbour interpolation (OpenCV)", 0, false, true},
};

float to_pixel(double value) { return static_cast<float>(std::clamp(std::floor(value + 0.5), 0.0, 255.0)); }

double weigh(const Interpolation& how, double distance, double stretch) {
  const double d = std::abs(distance) / stretch;
  if (how.radius < 1) return std::clamp(stretch / 2 + 0.5 - std::abs(distance), 0.0, 1.0);
  if (how.radius < 2) return std::max(0.0, 1 - d);
  const double a = how.antialias ? -0.5 : -0.75;
  return d < 1 ? 1 + d * d * (a * (d - 1) + 2 * d - 3) : d < 2 ? a * (d - 1) * (d - 2) * (d - 2) : 0;
}

/// The columns that make up one new column, with weights that sum to 1.
std::vector<std::pair<int64_t, double>> taps_at(int64_t x, int64_t from, int64_t to,
                                                const Interpolation& how) {
  const double step = static_cast<double>(from) / static_cast<double>(to);
  double centre = (static_cast<double>(x) + (how.from_corner ? 0 : 0.5)) * step;
  if (how.radius == 0 && !how.from_corner) {
    // Pillow adds up its steps, and their rounding settles a centre that falls on an edge.
    centre = step / 2;
    for (int64_t i = 0; i < x; ++i) centre += step;
  }
  if (how.radius == 0) return {{std::min(static_cast<int64_t>(centre), from - 1), 1}};
  const double stretch = how.antialias ? std::max(step, 1.0) : 1;
  const auto reach = static_cast<int64_t>(how.radius * stretch) + 2;
  std::vector<std::pair<int64_t, double>> taps;
  double total = 0;
  for (int64_t i = static_cast<int64_t>(centre) - reach; i <= static_cast<int64_t>(centre) + reach; ++i) {
    const double weight = weigh(how, static_cast<double>(i) + 0.5 - centre, stretch);
    if (weight == 0 || (how.antialias && (i < 0 || i >= from))) continue;
    taps.emplace_back(std::clamp<int64_t>(i, 0, from - 1), weight);
    total += weight;
  }
  // Pillow's weights have 22 bits, which settles the sums that fall on a half.
  for (auto& tap : taps) tap.second = std::round(tap.second / total * 0x1p22) / 0x1p22;
  return taps;
}

/// Gives the rows a new length, and makes them the columns.
Picture resize_and_turn(const Picture& picture, int64_t length, const Interpolation& how, bool rounds) {
  Picture turned{{length, picture.size.height}, std::vector<float>(length * picture.size.height * 3)};
  for (int64_t x = 0; x < length; ++x) {
    const auto taps = taps_at(x, picture.size.width, length, how);
    for (int64_t y = 0; y < picture.size.height; ++y) {
      for (int channel = 0; channel < 3; ++channel) {
        double sum = 0;
        for (const auto& [column, weight] : taps) sum += weight * picture.at(y, column, channel);
        turned.at(x, y, channel) = rounds ? to_pixel(sum) : static_cast<float>(sum);
      }
    }
  }
  return turned;
}

}  // namespace

Picture Picture::of(const Image& image) {
  return {{image.height, image.width}, {image.rgb.begin(), image.rgb.end()}};
}

Image Picture::rounded() const {
  Image image{size.width, size.height};
  for (const float value : rgb)
    image.rgb.push_back(std::isnan(value) ? 0 : static_cast<uint8_t>(to_pixel(value)));
  return image;
}

std::span<const Interpolation> interpolations() { return kInterpolations; }

Picture resized(const Picture& picture, Size size, const Interpolation& interpolation) {
  if (size.height == picture.size.height && size.width == picture.size.width) return picture;
  // Pillow rounds between the two passes, and OpenCV does not.
  const Picture half_done = resize_and_turn(picture, size.width, interpolation, interpolation.antialias);
  return resize_and_turn(half_done, size.height, interpolation, true);
}

std::optional<bool> has_channels_last(const Shape& shape) {
  if (shape.rank() != 3 && shape.rank() != 4) return std::nullopt;
  const auto is_channels = [&](int from_end) {
    return shape[shape.rank() - from_end] == 1 || shape[shape.rank() - from_end] == 3;
  };
  return is_channels(1) == is_channels(3) ? std::nullopt : std::optional(is_channels(1));
}

std::optional<ImageFormat> format_of(const Tensor& tensor, const std::optional<ImageFormat>& recorded) {
  const std::optional<bool> channels_last = has_channels_last(tensor.shape);
  if (!channels_last || tensor.count() == 0) return std::nullopt;
  ImageFormat format = recorded.value_or(ImageFormat{{0}, {1}});
  format.channels_last = *channels_last;
  if (!recorded || recorded->mean.empty()) {
    const std::vector<double> values = widen(tensor);
    const auto [low, high] = std::minmax_element(values.begin(), values.end());
    if (*low >= 0) {
      format.std = {*high <= 1 ? 255.0F : 1.0F};
    } else if (*low >= -1 && *high <= 1) {
      format.mean = format.std = {127.5};
    } else {
      format.mean = {123.675F, 116.28F, 103.53F};
      if (*low > -3) format.std = {58.395F, 57.12F, 57.375F};
    }
  }
  format.mean.resize(3, format.mean.empty() ? 0 : format.mean.back());
  format.std.resize(3, format.std.empty() ? 1 : format.std.back());
  return format;
}

Picture picture_in(const Tensor& tensor, const ImageFormat& format) {
  const Shape shape = tensor.shape.part(tensor.shape.rank() - 3, tensor.shape.rank());
  const int64_t channels = shape[format.channels_last ? 2 : 0];
  const int64_t pixels = shape.count() / channels;
  const std::vector<double> values = widen(tensor);
  Picture picture{format.channels_last ? Size{shape[0], shape[1]} : Size{shape[1], shape[2]}};
  for (int64_t i = 0; i < pixels; ++i) {
    for (int colour = 0; colour < 3; ++colour) {
      const int channel = channels == 1 ? 0 : format.bgr ? 2 - colour : colour;
      const double value = values[format.channels_last ? i * channels + channel : channel * pixels + i];
      picture.rgb.push_back(static_cast<float>(value * format.std[channel] + format.mean[channel]));
    }
  }
  return picture;
}

}  // namespace samebit::validation
