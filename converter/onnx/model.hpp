#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/base/tensor.hpp"

/// An ONNX file as plain structs. They hold what the file says, and give it no meaning.
namespace samebit::onnx {

/// samebit's type for a TensorProto.DataType number, if it has one.
std::optional<DataType> data_type_of(int64_t element_type);
/// The name of a TensorProto.DataType number, such as "bfloat16".
std::string element_type_name(int64_t element_type);

/// A TensorProto, or a SparseTensorProto made dense.
struct NamedTensor {
  std::string name;
  int32_t element_type = 0;
  Tensor value;  ///< Null where samebit has no such type. May point into the file: never write to it.
  Tensor
      widened;  ///< A tensor of four bits, in eight. It becomes the value if only DequantizeLinear reads it.
};

inline constexpr int32_t kUint4 = 21, kInt4 = 22;
constexpr bool has_four_bits(int32_t element_type) { return element_type == kUint4 || element_type == kInt4; }

/// The numbers are AttributeProto.AttributeType's. A sparse tensor is read as kTensor.
enum class AttributeType { kOther, kFloat, kInt, kString, kTensor, kGraph, kFloats, kInts, kStrings };

struct Graph;

struct Attribute {
  std::string name;
  AttributeType type = AttributeType::kOther;
  std::string reference;  ///< In a function's body: the function's attribute that gives the value.
  float number = 0;
  int64_t integer = 0;
  std::string string;
  std::vector<float> numbers;
  std::vector<int64_t> integers;
  std::vector<std::string> strings;
  NamedTensor tensor;
  std::shared_ptr<const Graph> graph;  ///< Set if the type is kGraph and there is no reference.
};

struct Node {
  std::string name;  ///< May be empty, or shared with other nodes.
  std::string type;
  std::string domain;  ///< Empty for ONNX's own operators, also where the file says "ai.onnx".
  std::string overload;
  std::vector<std::string> inputs;  ///< An empty name is an input or output that is left out.
  std::vector<std::string> outputs;
  std::vector<Attribute> attributes;

  /// Null if the node has no such attribute.
  const Attribute* attribute(std::string_view attribute_name) const;
  /// What messages and `Origin` call it: its name, or else its first output's.
  const std::string& label() const;
};

struct ValueInfo {
  std::string name;
  int32_t element_type = 0;  ///< 0 where the value is no tensor, or its type is not stated.
  /// Absent where no rank is stated. A symbolic or missing extent is kDynamic; the rest are as stored.
  std::optional<std::vector<int64_t>> shape;
  std::vector<std::string> extent_names;  ///< One for each of its axes, which is empty unless it is symbolic.
};

/// `value_info` is not read: it is often stale, and every shape is recomputed.
struct Graph {
  std::vector<Node> nodes;  ///< In the file's order, which need not be an order in which they can run.
  std::vector<NamedTensor> initializers;
  std::vector<ValueInfo> inputs;  ///< May list initializers too.
  std::vector<ValueInfo> outputs;
  std::string name, description;
};

/// The version of each domain; ONNX's own is "".
using Opsets = std::map<std::string, int64_t>;

struct Function {
  std::string name;
  std::string domain;
  std::string overload;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<Attribute> defaults;
  std::vector<Node> nodes;
  Opsets opsets;
};

struct Model {
  int64_t ir_version = 0;
  std::string producer, producer_version, domain, description;
  int64_t version = 0;
  Opsets opsets;
  std::map<std::string, std::string> metadata;
  Graph graph;
  std::vector<Function> functions;
};

}  // namespace samebit::onnx
