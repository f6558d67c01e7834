#include "tools/validate/samples.hpp"

#include <algorithm>

#include "runtime/vision/picture_input.hpp"
#include "tools/io/cast.hpp"
#include "tools/io/noise.hpp"
#include "tools/io/samples.hpp"
#include "tools/judge/widen.hpp"

namespace samebit::validation {
namespace {

/// For an extent that nothing fixes. Every usual stride divides it.
constexpr int64_t kNoiseExtent = 128;

std::optional<Image> read_image(const DataFile& file) {
  // Whatever is wrong with a file, load_inputs says it best.
  Result<Image> image = capture([&] { return load_image(file); });
  return image ? std::optional(*std::move(image)) : std::nullopt;
}

Tensor fit_image(const Image& image, const TensorInfo& input, std::vector<std::string>& warnings) {
  const Shape shape = input.shape ? Shape(*input.shape) : Shape();
  const std::optional<bool> channels_last = has_channels_last(shape);
  if (!channels_last) return image_to_tensor(image, input, warnings);
  const int rows = shape.rank() - (*channels_last ? 3 : 2);
  const Size size{shape[rows] == kDynamic ? image.height : shape[rows],
                  shape[rows + 1] == kDynamic ? image.width : shape[rows + 1]};
  if (size.height == image.height && size.width == image.width)
    return image_to_tensor(image, input, warnings);
  warnings.push_back(text("images are stretched to ", size.width, "x", size.height, " by ",
                          interpolations()[0].name, "; --fit chooses another way"));
  return image_to_tensor(resized(Picture::of(image), size, interpolations()[0]).rounded(), input, warnings);
}

Tensor noise_for(const TensorInfo& input, uint32_t seed) {
  if (!input.shape) {
    fail(ErrorCode::kInvalidArgument, "input \"", input.name,
         "\" has no stated shape; give --input or --input-shape");
  }
  Shape shape(*input.shape);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] == kDynamic) shape[axis] = axis == 0 ? 1 : kNoiseExtent;
  }
  const Tensor noise = make_noise(input.type, shape, seed);
  if (!is_float(input.type) || frames::lacks_normalisation(input) || !has_channels_last(shape)) return noise;
  // It spans what pixels span.
  const ImageFormat format = *format_of(noise, input.image);
  std::vector<double> values = widen(noise);
  for (double& x : values) x = ((x + 1) * 127.5 - format.mean[0]) / format.std[0];
  return cast(Tensor::of(shape, values), input.type);
}

}  // namespace

std::optional<Image> first_image(const InputFiles& files) {
  for (const InputFile& file : files) {
    if (std::optional<Image> image = read_image(file)) return image;
  }
  return std::nullopt;
}

Sample read_sample(std::span<const TensorInfo> inputs, const InputFiles& files,
                   const std::optional<FrameOptions>& images, std::span<const Tensor> defaults,
                   std::vector<std::string>& warnings) {
  Sample sample{files.empty() ? "seeded noise" : label_of(files)};
  if (files.empty()) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      sample.inputs.push_back(defaults[i] ? defaults[i] : noise_for(inputs[i], static_cast<uint32_t>(i)));
      if (defaults[i]) continue;
      warnings.push_back(text("no --input was given, so \"", inputs[i].name,
                              "\" is seeded noise of the shape ", sample.inputs[i].shape,
                              "; a real input proves more"));
    }
    return sample;
  }
  if (images) {
    sample.inputs = load_sample(inputs, files, warnings, *images, &sample.mappings, defaults);
    sample.has_image = !sample.mappings.empty();
    return sample;
  }
  std::map<std::string, Mapping> mappings;
  InputFiles others;
  Tensor from_image;
  for (const InputFile& file : files) {
    const bool is_placed = !file.input.empty() || inputs.size() == 1;
    const std::optional<Image> image = is_placed && !from_image ? read_image(file) : std::nullopt;
    if (!image) {
      others.push_back(file);
      continue;
    }
    if (!file.caveat.empty()) warnings.push_back(file.caveat);
    sample.picture = Picture::of(*image);
    sample.picture_input = find_input(inputs, file.input);
    from_image = fit_image(*image, inputs[sample.picture_input], warnings);
  }
  std::vector<TensorInfo> free(inputs.begin(), inputs.end());
  if (from_image) free.erase(free.begin() + static_cast<int64_t>(sample.picture_input));
  sample.inputs = load_sample(free, others, warnings, {}, &mappings);
  sample.has_image = from_image || !mappings.empty();
  if (from_image)
    sample.inputs.insert(sample.inputs.begin() + static_cast<int64_t>(sample.picture_input), from_image);

  return sample;
}

}  // namespace samebit::validation
