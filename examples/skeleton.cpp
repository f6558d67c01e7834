// Prints the keypoints of one person, and draws them on the picture as a skeleton.
#include <algorithm>
#include <cmath>
#include <iostream>
#include <samebit/decoder.hpp>

#include "checked.hpp"
#include "ppm.hpp"

using samebit::Keypoint;

/// Chains of keypoints, for the model in figure/ and for COCO's 17.
std::vector<std::vector<size_t>> limbs_of(size_t keypoints) {
  if (keypoints == 13) return {{3, 2, 1, 4, 5, 6}, {9, 8, 7, 10, 11, 12}, {1, 0, 7, 1}, {4, 10}};
  if (keypoints == 17)
    return {{9, 7, 5, 11, 13, 15}, {10, 8, 6, 12, 14, 16}, {5, 6}, {11, 12}, {3, 1, 0, 2, 4}};
  return {};
}

void draw_line(Ppm& picture, Keypoint from, Keypoint to, float radius, const Colour& colour) {
  const float dx = to.x - from.x, dy = to.y - from.y;
  for (int i = 0; i < picture.width * picture.height; ++i) {
    const int row = i / picture.width;
    const float x = i % picture.width + 0.5F - from.x, y = row + 0.5F - from.y;
    const float along = std::clamp((x * dx + y * dy) / (dx * dx + dy * dy + 1e-6F), 0.0F, 1.0F);
    const float cover = radius - std::hypot(x - along * dx, y - along * dy);
    if (cover > 0) picture.paint(i, colour, static_cast<int>(255 * std::min(cover, 1.0F)));
  }
}

int main(int argc, char** argv) try {
  if (argc != 5 && argc != 6)
    throw std::runtime_error("usage: skeleton MODEL.sbit IN.ppm OUT.ppm HEATMAPS [POSENET_OFFSETS]");

  // Once.
  const auto model = checked(samebit::Model::open(argv[1]));
  auto session = checked(samebit::Session::create(model));
  if (model.inputs().size() != 1) throw std::runtime_error("the model must have one input");
  auto preprocessor =
      checked(samebit::Preprocessor::create(model.inputs()[0], {.fit = samebit::Fit::kLetterbox}));
  auto decoder = checked(samebit::Decoder::create());

  // For each frame.
  Ppm picture(argv[2]);
  const auto [input, mapping] = checked(preprocessor.prepare(picture.frame()));
  const auto outputs = checked(session.run({&input, 1}));
  samebit::Maps heatmaps{.tensor = outputs[checked_output(model, argv[4])]};
  std::span<const Keypoint> points;
  if (argc == 5) {
    points = checked(decoder.heatmaps(mapping, heatmaps));
  } else {
    // At the odd sizes that PoseNet and BodyPix were trained at, their cells run from corner to corner.
    if (mapping.input_width % 2 == 1) heatmaps.alignment = samebit::Alignment::kCorners;
    heatmaps.layout = samebit::Layout::kChannelsLast;
    heatmaps.activation = samebit::Activation::kSigmoid;
    points = checked(decoder.offsets(mapping, heatmaps,
                                     {.tensor = outputs[checked_output(model, argv[5])], .y_first = true}));
  }

  const float radius = 1 + std::min(picture.width, picture.height) / 256.0F;
  const float least_score = argc == 5 ? 0.1F : 0.4F;
  const auto draw = [&](const Keypoint& from, const Keypoint& to, float thickness, const Colour& ink) {
    if (from.score > least_score && to.score > least_score)
      draw_line(picture, from, to, thickness * radius, ink);
  };
  size_t colour = 0;
  for (const auto& limb : limbs_of(points.size())) {
    for (size_t i = 1; i < limb.size(); ++i) draw(points[limb[i - 1]], points[limb[i]], 1, kPalette[colour]);
    colour = std::min<size_t>(colour + 1, 2);
  }
  for (const Keypoint& point : points) {
    std::cout << point.x << ' ' << point.y << ' ' << point.score << '\n';
    draw(point, point, 1.6F, {255, 255, 255});
  }
  picture.write(argv[3]);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
