#include "gpu/linker.hpp"

#include <spirv/unified1/GLSL.std.450.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <set>
#include <spirv/unified1/spirv.hpp>

#include "runtime/base/failure.hpp"

namespace samebit::gpu {
namespace {

using Words = std::vector<uint32_t>;
using Span = std::span<const uint32_t>;

using spv::Op;
using enum spv::Op;

constexpr size_t kHeaderWords = 5;
constexpr size_t kIdBound = 3;

struct FloatMode {
  bool FloatControls::*accepted;
  uint32_t capability, mode;
};
constexpr FloatMode kFloatModes[] = {
    {&FloatControls::keeps_subnormals, spv::CapabilityDenormPreserve, spv::ExecutionModeDenormPreserve},
    {&FloatControls::keeps_specials, spv::CapabilitySignedZeroInfNanPreserve,
     spv::ExecutionModeSignedZeroInfNanPreserve},
    {&FloatControls::nearest_even, spv::CapabilityRoundingModeRTE, spv::ExecutionModeRoundingModeRTE}};

// Of SPV_KHR_fma, which is newer than the SPIR-V headers of Debian 12.
constexpr uint32_t kCapabilityFma = 6030, kOpFma = 4427;

template <class Visit>
void for_each_instruction(Span words, const Visit& visit) {
  for (size_t at = 0; at < words.size(); at += words[at] >> spv::WordCountShift)
    visit(static_cast<Op>(words[at] & spv::OpCodeMask), words.subspan(at, words[at] >> spv::WordCountShift));
}

void append(Words& to, Span words) { to.insert(to.end(), words.begin(), words.end()); }

void emit(Words& to, uint32_t op, const Words& operands) {
  to.push_back(static_cast<uint32_t>(operands.size() + 1) << spv::WordCountShift | op);
  append(to, operands);
}

class Linker {
 public:
  explicit Linker(Span module) : head_(module.begin(), module.begin() + kHeaderWords) {
    Words* function = nullptr;
    for_each_instruction(module.subspan(kHeaderWords), [&](Op op, Span words) {
      if (op == OpFunction) function = &functions_[words[2]];
      if (function) return append(*function, words);
      // glslang names a function with its parameters' types: "op_add(vf4;vf4;".
      if (op == OpName) {
        const std::string_view name = reinterpret_cast<const char*>(&words[2]);
        if (const size_t end = name.find('('); end != name.npos) ids_[name.substr(0, end)] = words[1];
      }
      if (op == OpEntryPoint) entry_ = words[2];
      if (op == OpTypeVoid) void_ = words[1];
      if (op == OpTypeInt && words[2] == 32 && words[3] == 1) int_ = words[1];
      const bool is_half =
          (op == OpTypeFloat && words[2] == 16) || (op == OpTypeVector && is_half_type(words[2]));
      if (is_half) half_ids_.insert(words[1]);
      if (Words* section = is_half ? &half_types_ : section_of(op)) append(*section, words);
    });
  }

  void fill(const Hook& hook) {
    Words& function = functions_.at(id_of(hook.name));
    Words body, parameters, results;
    for_each_instruction(function, [&](Op op, Span words) {
      if (op == OpFunction || op == OpFunctionParameter) append(body, words);
      if (op == OpFunctionParameter) parameters.push_back(words[2]);
    });
    emit(body, OpLabel, {new_id()});
    for (const Call& call : hook.calls) {
      const uint32_t callee = id_of(call.function);
      Words operands{functions_.at(callee)[1], new_id(), callee};
      for (const auto& [kind, number] : call.arguments) {
        operands.push_back(kind == Argument::Kind::kInteger
                               ? integer(number)
                               : (kind == Argument::Kind::kResult ? results : parameters).at(number));
      }
      results.push_back(operands[1]);
      emit(body, OpFunctionCall, operands);
    }
    body[1] == void_ ? emit(body, OpReturn, {}) : emit(body, OpReturnValue, {results.back()});
    emit(body, OpFunctionEnd, {});
    function = std::move(body);
  }

