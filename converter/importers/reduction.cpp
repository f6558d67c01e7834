#include "converter/builder/node.hpp"
#include "converter/importers/table.hpp"

namespace samebit::importers {
namespace {

using namespace building;

using op::ReduceKind;

/// The axes and options of a Reduce node, to apply to any tensor.
class Reduction {
 public:
  explicit Reduction(Node& node)
      : axes_(node.axes(1)),
        keep_axes_(node.flag("keepdims", true)),
        does_nothing_(node.flag("noop_with_empty_axes") && axes_.empty()) {}

  Ref operator()(ReduceKind kind, Ref x) const {
    return does_nothing_ ? x : reduce(kind, x, axes_, keep_axes_);
  }
  Ref keeping_axes(ReduceKind kind, Ref x) const { return does_nothing_ ? x : reduce(kind, x, axes_, true); }

 private:
  Axes axes_;
  bool keep_axes_;
  bool does_nothing_;
};

template <ReduceKind kKind>
void import_reduce(Node& node) {
  const Ref x = node.input(0);
  const DataType type = x.type() == DataType::kBool ? DataType::kUint8 : x.type();
  node.set_output(cast(Reduction(node)(kKind, cast(x, type)), x.type()));
}

void import_reduce_l1(Node& node) { node.set_output(Reduction(node)(ReduceKind::Sum, abs(node.input(0)))); }

void import_reduce_l2(Node& node) {
  const Ref x = node.input(0);
  node.set_output(cast(sqrt(Reduction(node)(ReduceKind::Sum, power(as_float(x), 2))), x.type()));
}

void import_reduce_log_sum(Node& node) {
  const Ref x = node.input(0);
  node.set_output(cast(unary(Opcode::kLog, Reduction(node)(ReduceKind::Sum, as_float(x))), x.type()));
}

void import_reduce_log_sum_exp(Node& node) {
  const Reduction reduction(node);
  const Ref x = as_float(node.input(0));
  // Subtracting the largest element keeps exp from overflowing, but an infinite one would give NaN.
  const Ref largest = reduction.keeping_axes(ReduceKind::Max, x);
  const Ref shift = select(abs(largest) < kInfinity, largest, 0);
  const Ref sum = reduction(ReduceKind::Sum, unary(Opcode::kExp, x - shift));
  node.set_output(cast(unary(Opcode::kLog, sum) + reshape(shift, {shape_of(sum)}), node.input(0).type()));
}

void import_reduce_sum_square(Node& node) {
  node.set_output(Reduction(node)(ReduceKind::Sum, power(node.input(0), 2)));
}

void import_cum_sum(Node& node) {
  const op::CumSum sum{.exclusive = node.flag("exclusive"), .reverse = node.flag("reverse")};
  node.set_output(add_layer(sum, {node.input(0), node.index_input(1)}));
}

constexpr std::string_view kAttributes = "axes keepdims noop_with_empty_axes";

constexpr Importer kReductionImporters[] = {
    {"CumSum", 11, "exclusive reverse", import_cum_sum},
    {"ReduceL1", 1, kAttributes, import_reduce_l1},
    {"ReduceL2", 1, kAttributes, import_reduce_l2},
    {"ReduceLogSum", 1, kAttributes, import_reduce_log_sum},
    {"ReduceLogSumExp", 1, kAttributes, import_reduce_log_sum_exp},
    {"ReduceMax", 1, kAttributes, import_reduce<ReduceKind::Max>},
    {"ReduceMean", 1, kAttributes, import_reduce<ReduceKind::Mean>},
    {"ReduceMin", 1, kAttributes, import_reduce<ReduceKind::Min>},
    {"ReduceProd", 1, kAttributes, import_reduce<ReduceKind::Product>},
    {"ReduceSum", 1, kAttributes, import_reduce<ReduceKind::Sum>},
    {"ReduceSumSquare", 1, kAttributes, import_reduce_sum_square},
};

}  // namespace

Family reduction() { return kReductionImporters; }

}  // namespace samebit::importers
