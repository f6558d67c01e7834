#include "tools/io/npy.hpp"

#include <algorithm>
#include <array>
#include <charconv>

namespace samebit {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
/// NumPy's codes, in the order of DataType.
constexpr std::array<std::string_view, 12> kTypeCodes = {"f4", "f2", "f8", "b1", "i1", "i2",
                                                         "i4", "i8", "u1", "u2", "u4", "u8"};

void skip(std::string_view& rest, std::string_view characters) {
  rest.remove_prefix(std::min(rest.find_first_not_of(characters), rest.size()));
}

/// The header is a Python dictionary. This gives the text from the start of a key's value onwards.
std::string_view value_of(std::string_view header, std::string_view key) {
  const size_t position = header.find(key);
  require(position != header.npos, "the .npy header is damaged: it has no '", key, "'");
  header.remove_prefix(position + key.size());
  skip(header, "'\"");
  skip(header, ": ");
  return header;
}

/// Such as "<f4".
std::string_view parse_descriptor(std::string_view value) {
  if (value.starts_with('[')) fail(ErrorCode::kUnsupported, "the array has named fields; save a plain array");
  skip(value, "'\"");
  return value.substr(0, value.find_first_of("'\""));
}

DataType parse_type(std::string_view descriptor) {
  std::string_view code = descriptor;
  skip(code, "<>|=");
  const auto* found = std::find(kTypeCodes.begin(), kTypeCodes.end(), code);
  if (found != kTypeCodes.end()) return static_cast<DataType>(found - kTypeCodes.begin());
  const char* kind = code.starts_with('O')                            ? "pickled Python objects"
                     : code.starts_with('U') || code.starts_with('S') ? "strings"
                     : code.starts_with('c')                          ? "complex numbers"
                                                                      : "elements of an unknown type";
  fail(ErrorCode::kUnsupported, "the array holds ", kind, " ('", descriptor.substr(0, 16),
       "'); save floats, integers or bools");
}

Shape parse_extents(std::string_view value) {
  require(value.starts_with('('), "the .npy header is damaged: its shape is not a tuple");
  Shape shape;
  // Python 2 wrote long integers with an L.
  for (skip(value, "( "); !value.starts_with(')'); skip(value, "L, ")) {
    int64_t extent = -1;
    const char* end = std::from_chars(value.data(), value.data() + value.size(), extent).ptr;
    require(extent >= 0, "the .npy header is damaged: its shape is not a list of sizes");
    shape.push_back(extent);
    value.remove_prefix(end - value.data());
  }
  return shape;
}

void copy_from_fortran_order(Bytes elements, const Tensor& tensor) {
  if (elements.empty()) return;
  const size_t size = size_of(tensor.type);
  auto* target = tensor.as<std::byte>();
  Shape index = Shape::filled(tensor.shape.rank(), 0);
  do {
    int64_t source = 0;
    for (int axis = index.rank() - 1; axis >= 0; --axis) source = source * tensor.shape[axis] + index[axis];
    target = std::copy_n(&elements[source * size], size, target);
  } while (next_index(index, tensor.shape));
}

}  // namespace

bool is_npy(Bytes bytes) { return as_text(bytes).starts_with(kMagic); }

Tensor parse_npy(Bytes bytes) {
  require(is_npy(bytes), "this is not a .npy array");
  const uint64_t version = read_unsigned(bytes, kMagic.size(), 1);
  if (version < 1 || version > 3) {
    fail(ErrorCode::kUnsupported, ".npy version ", version, " is unknown; versions 1 to 3 can be read");
  }
  const int length_size = version == 1 ? 2 : 4;
  const size_t header_start = 8 + length_size;
  const std::string_view header = as_text(slice(bytes, header_start, read_unsigned(bytes, 8, length_size)));
  const std::string_view descriptor = parse_descriptor(value_of(header, "descr"));
  const Tensor declared{parse_type(descriptor), parse_extents(value_of(header, "shape"))};

  const Bytes elements = bytes.subspan(header_start + header.size());
  require(elements.size() == declared.bytes(), "the file is ",
          elements.size() < declared.bytes() ? "cut short" : "longer than one array", ": ", declared.type,
          " ", declared.shape, " takes ", declared.bytes(), " bytes, and it has ", elements.size());
  Tensor tensor = Tensor::zeros(declared.type, declared.shape);
  const std::span data(tensor.as<std::byte>(), elements.size());
  if (value_of(header, "fortran_order").starts_with("True")) {
    copy_from_fortran_order(elements, tensor);
  } else {
    std::copy(elements.begin(), elements.end(), data.begin());
  }

  if (descriptor.starts_with('>')) {
    const size_t size = size_of(tensor.type);
    for (size_t i = 0; i < data.size(); i += size) std::reverse(&data[i], &data[i] + size);
  }
  if (tensor.type == DataType::kBool) {
    for (std::byte& element : data) element = static_cast<std::byte>(element != std::byte{0});
  }
  return tensor;
}

AtomicFile write_npy(const std::string& path, const TensorView& tensor) {
  std::string header =
      text("{'descr': '", size_of(tensor.type) == 1 ? "|" : "<",
           kTypeCodes.at(static_cast<size_t>(tensor.type)), "', 'fortran_order': False, 'shape': (");
  for (const int64_t extent : tensor.shape) header += text(extent, ",");
  header += ")}";
  constexpr size_t kPreambleBytes = 10;
  header.append(kAlignment - 1 - (kPreambleBytes + header.size()) % kAlignment, ' ');
  header += '\n';

  std::string preamble(kMagic);
  preamble += {1, 0, static_cast<char>(header.size() & 0xFF), static_cast<char>(header.size() >> 8)};
  const Bytes elements(static_cast<const std::byte*>(tensor.data), Tensor::borrow(tensor).bytes());
  return {path, {std::as_bytes(std::span(preamble)), std::as_bytes(std::span(header)), elements}};
}

}  // namespace samebit
