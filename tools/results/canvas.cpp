#include "tools/results/canvas.hpp"

#include <stb/stb_easy_font.h>

#include <algorithm>
#include <cmath>

#include "runtime/task/instances.hpp"

namespace samebit {
namespace {

/// The pixels from `low` to `high`, as far as they are among `count`.
std::pair<int64_t, int64_t> pixels_between(double low, double high, int64_t count) {
  const auto bounded = [&](double x) {
    return static_cast<int64_t>(std::clamp(x, 0.0, static_cast<double>(count)));
  };
  return {bounded(low), bounded(high + 1)};
}

}  // namespace

void Canvas::blend(int64_t x, int64_t y, Colour colour, float opacity) {
  uint8_t* pixel = &image_.rgb[(y * image_.width + x) * 3];
  const auto share = static_cast<int>(opacity * 256);
  for (int c = 0; c < 3; ++c)
    pixel[c] = static_cast<uint8_t>((pixel[c] * (256 - share) + colour[c] * share + 128) >> 8);
}

void Canvas::line(Point from, Point to, float radius, Colour colour, float opacity) {
  const double dx = double{to.x} - from.x, dy = double{to.y} - from.y, square = dx * dx + dy * dy;
  if (!std::isfinite(square)) return;
  const double reach = radius + 1.0;
  const auto [top, bottom] =
      pixels_between(std::min(from.y, to.y) - reach, std::max(from.y, to.y) + reach, image_.height);
  for (int64_t y = top; y < bottom; ++y) {
    const double down = static_cast<double>(y) + 0.5 - from.y;
    // Only the part of the line that is within reach of this row.
    const auto x_at = [&](double offset, double if_level) {
      return from.x + dx * (dy == 0 ? if_level : std::clamp((down + offset) / dy, 0.0, 1.0));
    };
    const double a = x_at(-reach, 0), b = x_at(reach, 1);
    const auto [left, right] = pixels_between(std::min(a, b) - reach, std::max(a, b) + reach, image_.width);
    for (int64_t x = left; x < right; ++x) {
      const double across = static_cast<double>(x) + 0.5 - from.x;
      const double t = square == 0 ? 0 : std::clamp((across * dx + down * dy) / square, 0.0, 1.0);
      const double off_x = across - t * dx, off_y = down - t * dy;
      const double cover = std::min(radius + 0.5 - std::sqrt(off_x * off_x + off_y * off_y), 1.0);
      if (cover > 0) blend(x, y, colour, static_cast<float>(cover) * opacity);
    }
  }
}

void Canvas::outline(const Box& box, float radius, Colour colour) {
  const Point corners[] = {{box.x0, box.y0}, {box.x1, box.y0}, {box.x1, box.y1}, {box.x0, box.y1}};
  for (int i = 0; i < 4; ++i) line(corners[i], corners[(i + 1) % 4], radius, colour);
}

void Canvas::tint(const Instance& instance, Colour colour) {
  constexpr float kOpacity = 0.45F;
  const Rect& region = instance.mask_region;
  const auto is_inside = [&](int64_t x, int64_t y) {
    return x >= 0 && y >= 0 && x < region.width && y < region.height &&
           instance.mask[y * region.width + x] >= tasks::kInsideLevel;
  };
  for (int64_t y = 0; y < region.height; ++y) {
    for (int64_t x = 0; x < region.width; ++x) {
      if (!is_inside(x, y)) continue;
      const bool is_edge =
          !(is_inside(x - 1, y) && is_inside(x + 1, y) && is_inside(x, y - 1) && is_inside(x, y + 1));
      blend(region.x + x, region.y + y, colour, is_edge ? 1 : kOpacity);
    }
  }
}

void Canvas::fill(const Rect& rect, Colour colour) {
  const auto [top, bottom] = pixels_between(rect.y, rect.y + rect.height - 1, image_.height);
  const auto [left, right] = pixels_between(rect.x, rect.x + rect.width - 1, image_.width);
  for (int64_t y = top; y < bottom; ++y) {
    for (int64_t x = left; x < right; ++x) blend(x, y, colour, 1);
  }
}

void Canvas::tag(Point bottom_left, std::string_view words, int scale, Colour colour) {
  constexpr size_t kMostLetters = 48;
  constexpr size_t kMostStrokesInLetter = 16;
  constexpr int kMargin = 2, kHeight = 12;
  constexpr Colour kInk = {16, 20, 28};
  if (!std::isfinite(bottom_left.x + bottom_left.y)) return;
  std::string letters;
  for (const char c : words.substr(0, kMostLetters)) {
    const bool continues_character = (c & 0xC0) == 0x80;
    if (!continues_character) letters += c >= ' ' && c <= '~' ? c : '?';
  }
  Rect tag{0, 0, (stb_easy_font_width(letters.data()) + 2 * kMargin) * scale, kHeight * scale};
  const auto placed = [](double start, int64_t room) {
    return static_cast<int>(std::max(std::min(start, static_cast<double>(room)), 0.0));
  };
  tag.x = placed(bottom_left.x, image_.width - tag.width);
  tag.y = placed(double{bottom_left.y} - tag.height, image_.height - tag.height);
  fill(tag, colour);

  struct Corner {
    float x, y, z, colour;
  };
  std::vector<std::array<Corner, 4>> strokes(letters.size() * kMostStrokesInLetter);
  strokes.resize(stb_easy_font_print(kMargin, kMargin, letters.data(), nullptr, strokes.data(),
                                     static_cast<int>(strokes.size() * sizeof strokes[0])));
  const auto scaled = [&](float length) { return static_cast<int>(length) * scale; };
  for (const auto& [first, second, third, fourth] : strokes)
    fill({tag.x + scaled(first.x), tag.y + scaled(first.y), scaled(third.x - first.x),
          scaled(third.y - first.y)},
         kInk);
}

}  // namespace samebit
