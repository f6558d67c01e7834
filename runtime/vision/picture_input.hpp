#pragma once

#include <string>

#include "runtime/base/tensor.hpp"
#include "samebit/frame.hpp"

namespace samebit::frames {

/// Pictures are grey or in colour.
constexpr bool is_channel_count(int64_t extent) { return extent == 1 || extent == 3; }

/// What a caller gives in place of the format that a file records, field by field.
struct FormatChoices {
  std::span<const float> mean, std;
  std::optional<bool> bgr, channels_last;
};

/// Where neither says, the layout is the one that the input's shape shows.
TensorInfo with_format(TensorInfo input, const FormatChoices& choices);

/// Whether a float input has no mean or std to go by.
bool lacks_normalisation(const TensorInfo& input);

/// What an input takes of a picture, and where a frame goes in it.
struct PictureInput {
  /// Fails unless the input takes one picture, and the options suit it.
  PictureInput(const TensorInfo& input, const FrameOptions& options);

  Mapping place(const Frame& frame, const Rect& region) const;
  Shape shape(const Mapping& mapping) const;

  std::string label;  ///< For messages.
  DataType type;
  Fit fit;
  bool has_batch;
  bool bgr = false;
  bool channels_last = false;
  int channels = 0;
  int64_t width = 0;  ///< Or kDynamic.
  int64_t height = 0;
  int64_t multiple;
  bool is_width_dynamic = false;  ///< In the model, whatever the options say.
  bool is_height_dynamic = false;
  float mean[3] = {0, 0, 0};
  float deviation[3] = {1, 1, 1};

 private:
  Mapping letterbox_to_multiple(const Frame& frame, const Rect& region) const;
  Mapping centred(const Frame& frame, const Rect& region, int64_t w, int64_t h, int64_t placed_width,
                  int64_t placed_height) const;
};

}  // namespace samebit::frames
