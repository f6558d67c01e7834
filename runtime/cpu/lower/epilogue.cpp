#include "runtime/cpu/lower/epilogue.hpp"

#include <algorithm>
#include <limits>

#include "runtime/primitives/precision.hpp"

namespace samebit::cpu {
namespace {

using Kind = kernels::PostOp::Kind;

bool is_result(const Instruction& instruction) {
  return instruction.opcode == Opcode::kInput && instruction.a == 0;
}

/// What remains once instruction `done` has become the primitive's result; nothing if a later instruction
/// still needs the original result.
std::optional<Expression> remainder(Expression expression, size_t done) {
  if (done + 1 == expression.size()) return Expression{};
  std::vector<bool> live(expression.size());
  live.back() = true;
  for (size_t i = expression.size(); i-- > 0;) {
    const Instruction& instruction = expression[i];
    if (!live[i] || i == done) continue;
    if (is_result(instruction)) return std::nullopt;
    const uint8_t reads[] = {instruction.a, instruction.b, instruction.c};
    for (int k = 0; k < arity(instruction.opcode); ++k) live[reads[k]] = true;
  }

  expression[done] = {};
  Expression rest;
  std::vector<uint8_t> renumbered(expression.size());
  for (size_t i = 0; i < expression.size(); ++i) {
    if (!live[i]) continue;
    Instruction instruction = expression[i];
    uint8_t* reads[] = {&instruction.a, &instruction.b, &instruction.c};
    for (int k = 0; k < arity(instruction.opcode); ++k) *reads[k] = renumbered[*reads[k]];
    renumbered[i] = static_cast<uint8_t>(rest.size());
    rest.push_back(instruction);
  }
  return rest;
}

}  // namespace

FusedEpilogue::FusedEpilogue(Lowering& lowering, int axis, const Tensor* bias)
    : lowering_(lowering), axis_(axis), bias_(lowering.results()[0].shape[axis]) {
  // Adding +0 is part of the definition. It makes the sum blind to the sign of a zero dot product, which is
  // the one thing that skipping padded taps can change.
  for (size_t c = 0; bias && c < bias_.size(); ++c) bias_[c] = bias->as<float>()[c] + 0.0F;
  if (!lowering.expression_keeps_shape()) return;

  const Expression expression = lowering.pending();
  std::vector<PostOp> post_ops;
  int running = -1;  // The instruction whose value is in the registers; at first, the primitive's result.
  int addends = 0;
  for (int i = 0; i < std::ssize(expression) && post_ops.size() < kernels::Epilogue::kMaxPostOps; ++i) {
    if (arity(expression[i].opcode) == 0) continue;
    std::optional<PostOp> post_op = post_op_for(expression, expression[i], running);
    if (!post_op || (post_op->kind == Kind::kAdd && ++addends > 1)) break;
    post_ops.push_back(*std::move(post_op));
    running = i;
    if (std::optional<Expression> rest = remainder(expression, i)) {
      post_ops_ = post_ops;
      lowering.pending() = *std::move(rest);
    }
  }
  for (const PostOp& post_op : post_ops_) {
    if (post_op.kind != Kind::kAdd) continue;
    addend_ =
        lowering.contiguous(lowering.view(post_op.addend).broadcast_to(lowering.results()[0].shape), axis);
  }
}

std::optional<FusedEpilogue::Channels> FusedEpilogue::per_channel(const Instruction& leaf) const {
  if (const std::optional<float> value = as_float_constant(leaf)) return Channels(bias_.size(), *value);
  if (leaf.opcode != Opcode::kInput || is_result(leaf)) return std::nullopt;
  const Tensor* tensor = lowering_.constant(lowering_.layer().operands[leaf.a - 1]);
  if (!tensor) return std::nullopt;
  const float* values = tensor->as<float>();
  if (tensor->count() == 1) return Channels(bias_.size(), *values);
  const int own_axis = axis_ - lowering_.results()[0].shape.rank() + tensor->shape.rank();
  if (own_axis < 0 || tensor->shape[own_axis] != tensor->count()) return std::nullopt;
  return Channels(values, values + tensor->count());
}

std::optional<FusedEpilogue::PostOp> FusedEpilogue::post_op_for(const Expression& expression,
                                                                const Instruction& instruction,
                                                                int running) const {
  const auto is_running = [&](int index) {
    return running < 0 ? is_result(expression[index]) : index == running;
  };
  const Opcode opcode = instruction.opcode;
  const bool commutes = opcode == Opcode::kAdd || opcode == Opcode::kMultiply || opcode == Opcode::kFma;
  if (instruction.type != DataType::kFloat32 ||
      !(is_running(instruction.a) || (commutes && is_running(instruction.b)))) {
    return std::nullopt;
  }
  if (opcode == Opcode::kHardSwish) return PostOp{Kind::kHardSwish};
  if (!commutes && opcode != Opcode::kClamp && opcode != Opcode::kPrelu) return std::nullopt;

  const Instruction& second = expression[is_running(instruction.a) ? instruction.b : instruction.a];
  if (opcode == Opcode::kClamp) {
    const std::optional<float> low = as_float_constant(second);
    const std::optional<float> high = as_float_constant(expression[instruction.c]);
    if (!low || !high) return std::nullopt;
    return PostOp{*high == std::numeric_limits<float>::infinity() ? Kind::kAtLeast : Kind::kClamp, *low,
                  *high};
  }

  const std::optional<Channels> values = per_channel(second);
  if (!values) {
    if (opcode != Opcode::kAdd || second.opcode != Opcode::kInput || is_result(second)) return std::nullopt;
    return PostOp{.kind = Kind::kAdd, .addend = lowering_.layer().operands[second.a - 1]};
  }
  if (opcode == Opcode::kPrelu) return PostOp{.kind = Kind::kPrelu, .scale = *values};
  // x * 1 + b and x * a + -0 have the bits of x + b and x * a.
  if (opcode == Opcode::kAdd)
    return PostOp{.kind = Kind::kAffine, .scale = Channels(bias_.size(), 1), .shift = *values};
  const std::optional<Channels> shift =
      opcode == Opcode::kFma ? per_channel(expression[instruction.c]) : Channels(bias_.size(), -0.0F);
  if (!shift) return std::nullopt;
  return PostOp{.kind = Kind::kAffine, .scale = *values, .shift = *shift};
}

FusedEpilogue::Built FusedEpilogue::build(int64_t pixels, int64_t repeats) const {
  const int64_t length = (pixels * repeats * std::ssize(bias_) / kernels::kMaxLanes + 2) * kernels::kMaxLanes;
  const auto is_per_channel = [](const PostOp& post_op) { return !post_op.scale.empty(); };
  const Tensor arrays =
      Tensor::zeros(DataType::kFloat32,
                    {1 + 2 * std::count_if(post_ops_.begin(), post_ops_.end(), is_per_channel), length});
  float* next = arrays.as<float>();
  const auto store = [&](const Channels& values) -> const float* {
    if (values.empty()) return nullptr;
    float* to = next;
    for (int64_t p = 0; p < pixels; ++p) {
      for (const float value : values) to = std::fill_n(to, repeats, value);
    }
    return std::exchange(next, next + length);
  };
  Built built{{store(bias_)}, arrays.owner};
  for (const PostOp& post_op : post_ops_) {
    built.epilogue.post_ops[built.epilogue.count++] = {post_op.kind, post_op.low, post_op.high,
                                                       store(post_op.scale), store(post_op.shift)};
  }
  return built;
}

void set_access(Step& step, const Lowering& lowering, Access input) {
  for (Port& port : step.ports) port.access = Access::kAny;
  if (half_block(lowering.layer()) > 0)
    input = lowering.product_kernels().format == Format::kHalf ? Access::kHalves : Access::kFloats;
  step.ports[1].access = input;
}

}  // namespace samebit::cpu
