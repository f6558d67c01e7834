#include "converter/builder/scope.hpp"

namespace samebit::building {

void Scope::bind(const std::string& name, Operand operand) {
  if (name.empty()) return;
  operands_[name] = operand;
  // A node such as Identity passes a value on, and that keeps its first name.
  if (names_values_ && operand.value.id >= 0 && builder_.name(operand.value).empty())
    builder_.name(operand.value) = name;
}

void Scope::bind(const std::vector<onnx::NamedTensor>& initializers) {
  for (const onnx::NamedTensor& tensor : initializers) {
    if (tensor.value) {
      bind(tensor.name, {builder_.constant(tensor.value), tensor.value.type});
    } else {
      bind_unsupported(tensor.name, tensor.element_type);
    }
  }
}

void Scope::bind_unsupported(const std::string& name, int32_t element_type) {
  unsupported_[name] = element_type;
}

Operand Scope::find(const std::string& name) {
  if (name.empty()) return {{&builder_}};
  if (const auto found = operands_.find(name); found != operands_.end()) {
    Ref& value = found->second.value;
    // Inputs and constants are widened by their first reader, so that the layer has a node to belong to.
    if (value.id >= 0) value = cast(value, computed_type(value.type()));
    return found->second;
  }
  if (const auto found = unsupported_.find(name); found != unsupported_.end()) {
    if (found->second == 0) fail(ErrorCode::kUnsupported, "it reads something that is not a tensor");
    fail(ErrorCode::kUnsupported, "it reads the type ", onnx::element_type_name(found->second),
         ", which is not supported");
  }
  require(parent_ != nullptr, "it reads \"", name, "\", which is no input, initializer or output of a node");
  const Operand operand = parent_->find(name);
  std::vector<Ref> parts = operand.parts();
  for (Ref& value : parts) {
    if (entry_.body) value = entry_.body->capture(value);
    // Constants stay constants inside a branch, since weights and axes must.
    if (entry_.condition.id >= 0 && value.id >= 0 && !builder_.is_static(value))
      value = add_layer(op::Switch{.when = entry_.when}, {value, entry_.condition});
  }
  return operands_[name] = operand.with_parts(parts);
}

}  // namespace samebit::building
