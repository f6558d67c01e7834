#pragma once

#include <functional>

#include "converter/onnx/model.hpp"
#include "runtime/task/sweeps.hpp"
#include "runtime/task/task.hpp"
#include "tools/task/fields.hpp"

namespace samebit::tasks {

/// One run of a model on a plain grey frame. It shows what no description says: the outputs' shapes, whether
/// they hold logits, and the unit of their positions.
class Trial {
 public:
  /// The graph's task says how a frame is fitted, and what scales the outputs have.
  Trial(const onnx::Model& source, const Graph& graph);

  struct Output {
    std::string name;
    Tensor stored;
    Tensor numbers;  ///< As float32, with its scale applied.

    const Shape& shape() const { return stored.shape; }
    /// Such as `output "boxes", [1, 56, 8400],`.
    std::string label() const;
    /// It has a row for each of this many candidates.
    Table table(int64_t rows, bool transposed) const;
  };
  const std::vector<Output>& outputs() const { return outputs_; }
  const Mapping& mapping() const { return mapping_; }
  bool has_channels_last() const { return graph_.inputs[graph_.task->input].image->channels_last; }

  /// The output that `key` gives by name or number. Without that key, the only one that `suits`.
  int find(Fields& fields, const std::string& key, const char* wanted,
           const std::function<bool(const Output&)>& suits) const;

  /// The same with each threshold before a suppression lowered, so that the model gives boxes for any frame.
  Trial without_thresholds() const;

 private:
  const onnx::Model& source_;
  Graph graph_;
  Mapping mapping_;
  std::vector<Output> outputs_;
};

/// The unit that `fields` states, or else the one that the positions of a trial have. Fails if they show
/// none.
uint8_t find_unit(Fields& fields, const std::function<std::vector<float>()>& positions);

}  // namespace samebit::tasks
