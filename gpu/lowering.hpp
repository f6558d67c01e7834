#pragma once

#include <functional>
#include <set>

#include "gpu/plan.hpp"
#include "runtime/plan/lowering_base.hpp"

namespace samebit::gpu {

/// lavapipe cuts off a shader's loops after 65535 rounds in all. On a GPU, one so long would risk the
/// watchdog.
inline constexpr int64_t kMostRounds = 60000;

/// Roughly, for each element that a pool, a reduction or a resize reads and combines.
inline constexpr int64_t kOperationsPerRead = 8;

/// Puts the axes of dense weights in the order that a kernel reads.
using Arrange = std::function<View(const View&)>;

/// Where a kernel's results go, and what happens to them on the way. The operands have the view's shape.
struct Target {
  View view;
  Epilogue epilogue;

  Target transformed(const std::function<View(const View&)>& change) const;
};

/// Chooses a layout for each tensor and turns layers into dispatches. The files in lower/ hold one function
/// for each primitive that has a shader; this is what they work with.
class Lowering final : public LoweringBase {
 public:
  /// Layers that have no shader are planned by `host`.
  Lowering(const Job& job, const Traits& traits, const Arithmetic& arithmetic, WeightCache& weights,
           Backend& host);
  Plan run() &&;

  const Traits& traits() const { return traits_; }
  const Arithmetic& arithmetic() const { return arithmetic_; }
  /// Of the primitive's own result, before the expression.
  const Shape& result_shape() const { return results_[0].shape; }

  /// One of the layer's inputs, or then of its operands, rounded if the layer says so. If that takes a copy,
  /// its innermost axis is `quad_axis`.
  View read(size_t index, int quad_axis);
  View read(size_t index) override { return read(index, -1); }
  /// The same, in a copy unless its neighbours along the axis form whole quads.
  View read_in_quads(size_t index, int axis);
  /// An input in the order of `arrange`, with quads along the last axis. For a constant that is done once per
  /// model, on the host.
  View weights(size_t index, int64_t variant, const Arrange& arrange);
  /// Weights that `make` computes, as a dense tensor of `shape`, from a constant input.
  View weights(size_t index, int64_t variant, const Shape& shape, StorageType stored,
               const std::function<Tensor(const Tensor&)>& make);
  View constant(const Tensor& tensor);
  /// Whether an optional input is absent, or the same in all plans, so that `weights` may depend on it.
  bool is_fixed(size_t index) const {
    return input(index) == kAbsent || job_.is_model_constant[input(index)];
  }
  /// Its elements, or null if it is absent.
  Tensor optional_constant(size_t index) const {
    return input(index) == kAbsent ? Tensor() : input_fact(index).value;
  }
  /// What the view's memory rounds to.
  StorageType storage_type_of(const View& view) const override {
    return plan_.storages[view.storage].rounds_to;
  }

  /// Memory for the primitive's result, to which `head` is applied. The layer's expression is fused if it can
  /// be.
  Target result(const Order& order, Padded padded, Epilogue head = {});
  /// The same, but the expression is left to a dispatch of its own.
  View plain_result(const Order& order, Padded padded) override;
  View temporary(const Shape& shape, const Order& order, Padded padded,
                 StorageType rounds_to = StorageType::kFloat32);

  /// Writes the epilogue of each element of `input`, or of zero where that is empty.
  void map(const char* name, const Target& target, const View& input);
  /// Starts a dispatch. The views have one rank, and all but their last `own_axes` axes have the same
  /// extents; those are merged where they can be, and returned in `batch`.
  Dispatch start(const char* name, Kernel kernel, Target target, const View& input, const View& weights,
                 int own_axes, Shape& batch);
  /// With one invocation for each cell, unless the dispatch says otherwise.
  void add(Dispatch dispatch, const Shape& grid);

 private:
  void lower_layer() override;
  View allocate(ValueId value, const Order& order, Padded padded) override;
  /// Padding makes whole quads.
  Shape room_for(const Shape& shape, const Order& order, Padded padded) const override;
  View new_copy(const View& view, const Order& order, Padded padded, StorageType rounds_to) override;
  void copy_piece(const View& to, const View& from) override { map("copy", {to}, from); }

  bool has_shaders_for(const Layer& layer) const;
  bool lower_on_device();
  void fuse_expression(Target& target);
  View new_view(Storage storage, const Shape& shape, const Order& order, Padded padded);
  void add_to_submission(const Dispatch& dispatch);
  void bundle_operands(Epilogue& epilogue);

  // Between the host and the device (exchange.cpp).
  void lower_on_host();
  View view_of(ValueId value);
  int new_exchange(const Fact& fact);
  int on_host(ValueId value);
  /// Shaders send bytes and bools as floats. This has the host convert such a storage.
  int narrow_on_host(int floats, const Fact& bytes);
  /// `job` has only its layers and outputs, in the ids of the whole job.
  void call_host(Job job, std::span<const ValueId> reads);
  Plan::Endpoint output_of(ValueId value);
  void keep_states();

  const Traits& traits_;
  const Arithmetic& arithmetic_;
  Backend& host_;
  Plan plan_;
  std::vector<bool> is_only_output_;  ///< By ValueId.
  std::vector<int> hosted_;           ///< By ValueId: the storage in which the host sees it, or -1.
  std::set<int> waiting_;  ///< The storages that the host has written, and the device not yet been sent.
  bool expression_is_done_ = false;
};

/// The view with these of its axes; -1 gives a new one, of extent 1.
View with_axes(const View& view, const Shape& axes);
/// Whether each run of four along the axis is adjacent and aligned.
bool is_in_quads(const View& view, int axis);
/// Whether its innermost axis is in quads, so that a tensor made from it should be too.
Padded padding_of(const View& view);
/// For a stride that the kernel applies besides those of the port.
void also_step(Port& port, int64_t stride);
/// The grid's last axis, in quads.
Shape in_quads(Shape grid);
/// For a kernel whose last axes are y, x and channel, and whose invocations each finish so many quads.
void set_tile(Dispatch& dispatch, int64_t results);
void set_sizes(Dispatch& dispatch, size_t first, std::initializer_list<int64_t> sizes);

// Each returns the primitive's result, or an empty view, having taken no memory for it, to leave it to the
// CPU.
View lower(Lowering& lowering, const op::Conv& conv);
View lower(Lowering& lowering, const op::ConvTranspose& conv);
View lower(Lowering& lowering, const op::MatMul& product);
View lower(Lowering& lowering, const op::Pool& pool);
View lower(Lowering& lowering, const op::Resize& resize);
View lower(Lowering& lowering, const op::Reduce& reduce);
View lower(Lowering& lowering, const op::ArgMax& argmax);
View lower(Lowering& lowering, const op::Softmax& softmax);
View lower(Lowering& lowering, const op::Pad& pad);
View lower(Lowering& lowering, const op::Gather& gather);

}  // namespace samebit::gpu