  Words finish(const Traits* exact_on) && {
    std::set<uint32_t> used{entry_};
    for (Words waiting{entry_}; !waiting.empty();) {
      const Words& function = functions_.at(waiting.back());
      waiting.pop_back();
      for_each_instruction(function, [&](Op op, Span words) {
        if (op == OpFunctionCall && used.insert(words[3]).second) waiting.push_back(words[3]);
        add_to_code(op, words, exact_on);
      });
    }
    if (!capabilities_.contains(spv::CapabilityFloat16)) half_types_.clear();
    if (exact_on) declare_float_modes(*exact_on);

    for (const uint32_t capability : capabilities_) emit(head_, OpCapability, {capability});
    for (const std::string_view extension : extensions_) {
      Words name(extension.size() / sizeof(uint32_t) + 1);
      std::memcpy(name.data(), extension.data(), extension.size());
      emit(head_, OpExtension, name);
    }
    for (const Words* section : {&entry_points_, &decorations_, &half_types_, &globals_, &code_})
      append(head_, *section);
    return std::move(head_);
  }

 private:
  bool is_half_type(uint32_t id) const { return half_ids_.contains(id); }

  void need(std::string_view extension, std::initializer_list<uint32_t> capabilities) {
    extensions_.insert(extension);
    capabilities_.insert(capabilities);
  }

  void add_to_code(Op op, Span words, const Traits* exact_on) {
    const bool is_fma = op == OpExtInst && words[4] == GLSLstd450Fma;
    const bool is_half = (is_fma || op == OpFConvert || op == OpBitcast) && is_half_type(words[1]);
    if (is_half) capabilities_.insert(spv::CapabilityFloat16);
    if (op == OpUDot) {
      need("SPV_KHR_integer_dot_product",
           {spv::CapabilityDotProduct, spv::CapabilityDotProductInput4x8BitPacked});
    }
    const bool rounds =
        is_fma || op == OpFAdd || op == OpFSub || op == OpFMul || op == OpFDiv || op == OpVectorTimesScalar;
    if (rounds && exact_on) emit(decorations_, OpDecorate, {words[2], spv::DecorationNoContraction});
    if (is_fma && exact_on && (is_half ? exact_on->float16 : exact_on->float32).has_fma) {
      need("SPV_KHR_fma", {kCapabilityFma});
      emit(code_, kOpFma, {words[1], words[2], words[5], words[6], words[7]});
    } else {
      append(code_, words);
    }
  }

  void declare_float_modes(const Traits& traits) {
    for (const FloatMode& mode : kFloatModes) {
      const auto declare = [&](const FloatControls& controls, uint32_t width) {
        if (!(controls.*mode.accepted)) return;
        emit(entry_points_, OpExecutionMode, {entry_, mode.mode, width});
        need("SPV_KHR_float_controls", {mode.capability});
      };
      declare(traits.float32, 32);
      if (!half_types_.empty()) declare(traits.float16, 16);
    }
  }

  /// Null for what only a debugger needs, and for what `finish` declares where the code needs it.
  Words* section_of(Op op) {
    switch (op) {
      case OpExtInstImport:
      case OpMemoryModel:
      case OpEntryPoint:
      case OpExecutionMode: return &entry_points_;
      case OpCapability:
      case OpSource:
      case OpSourceExtension:
      case OpName:
      case OpMemberName: return nullptr;
      case OpDecorate:
      case OpMemberDecorate: return &decorations_;
      default: return &globals_;
    }
  }

  uint32_t new_id() { return head_[kIdBound]++; }

  uint32_t id_of(std::string_view name) const {
    const auto found = ids_.find(name);
    if (found == ids_.end()) fail(ErrorCode::kInternal, "a shader lacks the function ", name);
    return found->second;
  }

  uint32_t integer(int value) {
    const uint32_t id = new_id();
    emit(globals_, OpConstant, {int_, id, static_cast<uint32_t>(value)});
    return id;
  }

  Words head_, entry_points_, decorations_, half_types_, globals_, code_;
  std::set<uint32_t> capabilities_{spv::CapabilityShader}, half_ids_;
  std::set<std::string_view> extensions_;
  std::map<uint32_t, Words> functions_;
  std::map<std::string_view, uint32_t> ids_;
  uint32_t entry_ = 0, void_ = 0, int_ = 0;
};

}  // namespace

std::vector<uint32_t> link(std::span<const uint32_t> module, std::span<const Hook> hooks,
                           const Traits* exact_on) {
  Linker linker(module);
  for (const Hook& hook : hooks) linker.fill(hook);
  return std::move(linker).finish(exact_on);
}

}  // namespace samebit::gpu
