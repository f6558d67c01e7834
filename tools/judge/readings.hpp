#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/graph/graph.hpp"

/// What a model's outputs mean, which decides how to measure a difference in them.
namespace samebit::validation {

enum class Kind {
  kTensor,       ///< Numbers with no further meaning.
  kClasses,      ///< A score for each class.
  kLabels,       ///< A label for each pixel.
  kLogits,       ///< A score for each class at each pixel.
  kMask,         ///< A score for each pixel, held against a threshold.
  kHeatmaps,     ///< A map for each keypoint, which peaks where it is.
  kSimcc,        ///< A row of bins for each keypoint, which peaks at one of its coordinates.
  kCoordinates,  ///< The keypoints themselves.
};

/// The word that `--kind` takes, such as "logits".
const char* name_of(Kind kind);

/// What the user says that an output holds.
struct KindOverride {
  std::string output;  ///< Empty for all of them.
  Kind kind = Kind::kTensor;
  std::optional<double> number;  ///< The axis, threshold or point size, where the guess will not do.
};

struct Size {
  int64_t height = 0;
  int64_t width = 0;
};

/// The size of the first input that is shaped like a picture.
std::optional<Size> picture_size(std::span<const Tensor> inputs);

struct Reading {
  Kind kind = Kind::kTensor;
  std::string reason;     ///< Why it is read so.
  int axis = 0;           ///< Where the classes or the keypoints' maps lie; for kLabels, in `scores`.
  double threshold = 0;   ///< Of kMask.
  int point_size = 2;     ///< Of kCoordinates: the numbers for each point, of which x and y come first.
  bool in_pixels = true;  ///< Of kCoordinates; otherwise in fractions of the picture.
  bool vertical = false;  ///< Of kSimcc.
  std::string scores;     ///< Of kLabels: the ONNX tensor that they were chosen from, if there is one.
  bool is_open = false;   ///< The output was empty, as a detector's can be, so another run has to tell.
};

/// One reading for each output of `graph`, from its last layers, its name, and the shapes of one run.
/// The readings of `earlier` runs are kept, unless they are open.
std::vector<Reading> guess_readings(const Graph& graph, std::span<const Tensor> inputs,
                                    std::span<const Tensor> outputs,
                                    std::span<const KindOverride> overrides = {},
                                    std::vector<Reading> earlier = {});

}  // namespace samebit::validation
