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
      has_batch(!input.shape || input.shape->size() == 4),
      multiple(options.multiple) {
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
  is_height_dynamic = extents[channels_last ? 0 : 1] == kDynamic;
  is_width_dynamic = extents[channels_last ? 1 : 2] == kDynamic;
  expect(multiple >= 0 && multiple <= kMaxExtent && (multiple == 0 || fit != Fit::kNone),
         "sizes cannot be rounded to a multiple of {}: that takes a positive number, and a fit", multiple);
  check_size(label.c_str(), width == kDynamic ? 1 : width, height == kDynamic ? 1 : height);
}

Mapping PictureInput::place(const Frame& frame, const Rect& region) const {
  check_size("the region", region.width, region.height);
  if (multiple > 0 && (fit == Fit::kLetterbox || fit == Fit::kLetterboxTopLeft))
    return letterbox_to_multiple(frame, region);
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
  if (multiple > 0 && is_width_dynamic) w = scaled(w, 1, multiple) * multiple;
  if (multiple > 0 && is_height_dynamic) h = scaled(h, 1, multiple) * multiple;
  check_size(label.c_str(), w, h);

  int64_t placed_width = w;
  int64_t placed_height = h;
  const bool has_own_proportions = multiple > 0 || (width != kDynamic && height != kDynamic);
  if (fit != Fit::kNone && fit != Fit::kStretch && has_own_proportions) {
    const bool is_wider = region.width * h > region.height * w;
    if (is_wider == (fit == Fit::kCrop)) {
      placed_width = scaled(region.width, h, region.height);
    } else {
      placed_height = scaled(region.height, w, region.width);
    }
    expect(std::max(placed_width, placed_height) <= std::numeric_limits<int>::max(),
           "the image is too long and thin to crop");
  }
  return centred(frame, region, w, h, placed_width, placed_height);
}

/// The scale is a double and halves go to the even side, so that the sizes are those of Ultralytics.
Mapping PictureInput::letterbox_to_multiple(const Frame& frame, const Rect& region) const {
  const auto ratio = [](int64_t most, int length) {
    return most == kDynamic ? std::numeric_limits<double>::infinity() : static_cast<double>(most) / length;
  };
  const double least = std::min(ratio(width, region.width), ratio(height, region.height));
  const double scale = std::isinf(least) ? 1 : least;
  const int64_t placed_width = std::max<int64_t>(std::llrint(region.width * scale), 1);
  const int64_t placed_height = std::max<int64_t>(std::llrint(region.height * scale), 1);
  const auto padded = [&](int64_t length) { return (length + multiple - 1) / multiple * multiple; };
  const int64_t w = is_width_dynamic ? padded(placed_width) : width;
  const int64_t h = is_height_dynamic ? padded(placed_height) : height;
  check_size(label.c_str(), w, h);
  return centred(frame, region, w, h, placed_width, placed_height);
}

Mapping PictureInput::centred(const Frame& frame, const Rect& region, int64_t w, int64_t h,
                              int64_t placed_width, int64_t placed_height) const {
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
