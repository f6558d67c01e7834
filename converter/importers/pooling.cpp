#include "converter/builder/node.hpp"
#include "converter/builder/window.hpp"
#include "converter/importers/table.hpp"

namespace samebit::importers {
namespace {

using namespace building;

op::Pool read_pool(Node& node, op::PoolKind kind) {
  const std::optional<op::Padding> auto_pad = read_auto_pad(node);
  op::Pool pool{.kind = kind, .kernel = node.integers("kernel_shape"), .ceil_mode = node.flag("ceil_mode")};
  read_window(node, pool.kernel.size(), auto_pad, pool);
  return pool;
}

void import_average_pool(Node& node) {
  op::Pool pool = read_pool(node, op::PoolKind::Average);
  pool.count_padding = node.flag("count_include_pad");
  node.set_output(add_layer(pool, {node.input(0)}));
}

template <op::ReduceKind kKind>
void import_global_pool(Node& node) {
  const Ref x = node.input(0);
  node.set_output(x.rank() <= 2 ? x : reduce(kKind, x, axis_range(2, x.rank()), true));
}

double read_order(Node& node) {
  const auto p = static_cast<double>(node.integer("p", 2));
  require(p > 0, "p is ", p, ", but must be positive");
  return p;
}

void import_global_lp_pool(Node& node) {
  const double p = read_order(node);
  const Ref x = node.input(0);
  require(x.rank() > 2, "its input has no spatial axes");
  node.set_output(power(reduce(op::ReduceKind::Sum, power(abs(x), p), axis_range(2, x.rank()), true), 1 / p));
}

void import_lp_pool(Node& node) {
  const op::Pool pool = read_pool(node, op::PoolKind::Sum);
  const double p = read_order(node);
  node.set_output(power(add_layer(pool, {power(abs(node.input(0)), p)}), 1 / p));
}

void import_max_pool(Node& node) {
  op::Pool pool = read_pool(node, op::PoolKind::Max);
  pool.column_major_indices = node.integer_among("storage_order", {0, 1}) == 1;
  const std::vector<Ref> results = add_layer(pool, {node.input(0)}, node.wants(1) ? 2 : 1);
  node.set_output(results.front());
  node.set_output(1, results.back());
}

void import_max_unpool(Node& node) {
  const op::Pool pool = read_pool(node, op::PoolKind::Max);
  const Ref x = node.input(0);
  Ref shape = node.index_input(2);
  if (!shape) {
    const auto rank = std::ssize(pool.kernel);
    Pieces extents = {extents_of(x, 0, 2)};
    for (int64_t axis = 0; axis < rank; ++axis) {
      extents.push_back((extent_of(x, axis + 2) - 1) * pool.strides[axis] + pool.kernel[axis] -
                        pool.pads[axis] - pool.pads[rank + axis]);
    }
    shape = join(node.builder(), extents);
  }
  const Ref zeros = expand(scalar(node.builder(), x.type(), 0), {product(shape)});
  const Ref flat = add_layer(op::Scatter{.indexing = op::Indexing::Elements},
                             {zeros, reshape(node.input(1), {-1}), reshape(x, {-1})});
  node.set_output(reshape(flat, {shape}));
}

constexpr Importer kPoolingImporters[] = {
    {"AveragePool", 1, "auto_pad ceil_mode count_include_pad dilations kernel_shape pads strides",
     import_average_pool,
     "What `ceil_mode` adds beyond the pads is never counted in the divisor, as in ONNX Runtime and "
     "PyTorch."},
    {"GlobalAveragePool", 1, "", import_global_pool<op::ReduceKind::Mean>},
    {"GlobalLpPool", 2, "p", import_global_lp_pool},
    {"GlobalMaxPool", 1, "", import_global_pool<op::ReduceKind::Max>},
    {"LpPool", 2, "auto_pad ceil_mode dilations kernel_shape p pads strides", import_lp_pool},
    {"MaxPool", 1, "auto_pad ceil_mode dilations kernel_shape pads storage_order strides", import_max_pool},
    {"MaxUnpool", 9, "kernel_shape pads strides", import_max_unpool,
     "With `output_shape`, the indices count in that shape, as in ONNX Runtime and PyTorch. ONNX's own test "
     "pads the result instead."},
};

}  // namespace

Family pooling() { return kPoolingImporters; }

}  // namespace samebit::importers
