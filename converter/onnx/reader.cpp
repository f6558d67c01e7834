#include "converter/onnx/reader.hpp"

#include <algorithm>

#include "converter/onnx/foreign_file.hpp"
#include "converter/onnx/tensor_reader.hpp"
#include "runtime/base/limits.hpp"

// The field numbers are those of onnx.proto.
namespace samebit::onnx {
namespace {

std::string read_domain(Message& message) {
  std::string domain = message.string();
  return domain == "ai.onnx" ? "" : domain;
}

void read_opset(Message message, Opsets& opsets) {
  std::string domain;
  int64_t version = 0;
  while (message.next()) {
    switch (message.field()) {
      case 1: domain = read_domain(message); break;
      case 2: version = message.integer(); break;
      default: message.skip();
    }
  }
  opsets[domain] = version;
}

/// Calls `read` for each occurrence of one field, and skips the others.
template <class Read>
void for_each(Message message, uint32_t field, Read read) {
  while (message.next()) {
    if (message.field() == field) {
      read(message);
    } else {
      message.skip();
    }
  }
}

void read_shape(Message message, ValueInfo& info) {
  std::vector<int64_t>& shape = info.shape.emplace();
  info.extent_names.clear();
  for_each(message, 1, [&](Message& field) {
    const Message dimension = field.message();
    shape.push_back(kDynamic);
    for_each(dimension, 1, [&](Message& extent) { shape.back() = extent.integer(); });
    // No tensor has more axes, and each name takes memory.
    if (shape.size() > kMaxRank) return;
    info.extent_names.emplace_back();
    for_each(dimension, 2, [&](Message& name) { info.extent_names.back() = name.string(); });
  });
}

void read_tensor_type(Message message, ValueInfo& info) {
  while (message.next()) {
    switch (message.field()) {
      case 1: info.element_type = static_cast<int32_t>(message.integer()); break;
      case 2: read_shape(message.message(), info); break;
      default: message.skip();
    }
  }
}

ValueInfo read_value_info(Message message) {
  ValueInfo info;
  while (message.next()) {
    switch (message.field()) {
      case 1: info.name = message.string(); break;
      case 2:
        for_each(message.message(), 1, [&](Message& type) { read_tensor_type(type.message(), info); });
        break;
      default: message.skip();
    }
  }
  return info;
}

AttributeType attribute_type(int64_t number) {
  constexpr int64_t kSparseTensor = 11;
  if (number == kSparseTensor) return AttributeType::kTensor;
  const bool known = number > 0 && number <= static_cast<int64_t>(AttributeType::kStrings);
  return known ? static_cast<AttributeType>(number) : AttributeType::kOther;
}

class ModelReader {
 public:
  explicit ModelReader(TensorReader tensors) : tensors_(std::move(tensors)) {}

  /// Nothing if the message has no graph, as most files that merely parse as protobuf have not.
  std::optional<Model> model(Message message) {
    Model result;
    bool has_graph = false;
    while (message.next()) {
      switch (message.field()) {
        case 1: result.ir_version = message.integer(); break;
        case 2: result.producer = message.string(); break;
        case 3: result.producer_version = message.string(); break;
        case 4: result.domain = message.string(); break;
        case 5: result.version = message.integer(); break;
        case 6: result.description = message.string(); break;
        case 7:
          result.graph = graph(message.message(), 0);
          has_graph = true;
          break;
        case 8: read_opset(message.message(), result.opsets); break;
        case 14: read_metadata(message.message(), result); break;
        case 25: result.functions.push_back(function(message.message())); break;
        default: message.skip();
      }
    }
    if (!has_graph) return std::nullopt;
    return result;
  }

 private:
  void read_metadata(Message message, Model& model) {
    std::pair<std::string, std::string> entry;
    while (message.next()) {
      switch (message.field()) {
        case 1: entry.first = message.bytes(); break;
        case 2: entry.second = message.bytes(); break;
        default: message.skip();
      }
    }
    size_.add(sizeof entry);
    model.metadata.insert(std::move(entry));
  }

  Attribute attribute(Message message, int depth) {
    size_.add(sizeof(Attribute));
    Attribute result;
    int64_t stated = 0;
    // Early writers state no type. Fields 2 to 9 hold the types 1 to 8.
    int64_t implied = 0;
    while (message.next()) {
      if (message.field() >= 2 && message.field() <= 9) implied = message.field() - 1;
      switch (message.field()) {
        case 1: result.name = message.string(); break;
        case 2: result.number = message.number(); break;
        case 3: result.integer = message.integer(); break;
        case 4: result.string = message.string(); break;
        case 5: result.tensor = tensors_.dense(message.message()); break;
        case 6: result.graph = std::make_shared<Graph>(graph(message.message(), depth + 1)); break;
        case 7: message.append_to(result.numbers); break;
        case 8: message.append_to(result.integers); break;
        case 9:
          size_.add(sizeof(std::string));
          result.strings.push_back(message.string());
          break;
        case 20: stated = message.integer(); break;
        case 21: result.reference = message.string(); break;
        case 22: result.tensor = tensors_.sparse(message.message()); break;
        default: message.skip();
      }
    }
    result.type = attribute_type(stated != 0 ? stated : implied);
    require(result.type != AttributeType::kGraph || result.graph || !result.reference.empty(), "attribute \"",
            result.name, "\" lacks its graph");
    return result;
  }

