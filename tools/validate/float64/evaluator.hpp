#pragma once

#include <functional>
#include <string>
#include <unordered_map>
#include <vector>

#include "converter/onnx/model.hpp"
#include "tools/validate/float64/array.hpp"

namespace samebit::float64 {

struct Evaluation {
  std::vector<Array> arrays;             ///< Empty if `obstacle` is not.
  std::string obstacle;                  ///< Why there is no result, such as "no evaluator for LRN".
  std::vector<const onnx::Node*> nodes;  ///< Those that it took.
  double peak = 0;  ///< The largest finite number that any of them gave, or had to narrow.
};

/// Evaluates parts of a model's main graph. The model must outlive it.
class Evaluator {
 public:
  explicit Evaluator(const onnx::Model& model);

  /// Gives a tensor's value if the evaluation is to start from it, and otherwise a null tensor.
  using Given = std::function<Tensor(const std::string& name)>;

  /// Evaluates the nodes between the given tensors and the `wanted` ones. Remembers the shapes that it meets,
  /// so one evaluator serves one set of inputs.
  Evaluation evaluate(const std::vector<std::string>& wanted, const Given& given, const Rounding& rounding);

  /// Null for an input, an initializer or an unknown name.
  const onnx::Node* producer(const std::string& name) const;

 private:
  class Walk;
  const onnx::Model& model_;
  std::unordered_map<std::string, const onnx::Node*> producers_;
  std::unordered_map<std::string, Tensor> initializers_;
  std::unordered_map<std::string, Shape> shapes_;
};

}  // namespace samebit::float64
