#include "runtime/cpu/lower/bytes.hpp"

#include <algorithm>
#include <numeric>

#include "runtime/primitives/evaluate.hpp"
#include "runtime/primitives/int8.hpp"
#include "runtime/primitives/precision.hpp"

namespace samebit::cpu {
namespace {

/// A step whose kernel takes lines of pixels with contiguous channels, in any format.
template <class Kernel>
Step line_step(const char* name, const View& to, const View& from, int axis, Kernel kernel) {
  const View views[] = {to, from};
  Step step = nest_step(name, views, {.guide = 1, .channel_axis = axis});
  for (Port& port : step.ports) port.access = is_byte(port.format) ? Access::kAny : Access::kFloats;
  step.run = [kernel, width = step.ports[0].width, channels = step.ports[0].channels](const Work& work) {
    for_each_line(work, 2, width, [&](int64_t y, int64_t pixels) {
      kernel(work.images[0].line(y), work.images[1].line(y), pixels, channels);
    });
  };
  return step;
}

/// The view's order, with `axis` innermost.
Order with_innermost(const View& view, int axis) {
  Order order = view.order();
  int64_t* position = std::find(order.begin(), order.end(), axis);
  std::rotate(position, position + 1, order.end());
  return order;
}

/// -1 if it has none that is longer than 1.
int contiguous_axis(const View& view) {
  for (int axis = 0; axis < view.rank(); ++axis) {
    if (view.strides[axis] == 1 && view.shape[axis] > 1) return axis;
  }
  return -1;
}

View lower_table(Lowering& lowering, const View& input, int axis) {
  const ValueId value = lowering.layer().outputs[0];
  const Tensor every = Tensor::zeros(input.type, {256});
  std::iota(every.as<uint8_t>(), every.as<uint8_t>() + 256, 0);
  const Tensor table = Tensor::zeros(lowering.fact(value).type, {256});
  run_expression(lowering.pending(), {&every, 1}, table, expression_math(lowering.layer()));

  const View output = lowering.place(value, with_innermost(input, axis));
  Step step = line_step("table", output, input, axis,
                        [table, kernel = lowering.kernels().look_up](const auto&... lines) {
                          kernel(table.as<uint8_t>(), lines...);
                        });
  step.cycles = 2 * lowering.sweep_cycles(output.shape.count());
  lowering.add(std::move(step));
  return output;
}

View lower_quantizer(Lowering& lowering, const View& given, int axis) {
  const Expression& expression = lowering.pending();
  if (!ends_in_bytes(expression) || expression_math(lowering.layer()) != ExpressionMath::kFloat32) return {};
  const Instruction& scaled = expression[expression[expression.back().a].a];
  if (scaled.opcode != Opcode::kFma || expression[scaled.a] != Instruction{}) return {};
  const auto scale = lowering.by_channel(expression[scaled.b], axis);
  const auto shift = lowering.by_channel(expression[scaled.c], axis);
  if (!scale || !shift) return {};
  const View input = lowering.contiguous(given, axis);
  const View output = lowering.place(lowering.layer().outputs[0], with_innermost(input, axis));
  lowering.add(rescale_step(lowering, output, input, axis, *scale, *shift));
  return output;
}

}  // namespace

bool ends_in_bytes(const Expression& expression) {
  if (expression.empty() || expression.back().opcode != Opcode::kCast || !is_byte(expression.back().type))
    return false;
  const Instruction& whole = expression[expression.back().a];
  return whole.opcode == Opcode::kRound && whole.type == DataType::kFloat32;
}

Step rescale_step(const Lowering& lowering, const View& to, const View& from, int axis,
                  std::span<const float> scale, std::span<const float> shift) {
  // Enough pixels to fill whole vectors, and a few turns of the loop.
  const int64_t channels = std::ssize(scale);
  const int64_t unit = kernels::kMaxLanes / std::gcd<int64_t>(channels, kernels::kMaxLanes);
  const int64_t pixels = round_up(divide_up(256, channels), unit);
  const int64_t length = pixels * channels + kernels::kMaxLanes;
  const Tensor numbers = Tensor::zeros(DataType::kFloat32, {2, length});
  for (int64_t p = 0; p < pixels; ++p) {
    std::ranges::copy(scale, numbers.as<float>() + p * channels);
    std::ranges::copy(shift, numbers.as<float>() + length + p * channels);
  }
  Step step = line_step(is_byte(to.type) ? "quantize" : "widen", to, from, axis,
                        [=, kernel = lowering.kernels().rescale](const auto&... lines) {
                          kernel({numbers.as<float>(), numbers.as<float>() + length, pixels}, lines...);
                        });
  step.cycles = 2 * lowering.sweep_cycles(to.shape.count());
  return step;
}

View lower_byte_expression(Lowering& lowering, const View& result) {
  const Fact& output = lowering.fact(lowering.layer().outputs[0]);
  const int axis = contiguous_axis(result);
  if (!is_byte(output.type) || output.shape != result.shape || axis < 0) return {};
  if (is_byte(result.type) && lowering.layer().operands.empty()) return lower_table(lowering, result, axis);
  // Bytes change their layout best while they are still floats.
  return lower_quantizer(lowering, result, lowering.is_read_as_image(lowering.layer().outputs[0]) ? 1 : axis);
}

}  // namespace samebit::cpu
