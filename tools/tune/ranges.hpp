#pragma once

#include <span>
#include <vector>

#include "samebit/session.hpp"
#include "tools/tune/units.hpp"

namespace samebit::tuning {

/// How large the numbers of an fp32 graph get on the samples, and so which layers no budget makes safe.
class Ranges {
 public:
  /// With `inside`, also looks at what fp16-math would round within a layer.
  Ranges(const Graph& graph, bool inside);

  void add_sample(std::span<const Tensor> inputs, const SessionOptions& options);
  /// By ValueId: the most elements in any sample.
  std::span<const int64_t> elements() const { return elements_; }
  /// Raises the floor of each unit that would come near the limits of fp16.
  void protect(std::span<Unit> units) const;

 private:
  void note(ValueId id, const Tensor& tensor);
  void look_inside(size_t index, std::span<Tensor> values, const SessionOptions& options);
  /// By ValueId: why it must not be rounded, or nothing.
  std::vector<std::string> hazards() const;

  const Graph& graph_;
  bool inside_;
  std::vector<int64_t> elements_;
  std::vector<float> peaks_;        ///< By ValueId.
  std::vector<bool> has_fraction_;  ///< By ValueId.
  std::vector<float> inner_peaks_;  ///< By layer.
};

}  // namespace samebit::tuning
