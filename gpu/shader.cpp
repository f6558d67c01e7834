#include "gpu/shader.hpp"

#include "runtime/base/failure.hpp"
#include "runtime/primitives/int8.hpp"

namespace samebit::gpu {
namespace {

/// The instructions that the copies of an epilogue may have together.
constexpr int kMostUnrolled = 640;

/// Makes a function of so many parameters call another.
Hook redirect(const char* from, const char* to, int parameters) {
  std::vector<Argument> arguments(parameters);
  for (int i = 0; i < parameters; ++i) arguments[i] = Argument::parameter(i);
  return {from, {{to, arguments}}};
}

/// By which an element's number is shifted to give its position.
int shift_of(const Port& port) { return port.lanes == Lanes::kAdjacent ? 2 : 0; }

/// `at` has the positions of the four elements.
Argument fetch(Hook& hook, const Port& port, const Storage& storage, Argument at) {
  const auto words = [&](const char* how, Argument where) {
    return hook.call(text("source", port.buffer, "_", how), {where});
  };
  const char* scattered = port.lanes == Lanes::kSame ? "one" : "each";
  const bool is_adjacent = port.lanes == Lanes::kAdjacent;
  if (size_of(storage.type) == sizeof(float))
    return hook.call("as_floats", {words(is_adjacent ? "quad" : scattered, at)});
  if (storage.type == DataType::kInt64)
    return hook.call("as_indices",
                     {words("each", hook.call("low_words", {at, Argument::integer(is_adjacent)}))});
  const bool is_half = storage.type == DataType::kFloat16;
  const char* as = is_half ? "as_halves" : storage.type == DataType::kInt8 ? "as_signed_bytes" : "as_bytes";
  if (!is_adjacent)
    return hook.call(as,
                     {words(scattered, hook.call("shifted", {at, Argument::integer(is_half ? 1 : 2)})), at});
  if (is_half) return hook.call("driver_widen", {words("pair", at)});
  return hook.call(as, {words("one", at), hook.call("each_byte", {})});
}

const char* writer_of(const Port& port, const Storage& storage) {
  if (storage.type == DataType::kInt64) return "write_indices";
  if (storage.type == DataType::kFloat16) return "write_halves";
  if (is_byte(storage.type)) return "write_bytes";
  return port.lanes == Lanes::kAdjacent ? "write_quad"
         : port.lanes == Lanes::kSame   ? "write_one"
                                        : "write_each";
}

bool computes_on_constants_alone(const Epilogue& epilogue) {
  using Node = Epilogue::Node;
  const auto is_constant = [&](int node) { return epilogue.nodes[node].kind == Node::Kind::kConstant; };
  return std::ranges::any_of(epilogue.nodes, [&](const Node& node) {
    return node.kind == Node::Kind::kCall && std::ranges::all_of(node.arguments, is_constant);
  });
}

Hook finish_of(const Dispatch& dispatch, std::span<const Storage> storages) {
  using Kind = Epilogue::Node::Kind;
  Hook hook{"finish"};
  const Argument place = Argument::parameter(1);
  std::vector<Argument> values;
  const char* constant = computes_on_constants_alone(dispatch.epilogue) ? "hidden_constant" : "constant";
  const std::vector<bool> is_used = dispatch.epilogue.used_nodes();
  for (const auto& [kind, function, arguments] : dispatch.epilogue.nodes) {
    if (kind == Kind::kResult || !is_used[values.size()]) {
      values.push_back(Argument::parameter(0));
    } else if (kind == Kind::kConstant) {
      values.push_back(hook.call(constant, {Argument::integer(arguments[0])}));
    } else if (kind == Kind::kOperand) {
      const int number = kFirstOperand + arguments[0];
      const Port& port = dispatch.ports[number];
      const Argument elements =
          hook.call(port.is_per_channel ? "locate_channel" : "locate", {Argument::integer(number), place});
      const Argument at = hook.call("shifted", {elements, Argument::integer(shift_of(port))});
      values.push_back(fetch(hook, port, storages[port.storage], at));
    } else {
      std::vector<Argument> given(arguments.size());
      for (size_t i = 0; i < given.size(); ++i) given[i] = values[arguments[i]];
      values.push_back(hook.call(function, given));
    }
  }

  const Storage& output = storages[dispatch.ports[kOutput].storage];
  Argument value = values[dispatch.epilogue.value];
  if (output.type == DataType::kFloat32) {
    switch (output.rounds_to) {
      case StorageType::kFloat32: break;
      case StorageType::kFloat16: value = hook.call("round_to_half", {value}); break;
    }
    if (output.canonical) value = hook.call("canonical_nan", {value});
  }
  hook.call(writer_of(dispatch.ports[kOutput], output), {value, place});
  return hook;
}

void choose_arithmetic(Shader& shader, const Dispatch& dispatch, const Traits& traits,
                       const Arithmetic& arithmetic) {
  const auto swap = [&](bool wanted, const char* from, const char* to, int parameters = 1) {
    if (wanted) shader.hooks.push_back(redirect(from, to, parameters));
  };
  const bool is_tight = traits.family.is_tight, branches = !arithmetic.fma && !traits.is_cpu;
  swap(arithmetic.fma || branches, "fused",
       arithmetic.fma ? "driver_fma"
       : is_tight     ? "looped_fma"
                      : "compact_fma",
       3);
  swap(arithmetic.fma || is_tight, "fused_in_bounds", arithmetic.fma ? "driver_fma" : "looped_bounded_fma",
       3);
  swap(arithmetic.fma, "whole_fma", "driver_whole_fma", 3);
  swap(arithmetic.narrowing, "narrow", "driver_narrow");
  switch (dispatch.terms) {
    case Terms::kNone:
      swap(branches, "multiply_add", "branching_fma", 3);
      break;  // In Winograd's transforms.
    case Terms::kFloats: swap(branches && !is_tight, "multiply_add", "branching_fma", 3); break;
    case Terms::kHalves:
    case Terms::kBytes: swap(!arithmetic.fma, "multiply_add", "multiply_then_add", 3); break;
    case Terms::kHalfSums:
      swap(arithmetic.half_fma, "add_terms", "add_half_terms", 3);
      swap(arithmetic.half_fma, "value_of", "value_of_halves");
      swap(!arithmetic.half_fma && !arithmetic.relaxed, "multiply_add", "half_fma", 3);
      swap(dispatch.half_totals, "add_block", arithmetic.half_fma ? "add_half_block" : "add_and_round_block",
           2);
      swap(dispatch.half_totals && arithmetic.half_fma, "value_of_total", "value_of_halves");
      break;
    case Terms::kPackedBytes: swap(true, "byte_dot", "driver_byte_dot", 2); break;
  }

  const bool relaxed = arithmetic.relaxed;
  swap(relaxed, "quotient", "driver_quotient", 2);
  swap(relaxed, "root", "driver_root");
  swap(relaxed, "round_to_half", "driver_round_to_half");
  swap(relaxed, "half_fma", "driver_fma", 3);
  swap(relaxed, "op_exp", "driver_exp");
  swap(relaxed, "softmax_exp", "driver_exp");
  swap(relaxed, "op_expm1_f32", "driver_expm1");
  swap(relaxed, "op_log", "driver_log");
  swap(relaxed, "op_tanh", "driver_tanh");
  swap(relaxed, "op_sigmoid", "driver_sigmoid");
  swap(relaxed, "half_sigmoid", "driver_sigmoid");
}

}  // namespace

Shader shader_of(const Dispatch& dispatch, std::span<const Storage> storages, const Traits& traits,
                 const Arithmetic& arithmetic) {
  const Terms terms = dispatch.terms;
  const bool has_long_epilogue =
      dispatch.results > 1 && dispatch.results * kQuad * dispatch.epilogue.cost(arithmetic) > kMostUnrolled;
  Shader shader{.is_exact = !arithmetic.relaxed,
                .uses_fma_extension = arithmetic.fma_extension,
                .constants = {{kGroupSizeId, dispatch.group_size},
                              {kAxesId, dispatch.axes},
                              {kSharedQuadsId, dispatch.shared_quads},
                              {kBlockedId, terms == Terms::kHalfSums || terms == Terms::kBytes},
                              {kWholeId, terms == Terms::kBytes || terms == Terms::kPackedBytes},
                              {kInputShiftId, shift_of(dispatch.ports[kInput])},
                              {kWeightsShiftId, shift_of(dispatch.ports[kWeights])},
                              {kUnrollsEpilogueId, !has_long_epilogue}},
                .hooks = {redirect("kernel", function_of(dispatch.kernel), 0)}};
  uint32_t id = kIdsPerKernel * static_cast<uint32_t>(dispatch.kernel);
  for (const uint32_t value : dispatch.constants) shader.constants.emplace_back(id++, value);
  for (const int number : {kInput, kWeights}) {
    const Port& port = dispatch.ports[number];
    if (port.storage < 0) continue;
    Hook& hook = shader.hooks.emplace_back(Hook{number == kInput ? "fetch_input" : "fetch_weights"});
    fetch(hook, port, storages[port.storage], Argument::parameter(0));
  }
  if (const Port& input = dispatch.ports[kInput]; terms == Terms::kPackedBytes &&
                                                  input.lanes == Lanes::kAdjacent &&
                                                  is_byte(storages[input.storage].type)) {
    Hook& hook = shader.hooks.emplace_back(Hook{"fetch_input_bytes"});
    hook.call("first_word", {hook.call("source1_one", {Argument::parameter(0)})});
  }
  shader.hooks.push_back(finish_of(dispatch, storages));
  if (dispatch.combine) shader.hooks.push_back(redirect("combine", dispatch.combine, 2));
  choose_arithmetic(shader, dispatch, traits, arithmetic);
  return shader;
}

}  // namespace samebit::gpu
