#include "tools/io/load.hpp"

#include <algorithm>
#include <optional>

#include "converter/onnx/foreign_file.hpp"
#include "converter/onnx/reader.hpp"
#include "runtime/vision/picture_input.hpp"
#include "tools/io/cast.hpp"
#include "tools/io/npy.hpp"
#include "tools/io/npz.hpp"

namespace samebit {
namespace {

/// One tensor or image from a file, on its way to an input.
struct Item {
  std::string name;  ///< In its file; may be empty.
  Tensor tensor;
  std::optional<Image> image;
  std::string path;
  std::optional<size_t> input;
};

std::optional<Image> parse_image(Bytes bytes) {
  if (as_text(bytes).starts_with("\x89PNG")) return decode_png(bytes);
  if (as_text(bytes).starts_with("\xFF\xD8")) return decode_jpeg(bytes);
  if (is_ppm(bytes)) return decode_ppm(bytes);
  if (as_text(bytes).starts_with("RIFF") &&
      as_text(bytes).substr(std::min<size_t>(bytes.size(), 8)).starts_with("WEBP"))
    return decode_webp(bytes);
  return std::nullopt;
}

std::vector<Item> parse_file(const MappedFile& file) {
  if (is_npy(file.bytes)) return {{.tensor = parse_npy(file.bytes)}};
  if (std::optional<Image> image = parse_image(file.bytes)) return {{.image = std::move(image)}};

  const std::optional<std::string> foreign = describe_foreign_file(file.bytes);
  std::vector<Item> items;
  if (foreign == kNpzPhrase) {
    for (const NamedArray& array : parse_npz(file.bytes)) items.push_back({array.name, array.tensor});
    return items;
  }
  // A .pb file has no signature, so it comes last.
  try {
    const onnx::NamedTensor named = onnx::parse_tensor(file.bytes);
    return {{named.name, named.value}};
  } catch (const Failure& failure) {
    fail(failure.error().code, foreign ? "this is " + *foreign : failure.what(),
         "\nAn input is a .npy, .npz or .pb tensor, or a PNG, JPEG, WebP or PPM image.");
  }
}

std::vector<Item> read_items(std::span<const TensorInfo> inputs, const InputFile& given) {
  std::optional<size_t> wanted;
  if (!given.input.empty()) wanted = find_input(inputs, given.input);
  return read_data_file(given, [&](const MappedFile& file) {
    std::vector<Item> items = parse_file(file);
    for (Item& item : items) item.path = given.path;
    if (items.size() == 1) {
      items[0].input = wanted ? wanted : position_of(inputs, items[0].name);
      return items;
    }
    if (wanted) std::erase_if(items, [&](const Item& item) { return item.name != inputs[*wanted].name; });
    if (items.empty()) {
      fail(ErrorCode::kInvalidArgument, "it holds several arrays, and none is named \"", inputs[*wanted].name,
           "\"");
    }
    // numpy.savez calls arrays that were passed without names arr_0, arr_1 and so on.
    for (Item& item : items) {
      item.input =
          item.name.starts_with("arr_") ? position_of(inputs, item.name) : find_input(inputs, item.name);
    }
    return items;
  });
}

/// Mends the two slips that have only one reading. The session refuses anything else that does not fit.
Tensor fit_tensor(Tensor tensor, const TensorInfo& input, std::vector<std::string>& warnings) {
  if (tensor.type == DataType::kFloat64 && input.type == DataType::kFloat32) {
    warnings.push_back(text("input \"", input.name, "\" takes float32, so the float64 values were rounded"));
    tensor = cast(tensor, input.type);
  }
  if (!input.shape || input.shape->size() != tensor.shape.rank() + size_t{1}) return tensor;
  Shape batched{1};
  for (const int64_t extent : tensor.shape) batched.push_back(extent);
  if (fits(batched, input)) {
    warnings.push_back(text("input \"", input.name, "\" takes ", *input.shape, ", so ", tensor.shape,
                            " was given a batch axis"));
    tensor.shape = batched;
  }
  return tensor;
}

}  // namespace

std::vector<Tensor> load_inputs(std::span<const TensorInfo> inputs, const InputFiles& files,
                                std::vector<std::string>& warnings, const FrameOptions& images,
                                std::map<std::string, Mapping>* mappings, std::span<const Tensor> defaults) {
  std::vector<Item> items;
  for (const InputFile& file : files) {
    if (!file.caveat.empty()) warnings.push_back(file.caveat);
    for (Item& item : read_items(inputs, file)) items.push_back(std::move(item));
  }

  std::vector<Tensor> tensors(inputs.size());
  const auto place = [&](const Item& item, size_t position) {
    if (position == inputs.size())
      fail(ErrorCode::kInvalidArgument, "no input is left for it: ", list_inputs(inputs));
    const TensorInfo& input = inputs[position];
    if (tensors[position]) fail(ErrorCode::kInvalidArgument, "input \"", input.name, "\" is given twice");
    tensors[position] = item.image ? image_to_tensor(*item.image, input, warnings, images,
                                                     mappings ? &(*mappings)[input.name] : nullptr)
                                   : fit_tensor(item.tensor, input, warnings);
  };
  for (const bool named : {true, false}) {
    for (const Item& item : items) {
      if (item.input.has_value() != named) continue;
      // Inputs that have defaults are the last to be filled.
      size_t free = 0;
      while (free < tensors.size() && (tensors[free] || (!defaults.empty() && defaults[free]))) ++free;
      if (free == tensors.size()) free = std::ranges::find(tensors, nullptr, &Tensor::data) - tensors.begin();
      naming_file(item.path, [&] { place(item, item.input.value_or(free)); });
    }
  }
  for (size_t i = 0; i < defaults.size(); ++i) {
    if (!tensors[i]) tensors[i] = defaults[i];
  }
  return tensors;
}

Image load_image(const DataFile& data) {
  return read_data_file(data, [&](const MappedFile& file) {
    std::optional<Image> image = parse_image(file.bytes);
    if (image) return *std::move(image);
    fail(ErrorCode::kInvalidModel, "this is ",
         describe_foreign_file(file.bytes).value_or("a file of an unknown kind"),
         "\nAn image is a PNG, JPEG, WebP or PPM file. A video is known by its extension, such as .mp4.");
  });
}

std::string raw_pixels_warning(const TensorInfo& input) {
  return text("input \"", input.name, "\" gets pixels in 0..255, as the model records no ",
              "normalisation; if it expects one, convert with --mean and --std");
}

Tensor image_to_tensor(const Image& image, const TensorInfo& input, std::vector<std::string>& warnings,
                       const FrameOptions& options, Mapping* mapping) {
  constexpr float kUnscaled[] = {1};
  const bool is_raw = frames::lacks_normalisation(input);
  const TensorInfo described = is_raw ? frames::with_format(input, {.std = kUnscaled}) : input;
  Preprocessor preprocessor = unwrap(Preprocessor::create(described, options));
  const Prepared prepared = unwrap(preprocessor.prepare(image.frame()));
  if (is_raw) warnings.push_back(raw_pixels_warning(input));
  if (image.had_transparency) warnings.emplace_back("the image's transparency is ignored");
  if (mapping) *mapping = prepared.mapping;
  return Tensor::borrow(prepared.tensor).clone();
}

}  // namespace samebit
