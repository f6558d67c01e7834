#pragma once

#include "tools/results/canvas.hpp"

/// Instances as pictures. They must have been found in a frame of the image's size.
namespace samebit {

enum class Style {
  kOverlay,  ///< Masks, boxes, labels and skeletons on the frame.
  kCutout,   ///< The frame, with the masks as its alpha.
};

void draw_instances(Image& image, std::span<const Instance> instances, const Skeleton& skeleton, Style style);

/// Each instance gets the colour with its number in `colours`.
void draw_overlay(Image& image, std::span<const Instance> instances, const Skeleton& skeleton,
                  std::span<const size_t> colours);

/// The thickness that suits an image, in pixels.
float pen_radius(const Image& image);
/// The limbs and the keypoints that are seen. With `contrast` they have dark edges, and the keypoints are
/// white.
void draw_skeleton(Canvas& canvas, const Instance& instance, const Skeleton& skeleton, float radius,
                   Colour colour, bool contrast);

/// Its class's name, or else its number.
std::string label_text(const Instance& instance);

}  // namespace samebit
