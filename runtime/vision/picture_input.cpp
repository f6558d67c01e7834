#include "runtime/vision/picture_input.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "runtime/vision/checks.hpp"

namespace samebit::frames {
namespace {

/// The input's last three extents.
Shape picture_extents(const TensorInfo& input) {
  if (!input.shape) return Shape::filled(3, kDynamic);
  const Shape shape(*input.shape);
  expect(shape.rank() == 3 || (shape.rank() == 4 && (shape[0] == 1 || shape[0] == kDynamic)),
         "input \"{}\" is {}, which is not the shape of one image; give it a tensor", input.name.c_str(),
         shape);
  return shape.part(shape.rank() - 3, shape.rank());
}

/// length * to / from, to the nearest pixel but at least one.
int64_t scaled(int64_t length, int64_t to, int64_t from) {
  return std::max<int64_t>((2 * length * to + from) / (2 * from), 1);
}

/// The format that leaves pixels as they are, with the layout that the input's shape shows.
ImageFormat plain_format(const TensorInfo& input) {
  const Shape extents = picture_extents(input);
  expect(is_channel_count(extents[0]) != is_channel_count(extents[2]),
         "the shape of input \"{}\" does not show where an image's channels go; convert with --layout",
         input.name.c_str());
  return {.channels_last = is_channel_count(extents[2])};
}

}  // namespace

TensorInfo with_format(TensorInfo input, const FormatChoices& choices) {
  if (!input.image) input.image = choices.channels_last ? ImageFormat() : plain_format(input);
  ImageFormat& format = *input.image;
  if (!choices.mean.empty()) format.mean.assign(choices.mean.begin(), choices.mean.end());
  if (!choices.std.empty()) format.std.assign(choices.std.begin(), choices.std.end());
  format.bgr = choices.bgr.value_or(format.bgr);
  format.channels_last = choices.channels_last.value_or(format.channels_last);
  return input;
}

bool lacks_normalisation(const TensorInfo& input) {
  return is_float(input.type) && (!input.image || (input.image->mean.empty() && input.image->std.empty()));
}

PictureInput::PictureInput(const TensorInfo& input, const FrameOptions& options)
    : label("input \"" + input.name + '"'),
      type(input.type),
      fit(options.fit),
      has_batch(!input.shape || input.shape->size() == 4) {
  check_choice("data type", type, DataType::kUint64);
  check_choice("fit", fit, Fit::kLetterboxTopLeft);
  const Shape extents = picture_extents(input);
  expect(!lacks_normalisation(input),
         "{} records no normalisation; convert the model with --mean and --std, which are 0 and 1 for pixels "
         "in 0..255",
         label.c_str());
  const ImageFormat format = input.image ? *input.image : plain_format(input);
  bgr = format.bgr;
  channels_last = format.channels_last;

  int64_t count = extents[channels_last ? 2 : 0];
  if (count == kDynamic) count = 3;
  expect(is_channel_count(count), "{} has {} channels, and an image has 1 or 3; give it a tensor",
         label.c_str(), count);
  channels = static_cast<int>(count);
  const auto spread = [&](const std::vector<float>& given, float* values) {
    expect(given.size() <= 1 || std::ssize(given) == count,
           "{} has {} channels, but its mean or std has another number of values", label.c_str(), count);
    for (size_t c = 0; c < 3 && !given.empty(); ++c) values[c] = given[std::min(c, given.size() - 1)];
  };
  spread(format.mean, mean);
  spread(format.std, deviation);
  for (int c = 0; c < 3; ++c) {
    expect(std::isfinite(mean[c]) && std::isfinite(deviation[c]) && deviation[c] != 0,
           "{} needs a finite mean, and a finite std that is not 0", label.c_str());
  }

  const auto choose = [&](const char* name, int64_t own, int64_t wanted) {
    expect(wanted == 0 || (wanted > 0 && (own == kDynamic || own == wanted)),
           "{} cannot have a {} of {}: it is {}", label.c_str(), name, wanted, extents);
    return wanted == 0 ? own : wanted;
  };
  height = choose("height", extents[channels_last ? 0 : 1], options.height);
  width = choose("width", extents[channels_last ? 1 : 2], options.width);
  check_size(label.c_str(), width == kDynamic ? 1 : width, height == kDynamic ? 1 : height);
}

Mapping PictureInput::place(const Frame& frame, const Rect& region) const {
  check_size("the region", region.width, region.height);
  int64_t w = width == kDynamic ? region.width : width;
  int64_t h = height == kDynamic ? region.height : height;
  if (fit == Fit::kNone) {
    expect(w == region.width && h == region.height,
           "the image is {}x{}, but {} takes {}x{} (width x height); choose a fit: stretch, letterbox or "
           "crop (--fit on the command line)",
           region.width, region.height, label.c_str(), w, h);
  } else if (width == kDynamic) {
    w = scaled(region.width, h, region.height);
  } else if (height == kDynamic) {
    h = scaled(region.height, w, region.width);
  }
  check_size(label.c_str(), w, h);

  int64_t placed_width = w;
  int64_t placed_height = h;
  if (fit != Fit::kNone && fit != Fit::kStretch && width != kDynamic && height != kDynamic) {
    const bool is_wider = region.width * h > region.height * w;
    if (is_wider == (fit == Fit::kCrop)) {
      placed_width = scaled(region.width, h, region.height);
    } else {
      placed_height = scaled(region.height, w, region.width);
    }
    expect(std::max(placed_width, placed_height) <= std::numeric_limits<int>::max(),
           "the image is too long and thin to crop");
  }
  const auto start = [&](int64_t spare) {
    return fit == Fit::kLetterboxTopLeft ? 0 : static_cast<int>(spare / 2);
  };
  return {frame.width,
          frame.height,
          static_cast<int>(w),
          static_cast<int>(h),
          region,
          {start(w - placed_width), start(h - placed_height), static_cast<int>(placed_width),
           static_cast<int>(placed_height)}};
}

Shape PictureInput::shape(const Mapping& mapping) const {
  const Shape batch = channels_last ? Shape{1, mapping.input_height, mapping.input_width, channels}
                                    : Shape{1, channels, mapping.input_height, mapping.input_width};
  return has_batch ? batch : batch.part(1, 4);
}

}  // namespace samebit::frames
