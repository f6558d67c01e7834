#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "samebit/frame.hpp"

/// From a model's outputs to label maps, masks and keypoints in the frame, with the same bits on every
/// device.
namespace samebit {

enum class Layout {
  kAuto,  ///< The one in which the maps have the input's proportions. An error if both or neither do.
  kChannelsFirst,
  kChannelsLast,
};

/// Where a map's cells lie in the input.
enum class Alignment {
  kCentres,  ///< They tile it.
  kCorners,  ///< The first and the last lie on its first and last pixels.
  kOrigin,   ///< Cell i lies on pixel i * stride, where the stride is the ratio of the sizes.
};

/// What turns the output's numbers into probabilities.
enum class Activation {
  kNone,
  kSigmoid,
  kSoftmax,  ///< Over the channels for a mask or values, and over the cells or bins for keypoints.
};

/// An output of any type, read as a stack of maps: [1, C, H, W] or [1, H, W, C], either without its 1, or
/// [H, W].
struct Maps {
  TensorView tensor;
  Layout layout = Layout::kAuto;
  Alignment alignment = Alignment::kCentres;
  Activation activation = Activation::kNone;
  int first = 0;  ///< The channels to use, which are then numbered from 0.
  int count = 0;  ///< 0: all from `first` on.
};

/// How a keypoint moves from its best cell, along each axis, by the two cells beside it.
enum class Refinement {
  kGaussian,  ///< To the top of the Gaussian through the three; of the parabola, if one is not positive.
  kQuarter,   ///< A quarter of a cell towards the higher.
  kNone,
};

enum class Unit {
  kPixels,     ///< Of the input.
  kFractions,  ///< Of the input's width and height.
  kCells,      ///< Of the heatmaps, so only for offsets.
};

/// Maps of the heatmaps' size and layout, which say how far each keypoint is from its best cell. From `first`
/// on there are two channels for each keypoint, or just two that serve them all.
struct Offsets {
  TensorView tensor;
  int first = 0;
  bool y_first = false;
  bool paired = false;  ///< Each keypoint's two channels are adjacent. Otherwise all of one axis come first.
  Unit unit = Unit::kPixels;
  float scale = 1;     ///< Units in an offset of 1.
  bool logit = false;  ///< The maps hold the sigmoids of the offsets.
};

/// For each keypoint, a row of bins across the input's width and one down its height: [..., K, bins].
struct Simcc {
  TensorView x;
  TensorView y;
  Activation activation = Activation::kNone;
  Refinement refinement = Refinement::kGaussian;
};

/// An output that lists the keypoints themselves, each starting with its two coordinates.
struct Coordinates {
  TensorView tensor;
  int point_size = 0;  ///< Numbers for each keypoint. 0: the last extent, if that is from 2 to 5.
  bool y_first = false;
  int score = 0;  ///< Its position among those numbers. 0: there is none, and every score is 1.
  Unit unit = Unit::kPixels;
  Activation activation = Activation::kNone;  ///< Of the score.
};

/// A Point in the frame, or outside it, and its score after the activation.
struct Keypoint {
  float x = 0;
  float y = 0;
  float score = 0;
};

/// Holds the memory for results. A map is valid until it decodes the next map of any kind, and keypoints
/// until the next keypoints. It allocates only for sizes that need more than those before. Use it from one
/// thread at a time.
class Decoder {
 public:
  static Result<Decoder> create(Isa isa = Isa::kAuto);

  Decoder(Decoder&&) noexcept;
  Decoder& operator=(Decoder&&) noexcept;
  ~Decoder();

  // These give frame_height rows of frame_width elements. The maps are interpolated linearly before anything
  // else, and a pixel that the model did not see gets `outside`, or 0.

  /// The best of up to 256 channels. One channel of integers holds labels already, and gives the nearest.
  Result<std::span<const uint8_t>> labels(const Mapping& mapping, const Maps& maps, uint8_t outside = 0);
  /// 255 where the channel is above the threshold, else 0. Without one, its probability as 0..255; logits
  /// with no activation are then refused. Maps of one channel need no `channel`.
  Result<std::span<const uint8_t>> mask(const Mapping& mapping, const Maps& maps,
                                        std::optional<int> channel = std::nullopt,
                                        std::optional<float> threshold = std::nullopt);
  /// The channel's numbers, as for a depth map.
  Result<std::span<const float>> values(const Mapping& mapping, const Maps& maps,
                                        std::optional<int> channel = std::nullopt, float outside = 0);

  /// One keypoint for each channel, at its peak.
  Result<std::span<const Keypoint>> heatmaps(const Mapping& mapping, const Maps& maps,
                                             Refinement refinement = Refinement::kGaussian);
  Result<std::span<const Keypoint>> offsets(const Mapping& mapping, const Maps& heatmaps,
                                            const Offsets& offsets);
  /// A keypoint's score is the lower of its two rows' scores.
  Result<std::span<const Keypoint>> simcc(const Mapping& mapping, const Simcc& simcc);
  Result<std::span<const Keypoint>> coordinates(const Mapping& mapping, const Coordinates& coordinates);

 private:
  struct State;
  explicit Decoder(std::unique_ptr<State> state);
  std::unique_ptr<State> state_;
};

}  // namespace samebit
