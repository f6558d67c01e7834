#include "runtime/cpu/lowering.hpp"
#include "runtime/primitives/evaluate.hpp"
#include "runtime/primitives/precision.hpp"

namespace samebit::cpu {
namespace {

/// The tensors of a reference's call, whose addresses are filled in from the step's ports at each run.
struct Call {
  std::vector<Tensor> outputs;
  std::vector<Tensor> inputs;

  void bind(const Work& work) {
    const Image* image = work.images;
    for (Tensor& tensor : outputs) tensor.data = image++->data;
    for (Tensor& tensor : inputs) {
      if (tensor) tensor.data = image++->data;
    }
  }
};

Step reference_step(Call& call, const std::vector<View>& outputs, const std::vector<View>& inputs) {
  Step step{"reference"};
  step.writes = static_cast<int>(outputs.size());
  step.by_rows = false;
  const auto add = [&](std::vector<Tensor>& tensors, const View& view) {
    tensors.push_back(view ? Tensor::borrow({view.type, view.shape}) : Tensor{});
    if (view) step.ports.push_back({view.storage, static_cast<int64_t>(size_of(view.type)), view.offset});
  };
  for (const View& view : outputs) add(call.outputs, view);
  for (const View& view : inputs) add(call.inputs, view);
  return step;
}

View dense_result(Lowering& lowering, const Fact& fact) {
  return lowering.temporary(fact.type, fact.shape, row_major(fact.shape.rank()));
}

}  // namespace

std::vector<View> lower_reference(Lowering& lowering) {
  std::vector<View> inputs;
  for (const ValueId value : lowering.layer().inputs) {
    inputs.push_back(value == kAbsent ? View{} : lowering.row_major_view(lowering.view(value)));
  }
  std::vector<View> outputs;
  for (const Fact& fact : lowering.results()) outputs.push_back(dense_result(lowering, fact));

  Call call;
  Step step = reference_step(call, outputs, inputs);
  const Primitive& primitive = lowering.layer().primitive;
  step.scratch_bytes = scratch_bytes(primitive, call.inputs, call.outputs, Summation::of(lowering.layer()));
  step.run = [call, primitive, summation = Summation::of(lowering.layer())](const Work& work) mutable {
    call.bind(work);
    run_primitive(primitive, call.inputs, call.outputs, work.scratch, summation);
  };
  lowering.add(std::move(step));
  return outputs;
}

View lower_reference_expression(Lowering& lowering, const View& result) {
  std::vector<View> inputs{lowering.row_major_view(result)};
  for (const ValueId value : lowering.layer().operands)
    inputs.push_back(lowering.row_major_view(lowering.view(value)));
  const View output = dense_result(lowering, lowering.fact(lowering.layer().outputs[0]));

  Call call;
  Step step = reference_step(call, {output}, inputs);
  step.run = [call, expression = lowering.pending(),
              kind = expression_math(lowering.layer())](const Work& work) mutable {
    call.bind(work);
    run_expression(expression, call.inputs, call.outputs[0], kind);
  };
  lowering.add(std::move(step));
  return output;
}

}  // namespace samebit::cpu
