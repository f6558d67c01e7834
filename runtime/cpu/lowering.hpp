#pragma once

#include <span>
#include <vector>

#include "kernels/kernels.hpp"
#include "runtime/cpu/nest.hpp"
#include "runtime/cpu/packed_weights.hpp"
#include "runtime/plan/lowering_base.hpp"

namespace samebit::cpu {

Plan make_plan(const Job& job, const kernels::Kernels& kernels, WeightCache& weights, int threads,
               size_t cache_bytes);

/// Chooses a layout for each tensor and turns layers into steps. The files in lower/ hold one function for
/// each primitive that has a kernel; this is what they work with.
class Lowering final : public LoweringBase {
 public:
  Lowering(const Job& job, const kernels::Kernels& kernels, WeightCache& weights, size_t cache_bytes);
  Plan run() &&;

  const kernels::Kernels& kernels() const { return kernels_; }
  /// Those with the arithmetic of the layer's dot products.
  const kernels::Kernels& product_kernels() const;
  /// For a kernel that only selects among the layer's float32 inputs: those with fp16 lanes, if they hold
  /// them.
  const kernels::Kernels& moving_kernels() const;
  size_t cache_bytes() const { return plan_.cache_bytes; }
  Storage& storage_of(const View& view) { return plan_.storages[view.storage]; }
  /// For the packed weights of the layer's dot products.
  Format weight_format() const;
  /// Null unless the value is present and known.
  const Tensor* constant(ValueId value) const;
  View view(ValueId value);

  /// Memory for the primitive's result. Its innermost axis is the one asked for; it may not be dense.
  View result(const Order& order);
  /// Says that a temporary is the primitive's result, so that it may round as the layer's output does.
  View as_result(const View& view);
  View temporary(DataType type, const Shape& shape, const Order& order);
  View constant_view(Tensor tensor);

  /// The view itself if it is contiguous along the axis, and else a copy that is.
  View contiguous(const View& view, int axis);
  View row_major_view(const View& view) {
    return view.is_row_major() ? view : copied(view, row_major(view.rank()));
  }

  /// What is left of the layer's expression. A kernel that applies its beginning shortens it.
  Expression& pending() { return pending_; }

  /// Packs once per model, or once per plan if the weights are constant only at these shapes.
  std::shared_ptr<const PackedWeights> packed(ValueId weights, int64_t variant,
                                              const std::function<PackedWeights()>& pack,
                                              Format format = Format::kFloat);
  /// The same for a packing that depends on all of the layer's known inputs.
  WeightCache::Packed packed_inputs(int64_t variant, const std::function<WeightCache::Packed()>& pack);

  /// The numbers of a leaf of the expression for each place along an axis of the primitive's result, if it is
  /// a float32 constant that varies along no other.
  std::optional<std::vector<float>> by_channel(const Instruction& leaf, int axis) const;

  /// Whether a convolution reads the value, and so wants it channels-last.
  bool is_read_as_image(ValueId value) const { return is_read_as_image_[value]; }

  /// Of a convolution. The kernels skip padded taps, which gives the reference's bits only if they are.
  bool has_finite_weights();
  /// How many leading axes of a row-major view were the batch to the step that wrote it, such as the heads of
  /// an attention. A reader that takes them the same way can share its loop.
  int batch_axes_of(const View& view) const;
  void add(Step step);
  /// The cycles for one light operation on each of so many elements.
  double sweep_cycles(int64_t elements) const { return static_cast<double>(elements) / kernels_.lanes; }

 private:
  /// Runs `lower_operations` on rounded stand-ins for what the layer reads (lower/precision.cpp).
  void lower_layer() override;
  View read(size_t index) override { return view(input(index)); }
  View plain_result(const Order& order, Padded /*padded*/) override { return result(order); }
  View allocate(ValueId value, const Order& order, Padded padded) override;
  bool can_write(const View& piece, const Order& order) const override {
    return piece.strides[order[piece.rank() - 1]] == 1;
  }
  StorageType storage_type_of(const View& view) const override {
    return plan_.storages[view.storage].rounds_to;
  }
  /// That of a constant is made now.
  View new_copy(const View& view, const Order& order, Padded padded, StorageType rounds_to) override;
  void copy_piece(const View& to, const View& from) override;

  /// The layer's primitive and then its expression.
  void lower_operations();
  ValueId rounded_read(ValueId value, size_t index);
  ValueId add_stand_in(ValueId value, Fact fact);

  /// Does nothing the second time.
  void emit_outputs_of(ValueId value);
  View new_view(Storage::Kind kind, DataType type, const Shape& shape, const Order& order);

  const kernels::Kernels& kernels_;
  Plan plan_;
  std::vector<ValueId> stands_for_;  ///< By ValueId: the job's value. The stand-ins come after the job's.
  /// The job's outputs as a list for each value: its first by ValueId, and the next by output, or -1.
  std::vector<int> first_output_, next_output_;

  std::vector<bool> is_read_as_image_;  ///< By ValueId.
  Expression pending_;
  bool in_place_ = false;
};

// Each returns the primitive's result, or an empty view, having added no step, to leave it to the reference.
View lower(Lowering& lowering, const op::Conv& conv);
View lower(Lowering& lowering, const op::ConvTranspose& conv);
View lower(Lowering& lowering, const op::DeformConv& conv);
View lower(Lowering& lowering, const op::MatMul& product);
View lower(Lowering& lowering, const op::Pool& pool);
View lower(Lowering& lowering, const op::Resize& resize);
View lower(Lowering& lowering, const op::Reduce& reduce);
View lower(Lowering& lowering, const op::ArgMax& argmax);
View lower(Lowering& lowering, const op::Softmax& softmax);
View lower(Lowering& lowering, const op::Pad& pad);
View lower(Lowering& lowering, const op::Gather& gather);
View lower(Lowering& lowering, const op::GridSample& grid);
View lower(Lowering& lowering, const op::RoiAlign& align);

/// Runs the primitive's reference on row-major tensors, and returns its results.
std::vector<View> lower_reference(Lowering& lowering);
/// Runs the reference of the pending expression.
View lower_reference_expression(Lowering& lowering, const View& result);

/// Runs the pending expression in the types that it has, where the element-wise kernel cannot.
View lower_typed_expression(Lowering& lowering, const View& result);

/// The layout of the input that has the most distinct elements, or of the first channels-last one of them.
Order leading_order(const std::vector<View>& inputs);

/// Whether the element-wise kernel can run the expression.
bool has_kernel(const Expression& expression);
/// Applies the pending expression to `result`, and returns where the outcome is.
View lower_expression(Lowering& lowering, const View& result, bool in_place);

/// Copies `from` to its place in `whole`, which is `before` elements along each axis, and `filler` around it.
void add_padding(Lowering& lowering, const View& whole, const View& from, const Shape& before, View filler);

/// For elements of any type. The lines' formats mean nothing.
void copy_elements(const kernels::Kernels& kernels, DataType type, kernels::Line to, kernels::Line from,
                   int64_t pixels, int64_t channels);

Step copy_step(const kernels::Kernels& kernels, const View& to, const View& from);
/// Output channel c is input channel index[c]; both are contiguous along `axis`.
Step gather_step(const kernels::Kernels& kernels, const View& to, const View& from, int axis,
                 std::vector<int32_t> index);
Step canonicalize_step(const kernels::Kernels& kernels, const View& view);

}  // namespace samebit::cpu
