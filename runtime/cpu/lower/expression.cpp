#include <algorithm>
#include <array>

#include "runtime/cpu/lower/bytes.hpp"
#include "runtime/primitives/int8.hpp"
#include "runtime/primitives/precision.hpp"

namespace samebit::cpu {
namespace {

static_assert(kernels::Program::kMaxOperations > kMaxInstructions, "a copy may be appended");
static_assert(Step::kMaxPorts >= kMaxOperands + 2);

double cycles_per_vector(Opcode opcode) {
  if (opcode <= Opcode::kConstant) return 0.5;
  return is_function(opcode) ? 10 : 1.5;
}

}  // namespace

Order leading_order(const std::vector<View>& inputs) {
  const auto rank_of = [](const View& view) {
    int64_t distinct = 1;
    for (int axis = 0; axis < view.rank(); ++axis) distinct *= view.strides[axis] == 0 ? 1 : view.shape[axis];
    return std::tuple(distinct == view.shape.count(), view.rank() == 4 && view.strides[1] == 1, distinct);
  };
  const View& leader = *std::max_element(
      inputs.begin(), inputs.end(), [&](const View& a, const View& b) { return rank_of(a) < rank_of(b); });
  if (std::get<0>(rank_of(leader))) return leader.order();
  return std::get<1>(rank_of(leader)) ? innermost(4, 1) : row_major(leader.rank());
}

bool has_kernel(const Expression& expression) {
  const auto fits = [&](const Instruction& instruction) {
    // The kernel holds a bool as the float 0 or 1, so it can make and use one, but not read or write one.
    if (instruction.type == DataType::kBool) return works_on_bools(instruction.opcode);
    if (is_byte(instruction.type)) return instruction.opcode == Opcode::kInput;
    return instruction.type == DataType::kFloat32 && kernels::has_kernel(instruction.opcode);
  };
  if (ends_in_bytes(expression)) return std::all_of(expression.begin(), expression.end() - 1, fits);
  return expression.back().type == DataType::kFloat32 && std::ranges::all_of(expression, fits);
}

View lower_expression(Lowering& lowering, const View& result, bool in_place) {
  if (const View output = kHasBytes ? lower_byte_expression(lowering, result) : View{}) return output;
  Expression expression = lowering.pending();
  const Layer& layer = lowering.layer();
  const ExpressionMath math = expression_math(layer);
  const bool rounds = math != ExpressionMath::kFloat32;
  const bool has_bytes =
      std::ranges::any_of(expression, [](const Instruction& step) { return is_byte(step.type); });
  if (is_built("typed") && !has_kernel(expression) && !rounds)
    return lower_typed_expression(lowering, result);
  if (!has_kernel(expression) || (rounds && has_bytes)) return lower_reference_expression(lowering, result);
  // Storing bytes rounds them.
  if (const size_t size = expression.size();
      ends_in_bytes(expression) && expression[expression.back().a].a + 3U == size)
    expression.resize(size - 2);
  const Shape& shape = lowering.fact(layer.outputs[0]).shape;

  std::vector<kernels::Operation> operations;
  std::vector<uint8_t> used;  // The tensors that the expression reads, in the order of the step's inputs.
  double cycles = 0;
  for (const Instruction& instruction : expression) {
    kernels::Operation operation{instruction.opcode, instruction.a, instruction.b, instruction.c,
                                 as_float_constant(instruction).value_or(0)};
    if (instruction.opcode == Opcode::kInput) {
      operation.a = static_cast<uint8_t>(std::find(used.begin(), used.end(), instruction.a) - used.begin());
      if (operation.a == used.size()) used.push_back(instruction.a);
    }
    if (rounds) operation.constant = round_to_half(operation.constant);
    operations.push_back(operation);
    cycles += cycles_per_vector(instruction.opcode);
  }
  if (arity(operations.back().opcode) == 0) {
    operations.push_back({Opcode::kCast, static_cast<uint8_t>(operations.size() - 1)});
  }

  std::vector<View> views;
  for (const uint8_t tensor : used) {
    const View input = tensor == 0 ? result : lowering.view(layer.operands[tensor - 1]);
    views.push_back(input.broadcast_to(shape));
  }
  // Bytes change their layout best while they are still floats.
  const ValueId value = layer.outputs[0];
  const Order order = is_byte(lowering.fact(value).type) && lowering.is_read_as_image(value)
                          ? innermost(shape.rank(), 1)
                      : views.empty() ? row_major(shape.rank())
                                      : leading_order(views);
  const View output = in_place ? result : lowering.place(value, order);
  views.insert(views.begin(), output);

  // The kernel gathers each block from wherever it lies, so inputs in another layout need no copy first.
  Step step = nest_step("elementwise", views,
                        {.batch_axes = result.shape == shape ? lowering.batch_axes_of(result) : 0});
  const kernels::Kernels& kernels = rounds ? *lowering.kernels().half_math : lowering.kernels();
  for (Port& port : step.ports)
    port.access = kernels.format == Format::kHalf ? Access::kAny : Access::kConverts;
  step.cycles = cycles * lowering.sweep_cycles(shape.count());
  step.scratch_bytes = (operations.size() + 1) * kernels::Program::kBlock * sizeof(float);
  const int ports = static_cast<int>(views.size());
  step.run = [ports, operations, math, width = step.ports[0].width, channels = step.ports[0].channels,
              kernel = kernels.elementwise](const Work& work) {
    for_each_line(work, ports, width, [&](int64_t y, int64_t pixels) {
      std::array<kernels::Line, Step::kMaxPorts> lines;
      for (int port = 0; port < ports; ++port) lines[port] = work.images[port].line(y);
      kernel({operations.data(), static_cast<int>(operations.size()), math}, lines[0], &lines[1], pixels,
             channels, reinterpret_cast<float*>(work.scratch));
    });
  };
  lowering.add(std::move(step));
  return output;
}

}  // namespace samebit::cpu
