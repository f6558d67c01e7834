#pragma once

#include "runtime/cpu/lower/conv_step.hpp"
#include "runtime/cpu/lower/int8_weights.hpp"
#include "runtime/primitives/geometry.hpp"

/// What the lowerings of int8 layers share.
namespace samebit::cpu {

/// Whether the kernels can take an int8 layer. They need a float32 result, and all inputs but the data to be
/// known now. A single zero point of the data may come at run time.
bool fits_int8_kernels(const Lowering& lowering);

/// Whether the input with its padding is small enough to be staged.
bool can_stage(const Window& window);

/// All the taps of the layer's weights.
Int8Filters int8_filters(const Lowering& lowering, const kernels::Axis& y, const kernels::Axis& x);

/// The data's zero point in the shape of the result, if it comes at run time. It is then the step's last
/// port.
View late_zero_point(Lowering& lowering, const Shape& shape);

/// A Conv for `int8_gemm`, with all that it points to.
class Int8Product {
 public:
  /// Each packing of one layer has a `variant` of its own.
  Int8Product(Lowering& lowering, const kernels::Axis& y, const kernels::Axis& x, const Int8Filters& filters,
              int64_t variant, const FusedEpilogue& fused);

  /// Sets the step's parts, and adds to its weights and its scratch.
  void describe_in(Step& step) const;
  /// `ports` is the number that the step has.
  void run(const kernels::ConvImages& images, Range rows, const Work& work, size_t ports) const;

 private:
  struct Tables {
    std::vector<kernels::TermRun> runs;
    std::vector<uint8_t> padding;
    std::shared_ptr<const void> epilogue;
  };

  kernels::Int8Conv conv_;
  std::shared_ptr<const Int8Weights> weights_;
  decltype(kernels::Kernels::int8_gemm) kernel_;
  std::shared_ptr<const Tables> tables_;
  int64_t kernel_scratch_;
  bool has_late_zero_;
};

/// An int8 dot product takes about this many times fewer cycles than a float one.
inline int64_t int8_speed(const Lowering& lowering) { return 4 / lowering.kernels().int8->term_bytes; }

View lower_int8_conv(Lowering& lowering, const ConvLayer& layer);
/// Empty where the kernels lack it, or where it would not pay. The zero points must be known.
View lower_int8_winograd(Lowering& lowering, const ConvLayer& layer);
View lower_int8_matmul(Lowering& lowering);

}  // namespace samebit::cpu
