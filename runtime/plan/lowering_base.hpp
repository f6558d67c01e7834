#pragma once

#include <map>
#include <vector>

#include "runtime/plan/job.hpp"
#include "runtime/plan/storage_type.hpp"
#include "runtime/plan/view.hpp"
#include "runtime/plan/weight_cache.hpp"

namespace samebit {

/// Whether a back end may round the innermost axis up to whole vectors.
enum class Padded : bool { kNo, kYes };

/// The part of lowering that all back ends share. It walks a job's layers, decides where each value lies and
/// what it is rounded to, and makes no copy twice. A back end adds the memory and the kernels.
class LoweringBase {
 public:
  const Layer& layer() const { return current_; }
  const Fact& fact(ValueId value) const { return facts_[value]; }
  /// The layer's input, or kAbsent.
  ValueId input(size_t index) const {
    return index < layer().inputs.size() ? layer().inputs[index] : kAbsent;
  }
  const Fact& input_fact(size_t index) const { return fact(layer().inputs[index]); }
  /// For geometry.hpp: shapes, and the elements where they are known.
  std::vector<Tensor> input_tensors() const;
  /// Of the primitive's own results, before the expression.
  const std::vector<Fact>& results() const { return results_; }

  /// Memory for a value: inside the result of a Concat that reads it, where the back end can write there.
  View place(ValueId value, const Order& order, Padded padded = Padded::kNo);
  /// A copy in this layout. It is rounded to `rounds_to`, and at least as much as the view is.
  View copied(const View& view, const Order& order, Padded padded = Padded::kNo,
              StorageType rounds_to = StorageType::kFloat32);

 protected:
  LoweringBase(const Job& job, WeightCache& weights);
  ~LoweringBase() = default;

  /// Calls `lower_layer` for each layer, and names the layer in any failure.
  void lower_layers();
  /// Calls the back end's `lower` function for the primitive, if it has one. Returns the primitive's result,
  /// or an empty view if the back end cannot compute it.
  template <class Lowering>
  View lower_primitive(Lowering& lowering) {
    return visit_primitive(
        [&](const auto& primitive) {
          if constexpr (requires { lower(lowering, primitive); }) return lower(lowering, primitive);
          return lower_layout();
        },
        layer().primitive);
  }
  /// The view itself if its numbers are of that type already, and else a rounded copy in this layout.
  View rounded(const View& view, StorageType type, const Order& order, Padded padded = Padded::kNo) {
    return fits_in(storage_type_of(view), type) ? view : copied(view, order, padded, type);
  }
  /// Packs a value of the job once per model, or once per plan if it is constant only at these shapes.
  WeightCache::Packed cached(ValueId weights, const WeightCache::Key& key,
                             const std::function<WeightCache::Packed()>& pack);

  /// Lowers `layer()`, and records where its outputs lie.
  virtual void lower_layer() = 0;
  /// One of the layer's inputs.
  virtual View read(size_t index) = 0;
  /// Memory for the primitive's result, to which the layer's expression is yet to be applied.
  virtual View plain_result(const Order& order, Padded padded) = 0;
  /// Memory of its own for a value, which rounds to the value's storage type.
  virtual View allocate(ValueId value, const Order& order, Padded padded) = 0;
  /// The shape with its padding.
  virtual Shape room_for(const Shape& shape, const Order& /*order*/, Padded /*padded*/) const {
    return shape;
  }
  /// Whether a kernel that asked for this order can write to a piece of a Concat's result.
  virtual bool can_write(const View& /*piece*/, const Order& /*order*/) const { return true; }
  /// What the view's memory rounds to.
  virtual StorageType storage_type_of(const View& view) const = 0;
  virtual View new_copy(const View& view, const Order& order, Padded padded, StorageType rounds_to) = 0;
  /// Copies a piece of a Concat that was not written in its place.
  virtual void copy_piece(const View& to, const View& from) = 0;

  const Job& job_;
  WeightCache& weights_;
  /// These are by ValueId. A back end may add values after the job's.
  std::vector<Fact> facts_;
  std::vector<View> views_;
  std::vector<StorageType> storage_types_;
  std::vector<ConcatPiece> pieces_;

  int layer_ = -1;  ///< In the model.
  Layer current_;
  std::vector<Fact> results_;

 private:
  struct Copy {
    View from, to;
    StorageType rounds_to;
  };

  /// For the primitives that compute nothing (lower_layout.cpp). Returns an empty view for any other.
  View lower_layout();
  View lower_concat(int axis);
  static Order concat_order(const Fact& joined, int axis, const Order& of_piece);

  std::multimap<std::pair<int, int64_t>, Copy> copies_;  ///< By where the source begins.
};

}  // namespace samebit
