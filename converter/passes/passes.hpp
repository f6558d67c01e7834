#pragma once

#include <cstdint>
#include <set>
#include <string>

#include "converter/options/conversion.hpp"
#include "converter/passes/editing/editor.hpp"

namespace samebit {

/// Runs the graph passes of that version of the converter, in order.
void optimize(Conversion& conversion, const passes::Constraints& constraints = {});

/// Each pass is in the file of its name. docs/reference/passes.md says what they do, and passes.cpp in which
/// order.
namespace passes {

using Pass = void (*)(Editor&);

void resolve_branches(Editor& editor);
void keep_bytes(Editor& editor);
void recognize_int8_products(Editor& editor);
void fold_quantizers(Editor& editor);
void fold_constants(Editor& editor);
void simplify_expressions(Editor& editor);
void drop_identities(Editor& editor);
void merge_duplicates(Editor& editor);
void simplify_trivial_windows(Editor& editor);
void drop_expands(Editor& editor);
void recognize_shuffles(Editor& editor);
void sink_transposes(Editor& editor);
void merge_views(Editor& editor);
void fold_pads(Editor& editor);
void delay_upsampling(Editor& editor);
/// `fuse_elementwise`, where the result is a function of one tensor and of constants.
void fuse_activations(Editor& editor);
void recognize_activations(Editor& editor);
void fuse_epilogues(Editor& editor);
void fuse_elementwise(Editor& editor);
void push_through_concats(Editor& editor);
void fold_affine(Editor& editor);
void absorb_shuffles(Editor& editor);
void remove_dead_channels(Editor& editor);
void split_pointwise_convs(Editor& editor);
void choose_algorithms(Editor& editor);
void use_vector_functions(Editor& editor);

/// The product of two numbers of this size is still normal, with a little room for sums that cancel.
inline constexpr float kSmallestWeight = 0x1p-60F;
/// Returns how many numbers it zeroed.
int64_t zero_tiny_weights(Editor& editor);

}  // namespace passes
}  // namespace samebit
