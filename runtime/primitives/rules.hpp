#pragma once

#include <cstddef>
#include <cstring>
#include <optional>
#include <span>

#include "runtime/primitives/inputs.hpp"
#include "runtime/primitives/precision.hpp"

/// Each primitive has `infer`, which validates it and gives its result's type and shape, and `run`, its
/// reference. `run` may rely on whatever `infer` checks, and is not called for an empty result. One that
/// needs working memory also has `scratch`, which gives the bytes from types and shapes alone.
namespace samebit::rules {

/// The type and shape of a first output. A second one always holds int64 indices, in the same shape.
struct TensorType {
  DataType type;
  std::optional<Shape> shape;  ///< Absent where the rank is not known.
};

extern const Tensor kNoTensor;

/// The arguments of `run_primitive`.
struct Call {
  std::span<const Tensor> inputs;
  std::span<const Tensor> outputs;
  std::byte* scratch = nullptr;
  Summation summation = {};

  /// A null tensor where the input is absent.
  const Tensor& optional(size_t index) const { return index < inputs.size() ? inputs[index] : kNoTensor; }
  /// Gives the output the elements of an input.
  void copy(size_t index) const { std::memcpy(outputs[0].data, inputs[index].data, outputs[0].bytes()); }
};

template <class Op>
int64_t scratch(const Op&, const Call&) {
  return 0;
}

/// The `infer` of any primitive but Loop, which has loop.hpp.
TensorType infer_any(const Primitive& primitive, const Inputs& in);

// conv.cpp
TensorType infer(const op::Conv&, const Inputs&);
void run(const op::Conv&, const Call&);
int64_t scratch(const op::Conv&, const Call&);
TensorType infer(const op::ConvTranspose&, const Inputs&);
void run(const op::ConvTranspose&, const Call&);
int64_t scratch(const op::ConvTranspose&, const Call&);
TensorType infer(const op::DeformConv&, const Inputs&);
void run(const op::DeformConv&, const Call&);
int64_t scratch(const op::DeformConv&, const Call&);

// matmul.cpp
TensorType infer(const op::MatMul&, const Inputs&);
void run(const op::MatMul&, const Call&);
int64_t scratch(const op::MatMul&, const Call&);

// pool.cpp
TensorType infer(const op::Pool&, const Inputs&);
void run(const op::Pool&, const Call&);

// resize.cpp
TensorType infer(const op::Resize&, const Inputs&);
void run(const op::Resize&, const Call&);
int64_t scratch(const op::Resize&, const Call&);

// reduce.cpp
TensorType infer(const op::Reduce&, const Inputs&);
void run(const op::Reduce&, const Call&);
TensorType infer(const op::Softmax&, const Inputs&);
void run(const op::Softmax&, const Call&);
TensorType infer(const op::CumSum&, const Inputs&);
void run(const op::CumSum&, const Call&);

// ranking.cpp
TensorType infer(const op::ArgMax&, const Inputs&);
void run(const op::ArgMax&, const Call&);
TensorType infer(const op::TopK&, const Inputs&);
void run(const op::TopK&, const Call&);
int64_t scratch(const op::TopK&, const Call&);
TensorType infer(const op::NonMaxSuppression&, const Inputs&);
/// In place of `run`, since finding the size of its result is all of its work.
Tensor suppress(const op::NonMaxSuppression&, const Call&);

// reshape.cpp
TensorType infer(const op::ShapeOf&, const Inputs&);
void run(const op::ShapeOf&, const Call&);
TensorType infer(const op::Reshape&, const Inputs&);
inline void run(const op::Reshape&, const Call& call) { call.copy(0); }
TensorType infer(const op::Squeeze&, const Inputs&);
inline void run(const op::Squeeze&, const Call& call) { call.copy(0); }
TensorType infer(const op::Unsqueeze&, const Inputs&);
inline void run(const op::Unsqueeze&, const Call& call) { call.copy(0); }

// rearrange.cpp
TensorType infer(const op::Transpose&, const Inputs&);
void run(const op::Transpose&, const Call&);
TensorType infer(const op::Slice&, const Inputs&);
void run(const op::Slice&, const Call&);
TensorType infer(const op::Expand&, const Inputs&);
void run(const op::Expand&, const Call&);
TensorType infer(const op::Concat&, const Inputs&);
void run(const op::Concat&, const Call&);

// pad.cpp
TensorType infer(const op::Pad&, const Inputs&);
void run(const op::Pad&, const Call&);

// gather.cpp
TensorType infer(const op::Gather&, const Inputs&);
void run(const op::Gather&, const Call&);
TensorType infer(const op::Scatter&, const Inputs&);
void run(const op::Scatter&, const Call&);

// enumerate.cpp
TensorType infer(const op::Range&, const Inputs&);
void run(const op::Range&, const Call&);
TensorType infer(const op::NonZero&, const Inputs&);
void run(const op::NonZero&, const Call&);

// sample.cpp
TensorType infer(const op::GridSample&, const Inputs&);
void run(const op::GridSample&, const Call&);
TensorType infer(const op::RoiAlign&, const Inputs&);
void run(const op::RoiAlign&, const Call&);

// branch.cpp
TensorType infer(const op::Switch&, const Inputs&);
inline void run(const op::Switch&, const Call& call) { call.copy(0); }
TensorType infer(const op::Merge&, const Inputs&);
void run(const op::Merge&, const Call&);

// elementwise.cpp
TensorType infer(const op::Elementwise&, const Inputs&);
inline void run(const op::Elementwise&, const Call& call) { call.copy(0); }
/// `inputs` are the primitive's result, then the operands.
TensorType infer(const Expression&, const Inputs&);

}  // namespace samebit::rules
