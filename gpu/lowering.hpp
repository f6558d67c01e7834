#pragma once

#include <functional>
#include <set>

#include "gpu/plan.hpp"
#include "runtime/plan/copy_cache.hpp"

namespace samebit::gpu {

/// Layers that have no shader are planned by `cpu`.
Plan make_plan(const Job& job, const Traits& traits, const Arithmetic& arithmetic, WeightCache& weights,
               Backend& cpu);

/// lavapipe cuts off a shader's loops after 65535 rounds in all. On a GPU, one so long would risk the
/// watchdog.
inline constexpr int64_t kMostRounds = 60000;

/// Where a kernel's results go, and what happens to them on the way. The operands have the view's shape.
struct Target {
  View view;
  Formula formula;

  Target transformed(const std::function<View(const View&)>& change) const;
};

/// Whether the innermost axis is rounded up to whole quads.
enum class Padded : bool { kNo, kYes };

/// Chooses a layout for each tensor and turns layers into dispatches. The files in lower/ hold one function
/// for each primitive that has a shader or is a view; this is what they work with.
class Lowering {
 public:
  Lowering(const Job& job, const Traits& traits, const Arithmetic& arithmetic, WeightCache& weights,
           Backend& cpu);
  Plan run() &&;

  const Traits& traits() const { return traits_; }
  const Arithmetic& arithmetic() const { return arithmetic_; }
  const Layer& layer() const { return *current_; }
  bool has_input(size_t index) const {
    return index < layer().inputs.size() && layer().inputs[index] != kAbsent;
  }
  const Fact& input(size_t index) const { return job_.facts[layer().inputs[index]]; }
  /// For geometry.hpp: shapes, and the elements where they are known.
  std::vector<Tensor> input_tensors() const { return samebit::input_tensors(layer(), job_.facts); }
  /// Of the primitive's own result, before the expression.
  const Shape& result_shape() const { return result_.shape; }

  /// One of the layer's inputs, or then of its operands, rounded if the layer says so. If that takes a copy,
  /// its innermost axis is `quad_axis`.
  View read(size_t index, int quad_axis = -1);
  /// The same, in a copy unless its neighbours along the axis form whole quads.
  View read_in_quads(size_t index, int axis);
  /// An input in the order of `arrange`, with quads along the last axis. For a constant that is done once per
  /// model, on the host.
  View weights(size_t index, int64_t variant, const std::function<View(const View&)>& arrange);
  /// Weights that `make` computes, as a dense tensor of `shape`, from a constant input.
  View weights(size_t index, int64_t variant, const Shape& shape, DataType stored,
               const std::function<Tensor(const Tensor&)>& make);
  View constant(const Tensor& tensor);

  /// Memory for the primitive's result, to which `head` is applied. The layer's expression is fused if it can
  /// be.
  Target result(const Order& order, Padded padded, Formula head = {});
  /// The same, but the expression is left to a dispatch of its own.
  View plain_result(const Order& order, Padded padded);
  View temporary(const Shape& shape, const Order& order, Padded padded, bool rounded = false);
  View copied(const View& view, const Order& order, Padded padded, bool rounds = false);

  /// Writes the formula of each element of `input`, or of zero where that is empty.
  void map(const char* name, const Target& target, const View& input);
  /// Starts a dispatch. The views have one rank, and all but their last `own_axes` axes have the same
  /// extents; those are merged where they can be, and returned in `batch`.
  Dispatch start(const char* name, Kernel kernel, Target target, const View& input, const View& weights,
                 int own_axes, Shape& batch);
  /// With one invocation for each cell, unless the dispatch says otherwise.
  void add(Dispatch dispatch, const Shape& grid);

 private:
  bool has_shaders_for(const Layer& layer) const;
  bool lower_on_device();
  void fuse_expression(Target& target);
  View place(ValueId value, const Order& order, Padded padded);
  View new_view(Storage storage, const Shape& shape, const Order& order, Padded padded);
  void add_to_stage(const Dispatch& dispatch);
  void bundle_operands(Formula& formula);

  // Between the host and the device (exchange.cpp).
  void lower_on_host();
  View view_of(ValueId value);
  int new_exchange(const Fact& fact);
  int on_host(ValueId value);
  /// `job` has only its layers and outputs, in the ids of the whole job.
  void call_host(Job job, std::span<const ValueId> reads);
  Plan::Endpoint output_of(ValueId value);

  const Job& job_;
  const Traits& traits_;
  const Arithmetic& arithmetic_;
  WeightCache& weights_;
  Backend& cpu_;
  Plan plan_;
  /// These are by ValueId.
  std::vector<bool> is_rounded_, is_only_output_;
  std::vector<View> views_;
  std::vector<int> hosted_;  ///< The storage in which the host sees it, or -1.
  std::vector<ConcatPiece> pieces_;

  std::set<int> waiting_;  ///< The storages that the host has written, and the device not yet been sent.
  CopyCache copies_;

  int layer_ = -1;  ///< In the model.
  const Layer* current_ = nullptr;
  Fact result_;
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
View lower(Lowering& lowering, const op::Concat& concat);
View lower(Lowering& lowering, const op::Pad& pad);
View lower(Lowering& lowering, const op::Gather& gather);
/// For the primitives that only change how a tensor is looked at.
View lower_view(Lowering& lowering);

}  // namespace samebit::gpu
