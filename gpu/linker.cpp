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

template <class Visit>
void for_each_instruction(Span words, const Visit& visit) {
  for (size_t at = 0; at < words.size(); at += words[at] >> spv::WordCountShift)
    visit(static_cast<Op>(words[at] & spv::OpCodeMask), words.subspan(at, words[at] >> spv::WordCountShift));
}

void append(Words& to, Span words) { to.insert(to.end(), words.begin(), words.end()); }

void emit(Words& to, Op op, const Words& operands) {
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
      if (op == OpTypeFloat) float_widths_.push_back(words[2]);
      if (Words* section = section_of(op)) append(*section, words);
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

  void declare_float_modes(const Traits& traits) {
    const size_t before = head_.size();
    for (const FloatMode& mode : kFloatModes) {
      bool is_used = false;
      for (const uint32_t width : float_widths_) {
        if (!((width == 16 ? traits.float16 : traits.float32).*mode.accepted)) continue;
        emit(entry_points_, OpExecutionMode, {entry_, mode.mode, width});
        is_used = true;
      }
      if (is_used) emit(head_, OpCapability, {mode.capability});
    }
    if (head_.size() == before) return;
    constexpr char kExtensionName[] = "SPV_KHR_float_controls";
    Words name((sizeof(kExtensionName) + 3) / 4);
    std::memcpy(name.data(), kExtensionName, sizeof(kExtensionName));
    emit(extensions_, OpExtension, name);
  }

  Words finish(bool forbids_contraction) && {
    Words code;
    std::set<uint32_t> used{entry_};
    for (Words waiting{entry_}; !waiting.empty();) {
      const Words& function = functions_.at(waiting.back());
      waiting.pop_back();
      append(code, function);
      for_each_instruction(function, [&](Op op, Span words) {
        if (op == OpFunctionCall && used.insert(words[3]).second) waiting.push_back(words[3]);
        const bool rounds = op == OpFAdd || op == OpFSub || op == OpFMul || op == OpFDiv ||
                            op == OpVectorTimesScalar || (op == OpExtInst && words[4] == GLSLstd450Fma);
        if (rounds && forbids_contraction)
          emit(decorations_, OpDecorate, {words[2], spv::DecorationNoContraction});
      });
    }
    for (const Words* section : {&extensions_, &entry_points_, &decorations_, &globals_, &code})
      append(head_, *section);
    return std::move(head_);
  }

 private:
  /// Null for what only a debugger needs.
  Words* section_of(Op op) {
    switch (op) {
      case OpCapability: return &head_;
      case OpExtension: return &extensions_;
      case OpExtInstImport:
      case OpMemoryModel:
      case OpEntryPoint:
      case OpExecutionMode: return &entry_points_;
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

  Words head_, extensions_, entry_points_, decorations_, globals_;
  std::map<uint32_t, Words> functions_;
  std::map<std::string_view, uint32_t> ids_;
  Words float_widths_;
  uint32_t entry_ = 0, void_ = 0, int_ = 0;
};

}  // namespace

std::vector<uint32_t> link(std::span<const uint32_t> module, std::span<const Hook> hooks,
                           const Traits* exact_on) {
  Linker linker(module);
  for (const Hook& hook : hooks) linker.fill(hook);
  if (exact_on) linker.declare_float_modes(*exact_on);
  return std::move(linker).finish(exact_on != nullptr);
}

}  // namespace samebit::gpu
