#include "tests/trials/subnormals.hpp"

#include <algorithm>
#include <cfenv>
#include <cmath>

#include "runtime/primitives/evaluate.hpp"

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace samebit::test {
namespace {

std::span<float> floats_of(const Tensor& tensor) {
  if (!tensor || tensor.type != DataType::kFloat32) return {};
  return {tensor.as<float>(), static_cast<size_t>(tensor.count())};
}

bool is_subnormal(float x) { return std::fpclassify(x) == FP_SUBNORMAL; }

void flush(Tensor& tensor) {
  if (floats_of(tensor).empty()) return;
  tensor = tensor.clone();
  for (float& x : floats_of(tensor)) x = is_subnormal(x) ? std::copysign(0.0F, x) : x;
}

}  // namespace

Trial without_subnormals(Trial trial) {
  for (Tensor& input : trial.inputs) flush(input);
  for (Value& value : trial.graph.values) flush(value.constant);
  return trial;
}

bool makes_subnormals(const Graph& graph, std::span<const Tensor> inputs) {
  // An exact subnormal is no underflow, but x86 also notes each one that is read.
#if defined(__x86_64__)
  _MM_SET_EXCEPTION_STATE(0);
  const std::vector<Tensor> outputs = evaluate_graph(graph, inputs);
  const bool met = (_MM_GET_EXCEPTION_STATE() & (_MM_EXCEPT_UNDERFLOW | _MM_EXCEPT_DENORM)) != 0;
#else
  std::feclearexcept(FE_UNDERFLOW);
  const std::vector<Tensor> outputs = evaluate_graph(graph, inputs);
  const bool met = std::fetestexcept(FE_UNDERFLOW) != 0;
#endif
  return met || std::ranges::any_of(outputs, [](const Tensor& output) {
           return std::ranges::any_of(floats_of(output), is_subnormal);
         });
}

}  // namespace samebit::test