  Node node(Message message, int depth) {
    ++nodes_;
    require_within(Limit::kNodes, nodes_, "the model has ", nodes_, " nodes or more");
    Node result;
    while (message.next()) {
      switch (message.field()) {
        case 1: result.inputs.push_back(message.string()); break;
        case 2: result.outputs.push_back(message.string()); break;
        case 3: result.name = message.string(); break;
        case 4: result.type = message.string(); break;
        case 5: result.attributes.push_back(attribute(message.message(), depth)); break;
        case 7: result.domain = read_domain(message); break;
        case 8: result.overload = message.string(); break;
        default: message.skip();
      }
    }
    return result;
  }

  Graph graph(Message message, int depth) {
    require_within(Limit::kNesting, depth, "graphs are nested ", depth, " deep");
    Graph result;
    while (message.next()) {
      size_.add(std::max({sizeof(Node), sizeof(NamedTensor), sizeof(ValueInfo)}));
      switch (message.field()) {
        case 1: result.nodes.push_back(node(message.message(), depth)); break;
        case 2: result.name = message.string(); break;
        case 5: result.initializers.push_back(tensors_.dense(message.message())); break;
        case 10: result.description = message.string(); break;
        case 11: result.inputs.push_back(read_value_info(message.message())); break;
        case 12: result.outputs.push_back(read_value_info(message.message())); break;
        case 15: result.initializers.push_back(tensors_.sparse(message.message())); break;
        default: message.skip();
      }
    }
    widen_four_bit_weights(result);
    return result;
  }

  /// Any other operator would need to know that they have four bits.
  static void widen_four_bit_weights(Graph& graph) {
    std::map<std::string_view, NamedTensor*> packed;
    for (NamedTensor& tensor : graph.initializers) {
      if (tensor.widened) packed[tensor.name] = &tensor;
    }
    for (const ValueInfo& output : graph.outputs) packed.erase(output.name);
    for (const Node& reader : graph.nodes) {
      if (reader.type == "DequantizeLinear") continue;
      for (const std::string& name : reader.inputs) packed.erase(name);
    }
    for (const auto& [name, tensor] : packed) tensor->value = tensor->widened;
  }

  Function function(Message message) {
    size_.add(sizeof(Function));
    Function result;
    while (message.next()) {
      switch (message.field()) {
        case 1: result.name = message.string(); break;
        case 4: result.inputs.push_back(message.string()); break;
        case 5: result.outputs.push_back(message.string()); break;
        case 7: result.nodes.push_back(node(message.message(), 0)); break;
        case 9: read_opset(message.message(), result.opsets); break;
        case 10: result.domain = read_domain(message); break;
        case 11: result.defaults.push_back(attribute(message.message(), 0)); break;
        case 13: result.overload = message.string(); break;
        default: message.skip();
      }
    }
    return result;
  }

  TensorReader tensors_;
  GraphSize size_;
  uint64_t nodes_ = 0;
};

Message message_of(std::span<const std::byte> bytes) {
  return Message({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

Model parse(std::span<const std::byte> bytes, TensorReader tensors, const std::string& label) {
  std::string diagnosis = bytes.empty() ? "it is empty" : "it holds no graph";
  try {
    if (auto model = ModelReader(std::move(tensors)).model(message_of(bytes))) return *std::move(model);
  } catch (const protozero::end_of_buffer_exception&) {
    diagnosis = text("it ends in the middle of a record, after ", bytes.size(),
                     " bytes; if it was cut short, copy or download it again");
  } catch (const protozero::exception&) {
    diagnosis = "it is not valid protobuf";
  } catch (const Failure& failure) {
    fail(failure.error().code, label, ": ", failure.what());
  }
  const auto foreign = describe_foreign_file(bytes);
  if (foreign && foreign->starts_with(kOnnxPhrase)) {
    fail(ErrorCode::kInvalidModel, label, " is a damaged ONNX model: ", diagnosis);
  }
  fail(ErrorCode::kInvalidModel, label, " is not an ONNX model: ", foreign ? "it is " + *foreign : diagnosis);
}

}  // namespace

Model read_model(const std::string& path) {
  const MappedFile file = map_file(path);
  return parse(file.bytes, TensorReader(file.owner, path), path);
}

Model parse_model(std::span<const std::byte> bytes, std::shared_ptr<const void> owner,
                  const std::string& label) {
  return parse(bytes, TensorReader(std::move(owner), std::nullopt), label);
}

NamedTensor parse_tensor(std::span<const std::byte> bytes, std::shared_ptr<const void> owner) {
  NamedTensor tensor;
  try {
    tensor = TensorReader(std::move(owner), std::nullopt).dense(message_of(bytes));
  } catch (const protozero::exception&) {
    tensor = {};
  }
  require(tensor.element_type != 0, "it is not an ONNX tensor, but ",
          describe_foreign_file(bytes).value_or("damaged or in another format"));
  if (!tensor.value) {
    fail(ErrorCode::kUnsupported, "the element type ", element_type_name(tensor.element_type),
         " is not supported");
  }
  return tensor;
}

}  // namespace samebit::onnx
