#include "tools/io/load.hpp"

#include <algorithm>
#include <filesystem>
#include <optional>

#include "converter/onnx/foreign_file.hpp"
#include "converter/onnx/reader.hpp"
#include "runtime/base/near_name.hpp"
#include "runtime/platform/mapped_file.hpp"
#include "tools/io/cast.hpp"
#include "tools/io/data_file.hpp"
#include "tools/io/image_input.hpp"
#include "tools/io/npy.hpp"
#include "tools/io/npz.hpp"
#include "tools/text/table.hpp"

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

std::optional<size_t> position_of(std::span<const TensorInfo> inputs, std::string_view name) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].name == name) return i;
  }
  return std::nullopt;
}

std::vector<std::string> names_of(std::span<const TensorInfo> inputs) {
  std::vector<std::string> names;
  for (const TensorInfo& input : inputs) names.push_back(input.name);
  return names;
}

std::string list_inputs(std::span<const TensorInfo> inputs) {
  if (inputs.empty()) return "the model has no inputs";
  return text("the model's input", inputs.size() == 1 ? " is" : "s are", " \"",
              join(names_of(inputs), "\", \""), "\"");
}

std::optional<Image> parse_image(Bytes bytes) {
  if (as_text(bytes).starts_with("\x89PNG")) return decode_png(bytes);
  if (as_text(bytes).starts_with("\xFF\xD8")) return decode_jpeg(bytes);
  if (is_ppm(bytes)) return decode_ppm(bytes);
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
         "\nAn input is a .npy, .npz or .pb tensor, or a PNG, JPEG or PPM image.");
  }
}

std::vector<Item> read_argument(std::span<const TensorInfo> inputs, const std::string& argument) {
  const auto named = split_input_argument(inputs, argument);
  const std::optional<size_t> wanted = named.first;
  const std::string& path = named.second;
  return read_data_file(path, [&](const MappedFile& file) {
    std::vector<Item> items = parse_file(file);
    for (Item& item : items) item.path = path;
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

// Names and paths may both hold "=", so what exists decides where to split.
std::pair<std::optional<size_t>, std::string> split_input_argument(std::span<const TensorInfo> inputs,
                                                                   const std::string& argument) {
  for (size_t split = argument.rfind('='); split != argument.npos && split > 0;
       split = argument.rfind('=', split - 1)) {
    const std::optional<size_t> input = position_of(inputs, argument.substr(0, split));
    if (input) return {input, argument.substr(split + 1)};
  }
  std::error_code ignored;
  const size_t split = argument.find('=');
  if (split == argument.npos || std::filesystem::exists(argument, ignored) ||
      !std::filesystem::exists(argument.substr(split + 1), ignored)) {
    return {std::nullopt, argument};
  }
  return {find_input(inputs, argument.substr(0, split)), argument.substr(split + 1)};
}

std::vector<Tensor> load_inputs(std::span<const TensorInfo> inputs, const std::vector<std::string>& arguments,
                                std::vector<std::string>& warnings, const FrameOptions& images,
                                std::map<std::string, Mapping>* mappings) {
  std::vector<Item> items;
  for (const std::string& argument : arguments) {
    for (Item& item : read_argument(inputs, argument)) items.push_back(std::move(item));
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
      size_t free = 0;
      while (free < tensors.size() && tensors[free]) ++free;
      naming_file(item.path, [&] { place(item, item.input.value_or(free)); });
    }
  }
  return tensors;
}

Image load_image(const std::string& path) {
  return read_data_file(path, [&](const MappedFile& file) {
    std::optional<Image> image = parse_image(file.bytes);
    if (image) return *std::move(image);
    fail(ErrorCode::kInvalidModel, "this is ",
         describe_foreign_file(file.bytes).value_or("a file of an unknown kind"),
         "\nAn image is a PNG, JPEG or PPM file.");
  });
}

size_t find_input(std::span<const TensorInfo> inputs, const std::string& name) {
  if (const std::optional<size_t> position = position_of(inputs, name)) return *position;
  if (name.empty() && inputs.size() == 1) return 0;
  if (name.empty()) fail(ErrorCode::kInvalidArgument, "say which input is meant: ", list_inputs(inputs));
  fail(ErrorCode::kInvalidArgument, "there is no input \"", name, "\": ", list_inputs(inputs),
       did_you_mean(name, names_of(inputs)));
}

bool fits(const Shape& shape, const TensorInfo& input) {
  return !input.shape ||
         std::equal(shape.begin(), shape.end(), input.shape->begin(), input.shape->end(),
                    [](int64_t given, int64_t wanted) { return wanted == kDynamic || wanted == given; });
}

std::string describe(const TensorInfo& info) {
  return info.shape ? text(info.type, " ", *info.shape) : text(info.type, " of any shape");
}

std::vector<TensorView> views_of(const std::vector<Tensor>& tensors) {
  std::vector<TensorView> views;
  views.reserve(tensors.size());
  for (const Tensor& tensor : tensors) views.push_back(tensor.view());
  return views;
}

}  // namespace samebit
