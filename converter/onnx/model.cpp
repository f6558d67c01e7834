#include "converter/onnx/model.hpp"

#include <algorithm>
#include <array>

#include "runtime/base/failure.hpp"

namespace samebit::onnx {

std::optional<DataType> data_type_of(int64_t element_type) {
  switch (element_type) {
    case 1: return DataType::kFloat32;
    case 2: return DataType::kUint8;
    case 3: return DataType::kInt8;
    case 4: return DataType::kUint16;
    case 5: return DataType::kInt16;
    case 6: return DataType::kInt32;
    case 7: return DataType::kInt64;
    case 9: return DataType::kBool;
    case 10: return DataType::kFloat16;
    case 11: return DataType::kFloat64;
    case 12: return DataType::kUint32;
    case 13: return DataType::kUint64;
    default: return std::nullopt;
  }
}

std::string element_type_name(int64_t element_type) {
  if (const auto type = data_type_of(element_type)) return name_of(*type);
  if (element_type == 0) return "undefined";
  if (element_type == 8) return "string";
  constexpr int64_t kFirst = 14;
  static constexpr std::array kNames = {"complex64",      "complex128", "bfloat16",       "float8e4m3fn",
                                        "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz", "uint4",
                                        "int4",           "float4e2m1", "float8e8m0",     "uint2",
                                        "int2",           "float6e2m3", "float6e3m2"};
  if (element_type >= kFirst && element_type - kFirst < std::ssize(kNames))
    return kNames[element_type - kFirst];
  return text("number ", element_type);
}

const Attribute* Node::attribute(std::string_view attribute_name) const {
  const auto found = std::find_if(attributes.begin(), attributes.end(),
                                  [&](const Attribute& each) { return each.name == attribute_name; });
  return found == attributes.end() ? nullptr : &*found;
}

const std::string& Node::label() const {
  if (!name.empty()) return name;
  const auto named =
      std::find_if(outputs.begin(), outputs.end(), [](const std::string& output) { return !output.empty(); });
  return named == outputs.end() ? type : *named;
}

}  // namespace samebit::onnx
