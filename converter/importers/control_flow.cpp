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

void import_identity(Node& node) { node.set_operand(0, node.operand(0)); }

/// What holds of two operands that stand in the same place, but for their values.
Operand covering(Operand first, const Operand& second) {
  if (first.value.id == kLost || second.value.id == kLost) throw LostInput();
  require(!first.sequence == !second.sequence, "a tensor and a sequence stand in the same place");
  if (!first.sequence) return first;
  Sequence both = *first.sequence;
  both.cover(second.sequence->item_shape);
  return sequence_of(std::move(both), first.declared);
}

void import_if(Node& node) {
  const Ref condition = node.input(0);
  const auto branch = [&](bool when, Ref guard) {
    return node.graph(when ? "then_branch" : "else_branch", {guard, when}, node.output_count());
  };
  // With a lost condition, both branches are still searched for what is unsupported.
  if (const auto known = condition.id == kLost ? std::nullopt : constant_number(condition)) {
    node.ignore(*known != 0 ? "else_branch" : "then_branch");
    const std::vector<Operand> results = branch(*known != 0, {});
    for (int i = 0; i < node.output_count(); ++i) node.set_operand(i, results[i]);
    return;
  }
  const std::vector<Operand> if_true = branch(true, condition), if_false = branch(false, condition);
  for (int i = 0; i < node.output_count(); ++i) {
    const Operand first = packed(node.builder(), if_true[i]), second = packed(node.builder(), if_false[i]);
    const Operand both = covering(first, second);
    std::vector<Ref> parts = first.parts();
    for (size_t part = 0; part < parts.size(); ++part) {
      // A result may be a constant, which has passed no Switch on its way.
      const Ref a = add_layer(op::Switch{.when = true}, {parts[part], condition});
      const Ref b = add_layer(op::Switch{.when = false}, {second.parts()[part], condition});
      parts[part] = add_layer(op::Merge{}, {a, b});
    }
    node.set_operand(i, both.with_parts(parts));
  }
}

std::vector<Ref> parts_of(std::span<const Operand> operands) {
  std::vector<Ref> parts;
  for (const Operand& operand : operands) std::ranges::copy(operand.parts(), std::back_inserter(parts));
  return parts;
}

/// The inverse: the operands, held by the first of these values.
std::vector<Operand> held_by(std::vector<Operand> operands, std::span<const Ref> parts) {
  for (Operand& operand : operands) {
    const size_t count = operand.parts().size();
    operand = operand.with_parts(parts.first(count));
    parts = parts.subspan(count);
  }
  return operands;
}

/// Inside a loop, a carried sequence may have gained tensors of any extents.
Operand with_rank_alone(const Operand& operand) {
  if (!operand.sequence || !operand.sequence->item_shape) return operand;
  Sequence sequence = *operand.sequence;
  sequence.item_shape = Shape::filled(sequence.item_shape->rank(), kDynamic);
  return sequence_of(std::move(sequence), operand.declared);
}

void import_loop(Node& node) {
  const Ref rounds = node.index_input(0), condition = node.optional_input(1);
  std::vector<Operand> carried;
  for (int i = 2; i < node.input_count(); ++i) carried.push_back(packed(node.builder(), node.operand(i)));
  require(std::ssize(carried) <= node.output_count(), "it carries ", carried.size(), " values, but has ",
          node.output_count(), " outputs");

  std::vector<Operand> results;
  const auto build = [&](LoopBody& body) {
    Node::Entry entry{.body = &body};
    entry.inputs = {{body.round, DataType::kInt64},
                    {scalar(body.builder, DataType::kBool, 1), DataType::kBool}};
    for (const Operand& operand : held_by(carried, body.carried))
      entry.inputs.push_back(with_rank_alone(operand));
    results = node.graph("body", entry, 1 + node.output_count());

    RoundResults round{results[0].value};
    results.erase(results.begin());
    require(round.condition && round.condition.type() == DataType::kBool,
            "its body's first output is no bool");
    if (rounds && !condition) {
      if (constant_number(round.condition).value_or(0) == 0)
        node.warn(
            "it has no condition of its own, so ONNX has it ignore its body's; ONNX Runtime obeys that");
      round.condition = {};
    }
    for (size_t i = 0; i < results.size(); ++i) {
      if (i < carried.size()) {
        results[i] = covering(packed(body.builder, results[i]), carried[i]);
      } else if (results[i].sequence) {
        fail(ErrorCode::kUnsupported, "output ", i, " stacks sequences, but must stack tensors");
      } else {
        round.stacked.push_back(results[i].value);
      }
    }
    round.carried = parts_of(std::span(results).first(carried.size()));
    return round;
  };
  const std::vector<Ref> made = add_loop(node.builder(), rounds, condition, parts_of(carried), build);
  results = held_by(results, made);
  for (int i = 0; i < node.output_count(); ++i) node.set_operand(i, results[i]);
}

constexpr Importer kControlFlowImporters[] = {
    {"Dropout", 1, "is_test ratio seed", import_dropout, "Not in training mode."},
    {"Identity", 1, "", import_identity},
    {"If", 1, "else_branch then_branch", import_if,
     "Only the branch that is taken runs. The two may give different shapes."},
    {"Loop", 1, "body", import_loop,
     "Shapes may change between rounds. The body runs in fp32 on the CPU, and the limit `loop_rounds` bounds "
     "it."},
};

}  // namespace

Family control_flow() { return kControlFlowImporters; }

}  // namespace samebit::importers
