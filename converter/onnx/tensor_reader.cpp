#include "converter/onnx/tensor_reader.hpp"

#include <algorithm>
#include <bit>
#include <charconv>
#include <filesystem>

#include "converter/onnx/foreign_file.hpp"
#include "runtime/platform/paths.hpp"

namespace samebit::onnx {
namespace {

namespace fs = std::filesystem;

static_assert(std::endian::native == std::endian::little, "ONNX's raw elements are little-endian");

/// A sparse tensor's size is not bounded by its file's. This is protobuf's limit for a dense one.
constexpr size_t kMaxSparseBytes = size_t{1} << 31;

Shape shape_of(const std::vector<int64_t>& extents) {
  for (const int64_t extent : extents) require(extent >= 0, "it has the extent ", extent);
  return Shape(extents);
}

size_t bytes_of(DataType type, const Shape& shape) { return Tensor{type, shape}.bytes(); }

Tensor from_raw(DataType type, const Shape& shape, std::span<const std::byte> raw,
                const std::shared_ptr<const void>& owner) {
  require(raw.size() == bytes_of(type, shape), type, " ", shape, " takes ", bytes_of(type, shape),
          " bytes, but ", raw.size(), " are stored");
  const bool aligned = reinterpret_cast<uintptr_t>(raw.data()) % size_of(type) == 0;
  if (owner && aligned && !raw.empty() && type != DataType::kBool) {
    return {type, shape, const_cast<std::byte*>(raw.data()), owner};
  }
  Tensor tensor = Tensor::zeros(type, shape);
  if (type == DataType::kBool) {
    std::transform(raw.begin(), raw.end(), tensor.as<bool>(), [](std::byte b) { return b != std::byte{0}; });
  } else {
    std::copy(raw.begin(), raw.end(), tensor.as<std::byte>());
  }
  return tensor;
}

/// Integers of every width, and the bits of float16, are stored widened.
template <class T>
Tensor from_list(DataType type, const Shape& shape, const std::vector<T>& list) {
  require(std::ssize(list) == shape.count(), "the shape ", shape, " has ", shape.count(), " elements, but ",
          list.size(), " are stored");
  Tensor tensor = Tensor::zeros(type, shape);
  const size_t size = size_of(type);
  for (size_t i = 0; i < list.size(); ++i) {
    const T element = type == DataType::kBool ? static_cast<T>(list[i] != 0) : list[i];
    std::memcpy(tensor.as<std::byte>() + i * size, &element, std::min(size, sizeof(T)));
  }
  return tensor;
}

/// Each byte holds two elements, with the first in its low bits.
Tensor unpacked(const Tensor& pairs, const Shape& shape, bool is_signed) {
  const Tensor tensor = Tensor::zeros(is_signed ? DataType::kInt8 : DataType::kUint8, shape);
  const int sign = is_signed ? 8 : 0;
  for (int64_t i = 0, count = tensor.count(); i < count; ++i)
    tensor.as<int8_t>()[i] =
        static_cast<int8_t>(((pairs.as<uint8_t>()[i / 2] >> (i % 2 * 4) & 15) ^ sign) - sign);
  return tensor;
}

std::pair<std::string, std::string> read_entry(Message message) {
  std::pair<std::string, std::string> entry;
  while (message.next()) {
    switch (message.field()) {
      case 1: entry.first = message.string(); break;
      case 2: entry.second = message.string(); break;
      default: message.skip();
    }
  }
  return entry;
}

size_t parse_size(const std::string& digits, size_t otherwise) {
  if (digits.empty()) return otherwise;
  size_t size = 0;
  const char* const end = digits.data() + digits.size();
  const auto parsed = std::from_chars(digits.data(), end, size);
  require(parsed.ec == std::errc{} && parsed.ptr == end, "\"", digits, "\" is no offset or length");
  return size;
}

/// Whether `path` is in or below `folder`, once links are followed.
bool lies_within(const fs::path& path, const fs::path& folder) {
  const fs::path inner = to_path(full_path(path.string())), outer = to_path(full_path(folder.string()));
  const fs::path relative = inner.lexically_relative(outer);
  return !inner.empty() && !relative.empty() && relative.begin()->string() != "..";
}

}  // namespace

const MappedFile& TensorReader::external_file(const std::string& location) {
  if (const auto found = external_files_.find(location); found != external_files_.end()) return found->second;
  require(model_path_.has_value(), "its elements are in the file \"", location,
          "\", which can be read only beside a model file");
  const fs::path model = to_path(*model_path_);
  const fs::path path = model.parent_path() / to_path(location);
  // Download caches link both files into one other folder, so the folder of the link's target counts too.
  std::error_code ignored;
  const bool beside = lies_within(path, fs::absolute(model, ignored).parent_path()) ||
                      lies_within(path, to_path(full_path(*model_path_)).parent_path());
  const bool plain = !location.empty() && location.find('\0') == std::string::npos &&
                     !to_path(location).has_root_path() &&
                     to_path(location).lexically_normal().begin()->string() != "..";
  require(plain && (beside || !fs::exists(path, ignored)), "its external data \"", location.c_str(),
          "\" is outside the model's folder; save the model with its data beside it");
  return external_files_[location] = map_file(path.string());
}

Tensor TensorReader::external(DataType type, const Shape& shape, Keys& keys) {
  const std::string& location = keys["location"];
  const MappedFile& file = external_file(location);
  const size_t offset = parse_size(keys["offset"], 0);
  const size_t length = parse_size(keys["length"], bytes_of(type, shape));
  if (offset > file.bytes.size() || length > file.bytes.size() - offset) {
    const auto foreign = describe_foreign_file(file.bytes);
    fail(ErrorCode::kInvalidModel, "it needs ", length, " bytes at offset ", offset, " of \"", location,
         "\", which has only ", file.bytes.size(), " and is ",
         foreign.value_or("cut short or another model's"));
  }
  return from_raw(type, shape, file.bytes.subspan(offset, length), file.owner);
}

NamedTensor TensorReader::dense(Message message) {
  NamedTensor tensor;
  std::vector<int64_t> extents;
  std::vector<int64_t> integers;
  std::vector<float> floats;
  std::vector<double> doubles;
  std::string_view raw;
  Keys keys;
  bool is_external = false;
  while (message.next()) {
    switch (message.field()) {
      case 1: message.append_to(extents); break;
      case 2: tensor.element_type = static_cast<int32_t>(message.integer()); break;
      case 4: message.append_to(floats); break;
      case 5:
      case 7:
      case 11: message.append_to(integers); break;
      case 8: tensor.name = message.string(); break;
      case 9: raw = message.bytes(); break;
      case 10: message.append_to(doubles); break;
      case 13: keys.insert(read_entry(message.message())); break;
      case 14: is_external = message.integer() == 1; break;
      default: message.skip();
    }
  }
  const bool is_packed = has_four_bits(tensor.element_type);
  const auto type = is_packed ? DataType::kUint8 : data_type_of(tensor.element_type);
  if (!type) return tensor;
  try {
    const Shape shape =
        is_packed ? Shape{shape_of(extents).count() / 2 + shape_of(extents).count() % 2} : shape_of(extents);
    if (is_external) {
      tensor.value = external(*type, shape, keys);
    } else if (!raw.empty()) {
      tensor.value = from_raw(*type, shape, std::as_bytes(std::span(raw)), owner_);
    } else if (*type == DataType::kFloat32) {
      tensor.value = from_list(*type, shape, floats);
    } else if (*type == DataType::kFloat64) {
      tensor.value = from_list(*type, shape, doubles);
    } else {
      tensor.value = from_list(*type, shape, integers);
    }
    if (is_packed)
      tensor.widened =
          unpacked(std::exchange(tensor.value, {}), shape_of(extents), tensor.element_type == kInt4);
  } catch (const Failure& failure) {
    fail(failure.error().code, "tensor \"", tensor.name, "\": ", failure.what());
  }
  return tensor;
}

NamedTensor TensorReader::sparse(Message message) {
  NamedTensor tensor;
  Tensor indices;
  std::vector<int64_t> extents;
  while (message.next()) {
    switch (message.field()) {
      case 1: tensor = dense(message.message()); break;
      case 2: indices = dense(message.message()).value; break;
      case 3: message.append_to(extents); break;
      default: message.skip();
    }
  }
  if (!tensor.value) return tensor;
  const Tensor values = tensor.value;
  const Shape shape = shape_of(extents);
  const std::string label = text("sparse tensor \"", tensor.name, "\"");
  require(bytes_of(values.type, shape) <= kMaxSparseBytes, label, " would take over 2 GiB");
  // Each value has one flat index, or one index per axis.
  const Shape indexed = indices.shape.rank() == 2 ? shape : Shape{shape.count()};
  require(indices && indices.type == DataType::kInt64 && indices.count() == values.count() * indexed.rank(),
          label, " lacks an int64 index for each value");
  tensor.value = Tensor::zeros(values.type, shape);
  const auto size = static_cast<int64_t>(size_of(values.type));
  const int64_t* index = indices.as<int64_t>();
  for (int64_t i = 0; i < values.count(); ++i) {
    int64_t flat = 0;
    for (const int64_t extent : indexed) {
      require(*index >= 0 && *index < extent, label, " has the index ", *index, ", outside ", shape);
      flat = flat * extent + *index++;
    }
    std::memcpy(tensor.value.as<std::byte>() + flat * size, values.as<std::byte>() + i * size, size);
  }
  return tensor;
}

}  // namespace samebit::onnx
