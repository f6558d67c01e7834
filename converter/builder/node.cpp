#include "converter/builder/node.hpp"

#include <algorithm>
#include <array>

namespace samebit::building {
namespace {

using onnx::AttributeType;

const char* describe(AttributeType type) {
  static constexpr std::array kNames = {
      "of another type", "a float",          "an integer",         "a string",         "a tensor",
      "a graph",         "a list of floats", "a list of integers", "a list of strings"};
  return kNames.at(static_cast<size_t>(type));
}

template <class Options>
std::string listed(const Options& options) {
  std::string list;
  for (const auto& option : options) list += text(list.empty() ? "" : ", ", option);
  return list;
}

}  // namespace

Node::Node(const onnx::Node& source, int64_t opset, Builder& builder, std::vector<Operand> inputs,
           std::vector<bool> wanted, GraphImporter import_graph, Outcome& outcome)
    : source_(source),
      opset_(opset),
      builder_(builder),
      inputs_(std::move(inputs)),
      wanted_(std::move(wanted)),
      import_graph_(std::move(import_graph)),
      outcome_(outcome),
      inputs_read_(inputs_.size()),
      attributes_read_(source.attributes.size()) {
  outcome_.outputs.assign(wanted_.size(), {{&builder_}});
}

Ref Node::optional_input(int index) {
  if (index >= input_count()) return {&builder_};
  if (inputs_[index].sequence)
    fail(ErrorCode::kUnsupported, "input ", index, " is a sequence, but must be a tensor");
  inputs_read_[index] = true;
  return inputs_[index].value;
}

Operand Node::operand(int index) {
  require(index < input_count() && (inputs_[index].value || inputs_[index].sequence), "input ", index,
          " is missing");
  inputs_read_[index] = true;
  return inputs_[index];
}

Operand Node::sequence(int index) {
  const Operand given = operand(index);
  if (given.value.id == kLost) throw LostInput();
  require(given.sequence != nullptr, "input ", index, " must be a sequence");
  return given;
}

Ref Node::input(int index) {
  const Ref value = optional_input(index);
  require(static_cast<bool>(value), "input ", index, " is missing");
  return value;
}

std::vector<Ref> Node::inputs() {
  std::vector<Ref> all = {input(0)};
  for (int index = 1; index < input_count(); ++index) all.push_back(input(index));
  return all;
}

Ref Node::index_input(int index) {
  const Ref value = optional_input(index);
  if (!value) return value;
  require(is_integer(value.type()), "input ", index, " is ", declared_type(index),
          ", but must hold integers");
  return cast(value, DataType::kInt64);
}

DataType Node::declared_type(int index) {
  if (input(index).id == kLost) throw LostInput();
  return inputs_[index].declared;
}

Ref Node::list_argument(std::string_view name, int index) {
  return has(name) ? builder_.list(integers(name)) : index_input(index);
}

Axes Node::axes(int index) {
  const Ref list = list_argument("axes", index);
  if (!list) return {};
  const auto elements = constant_integers(list);
  if (!elements)
    fail(ErrorCode::kUnsupported, "its axes are not known until the model runs, but must be constant");
  return *elements;
}

const onnx::Attribute* Node::read(std::string_view name, AttributeType type, bool required) {
  const onnx::Attribute* attribute = source_.attribute(name);
  require(attribute != nullptr || !required, "the attribute ", name, " is missing");
  if (attribute == nullptr) return nullptr;
  require(attribute->type == type, "the attribute ", name, " is ", describe(attribute->type),
          ", but must be ", describe(type));
  ignore(name);
  return attribute;
}

void Node::ignore(std::string_view name) {
  if (has(name)) attributes_read_[source_.attribute(name) - source_.attributes.data()] = true;
}

int64_t Node::integer(std::string_view name, std::optional<int64_t> otherwise) {
  const onnx::Attribute* attribute = read(name, AttributeType::kInt, !otherwise);
  return attribute ? attribute->integer : otherwise.value();
}

std::vector<int64_t> Node::integers(std::string_view name) {
  return read(name, AttributeType::kInts, true)->integers;
}

std::vector<int64_t> Node::integers(std::string_view name, std::vector<int64_t> otherwise) {
  return has(name) ? integers(name) : std::move(otherwise);
}

float Node::number(std::string_view name, std::optional<float> otherwise) {
  const onnx::Attribute* attribute = read(name, AttributeType::kFloat, !otherwise);
  return attribute ? attribute->number : otherwise.value();
}

std::vector<float> Node::numbers(std::string_view name) {
  return read(name, AttributeType::kFloats, true)->numbers;
}

std::string Node::string(std::string_view name) { return read(name, AttributeType::kString, true)->string; }

std::vector<std::string> Node::strings(std::string_view name) {
  return read(name, AttributeType::kStrings, true)->strings;
}

Tensor Node::tensor(std::string_view name) {
  const onnx::NamedTensor& stored = read(name, AttributeType::kTensor, true)->tensor;
  if (!stored.value) {
    fail(ErrorCode::kUnsupported, "the type ", onnx::element_type_name(stored.element_type),
         " is not supported");
  }
  return stored.value;
}

std::vector<Operand> Node::graph(std::string_view name, const Entry& entry, size_t results) {
  const onnx::Graph& graph = *read(name, AttributeType::kGraph, true)->graph;
  require(graph.outputs.size() == results, name, " has ", graph.outputs.size(), " outputs, but needs ",
          results);
  require(!entry.body || graph.inputs.size() == entry.inputs.size(), name, " has ", graph.inputs.size(),
          " inputs, but needs ", entry.inputs.size());
  return import_graph_(graph, entry);
}

size_t Node::choose(std::string_view name, const std::vector<std::string_view>& spellings) {
  const std::string given = has(name) ? string(name) : "";
  const auto found = std::find(spellings.begin(), spellings.end(), given);
  if (found != spellings.end()) return found - spellings.begin();
  // Some exporters write an empty string for the default.
  if (!given.empty()) unsupported(text(name, " \"", given, "\" is not supported (", listed(spellings), ")"));
  return 0;
}

int64_t Node::integer_among(std::string_view name, std::initializer_list<int64_t> options) {
  const int64_t given = integer(name, *options.begin());
  if (std::find(options.begin(), options.end(), given) != options.end()) return given;
  unsupported(text(name, " ", given, " is not supported (", listed(options), ")"));
  return *options.begin();
}

std::optional<DataType> Node::element_type(std::string_view name) {
  const int64_t given = integer(name, 0);
  if (given == 0) return std::nullopt;
  const std::optional<DataType> type = onnx::data_type_of(given);
  if (!type)
    unsupported(text(name, " is the type ", onnx::element_type_name(given), ", which is not supported"));
  return type.value_or(DataType::kFloat32);
}

void Node::set_output(int index, Ref value, std::optional<DataType> declared) {
  if (!wants(index)) return;
  if (!declared) {
    const auto first = std::find_if(inputs_.begin(), inputs_.end(), [](const Operand& each) {
      return each.value && is_float(each.declared);
    });
    const bool follows = first != inputs_.end() && computed_type(first->declared) == value.type();
    declared = follows ? first->declared : value.type();
  }
  outcome_.outputs[index] = {value, *declared};
}

void Node::set_operand(int index, Operand operand) {
  if (wants(index)) outcome_.outputs[index] = std::move(operand);
}

Ref Node::import_as(void (*import)(Node&), const std::vector<Ref>& inputs) {
  std::vector<Operand> operands;
  operands.reserve(inputs.size());
  for (const Ref input : inputs) operands.push_back({input, input ? input.type() : DataType::kFloat32});
  // The operators that are used so have had one meaning since this opset.
  constexpr int64_t kOpset = 13;
  Outcome outcome;
  Node inner(source_, kOpset, builder_, std::move(operands), {true}, import_graph_, outcome);
  inner.attributes_read_ = attributes_read_;
  import(inner);
  attributes_read_ = inner.attributes_read_;
  for (std::string& message : outcome.unsupported) unsupported(std::move(message));
  for (std::string& message : outcome.warnings) warn(std::move(message));
  return outcome.outputs[0].value;
}

void Node::warn_of_minus_one(Ref extents, std::string_view name) {
  const std::vector<int64_t> known = known_integers(extents);
  if (std::find(known.begin(), known.end(), -1) == known.end()) return;
  warn(text("the -1 in its ", name, " is not valid ONNX, and is taken to mean \"keep this extent\""));
}

void Node::check_complete() {
  for (size_t i = 0; i < attributes_read_.size(); ++i) {
    if (attributes_read_[i]) continue;
    unsupported(
        text("the attribute ", source_.attributes[i].name, " has no meaning here, at opset ", opset_));
  }
  for (int i = 0; i < input_count(); ++i) {
    if (inputs_[i].value && !inputs_read_[i])
      unsupported(text("input ", i, " has no meaning here, at opset ", opset_));
  }
  for (int i = 0; i < output_count(); ++i) {
    if (wanted_[i] && !outcome_.outputs[i].value && !outcome_.outputs[i].sequence)
      unsupported(text("output ", i, " is not supported"));
  }
}

}  // namespace samebit::building
