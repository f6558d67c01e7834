#pragma once

#include <vector>

#include "runtime/primitives/infer.hpp"

namespace samebit {

/// Some layers at fixed shapes, for any back end to plan. It numbers its values afresh, so that a table by
/// ValueId is as long as the job and not as the model.
struct Job {
  std::vector<Layer> layers;       ///< Those that are neither dead nor constant.
  std::vector<int> layer_indices;  ///< Where each is in the model.
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;  ///< They end up row-major, with canonical NaNs. Dead ones are skipped.
  std::vector<Fact> facts;       ///< By ValueId.
  std::vector<bool> is_model_constant;  ///< By ValueId: whether no plan can change the value.

  /// An output that the next run gets as an input of the same shape, by their places in the lists above.
  struct State {
    int input;
    int output;
  };
  /// A back end may keep all of these on its device; see `Executable::keeps_state`.
  std::vector<State> states;

  /// Numbers the values of the layers, inputs and outputs from 0, and returns the former id of each.
  std::vector<ValueId> renumber();
};

/// By ValueId: what the value is rounded to as it is written.
std::vector<StorageType> find_storage_types(const Job& job);

/// Where a value can be written inside the result of a Concat.
struct ConcatPiece {
  const Layer* concat = nullptr;  ///< Null where there is no such place.
  int axis = 0;
  int64_t start = 0;
};
/// By ValueId.
std::vector<ConcatPiece> find_concat_pieces(const Job& job, const std::vector<StorageType>& types);

}  // namespace samebit
