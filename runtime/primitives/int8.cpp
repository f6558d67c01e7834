#include "runtime/primitives/int8.hpp"

#include <array>
#include <cmath>

#include "runtime/primitives/evaluate.hpp"

namespace samebit {
namespace {

int byte_at(const Tensor& tensor, int64_t index) {
  return tensor.type == DataType::kInt8 ? tensor.as<int8_t>()[index] : tensor.as<uint8_t>()[index];
}

template <class T>
void center_weights(T* to, const Primitive& primitive, const Tensor& weights, const Tensor& zero_points) {
  const WeightLayout layout(primitive, weights.shape);
  // A MatMul may have several matrices.
  for (int64_t first = 0; first < weights.count(); first += layout.outputs() * layout.terms()) {
    for (int64_t output = 0; output < layout.outputs(); ++output) {
      const int zero = zero_point_of(zero_points, output);
      for (int64_t input = 0; input < layout.depth; ++input) {
        const int64_t taps = first + layout.index(output, input);
        for (int64_t i = taps; i < taps + layout.taps; ++i)
          to[i] = static_cast<T>(byte_at(weights, i) - zero);
      }
    }
  }
}

/// Calls body(index, channel) for each element of the primitive's input or result.
template <class Body>
void for_each_with_channel(const Primitive& primitive, const Shape& shape, const Body& body) {
  const int axis = channel_axis_of(primitive, shape.rank());
  const int64_t run = shape.part(axis + 1, shape.rank()).count();
  for (int64_t index = 0, count = shape.count(), line = 0; index < count; ++line) {
    for (const int64_t end = index + run; index < end; ++index) body(index, line % shape[axis]);
  }
}

void require_by_channel(const Inputs& in, size_t index, DataType type, int64_t channels, const char* what) {
  if (!in.has(index)) return;
  in.require_type(index, type, what);
  const Shape& shape = in[index].shape;
  const bool is_list = shape.rank() == 1 && (shape[0] == 1 || compatible(shape[0], channels));
  require(!in[index].ranked || shape.rank() == 0 || is_list, what,
          " must have one element, or one for each channel");
}

/// The sums are computed as a float64 layer's, where every one is exact. These are that layer's tensors.
struct ExactProduct {
  std::array<Tensor, 2> inputs;
  Tensor sums;
  size_t bytes = 0;

  explicit ExactProduct(const rules::Call& call)
      : inputs{Tensor::borrow({DataType::kFloat64, call.inputs[0].shape}),
               Tensor::borrow({DataType::kFloat64, call.inputs[1].shape})},
        sums(Tensor::borrow({DataType::kFloat64, call.outputs[0].shape})) {
    for (Tensor* tensor : {&inputs[0], &inputs[1], &sums}) {
      if (call.scratch) tensor->data = call.scratch + bytes;
      bytes += (tensor->bytes() / kAlignment + 1) * kAlignment;
    }
  }
};

}  // namespace

bool has_dot_products(const Primitive& primitive) {
  return is_one_of<op::Conv, op::ConvTranspose, op::MatMul>(primitive);
}

WeightLayout::WeightLayout(const Primitive& primitive, const Shape& weights) {
  const int rank = weights.rank();
  const auto* conv = std::get_if<op::Conv>(&primitive);
  const auto* transposed = std::get_if<op::ConvTranspose>(&primitive);
  if (conv || transposed) {
    groups = conv ? conv->groups : transposed->groups;
    taps = weights.part(2, rank).count();
  }
  depth = conv ? weights[1] : transposed ? weights[0] / groups : weights[rank - 2];
  filters = conv ? weights[0] / groups : transposed ? weights[1] : weights[rank - 1];
  filter_stride_ = conv ? depth : 1;
  depth_stride_ = conv ? 1 : filters;
}

int zero_point_of(const Tensor& zero_points, int64_t channel) {
  return zero_points ? byte_at(zero_points, zero_points.count() == 1 ? 0 : channel) : 0;
}

float parameter_of(const Tensor& parameters, int64_t channel) {
  return parameters ? parameters.as<float>()[parameters.count() == 1 ? 0 : channel] : 0;
}

Tensor centered_weights(const Primitive& primitive, const Tensor& weights, const Tensor& zero_points) {
  const Tensor centered = Tensor::zeros(DataType::kFloat32, weights.shape);
  center_weights(centered.as<float>(), primitive, weights, zero_points);
  return centered;
}

rules::TensorType rules::infer_int8(const Primitive& primitive, const Inputs& in) {
  require(has_dot_products(primitive), "cannot have the precision int8");
  in.expect(2, Int8Inputs::kCount - 2);
  require(is_byte(in[0].type) && is_byte(in[1].type),
          "in int8, the input and the weights must be int8 or uint8");
  const Fact data{DataType::kFloat64, in[0].ranked, in[0].shape};
  const Fact weights{DataType::kFloat64, in[1].ranked, in[1].shape};
  const std::array facts = {&data, &weights};
  const TensorType sums = infer_any(primitive, Inputs(facts));

  int64_t inputs = kDynamic, outputs = kDynamic;
  if (weights.is_fixed() && sums.shape) {
    const WeightLayout layout(primitive, weights.shape);
    require(layout.terms() <= kMostInt8Terms, "its dot products have ", layout.terms(),
            " terms, and more than ", kMostInt8Terms, " could overflow int32");
    inputs = layout.inputs();
    outputs = layout.outputs();
  }
  require(in.has(Int8Inputs::kScale) || !in.has(Int8Inputs::kBias), "in int8, a bias needs a scale");
  require_by_channel(in, Int8Inputs::kBias, DataType::kFloat32, outputs, "the bias");
  require_by_channel(in, Int8Inputs::kScale, DataType::kFloat32, outputs, "the scale");
  require_by_channel(in, Int8Inputs::kDataZero, in[0].type, inputs, "the input's zero point");
  require_by_channel(in, Int8Inputs::kWeightZero, in[1].type, outputs, "the weights' zero point");
  return {in.has(Int8Inputs::kScale) ? DataType::kFloat32 : DataType::kInt32, sums.shape};
}

int64_t rules::int8_scratch(const Primitive& primitive, const Call& call) {
  const ExactProduct exact(call);
  return static_cast<int64_t>(exact.bytes + scratch_bytes(primitive, exact.inputs, {&exact.sums, 1}));
}

void rules::run_int8(const Primitive& primitive, const Call& call) {
  const ExactProduct exact(call);
  const Tensor& data = call.inputs[Int8Inputs::kData];
  for_each_with_channel(primitive, data.shape, [&](int64_t i, int64_t channel) {
    exact.inputs[0].as<double>()[i] =
        byte_at(data, i) - zero_point_of(call.optional(Int8Inputs::kDataZero), channel);
  });
  center_weights(exact.inputs[1].as<double>(), primitive, call.inputs[Int8Inputs::kWeights],
                 call.optional(Int8Inputs::kWeightZero));
  run_primitive(primitive, exact.inputs, {&exact.sums, 1}, call.scratch + exact.bytes);

  const Tensor& result = call.outputs[0];
  for_each_with_channel(primitive, result.shape, [&](int64_t i, int64_t channel) {
    const auto sum = static_cast<int32_t>(exact.sums.as<double>()[i]);
    if (result.type == DataType::kInt32) {
      result.as<int32_t>()[i] = sum;
    } else {
      result.as<float>()[i] =
          std::fma(static_cast<float>(sum), parameter_of(call.inputs[Int8Inputs::kScale], channel),
                   parameter_of(call.optional(Int8Inputs::kBias), channel) + 0.0F);
    }
  });
}

}  // namespace samebit
