#include "converter/image_format.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/base/failure.hpp"
#include "runtime/vision/picture_input.hpp"

namespace samebit {
namespace {

using frames::is_channel_count;

/// The extents that would be the channels, in NCHW (or CHW) and in NHWC (or HWC).
struct Channels {
  int64_t first = 0;
  int64_t last = 0;
};

Channels channels_of(const GraphInput& input) {
  if (!input.shape) return {kDynamic, kDynamic};
  const int rank = input.shape->rank();
  if (rank != 3 && rank != 4) return {};
  return {(*input.shape)[rank - 3], (*input.shape)[rank - 1]};
}

/// How much an input looks like a picture; 0 is not at all. A model's other inputs (boxes, recurrent states)
/// may have the right rank too, so only those that look most like one count.
int likeness(const GraphInput& input, std::optional<bool> channels_last) {
  if (input.fill) return 0;
  const Channels channels = channels_of(input);
  const auto score = [](int64_t extent) {
    return extent == 3 ? 3 : is_channel_count(extent) ? 2 : extent == kDynamic;
  };
  const int best = std::max(channels_last == true ? 0 : score(channels.first),
                            channels_last == false ? 0 : score(channels.last));
  return best > 0 && input.shape && input.shape->rank() == 4 ? best + 3 : best;
}

std::vector<float> per_channel(const char* flag, const std::vector<float>& given, float otherwise,
                               size_t channels, const GraphInput& input) {
  if (given.size() == channels) return given;
  if (given.size() > 1) {
    fail(ErrorCode::kInvalidArgument, flag, " has ", given.size(), " values, but input \"", input.name,
         "\" has ", channels, channels == 1 ? " channel" : " channels");
  }
  std::vector<float> repeated(channels, given.empty() ? otherwise : given.front());
  return repeated;
}

ImageFormat format_of(const GraphInput& input, const ConvertOptions& options) {
  const Channels channels = channels_of(input);
  if (!options.channels_last && is_channel_count(channels.first) == is_channel_count(channels.last)) {
    fail(ErrorCode::kInvalidArgument, "the shape of input \"", input.name, "\"",
         input.shape ? text(", ", *input.shape, ",") : "",
         " does not tell where its channels are; add --layout nchw or --layout nhwc");
  }
  const bool last = options.channels_last.value_or(is_channel_count(channels.last));
  const int64_t extent = last ? channels.last : channels.first;
  if (options.mean.empty() && options.std.empty()) return {.bgr = options.bgr, .channels_last = last};
  const size_t count = extent != kDynamic ? extent : 3;
  return {per_channel("--mean", options.mean, 0, count, input),
          per_channel("--std", options.std, 1, count, input), options.bgr, last};
}

/// An input of integers must hold every normalised pixel. The preprocessor knows which it can.
void check_levels(const GraphInput& input) {
  TensorInfo picture{input.name, input.type};
  picture.image = input.image;
  unwrap(Preprocessor::create(picture));
}

}  // namespace

void check_statistics(const ConvertOptions& options, std::vector<std::string>& warnings) {
  const auto all = [](const std::vector<float>& values, auto test) {
    return std::all_of(values.begin(), values.end(), test);
  };
  if (!all(options.mean, [](float x) { return std::isfinite(x); }) ||
      !all(options.std, [](float x) { return std::isfinite(x) && x != 0; })) {
    fail(ErrorCode::kInvalidArgument, "--mean and --std must be finite, and --std cannot be 0");
  }
  const auto is_fraction = [](float x) { return x > 0 && x < 1; };
  const bool small_mean = !options.mean.empty() && all(options.mean, is_fraction);
  const bool small_std = !options.std.empty() && all(options.std, is_fraction);
  if (small_mean && small_std) {
    warnings.emplace_back(
        "--mean and --std look as if meant for pixels in 0..1, but pixels are 0..255; multiply both by 255");
  } else if (small_mean) {
    warnings.emplace_back(
        "--mean looks as if meant for pixels in 0..1, but pixels are 0..255; multiply it by 255");
  } else if (small_std) {
    warnings.emplace_back(
        "--std is below 1, and divides pixels in 0..255; multiply it by 255 if it was meant for pixels in "
        "0..1, or invert it if it was meant as a factor");
  }
}

void record_image_format(const ConvertOptions& options, Conversion& conversion) {
  if (options.mean.empty() && options.std.empty() && !options.bgr && !options.channels_last) return;
  check_statistics(options, conversion.warnings);
  int best = 0;
  std::string shapes;
  for (const GraphInput& input : conversion.graph.inputs) {
    best = std::max(best, likeness(input, options.channels_last));
    if (input.shape) shapes += text("; \"", input.name, "\" is ", *input.shape);
  }
  if (best == 0) {
    const char* layout = !options.channels_last ? "" : *options.channels_last ? " in NHWC" : " in NCHW";
    fail(ErrorCode::kInvalidArgument,
         "--mean, --std, --bgr and --layout describe pictures, but no input is shaped like one with 1 or 3 "
         "channels",
         layout, shapes);
  }
  const bool any_float = std::ranges::any_of(conversion.graph.inputs, [&](const GraphInput& input) {
    return likeness(input, options.channels_last) == best && is_float(input.type);
  });
  for (GraphInput& input : conversion.graph.inputs) {
    if (likeness(input, options.channels_last) != best || (any_float && input.type == DataType::kBool))
      continue;
    input.image = format_of(input, options);
    if (is_float(input.type)) continue;
    if (!any_float) {
      check_levels(input);
    } else if (!input.image->mean.empty()) {
      // Beside a picture of floats, one of integers is a mask, or is normalised by the model itself.
      input.image->mean.clear();
      input.image->std.clear();
      conversion.warnings.push_back(text("input \"", input.name, "\" is ", input.type,
                                         ", so --mean and --std apply only to the float picture beside it"));
    }
  }
}

}  // namespace samebit
