#pragma once

#include <functional>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "converter/onnx/model.hpp"
#include "tools/validate/float64/array.hpp"

namespace samebit::float64 {

struct Evaluation {
  std::vector<Array> arrays;             ///< Empty if `obstacle` is not.
  std::string obstacle;                  ///< Why there is no result, such as a NaN to rank.
  std::vector<const onnx::Node*> nodes;  ///< Those that it took.
  double peak = 0;  ///< The largest finite number that any of them gave, or had to narrow.
  /// Whether a near-tie decided a branch or a selection, so that other results are right too.
  bool is_open = false;
  bool has_integer_in_doubt = false;  ///< Whether some node could rightly have given another integer.
  uint64_t loop_rounds = 0;
};

/// Evaluates parts of a model's main graph, with the branches, loops and functions that they call. The model
/// must outlive it.
class Evaluator {
 public:
  explicit Evaluator(const onnx::Model& model);

  /// Gives a tensor's value if the evaluation is to start from it, and otherwise a null tensor.
  using Given = std::function<Tensor(const std::string& name)>;

  /// Evaluates the nodes between the given tensors and the `wanted` ones. Remembers the shapes and types that
  /// it meets, so one evaluator serves one set of inputs.
  Evaluation evaluate(const std::vector<std::string>& wanted, const Given& given, const Rounding& rounding);

  /// Null for an input, an initializer or an unknown name.
  const onnx::Node* producer(const std::string& name) const;

 private:
  class Walk;
  Evaluator(const onnx::Model& model, std::span<const onnx::Node> nodes,
            std::span<const onnx::NamedTensor> initializers);

  const onnx::Model& model_;
  std::unordered_map<std::string, const onnx::Node*> producers_;
  std::unordered_map<std::string, Tensor> initializers_;
  std::unordered_map<std::string, Shape> shapes_;
  std::unordered_set<std::string> halves_;  ///< The float16 tensors, which samebit may hold as float32.
};

}  // namespace samebit::float64
