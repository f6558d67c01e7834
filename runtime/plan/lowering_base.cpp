#include "runtime/plan/lowering_base.hpp"

#include "runtime/graph/blame.hpp"
#include "runtime/primitives/int8.hpp"

namespace samebit {

LoweringBase::LoweringBase(const Job& job, WeightCache& weights)
    : job_(job),
      weights_(weights),
      facts_(job.facts),
      views_(job.facts.size()),
      storage_types_(find_storage_types(job)),
      pieces_(find_concat_pieces(job, storage_types_)) {}

void LoweringBase::lower_layers() {
  for (size_t i = 0; i < job_.layers.size(); ++i) {
    layer_ = job_.layer_indices[i];
    current_ = job_.layers[i];
    try {
      lower_layer();
    } catch (...) {
      rethrow_for(current_);
    }
  }
  layer_ = -1;
}

std::vector<Tensor> LoweringBase::input_tensors() const {
  std::vector<Tensor> tensors;
  for (const ValueId value : layer().inputs) {
    if (value == kAbsent) {
      tensors.emplace_back();
    } else {
      // A tensor that is not known yet has an address all the same, since null means absent.
      const Fact& known = fact(value);
      tensors.push_back(known.is_constant() ? known.value : Tensor::borrow({known.type, known.shape}));
    }
  }
  return tensors;
}

Order LoweringBase::concat_order(const Fact& joined, int axis, const Order& of_piece) {
  // A detector joins its levels along the last axis, and then slices the others. Short runs of bytes are
  // slow.
  return is_byte(joined.type) && axis + 1 == joined.shape.rank() ? row_major(axis + 1) : of_piece;
}

View LoweringBase::place(ValueId value, const Order& order, Padded padded) {
  if (const auto [concat, axis, start] = pieces_[value]; concat) {
    const ValueId whole = concat->outputs[0];
    if (!views_[whole]) views_[whole] = place(whole, concat_order(fact(whole), axis, order), Padded::kYes);
    const View piece = views_[whole].sliced(axis, start, fact(value).shape[axis]);
    if (can_write(piece, order)) return piece;
  }
  return allocate(value, order, padded);
}

View LoweringBase::copied(const View& view, const Order& order, Padded padded, StorageType rounds_to) {
  rounds_to = narrowest(rounds_to, storage_type_of(view));
  const Shape strides = dense_strides(room_for(view.shape, order, padded), order);
  const auto [first, last] = copies_.equal_range({view.storage, view.offset});
  for (auto entry = first; entry != last; ++entry) {
    const Copy& earlier = entry->second;
    if (earlier.from.has_elements_of(view) && earlier.to.strides == strides && earlier.rounds_to == rounds_to)
      return earlier.to;
  }
  const View copy = new_copy(view, order, padded, rounds_to);
  copies_.insert({{view.storage, view.offset}, {view, copy, rounds_to}});
  return copy;
}

WeightCache::Packed LoweringBase::cached(ValueId weights, const WeightCache::Key& key,
                                         const std::function<WeightCache::Packed()>& pack) {
  return job_.is_model_constant[weights] ? weights_.get(layer_, key, pack) : pack();
}

}  // namespace samebit
