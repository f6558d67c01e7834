#pragma once

#include <functional>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "converter/builder/loop.hpp"
#include "converter/builder/sequence.hpp"
#include "converter/onnx/model.hpp"
#include "runtime/base/failure.hpp"

namespace samebit::building {

/// What an importer sees of an ONNX node. It notes each attribute and input that is read, so that none can
/// be ignored unnoticed.
///
/// Read the attributes whose values are restricted before using any tensor: where an earlier node could not
/// be imported, that use ends the importer, and the user should learn of every problem at once.
class Node {
 public:
  /// How the graph of an attribute is entered. With a condition, it runs only where that equals `when`.
  struct Entry {
    Ref condition;
    bool when = true;
    LoopBody* body = nullptr;  ///< If it is a loop's, whose values `inputs` are.
    std::vector<Operand> inputs;
  };
  using GraphImporter = std::function<std::vector<Operand>(const onnx::Graph&, const Entry&)>;

  struct Outcome {
    std::vector<Operand> outputs;
    std::vector<std::string> unsupported;
    std::vector<std::string> warnings;
  };

  Node(const onnx::Node& source, int64_t opset, Builder& builder, std::vector<Operand> inputs,
       std::vector<bool> wanted, GraphImporter import_graph, Outcome& outcome);

  int64_t opset() const { return opset_; }
  Builder& builder() const { return builder_; }

  int input_count() const { return static_cast<int>(inputs_.size()); }
  /// Fails if the input is left out.
  Ref input(int index);
  Ref optional_input(int index);
  std::vector<Ref> inputs();
  /// An input that may be a tensor or a sequence, and one that must be a sequence.
  Operand operand(int index);
  Operand sequence(int index);
  /// An optional input of any integer type, as int64.
  Ref index_input(int index);
  /// The input's type in the ONNX model.
  DataType declared_type(int index);
  /// A list of integers that early opsets have as an attribute and later ones as an input; may be absent.
  Ref list_argument(std::string_view name, int index);
  /// The argument "axes", which must be constant. Empty if absent.
  Axes axes(int index);

  bool has(std::string_view name) const { return source_.attribute(name) != nullptr; }
  /// Without a default, these fail if the attribute is missing.
  int64_t integer(std::string_view name, std::optional<int64_t> otherwise = std::nullopt);
  std::vector<int64_t> integers(std::string_view name);
  std::vector<int64_t> integers(std::string_view name, std::vector<int64_t> otherwise);
  float number(std::string_view name, std::optional<float> otherwise = std::nullopt);
  std::vector<float> numbers(std::string_view name);
  std::string string(std::string_view name);
  std::vector<std::string> strings(std::string_view name);
  Tensor tensor(std::string_view name);
  bool flag(std::string_view name, bool otherwise = false) { return integer(name, otherwise) != 0; }
  /// For an attribute that cannot change the result.
  void ignore(std::string_view name);
  /// Imports a graph, and returns its results, which must be this many.
  std::vector<Operand> graph(std::string_view name, const Entry& entry, size_t results);

  // Restricted values. Any other is reported as unsupported, and the importer goes on with the default.

  /// The first option is the default.
  template <class T>
  T choice(std::string_view name, std::initializer_list<std::pair<std::string_view, T>> options) {
    std::vector<std::string_view> spellings;
    for (const auto& option : options) spellings.push_back(option.first);
    return options.begin()[choose(name, spellings)].second;
  }
  int64_t integer_among(std::string_view name, std::initializer_list<int64_t> options);
  /// Nothing if the attribute is missing or 0.
  std::optional<DataType> element_type(std::string_view name);

  int output_count() const { return static_cast<int>(wanted_.size()); }
  /// Whether anything reads the output. Those that nothing reads need not be set.
  bool wants(int index) const { return index < output_count() && wanted_[index]; }
  /// Unless `declared` says otherwise, a float32 value stands for float16 if the first float input does.
  void set_output(int index, Ref value, std::optional<DataType> declared = std::nullopt);
  void set_output(Ref value) { set_output(0, value); }
  void set_operand(int index, Operand operand);

  /// The result of another operator's importer, which sees these inputs and this node's attributes.
  Ref import_as(void (*import)(Node&), const std::vector<Ref>& inputs);

  void warn(std::string message) { outcome_.warnings.push_back(std::move(message)); }
  /// Simplifiers write -1 for a dynamic extent when they fold a shape. It is taken to keep the input's.
  void warn_of_minus_one(Ref extents, std::string_view name);
  void unsupported(std::string message) { outcome_.unsupported.push_back(std::move(message)); }
  /// After the importer has run: reports what it did not read or set.
  void check_complete();

 private:
  const onnx::Attribute* read(std::string_view name, onnx::AttributeType type, bool required);
  size_t choose(std::string_view name, const std::vector<std::string_view>& spellings);

  const onnx::Node& source_;
  int64_t opset_;
  Builder& builder_;
  std::vector<Operand> inputs_;
  std::vector<bool> wanted_;
  GraphImporter import_graph_;
  Outcome& outcome_;
  std::vector<bool> inputs_read_;
  std::vector<bool> attributes_read_;
};

}  // namespace samebit::building
