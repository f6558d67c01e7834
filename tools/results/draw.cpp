#include "tools/results/draw.hpp"

#include <algorithm>
#include <cmath>

#include "tools/text/table.hpp"

namespace samebit {
namespace {

constexpr Colour kShadow = {16, 20, 28}, kJoint = {255, 255, 255};

void cut_out(Image& image, std::span<const Instance> instances) {
  image.alpha.assign(image.width * image.height, 0);
  for (const Instance& instance : instances) {
    const Rect& region = instance.mask_region;
    for (int64_t y = 0; y < region.height; ++y) {
      uint8_t* alpha = &image.alpha[(region.y + y) * image.width + region.x];
      for (int64_t x = 0; x < region.width; ++x)
        alpha[x] = std::max(alpha[x], instance.mask[y * region.width + x]);
    }
  }
  // What is invisible is not kept, so that a cut-out does not give its background away.
  for (size_t i = 0; i < image.alpha.size(); ++i) {
    if (image.alpha[i] == 0) std::fill_n(&image.rgb[3 * i], 3, 0);
  }
}

Colour colour_number(size_t n) {
  constexpr Colour kColours[] = {{45, 212, 191},  {251, 176, 59},  {244, 114, 182}, {96, 165, 250},
                                 {253, 224, 71},  {167, 139, 250}, {248, 113, 113}, {163, 230, 53},
                                 {103, 232, 249}, {253, 186, 160}};
  return kColours[n % std::size(kColours)];
}

}  // namespace

float pen_radius(const Image& image) {
  return std::max(static_cast<float>(image.width + image.height) / 1000, 0.8F);
}

std::string label_text(const Instance& instance) {
  return instance.label.empty() ? text(instance.class_id) : std::string(instance.label);
}

void draw_skeleton(Canvas& canvas, const Instance& instance, const Skeleton& skeleton, float radius,
                   Colour colour, bool contrast) {
  constexpr size_t kMostJoints = 40;  // More are a mesh, which is drawn finer.
  const std::span<const Keypoint> points = instance.keypoints;
  const auto is_seen = [&](const Keypoint& point) { return point.score >= skeleton.min_score; };
  for (const bool is_shadow : {true, false}) {
    if (is_shadow && !contrast) continue;
    for (const auto [from, to] : skeleton.limbs) {
      if (std::max(from, to) >= std::ssize(points) || !is_seen(points[from]) || !is_seen(points[to]))
        continue;
      canvas.line({points[from].x, points[from].y}, {points[to].x, points[to].y},
                  is_shadow ? radius * 1.6F : radius, is_shadow ? kShadow : colour, is_shadow ? 0.6F : 1);
    }
  }
  const float joint = radius * (points.size() > kMostJoints ? 0.7F : 1.4F);
  for (const Keypoint& point : points) {
    if (!is_seen(point)) continue;
    if (contrast) canvas.line({point.x, point.y}, {point.x, point.y}, joint * 1.45F, kShadow);
    canvas.line({point.x, point.y}, {point.x, point.y}, contrast ? joint : joint * 1.3F,
                contrast ? kJoint : colour);
  }
}

void draw_instances(Image& image, std::span<const Instance> instances, const Skeleton& skeleton,
                    Style style) {
  if (style == Style::kCutout) return cut_out(image, instances);
  std::vector<size_t> colours;
  for (const Instance& instance : instances)
    colours.push_back(instance.id > 0 ? instance.id - 1 : colours.size());
  draw_overlay(image, instances, skeleton, colours);
}

void draw_overlay(Image& image, std::span<const Instance> instances, const Skeleton& skeleton,
                  std::span<const size_t> colours) {
  Canvas canvas(image);
  const float radius = pen_radius(image);
  const auto colour_of = [&](const Instance& instance) {
    return colour_number(colours[&instance - instances.data()]);
  };
  for (const Instance& instance : instances) canvas.tint(instance, colour_of(instance));
  for (const Instance& instance : instances) canvas.outline(instance.box, radius * 0.6F, colour_of(instance));
  for (const Instance& instance : instances)
    draw_skeleton(canvas, instance, skeleton, radius * 1.2F, colour_of(instance), true);
  for (const Instance& instance : instances) {
    // A mask alone has the score 1, which says nothing.
    const std::string words = text(label_text(instance), instance.id > 0 ? text(" #", instance.id) : "",
                                   instance.score == 1 ? "" : " " + format_fixed(instance.score, 2));
    canvas.tag({instance.box.x0, instance.box.y0}, words, static_cast<int>(std::lround(radius)),
               colour_of(instance));
  }
}

}  // namespace samebit
