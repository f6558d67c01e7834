#include "tools/inputs/image_input.hpp"

#include <algorithm>

#include "converter/image_format.hpp"
#include "tools/inputs/cast.hpp"

namespace samebit {
namespace {

/// The input's last three extents.
Shape picture_extents(const TensorInfo& input) {
  if (!input.shape) return Shape::filled(3, kDynamic);
  const Shape shape(*input.shape);
  const bool is_one_picture =
      shape.rank() == 3 || (shape.rank() == 4 && (shape[0] == 1 || shape[0] == kDynamic));
  if (!is_one_picture) {
    fail(ErrorCode::kInvalidArgument, "input \"", input.name, "\" is ", shape,
         ", which is not the shape of one image; give a .npy tensor");
  }
  return shape.part(shape.rank() - 3, shape.rank());
}

ImageFormat format_of(const TensorInfo& input, std::vector<std::string>& warnings) {
  if (input.image) return *input.image;
  const Shape extents = picture_extents(input);
  if (is_channel_count(extents[0]) == is_channel_count(extents[2])) {
    fail(ErrorCode::kInvalidArgument, "the shape of input \"", input.name,
         "\" does not show where an image's channels go; convert with --layout, or give a .npy tensor");
  }
  if (is_float(input.type)) {
    warnings.push_back(text("input \"", input.name, "\" gets RGB pixels in 0..255, as the model records no ",
                            "normalisation; if it expects one, convert with --mean and --std"));
  }
  return {.channels_last = is_channel_count(extents[2])};
}

float for_channel(const std::vector<float>& values, int64_t channel, float otherwise) {
  return values.empty() ? otherwise : values[std::min<size_t>(channel, values.size() - 1)];
}

/// ITU-R BT.601, rounded as Pillow does.
int luma(const uint8_t* rgb) { return (rgb[0] * 19595 + rgb[1] * 38470 + rgb[2] * 7471 + 32768) >> 16; }

}  // namespace

Tensor image_to_tensor(const Image& image, const TensorInfo& input, std::vector<std::string>& warnings) {
  const ImageFormat format = format_of(input, warnings);
  const Shape extents = picture_extents(input);
  const int64_t height = extents[format.channels_last ? 0 : 1];
  const int64_t width = extents[format.channels_last ? 1 : 2];
  int64_t channels = extents[format.channels_last ? 2 : 0];
  if (channels == kDynamic) channels = format.mean.size() == 1 ? 1 : 3;
  if (!is_channel_count(channels)) {
    fail(ErrorCode::kInvalidArgument, "input \"", input.name, "\" has ", channels,
         " channels, and an image has 1 or 3; give a .npy tensor");
  }
  if ((height != kDynamic && height != image.height) || (width != kDynamic && width != image.width)) {
    fail(ErrorCode::kInvalidArgument, "the image is ", image.width, "x", image.height, ", but input \"",
         input.name, "\" takes ", width == kDynamic ? image.width : width, "x",
         height == kDynamic ? image.height : height, " (width x height); resize the image");
  }
  if (image.had_transparency) warnings.emplace_back("the image's transparency is ignored");

  Shape shape = format.channels_last ? Shape{1, image.height, image.width, channels}
                                     : Shape{1, channels, image.height, image.width};
  if (input.shape && input.shape->size() == 3) shape = shape.part(1, 4);
  Tensor tensor = Tensor::zeros(DataType::kFloat32, shape);
  const int64_t pixels = image.height * image.width;
  for (int64_t channel = 0; channel < channels; ++channel) {
    const float mean = for_channel(format.mean, channel, 0);
    const float deviation = for_channel(format.std, channel, 1);
    for (int64_t i = 0; i < pixels; ++i) {
      const uint8_t* rgb = &image.rgb[i * 3];
      const int pixel = channels == 1 ? luma(rgb) : rgb[format.bgr ? 2 - channel : channel];
      tensor.as<float>()[format.channels_last ? i * channels + channel : channel * pixels + i] =
          (static_cast<float>(pixel) - mean) / deviation;
    }
  }
  if (input.type == DataType::kFloat32) return tensor;

  Tensor typed = cast(tensor, input.type);
  if (!is_float(input.type) && !cast(typed, DataType::kFloat32).same_bits(tensor)) {
    fail(ErrorCode::kInvalidArgument, "input \"", input.name, "\" is ", input.type,
         ", which cannot hold the image's normalised pixels; convert with another --mean and --std");
  }
  return typed;
}

}  // namespace samebit
