#include "tools/io/model_inputs.hpp"

#include <algorithm>

#include "runtime/base/failure.hpp"
#include "runtime/base/near_name.hpp"
#include "tools/text/table.hpp"

namespace samebit {

std::optional<size_t> position_of(std::span<const TensorInfo> inputs, std::string_view name) {
  const auto found = std::ranges::find(inputs, name, &TensorInfo::name);
  return found == inputs.end() ? std::nullopt : std::optional<size_t>(found - inputs.begin());
}

std::string list_inputs(std::span<const TensorInfo> inputs) {
  if (inputs.empty()) return "the model has no inputs";
  return text("the model's input", inputs.size() == 1 ? " is" : "s are", " \"",
              join(names_of(inputs), "\", \""), "\"");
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

std::vector<TensorInfo> with_shapes(std::span<const TensorInfo> inputs,
                                    std::span<const std::pair<std::string, Shape>> shapes) {
  std::vector<TensorInfo> shaped(inputs.begin(), inputs.end());
  for (const auto& [name, shape] : shapes) {
    const size_t i = find_input(inputs, name);
    if (!fits(shape, inputs[i])) {
      fail(ErrorCode::kInvalidArgument, "--input-shape gives ", shape, ", but input \"", inputs[i].name,
           "\" is ", *inputs[i].shape, "; only `samebit convert --input-shape` can change a fixed extent");
    }
    shaped[i].shape.emplace(shape.begin(), shape.end());
  }
  return shaped;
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

std::vector<Tensor> copies_of(std::span<const TensorView> views) {
  std::vector<Tensor> tensors;
  for (const TensorView& view : views) tensors.push_back(Tensor::borrow(view).clone());
  return tensors;
}

}  // namespace samebit
