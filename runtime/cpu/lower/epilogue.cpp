#include "runtime/cpu/lower/epilogue.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "runtime/cpu/lower/bytes.hpp"
#include "runtime/primitives/int8.hpp"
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
  const bool is_int8 = computes_in_integers(lowering.layer().precision);
  for (size_t c = 0; bias && !is_int8 && c < bias_.size(); ++c) bias_[c] = bias->as<float>()[c] + 0.0F;
  if (is_int8) post_ops_.push_back(int8_scaling());
  if (lowering.fact(lowering.layer().outputs[0]).shape != lowering.results()[0].shape) return;

  const size_t own = post_ops_.size();
  const Expression expression = lowering.pending();
  std::vector<PostOp> post_ops;
  for (int i = 0; i < std::ssize(expression); ++i) {
    if (arity(expression[i].opcode) == 0) continue;
    if (!append(post_ops, expression, i) || own + post_ops.size() > kernels::Epilogue::kMaxPostOps) break;
    post_ops.back().result = i;
    if (std::optional<Expression> rest = remainder(expression, i)) {
      post_ops_.resize(own);
      post_ops_.insert(post_ops_.end(), post_ops.begin(), post_ops.end());
      lowering.pending() = *std::move(rest);
    }
  }
  if (!computes_in_halves(lowering.layer().precision)) take_quantization();
  for (const PostOp& post_op : post_ops_) {
    if (post_op.kind != Kind::kAdd) continue;
    addend_ =
        lowering.contiguous(lowering.view(post_op.addend).broadcast_to(lowering.results()[0].shape), axis);
  }
}

FusedEpilogue::PostOp FusedEpilogue::int8_scaling() const {
  const Tensor* bias = lowering_.constant(lowering_.input(Int8Inputs::kBias));
  const Tensor& scale = *lowering_.constant(lowering_.input(Int8Inputs::kScale));
  PostOp scaling{Kind::kAffine};
  for (int64_t c = 0; c < std::ssize(bias_); ++c) {
    scaling.first.push_back(parameter_of(scale, c));
    scaling.second.push_back(bias ? parameter_of(*bias, c) + 0.0F : 0);
  }
  return scaling;
}

void FusedEpilogue::take_quantization() {
  Expression& rest = lowering_.pending();
  if (!ends_in_bytes(rest) || !is_result(rest[rest[rest.back().a].a])) return;
  const float least = rest.back().type == DataType::kInt8 ? -128 : 0;
  rest.clear();
  factor_.assign(bias_.size(), 1);
  shift_.assign(bias_.size(), 0);
  lowest_.assign(bias_.size(), least);
  highest_.assign(bias_.size(), least + 255);
  take_final_clamp();
  if (post_ops_.empty() || post_ops_.back().kind != Kind::kAffine) return;
  const PostOp& affine = post_ops_.back();
  for (size_t c = 0; c < bias_.size(); ++c) {
    if (!(affine.first[c] > 0 && std::isfinite(affine.first[c]) && std::isfinite(affine.second[c]))) return;
  }
  factor_ = affine.first;
  shift_ = affine.second;
  post_ops_.pop_back();
  take_final_clamp();
}

void FusedEpilogue::take_final_clamp() {
  if (post_ops_.empty()) return;
  const PostOp& clamp = post_ops_.back();
  if ((clamp.kind > Kind::kBetween && clamp.kind != Kind::kClamp) || !(clamp.first[0] <= clamp.second[0]))
    return;
  // A positive factor keeps the order of numbers, so their bounds can be applied after it.
  for (size_t c = 0; c < bias_.size(); ++c) {
    const auto moved = [&, low = lowest_[c], high = highest_[c]](float bound) {
      return std::clamp(std::fma(bound, factor_[c], shift_[c]), low, high);
    };
    lowest_[c] = moved(clamp.first[c]);
    highest_[c] = moved(clamp.second[c]);
  }
  post_ops_.pop_back();
}

std::optional<FusedEpilogue::PostOp> FusedEpilogue::clamp_for(std::span<const PostOp> before,
                                                              const Instruction& low,
                                                              const Instruction& high) const {
  if (!as_float_constant(low) || !as_float_constant(high)) return std::nullopt;
  PostOp clamp{Kind::kClamp, *per_channel(low), *per_channel(high)};
  const auto is_plain = [](float bound) {
    return !std::isnan(bound) && !(bound == 0 && std::signbit(bound));
  };
  const float least = clamp.first[0], most = clamp.second[0];
  // The bias leaves no -0, and nor does a sum with what it leaves, or a clamp of that.
  const bool has_no_minus_zero =
      std::ranges::all_of(before, [](const PostOp& post_op) { return post_op.kind <= Kind::kAdd; });
  if (is_plain(least) && is_plain(most) && (has_no_minus_zero || (least != 0 && most != 0)))
    clamp.kind = most == std::numeric_limits<float>::infinity() ? Kind::kAtLeast : Kind::kBetween;
  return clamp;
}

