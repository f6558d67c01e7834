#pragma once

#include <memory>
#include <vector>

#include "runtime/cpu/lowering.hpp"

namespace samebit::cpu {

/// The bias and the post-ops of a kernel that ends in an epilogue.
class FusedEpilogue {
 public:
  /// Takes as much of the pending expression as the kernels can apply in registers. `axis` is the result's
  /// channel axis, and `bias` is null or has one element per channel. An int8 layer has its own bias, which
  /// comes with its scale as the first post-op.
  FusedEpilogue(Lowering& lowering, int axis, const Tensor* bias);

  /// Empty, or the tensor of a kAdd post-op, in the result's shape and contiguous along the channels.
  const View& addend() const { return addend_; }

  /// Whether it ends by raising negative numbers to zero.
  bool rectifies() const {
    return factor_.empty() && !post_ops_.empty() &&
           post_ops_.back().kind <= kernels::PostOp::Kind::kBetween && post_ops_.back().first[0] == 0;
  }

  struct Built {
    kernels::Epilogue epilogue;
    std::shared_ptr<const void> owner;  ///< Of what the epilogue points to.
  };
  /// For a kernel whose channels are those of `pixels` neighbouring pixels, each value `repeats` times.
  Built build(int64_t pixels = 1, int64_t repeats = 1) const;

 private:
  using Channels = std::vector<float>;
  struct PostOp {
    kernels::PostOp::Kind kind;
    Channels first, second;
    ValueId addend = kAbsent;
    int result = -1;  ///< The instruction whose value it leaves in the registers.
  };

  /// Appends what computes the instruction from the last post-op's value. Returns whether anything does.
  bool append(std::vector<PostOp>& post_ops, const Expression& expression, int index) const;
  std::optional<PostOp> clamp_for(std::span<const PostOp> before, const Instruction& low,
                                  const Instruction& high) const;
  std::optional<Channels> per_channel(const Instruction& leaf) const {
    return lowering_.by_channel(leaf, axis_);
  }
  PostOp int8_scaling() const;
  /// Takes what is left of the expression too, if that only rounds the results to bytes. The last
  /// post-ops then become a part of that rounding, where they can.
  void take_quantization();
  void take_final_clamp();

  Lowering& lowering_;
  int axis_;
  Channels bias_;
  std::vector<PostOp> post_ops_;
  View addend_;
  Channels factor_, shift_, lowest_, highest_;  ///< Those of `kernels::Quantization`, or empty.
};

/// The images of a step whose ports are the output, the input and, if `adds`, the addend.
inline kernels::ConvImages conv_images(const Work& work, bool adds) {
  return {work.images[0], work.images[1], adds ? work.images[2] : Image{}, work.lookahead};
}

/// Says what the ports of such a step take. `input` is what the kernel asks of the input outside fp16-math.
void set_access(Step& step, const Lowering& lowering, Access input);

}  // namespace samebit::cpu
