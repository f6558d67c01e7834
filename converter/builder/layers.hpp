#pragma once

#include <vector>

#include "converter/builder/formula.hpp"

/// One call for each layer that importers often need, and arithmetic on shapes. Extents are int64 values of
/// rank 1, so one lowering serves fixed and dynamic shapes: what is fixed folds away.
namespace samebit::building {

using Axes = std::vector<int64_t>;
/// A list of integers in pieces: numbers, and int64 values of rank 1.
using Pieces = std::vector<Formula>;

/// The end of any axis, as the bound of a slice.
inline constexpr int64_t kEnd = std::numeric_limits<int64_t>::max();

/// Any primitive. The first input must be present.
std::vector<Ref> add_layer(Primitive primitive, const std::vector<Ref>& inputs, int outputs);
Ref add_layer(Primitive primitive, const std::vector<Ref>& inputs);

/// An extent may be -1; 0 means 0.
Ref reshape(Ref x, const Pieces& shape);
/// The axes before `axis` merged into one, and the rest into another.
Ref flatten(Ref x, int64_t axis);
/// These three return `x` where they have nothing to do.
Ref squeeze(Ref x, const Axes& axes);
Ref unsqueeze(Ref x, const Axes& axes);
Ref transpose(Ref x, const Axes& order);
Ref expand(Ref x, const Pieces& shape);
Ref slice(Ref x, int64_t axis, const Formula& start, const Formula& end);
Ref gather(Ref x, Ref indices, int64_t axis);
/// Empty `axes` means all.
Ref reduce(op::ReduceKind kind, Ref x, const Axes& axes, bool keep_axes);

/// The axes [first, last).
Axes axis_range(int64_t first, int64_t last);
/// How many axes of `x` follow `axis`.
int64_t axes_after(Ref x, int64_t axis);
/// Appends axes of extent 1, so that a list broadcasts along an axis that `count` others follow.
Ref append_axes(Ref x, int64_t count);

Ref join(Builder& builder, const Pieces& pieces);
Ref shape_of(Ref x);
/// The extents of the axes [first, last), with the bounds of a slice.
Ref extents_of(Ref x, int64_t first, int64_t last = kEnd);
Ref extent_of(Ref x, int64_t axis);
/// One entry of a list, and the product of all, each as a list of one.
Ref entry(Ref list, int64_t index);
Ref product(Ref list);
/// 0, 1, ... up to the one element of `count`.
Ref count_to(Ref count);
/// Each element's index along `axis`, shaped to broadcast against `x`.
Ref positions(Ref x, int64_t axis);

/// The elements of an integer constant.
std::optional<std::vector<int64_t>> constant_integers(Ref value);
/// Those elements of an int64 value that are known, where others may not be.
std::vector<int64_t> known_integers(Ref value);

}  // namespace samebit::building