bool FusedEpilogue::append(std::vector<PostOp>& post_ops, const Expression& expression, int index) const {
  const Instruction& instruction = expression[index];
  // Whether that instruction's value is in the registers after so many post-ops.
  const auto is_after = [&](size_t count, int other) {
    return count == 0 ? is_result(expression[other]) : post_ops[count - 1].result == other;
  };
  const auto has = [&](Kind kind) { return std::ranges::count(post_ops, kind, &PostOp::kind) > 0; };
  const auto push = [&](std::optional<PostOp> post_op) {
    if (!post_op) return false;
    post_ops.push_back(*std::move(post_op));
    return true;
  };
  const Opcode opcode = instruction.opcode;
  const bool commutes = opcode == Opcode::kAdd || opcode == Opcode::kMultiply || opcode == Opcode::kFma;
  const bool is_first = is_after(post_ops.size(), instruction.a);
  if (instruction.type != DataType::kFloat32 ||
      !(is_first || (commutes && is_after(post_ops.size(), instruction.b))))
    return false;

  const bool in_floats = !lowering_.layer().half_totals;
  const int other = is_first ? instruction.b : instruction.a;
  const Instruction& second = expression[other];
  if (opcode == Opcode::kHardSwish) return push({{Kind::kHardSwish}});
  if (opcode == Opcode::kSigmoid) return push({{Kind::kSigmoid}});
  // The last rounding is that of the bytes.
  if (opcode == Opcode::kRound)
    return in_floats && ends_in_bytes(expression) && index != expression.back().a && push({{Kind::kRound}});
  if (opcode == Opcode::kErf) return in_floats && push({{Kind::kErf}});
  if (opcode == Opcode::kTanh) return in_floats && push({{Kind::kTanh}});
  if (opcode == Opcode::kClamp) return push(clamp_for(post_ops, second, expression[instruction.c]));
  if (!commutes && opcode != Opcode::kPrelu && opcode != Opcode::kDivide) return false;

  if (const std::optional<Channels> values = per_channel(second)) {
    if (!commutes) return push({{opcode == Opcode::kPrelu ? Kind::kPrelu : Kind::kDivide, *values}});
    // x * 1 + b and x * a + -0 have the bits of x + b and x * a.
    if (opcode == Opcode::kAdd) return push({{Kind::kAffine, Channels(bias_.size(), 1), *values}});
    const std::optional<Channels> shift =
        opcode == Opcode::kFma ? per_channel(expression[instruction.c]) : Channels(bias_.size(), -0.0F);
    return shift && push({{Kind::kAffine, *values, *shift}});
  }
  if (opcode == Opcode::kAdd && second.opcode == Opcode::kInput && !is_result(second) && !has(Kind::kAdd))
    return push({{.kind = Kind::kAdd, .addend = lowering_.layer().operands[second.a - 1]}});
  if (opcode != Opcode::kMultiply || has(Kind::kTimesSaved)) return false;
  for (size_t count = 0; count <= post_ops.size(); ++count) {
    if (!is_after(count, other)) continue;
    if (count + 1 == post_ops.size() && post_ops.back().kind == Kind::kSigmoid) {
      post_ops.back().kind = Kind::kSilu;
      return true;
    }
    post_ops.insert(post_ops.begin() + static_cast<ptrdiff_t>(count), {Kind::kSave});
    return push({{Kind::kTimesSaved}});
  }
  return false;
}

FusedEpilogue::Built FusedEpilogue::build(int64_t pixels, int64_t repeats) const {
  const bool in_halves = lowering_.layer().half_totals;
  const Format format = in_halves ? lowering_.product_kernels().format : Format::kFloat;
  const int64_t length = (pixels * repeats * std::ssize(bias_) / kernels::kMaxLanes + 2) * kernels::kMaxLanes;
  int64_t count = factor_.empty() ? 1 : 5;
  for (const PostOp& post_op : post_ops_)
    count += (post_op.first.empty() ? 0 : 1) + (post_op.second.empty() ? 0 : 1);
  const Tensor arrays = Tensor::zeros(DataType::kFloat32, {count, length});
  float* next = arrays.as<float>();
  // A parameter that is not needed may still be loaded, so the bias stands in for it.
  const auto store = [&](const Channels& values) -> const void* {
    if (values.empty()) return arrays.data;
    float* to = next;
    for (int64_t p = 0; p < pixels; ++p) {
      for (const float value : values) to = std::fill_n(to, repeats, value);
    }
    std::fill(to, next + length, values.back());
    if (format == Format::kHalf) {
      const Tensor halves = narrowed_to_half({DataType::kFloat32, {length}, next});
      std::memcpy(next, halves.data, halves.bytes());
    }
    return std::exchange(next, next + length);
  };
  Built built{{store(bias_), in_halves}, arrays.owner};
  if (!factor_.empty()) {
    const auto floats = [&](const Channels& values) { return static_cast<const float*>(store(values)); };
    built.epilogue.bytes = {
        floats(factor_), floats(shift_), floats(lowest_), floats(highest_),
        std::rint(std::ranges::max(lowest_)) == -128 && std::rint(std::ranges::min(highest_)) == 127};
  }
  for (const PostOp& post_op : post_ops_) {
    built.epilogue.post_ops[built.epilogue.count++] = {post_op.kind, store(post_op.first),
                                                       store(post_op.second)};
    built.epilogue.is_light &= post_op.kind <= Kind::kHardSwish;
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
