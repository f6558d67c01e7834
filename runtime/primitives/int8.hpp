#pragma once

#include "runtime/primitives/rules.hpp"

/// What int8 means, for the references and for back ends. docs/reference/int8.md states the bits.
namespace samebit {

/// The inputs of a Conv, ConvTranspose or MatMul in int8. The first two are int8 or uint8, and the rest are
/// optional. Each of those has one element, or one for each channel.
struct Int8Inputs {
  enum : size_t {
    kData,
    kWeights,
    kBias,        ///< float32, by output channel.
    kScale,       ///< The same. Without it there is no bias, and the result is the int32 sum.
    kDataZero,    ///< The data's zero points, in its type, by input channel.
    kWeightZero,  ///< The weights' zero points, in their type, by output channel.
    kCount,
  };
};

/// The longest dot product, which no numbers can take beyond int32.
inline constexpr int64_t kMostInt8Terms = INT32_MAX / (255 * 255);

constexpr bool is_byte(DataType type) { return type == DataType::kInt8 || type == DataType::kUint8; }

/// Whether it is a Conv, ConvTranspose or MatMul, which are the primitives that have an int8 form.
bool has_dot_products(const Primitive& primitive);

/// How such a primitive's weights, whose shape is fixed, meet the channels of its input and of its result.
class WeightLayout {
 public:
  WeightLayout(const Primitive& primitive, const Shape& weights);

  int64_t groups = 1;
  int64_t depth, filters;  ///< The input and the output channels of one group.
  int64_t taps = 1;

  int64_t inputs() const { return groups * depth; }
  int64_t outputs() const { return groups * filters; }
  int64_t terms() const { return depth * taps; }

  /// Where the weights are that one of its group's input channels has in an output channel. Their taps
  /// follow.
  int64_t index(int64_t output, int64_t input_of_group) const {
    return (output / filters * depth * filters + output % filters * filter_stride_ +
            input_of_group * depth_stride_) *
           taps;
  }
  int64_t depth_stride() const { return depth_stride_ * taps; }

 private:
  int64_t filter_stride_, depth_stride_;
};

/// The axis of the channels, in such a primitive's input or result.
inline int channel_axis_of(const Primitive& primitive, int rank) {
  return is_one_of<op::MatMul>(primitive) ? rank - 1 : 1;
}

/// One channel's element of an optional input, which is 0 if that is absent.
int zero_point_of(const Tensor& zero_points, int64_t channel);
float parameter_of(const Tensor& parameters, int64_t channel);

/// The weights minus their zero points, in float32.
Tensor centered_weights(const Primitive& primitive, const Tensor& weights, const Tensor& zero_points);

namespace rules {

TensorType infer_int8(const Primitive& primitive, const Inputs& in);
int64_t int8_scratch(const Primitive& primitive, const Call& call);
void run_int8(const Primitive& primitive, const Call& call);

}  // namespace rules
}  // namespace samebit
