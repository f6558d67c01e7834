#pragma once

#include <variant>

#include "kernels/parts.hpp"
#include "primitives_generated.h"

/// The attributes of each primitive, as plain structs. runtime/schema/primitives.fbs describes them.
namespace samebit::op {

using Elementwise = fb::ElementwiseT;
using Conv = fb::ConvT;
using ConvTranspose = fb::ConvTransposeT;
using DeformConv = fb::DeformConvT;
using MatMul = fb::MatMulT;
using Pool = fb::PoolT;
using Resize = fb::ResizeT;
using Reduce = fb::ReduceT;
using ArgMax = fb::ArgMaxT;
using Softmax = fb::SoftmaxT;
using CumSum = fb::CumSumT;
using TopK = fb::TopKT;
using ShapeOf = fb::ShapeOfT;
using Reshape = fb::ReshapeT;
using Squeeze = fb::SqueezeT;
using Unsqueeze = fb::UnsqueezeT;
using Transpose = fb::TransposeT;
using Slice = fb::SliceT;
using Expand = fb::ExpandT;
using Concat = fb::ConcatT;
using Pad = fb::PadT;
using Gather = fb::GatherT;
using Scatter = fb::ScatterT;
using Range = fb::RangeT;
using NonZero = fb::NonZeroT;
using NonMaxSuppression = fb::NonMaxSuppressionT;
using GridSample = fb::GridSampleT;
using RoiAlign = fb::RoiAlignT;
using Switch = fb::SwitchT;
using Merge = fb::MergeT;
using Loop = fb::LoopT;

using fb::Algorithm;
using fb::AspectPolicy;
using fb::Border;
using fb::Combine;
using fb::Coordinates;
using fb::Indexing;
using fb::Interpolation;
using fb::Padding;
using fb::PadMode;
using fb::PoolKind;
using fb::ReduceKind;
using fb::Rounding;

}  // namespace samebit::op

namespace samebit {

/// In the order of the schema's union.
using AnyOp =
    std::variant<op::Elementwise, op::Conv, op::ConvTranspose, op::DeformConv, op::MatMul, op::Pool,
                 op::Resize, op::Reduce, op::ArgMax, op::Softmax, op::CumSum, op::TopK, op::ShapeOf,
                 op::Reshape, op::Squeeze, op::Unsqueeze, op::Transpose, op::Slice, op::Expand, op::Concat,
                 op::Pad, op::Gather, op::Scatter, op::Range, op::NonZero, op::NonMaxSuppression,
                 op::GridSample, op::RoiAlign, op::Switch, op::Merge, op::Loop>;

/// A class of its own, so that copying, moving and destroying it are compiled once. For a variant this wide,
/// that would otherwise take a fifth of the compile time of each unit that handles layers.
struct Primitive : AnyOp {
  using AnyOp::AnyOp;
  Primitive();
  Primitive(const Primitive&);
  Primitive(Primitive&&) noexcept;
  Primitive& operator=(const Primitive&);
  Primitive& operator=(Primitive&&) noexcept;
  ~Primitive();
};

template <class... Ops>
bool is_one_of(const Primitive& primitive) {
  return (std::holds_alternative<Ops>(primitive) || ...);
}

/// Whether this build has the primitive (kernels/parts.hpp).
template <class Op>
inline constexpr bool kIsBuilt = is_built(Op::TableType::GetFullyQualifiedName() + sizeof "samebit.fb");

/// As std::visit, without the table of functions that each use of that would add to the library.
template <size_t kIndex = 0, class Visitor>
[[gnu::always_inline]] inline decltype(auto) visit_primitive(const Visitor& visitor,
                                                             const Primitive& primitive) {
  if constexpr (kIndex + 1 < std::variant_size_v<AnyOp>) {
    if (primitive.index() != kIndex) return visit_primitive<kIndex + 1>(visitor, primitive);
  }
  if constexpr (!kIsBuilt<std::variant_alternative_t<kIndex, AnyOp>>) __builtin_trap();
  return visitor(*std::get_if<kIndex>(&primitive));
}

/// The schema's name for it, such as "Conv".
inline const char* name_of(const Primitive& primitive) {
  return fb::EnumNamesPrimitive()[primitive.index() + 1];
}

}  // namespace samebit
