#include "converter/builder/node.hpp"
#include "converter/importers/table.hpp"

namespace samebit::importers {
namespace {

using namespace building;

void import_dropout(Node& node) {
  node.ignore("ratio");
  node.ignore("seed");
  const Ref x = node.input(0);
  const Ref ratio = node.optional_input(1);
  const Ref training = node.optional_input(2);
  const bool drops = node.opset() < 7 ? !node.flag("is_test") : training && constant_number(training) != 0;
  if (drops && !(ratio && constant_number(ratio) == 0)) node.unsupported("training mode is not supported");
  node.set_output(x);
  if (node.wants(1)) {
    const DataType type = node.opset() < 10 ? x.type() : DataType::kBool;
    node.set_output(1, expand(scalar(node.builder(), type, 1), {shape_of(x)}));
  }
}

void import_identity(Node& node) { node.set_output(node.input(0)); }

void import_if(Node& node) {
  const Ref condition = node.input(0);
  // With a lost condition, both branches are still searched for what is unsupported.
  if (const auto known = condition.id == kLost ? std::nullopt : constant_number(condition)) {
    node.ignore(*known != 0 ? "else_branch" : "then_branch");
    const std::vector<Operand> results = node.branch(*known != 0 ? "then_branch" : "else_branch");
    for (int i = 0; i < node.output_count(); ++i) node.set_output(i, results[i].value, results[i].declared);
    return;
  }
  const std::vector<Operand> if_true = node.branch("then_branch", condition, true);
  const std::vector<Operand> if_false = node.branch("else_branch", condition, false);
  for (int i = 0; i < node.output_count(); ++i) {
    // A result may be a constant, which has passed no Switch on its way.
    const Ref a = add_layer(op::Switch{.when = true}, {if_true[i].value, condition});
    const Ref b = add_layer(op::Switch{.when = false}, {if_false[i].value, condition});
    node.set_output(i, add_layer(op::Merge{}, {a, b}), if_true[i].declared);
  }
}

constexpr Importer kControlFlowImporters[] = {
    {"Dropout", 1, "is_test ratio seed", import_dropout, "Not in training mode."},
    {"Identity", 1, "", import_identity},
    {"If", 1, "else_branch then_branch", import_if,
     "Only the branch that is taken runs. The two may give different shapes."},
};

}  // namespace

Family control_flow() { return kControlFlowImporters; }

}  // namespace samebit::importers
