// Operators that stand for a few others: those that optimisers and deployment tools leave in files, and
// retired ones.
#include <algorithm>

#include "tools/validate/float64/steps.hpp"

namespace samebit::float64 {
namespace {

Arrays fused_gemm(const Call& call) {
  constexpr std::string_view kPrefix = "activation_";
  const Steps step(call);
  Attributes own;
  for (const onnx::Attribute& attribute : call.node.attributes) {
    if (attribute.name.starts_with(kPrefix)) own.emplace_back(attribute).name.erase(0, kPrefix.size());
  }
  return only(step(call.word("activation", ""),
                   {step("Gemm", {call[0], call[1], step.optional(2)}, call.node.attributes)}, own));
}

Arrays fused_matmul(const Call& call) {
  const Steps step(call);
  const auto factor = [&](int input, const std::string& letter) {
    const int rank = call[input].rank();
    if (rank < 2) return call[input];
    const bool has_rows_first = call.integer("transBatch" + letter, 0) != 0;
    Shape order;
    for (int axis = 0; axis < rank - 2; ++axis) order.push_back(has_rows_first ? axis + 1 : axis);
    order.push_back(has_rows_first ? 0 : rank - 2);
    order.push_back(rank - 1);
    if (call.integer("trans" + letter, 0) != 0) std::swap(order[rank - 2], order[rank - 1]);
    return transposed(call[input], order);
  };
  return only(
      step("Mul", {step("MatMul", {factor(0, "A"), factor(1, "B")}), step.number(call.real("alpha", 1))}));
}

Arrays skip_layer_norm(const Call& call) {
  const Steps step(call);
  const Array total = step("Sum", {call[0], call[1], call.optional(4) ? call[4] : step.number(0)});
  const onnx::Attribute epsilon{.name = "epsilon",
                                .number = static_cast<float>(call.real("epsilon", 1e-12F))};
  return {step("LayerNormalization", {total, call[2], step.optional(3)}, {epsilon}), {}, {}, total};
}

Arrays image_scaler(const Call& call) {
  const Steps step(call);
  const onnx::Attribute* given = call.node.attribute("bias");
  const Array bias =
      given ? Array::list(call[0].type, {given->numbers.begin(), given->numbers.end()}) : step.number(0);
  Shape channels = Shape::filled(std::max(1, call[0].rank() - 1), 1);
  channels[0] = bias.count();
  return only(
      step("Add", {step("Mul", {call[0], step.number(call.real("scale", 1))}), reshaped(bias, channels)}));
}

Arrays grid_sampler(const Call& call) {
  const std::vector<std::string> modes = {"linear", "nearest", "cubic"},
                                 paddings = {"zeros", "border", "reflection"};
  return only(Steps(call)("GridSample", {call[0], call[1]},
                          {{.name = "mode", .string = modes.at(call.integer("interpolation_mode", 0))},
                           {.name = "padding_mode", .string = paddings.at(call.integer("padding_mode", 0))},
                           {.name = "align_corners", .integer = call.integer("align_corners", 0)}}));
}

Arrays modulated_deform_conv(const Call& call) {
  const Steps step(call);
  const Shape padding = call.per_axis("padding", 2, 0);
  return only(step("DeformConv", {call[0], call[3], call[1], step.optional(4), call[2]},
                   {{.name = "strides", .integers = call.list("stride")},
                    {.name = "dilations", .integers = call.list("dilation")},
                    {.name = "pads", .integers = {padding[0], padding[1], padding[0], padding[1]}},
                    {.name = "group", .integer = call.integer("groups", 1)},
                    {.name = "offset_group", .integer = call.integer("deform_groups", 1)}}));
}

}  // namespace

void add_fusions(Operators& operators) {
  operators["com.microsoft.BiasGelu"] = [](const Call& call) {
    const Steps step(call);
    return only(step("Gelu", {step("Add", {call[0], call[1]})}));
  };
  operators["com.microsoft.Gelu"] = [](const Call& call) { return only(Steps(call)("Gelu", {call[0]})); };
  operators["com.microsoft.QuickGelu"] = [](const Call& call) {
    return only(activate(call, "Swish", call[0], call.real("alpha", 1.702F), 0));
  };
  operators["com.microsoft.GridSample"] = [](const Call& call) {
    return only(Steps(call)("GridSample", {call[0], call[1]}, call.node.attributes));
  };
  operators["com.microsoft.FusedGemm"] = fused_gemm;
  operators["com.microsoft.FusedMatMul"] = fused_matmul;
  operators["com.microsoft.SkipLayerNormalization"] = skip_layer_norm;
  operators["ImageScaler"] = image_scaler;
  operators["mmdeploy.grid_sampler"] = grid_sampler;
  operators["mmdeploy.MMCVModulatedDeformConv2d"] = modulated_deform_conv;
}

}  // namespace samebit::float64
