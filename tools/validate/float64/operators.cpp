#include "tools/validate/float64/operators.hpp"

#include "runtime/platform/made_once.hpp"

#include <algorithm>

namespace samebit::float64 {

const Array& Call::operator[](size_t index) const {
  require(optional(index) != nullptr, "input ", index, " is missing");
  return *inputs[index];
}

int64_t Call::integer(std::string_view name, int64_t otherwise) const {
  return node.attribute(name) ? node.attribute(name)->integer : otherwise;
}

double Call::real(std::string_view name, double otherwise) const {
  return node.attribute(name) ? node.attribute(name)->number : otherwise;
}

std::string Call::word(std::string_view name, const char* otherwise) const {
  return node.attribute(name) ? node.attribute(name)->string : otherwise;
}

DataType Call::type(std::string_view name, DataType otherwise) const {
  const int64_t number = integer(name, 0);
  if (number == 0) return otherwise;
  const std::optional<DataType> named = onnx::data_type_of(number);
  require(named.has_value(), "the type ", onnx::element_type_name(number), " is not covered");
  return *named;
}

Shape Call::per_axis(std::string_view name, int count, int64_t otherwise) const {
  const onnx::Attribute* attribute = node.attribute(name);
  if (!attribute || attribute->integers.empty()) return Shape::filled(count, otherwise);
  require(std::ssize(attribute->integers) == count, name, " does not have ", count, " entries");
  return Shape(attribute->integers);
}

std::vector<int64_t> Call::list(std::string_view name, size_t input) const {
  if (optional(input)) return inputs[input]->integers();
  return node.attribute(name) ? node.attribute(name)->integers : std::vector<int64_t>();
}

const Operators& all_operators() {
  return made_once([] {
    Operators all;
    for (const auto add :
         {add_attention, add_bits, add_casts, add_einsum, add_fusions, add_generators, add_indexing,
          add_moves, add_normalization, add_pointwise, add_pooling, add_products, add_quantization,
          add_recurrent, add_reductions, add_resize, add_sampling, add_selection, add_sequences}) {
      add(all);
    }
    return all;
  });
}

std::vector<Window> windows_of(const Call& call, const Shape& kernel) {
  const int axes = kernel.rank();
  require(call[0].rank() == axes + 2, "the input and the kernel differ in rank");
  const Shape strides = call.per_axis("strides", axes, 1);
  const Shape dilations = call.per_axis("dilations", axes, 1);
  const std::string automatic = call.word("auto_pad", "NOTSET");
  const Shape pads = call.per_axis("pads", 2 * axes, 0);
  std::vector<Window> windows;
  for (int axis = 0; axis < axes; ++axis) {
    Window w{call[0].shape[axis + 2], kernel[axis], strides[axis], dilations[axis], 0, 0, 0};
    require(w.stride > 0 && w.dilation > 0, "a stride or dilation is not positive");
    if (automatic.starts_with("SAME")) {
      const int64_t total = std::max<int64_t>(0, (w.input - 1) / w.stride * w.stride + w.span() - w.input);
      w.before = automatic == "SAME_UPPER" ? total / 2 : total - total / 2;
      w.after = total - w.before;
    } else if (automatic != "VALID") {
      w.before = pads[axis];
      w.after = pads[axes + axis];
    }
    const int64_t room = w.input + w.before + w.after - w.span();
    const bool rounds_up = call.integer("ceil_mode", 0) != 0;
    w.output = (room + (rounds_up ? w.stride - 1 : 0)) / w.stride + 1;
    // No window starts in the padding at the end.
    if (rounds_up && w.place(w.output - 1, 0) >= w.input) --w.output;
    windows.push_back(w);
  }
  return windows;
}

Array along_softmax_axis(const Call& call, const LineMap& map) {
  if (call.opset < 13) return along_trailing(call[0], call.axis(1), map);
  return along(call[0], call.axis(-1), call[0].shape[call.axis(-1)], map);
}

}  // namespace samebit::float64
