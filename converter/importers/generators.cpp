#include "converter/builder/node.hpp"
#include "converter/importers/table.hpp"

namespace samebit::importers {
namespace {

using namespace building;

Tensor constant_value(Node& node) {
  if (node.has("sparse_value")) return node.tensor("sparse_value");
  if (node.has("value_float")) return Tensor::scalar(node.number("value_float"));
  if (node.has("value_floats")) return Tensor::list(node.numbers("value_floats"));
  if (node.has("value_int")) return Tensor::scalar(node.integer("value_int"));
  if (node.has("value_ints")) return Tensor::list(node.integers("value_ints"));
  return node.tensor("value");
}

void import_constant(Node& node) { node.set_output(node.builder().constant(constant_value(node))); }

void import_constant_of_shape(Node& node) {
  Tensor value = node.has("value") ? node.tensor("value") : Tensor::scalar(0.0F);
  require(value.count() == 1, "its value has ", value.count(), " elements, but needs one");
  value.shape = {};
  const Ref shape = node.input(0);
  for (const int64_t extent : known_integers(shape))
    require(extent >= 0, "its shape has the extent ", extent);
  node.set_output(0, expand(cast(node.builder().constant(value), computed_type(value.type)), {shape}),
                  value.type);
}

void import_eye_like(Node& node) {
  const std::optional<DataType> given = node.element_type("dtype");
  const DataType type = given.value_or(node.declared_type(0));
  const Ref x = node.input(0);
  require(x.rank() == 2, "its input has rank ", x.rank(), ", but needs 2");
  node.set_output(
      0, cast(equal(positions(x, 1) - positions(x, 0), node.integer("k", 0)), computed_type(type)), type);
}

void import_one_hot(Node& node) {
  const int64_t axis = node.integer("axis", -1);
  const Ref depth = reshape(cast(node.input(1), DataType::kInt64), {});
  const Ref values = node.input(2);
  const Ref indices = unsqueeze(node.input(0), {axis});
  Formula index = cast(indices, DataType::kInt64);
  if (node.opset() >= 11) index = select(index < 0, index + depth, index);
  const Formula is_hot = equal(index, append_axes(count_to(depth), axes_after(indices, axis)));
  node.set_output(0, select(is_hot, entry(values, 1), entry(values, 0)), node.declared_type(2));
}

void import_range(Node& node) {
  // It is only checked: float16 is always computed in float32.
  node.element_type("stash_type");
  node.set_output(add_layer(op::Range{}, {node.input(0), node.input(1), node.input(2)}));
}

void import_shape(Node& node) {
  node.set_output(extents_of(node.input(0), node.integer("start", 0), node.integer("end", kEnd)));
}

void import_size(Node& node) {
  node.set_output(reduce(op::ReduceKind::Product, shape_of(node.input(0)), {}, false));
}

constexpr Importer kGeneratorsImporters[] = {
    {"Constant", 1, "sparse_value value value_float value_floats value_int value_ints", import_constant},
    {"ConstantOfShape", 9, "value", import_constant_of_shape},
    {"EyeLike", 9, "dtype k", import_eye_like},
    {"OneHot", 9, "axis", import_one_hot},
    {"Range", 11, "stash_type", import_range},
    {"Shape", 1, "end start", import_shape},
    {"Size", 1, "", import_size},
};

}  // namespace

Family generators() { return kGeneratorsImporters; }

}  // namespace samebit::importers
