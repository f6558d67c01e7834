#include "runtime/primitives/rules.hpp"

// Whether an output is dead is decided in infer.cpp, since it bears on every layer.
namespace samebit::rules {

TensorType infer(const op::Switch&, const Inputs& in) {
  in.expect(2);
  in.require_type(1, DataType::kBool, "the condition");
  in.single(1, "the condition");
  return {in[0].type, in.shape(0)};
}

TensorType infer(const op::Merge&, const Inputs& in) {
  in.expect(2);
  if (in[0].dead || in[1].dead) {
    const size_t live = in[0].dead ? 1 : 0;
    return {in[live].type, in.shape(live)};
  }
  const DataType type = in[0].type;
  in.require_type(1, type, "the other branch's result");
  Shape shape = in[0].shape;
  if (!in[0].ranked || !in[1].ranked || shape.rank() != in[1].shape.rank()) return {type};
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] != in[1].shape[axis]) shape[axis] = kDynamic;
  }
  return {type, shape};
}

void run(const op::Merge&, const Call& call) { call.copy(call.inputs[0] ? 0 : 1); }

}  // namespace samebit::rules
