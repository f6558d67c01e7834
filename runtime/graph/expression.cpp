#include "runtime/graph/expression.hpp"

#include <array>
#include <bit>

namespace samebit {
namespace {

struct OpcodeInfo {
  const char* name;
  int arity;
};

constexpr std::array<OpcodeInfo, kOpcodeCount> kOpcodes = {{
    {"input", 0},   {"constant", 0}, {"cast", 1},       {"add", 2},       {"subtract", 2},  {"multiply", 2},
    {"divide", 2},  {"fma", 3},      {"min", 2},        {"max", 2},       {"clamp", 3},     {"prelu", 2},
    {"mod", 2},     {"fmod", 2},     {"pow", 2},        {"negate", 1},    {"abs", 1},       {"sign", 1},
    {"floor", 1},   {"ceil", 1},     {"round", 1},      {"sqrt", 1},      {"exp", 1},       {"expm1", 1},
    {"log", 1},     {"log1p", 1},    {"tanh", 1},       {"erf", 1},       {"sigmoid", 1},   {"hard_swish", 1},
    {"sin", 1},     {"cos", 1},      {"tan", 1},        {"asin", 1},      {"acos", 1},      {"atan", 1},
    {"equal", 2},   {"less", 2},     {"less_equal", 2}, {"is_nan", 1},    {"and", 2},       {"or", 2},
    {"xor", 2},     {"not", 1},      {"select", 3},     {"expm1_f32", 1}, {"log1p_f32", 1}, {"sin_f32", 1},
    {"cos_f32", 1}, {"atan_f32", 1}, {"pow_f32", 2},
}};
static_assert(kOpcodes.back().name != nullptr, "every opcode needs an entry");

}  // namespace

int arity(Opcode opcode) { return kOpcodes.at(static_cast<size_t>(opcode)).arity; }

const char* name_of(Opcode opcode) { return kOpcodes.at(static_cast<size_t>(opcode)).name; }

Instruction float_constant(float value) {
  return {.opcode = Opcode::kConstant, .bits = std::bit_cast<uint32_t>(value)};
}

std::optional<float> as_float_constant(const Instruction& instruction) {
  if (instruction.opcode != Opcode::kConstant || instruction.type != DataType::kFloat32) return std::nullopt;
  return std::bit_cast<float>(static_cast<uint32_t>(instruction.bits));
}

}  // namespace samebit
