#include "gpu/linker.hpp"

#include <algorithm>
#include <cstring>
#include <map>
#include <set>

#include "runtime/base/failure.hpp"

namespace samebit::gpu {
namespace {

using Words = std::vector<uint32_t>;
using Span = std::span<const uint32_t>;

/// The numbers are SPIR-V's.
enum Op : uint32_t {
  kSource = 3,
  kSourceExtension = 4,
  kName = 5,
  kMemberName = 6,
  kExtension = 10,
  kExtInstImport = 11,
  kExtInst = 12,
  kMemoryModel = 14,
  kEntryPoint = 15,
  kExecutionMode = 16,
  kCapability = 17,
  kTypeVoid = 19,
  kTypeInt = 21,
  kTypeFloat = 22,
  kConstant = 43,
  kFunction = 54,
  kFunctionParameter = 55,
  kFunctionEnd = 56,
  kFunctionCall = 57,
  kDecorate = 71,
  kMemberDecorate = 72,
  kFAdd = 129,
  kFSub = 131,
  kFMul = 133,
  kFDiv = 136,
  kVectorTimesScalar = 142,
  kLabel = 248,
  kReturn = 253,
  kReturnValue = 254,
};
constexpr size_t kHeaderWords = 5;
constexpr size_t kIdBound = 3;
constexpr uint32_t kNoContraction = 42;
constexpr uint32_t kGlslFma = 50;

struct FloatMode {
  bool FloatControls::*accepted;
  uint32_t capability, mode;
};
constexpr FloatMode kFloatModes[] = {{&FloatControls::keeps_subnormals, 4464, 4459},
                                     {&FloatControls::keeps_specials, 4466, 4461},
                                     {&FloatControls::nearest_even, 4467, 4462}};

template <class Visit>
void for_each_instruction(Span words, const Visit& visit) {
  for (size_t at = 0; at < words.size(); at += words[at] >> 16)
    visit(static_cast<Op>(words[at] & 0xFFFF), words.subspan(at, words[at] >> 16));
}

void append(Words& to, Span words) { to.insert(to.end(), words.begin(), words.end()); }

void emit(Words& to, Op op, const Words& operands) {
  to.push_back(static_cast<uint32_t>(operands.size() + 1) << 16 | op);
  append(to, operands);
}

class Linker {
 public:
  explicit Linker(Span module) : head_(module.begin(), module.begin() + kHeaderWords) {
    Words* function = nullptr;
    for_each_instruction(module.subspan(kHeaderWords), [&](Op op, Span words) {
      if (op == kFunction) function = &functions_[words[2]];
      if (function) return append(*function, words);
      // glslang names a function with its parameters' types: "op_add(vf4;vf4;".
      if (op == kName) {
        const std::string_view name = reinterpret_cast<const char*>(&words[2]);
        if (const size_t end = name.find('('); end != name.npos) ids_[name.substr(0, end)] = words[1];
      }
      if (op == kEntryPoint) entry_ = words[2];
      if (op == kTypeVoid) void_ = words[1];
      if (op == kTypeInt && words[2] == 32 && words[3] == 1) int_ = words[1];
      if (op == kTypeFloat) float_widths_.push_back(words[2]);
      if (Words* section = section_of(op)) append(*section, words);
    });
  }

  void fill(const Hook& hook) {
    Words& function = functions_.at(id_of(hook.name));
    Words body, parameters, results;
    for_each_instruction(function, [&](Op op, Span words) {
      if (op == kFunction || op == kFunctionParameter) append(body, words);
      if (op == kFunctionParameter) parameters.push_back(words[2]);
    });
    emit(body, kLabel, {new_id()});
    for (const Call& call : hook.calls) {
      const uint32_t callee = id_of(call.function);
      Words operands{functions_.at(callee)[1], new_id(), callee};
      for (const auto& [kind, number] : call.arguments) {
        operands.push_back(kind == Argument::Kind::kInteger
                               ? integer(number)
                               : (kind == Argument::Kind::kResult ? results : parameters).at(number));
      }
      results.push_back(operands[1]);
      emit(body, kFunctionCall, operands);
    }
    body[1] == void_ ? emit(body, kReturn, {}) : emit(body, kReturnValue, {results.back()});
    emit(body, kFunctionEnd, {});
    function = std::move(body);
  }

  void declare_float_modes(const Traits& traits) {
    const size_t before = head_.size();
    for (const FloatMode& mode : kFloatModes) {
      bool is_used = false;
      for (const uint32_t width : float_widths_) {
        if (!((width == 16 ? traits.float16 : traits.float32).*mode.accepted)) continue;
        emit(entry_points_, kExecutionMode, {entry_, mode.mode, width});
        is_used = true;
      }
      if (is_used) emit(head_, kCapability, {mode.capability});
    }
    if (head_.size() == before) return;
    constexpr char kName[] = "SPV_KHR_float_controls";
    Words name((sizeof(kName) + 3) / 4);
    std::memcpy(name.data(), kName, sizeof(kName));
    emit(extensions_, kExtension, name);
  }

  Words finish(bool forbids_contraction) && {
    Words code;
    std::set<uint32_t> used{entry_};
    for (Words waiting{entry_}; !waiting.empty();) {
      const Words& function = functions_.at(waiting.back());
      waiting.pop_back();
      append(code, function);
      for_each_instruction(function, [&](Op op, Span words) {
        if (op == kFunctionCall && used.insert(words[3]).second) waiting.push_back(words[3]);
        const bool rounds = op == kFAdd || op == kFSub || op == kFMul || op == kFDiv ||
                            op == kVectorTimesScalar || (op == kExtInst && words[4] == kGlslFma);
        if (rounds && forbids_contraction) emit(decorations_, kDecorate, {words[2], kNoContraction});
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
      case kCapability: return &head_;
      case kExtension: return &extensions_;
      case kExtInstImport:
      case kMemoryModel:
      case kEntryPoint:
      case kExecutionMode: return &entry_points_;
      case kSource:
      case kSourceExtension:
      case kName:
      case kMemberName: return nullptr;
      case kDecorate:
      case kMemberDecorate: return &decorations_;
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
    emit(globals_, kConstant, {int_, id, static_cast<uint32_t>(value)});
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
