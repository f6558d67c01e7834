#include <numbers>

#include "converter/builder/node.hpp"
#include "converter/importers/table.hpp"

namespace samebit::importers {
namespace {

using namespace building;

/// An operator that is one instruction.
template <Opcode kOpcode>
void import_instruction(Node& node) {
  std::vector<Formula> arguments;
  arguments.reserve(arity(kOpcode));
  for (int i = 0; i < arity(kOpcode); ++i) arguments.emplace_back(node.input(i));
  node.set_output(Formula(kOpcode, arguments));
}

Formula combine_inputs(Node& node, Opcode opcode) {
  Formula result = node.input(0);
  for (int i = 1; i < node.input_count(); ++i) {
    // A layer can read only so many tensors.
    if (i % kMaxOperands == 0) result = Ref(result);
    result = Formula(opcode, {result, node.input(i)});
  }
  return result;
}

template <Opcode kOpcode>
void import_variadic(Node& node) {
  node.set_output(combine_inputs(node, kOpcode));
}

void import_erf(Node& node) {
  const Ref x = node.input(0);
  node.set_output(cast(unary(Opcode::kErf, as_float(x)), x.type()));
}

void import_greater(Node& node) { node.set_output(node.input(1) < node.input(0)); }

void import_greater_or_equal(Node& node) { node.set_output(node.input(1) <= node.input(0)); }

void import_is_inf(Node& node) {
  const bool negative = node.flag("detect_negative", true);
  const bool positive = node.flag("detect_positive", true);
  const Ref x = node.input(0);
  if (negative && positive) {
    node.set_output(equal(abs(x), kInfinity));
  } else if (negative || positive) {
    node.set_output(equal(x, positive ? kInfinity : -kInfinity));
  } else {
    node.set_output(expand(scalar(node.builder(), DataType::kBool, 0), {shape_of(x)}));
  }
}

void import_mean(Node& node) { node.set_output(combine_inputs(node, Opcode::kAdd) / node.input_count()); }

void import_mod(Node& node) {
  const Opcode opcode = node.integer_among("fmod", {0, 1}) == 1 ? Opcode::kFmod : Opcode::kMod;
  node.set_output(Formula(opcode, {node.input(0), node.input(1)}));
}

void import_pow(Node& node) {
  const Ref x = node.input(0);
  const Ref exponent = node.input(1);
  const Formula base = is_float(exponent.type()) ? as_float(x) : Formula(x);
  const std::optional<double> number = constant_number(exponent);
  if (number && exponent.rank() <= (x.ranked() ? x.rank() : 0)) {
    node.set_output(cast(power(base, *number), x.type()));
  } else {
    node.set_output(cast(Formula(Opcode::kPow, {base, cast(exponent, base.type())}), x.type()));
  }
}

void import_reciprocal(Node& node) { node.set_output(1 / node.input(0)); }

Ref integer_input(Node& node, int index) {
  require(is_integer(node.input(index).type()), "input ", index, " is ", node.declared_type(index),
          ", but must hold integers");
  return node.input(index);
}

Formula flip_bits(const Formula& x) { return (is_signed(x.type()) ? -1 : kInfinity) - x; }

void import_bitwise_not(Node& node) { node.set_output(flip_bits(integer_input(node, 0))); }

/// The power is 0 for a shift that is negative or too long, and so are its product and its quotient.
void import_bit_shift(Node& node) {
  const bool is_left = node.choice<bool>("direction", {{"LEFT", true}, {"RIGHT", false}});
  require(node.has("direction"), "the attribute direction is missing");
  const Ref x = integer_input(node, 0);
  const Formula factor(Opcode::kPow, {2, node.input(1)});
  node.set_output(is_left ? x * factor : select(x < 0, flip_bits(flip_bits(x) / factor), x / factor));
}

// The hyperbolic functions and their inverses, in forms that do not cancel near 0.

void import_sinh(Node& node) {
  const Ref x = node.input(0);
  node.set_output((unary(Opcode::kExpm1, x) - unary(Opcode::kExpm1, unary(Opcode::kNegate, x))) * 0.5);
}

void import_cosh(Node& node) {
  const Ref x = node.input(0);
  node.set_output((unary(Opcode::kExp, x) + unary(Opcode::kExp, unary(Opcode::kNegate, x))) * 0.5);
}

/// Beyond 2^28, 1 is nothing beside a square, which may overflow.
Formula unless_huge(const Formula& x, const Formula& usual) {
  return select(0x1p28 < x, unary(Opcode::kLog, x) + std::numbers::ln2, usual);
}

void import_asinh(Node& node) {
  const Ref x = node.input(0);
  const Formula size = abs(x), square = x * x;
  const Formula y = unless_huge(size, unary(Opcode::kLog1p, size + square / (1 + sqrt(1 + square))));
  node.set_output(select(x < 0, unary(Opcode::kNegate, y), y));
}

void import_acosh(Node& node) {
  const Ref x = node.input(0);
  const Formula excess = x - 1;
  node.set_output(unless_huge(x, unary(Opcode::kLog1p, fma(sqrt(excess), sqrt(x + 1), excess))));
}

void import_atanh(Node& node) {
  const Ref x = node.input(0);
  node.set_output((unary(Opcode::kLog1p, x) - unary(Opcode::kLog1p, unary(Opcode::kNegate, x))) * 0.5);
}

constexpr Importer kArithmeticImporters[] = {
    {"Abs", 1, "", import_instruction<Opcode::kAbs>},
    {"Acos", 7, "", import_instruction<Opcode::kAcos>},
    {"Acosh", 9, "", import_acosh},
    {"Add", 1, "", import_instruction<Opcode::kAdd>},
    {"And", 1, "", import_instruction<Opcode::kAnd>},
    {"Asin", 7, "", import_instruction<Opcode::kAsin>},
    {"Asinh", 9, "", import_asinh},
    {"Atan", 7, "", import_instruction<Opcode::kAtan>},
    {"Atanh", 9, "", import_atanh},
    {"BitShift", 11, "direction", import_bit_shift},
    {"BitwiseAnd", 18, "", import_instruction<Opcode::kAnd>},
    {"BitwiseNot", 18, "", import_bitwise_not},
    {"BitwiseOr", 18, "", import_instruction<Opcode::kOr>},
    {"BitwiseXor", 18, "", import_instruction<Opcode::kXor>},
    {"Ceil", 1, "", import_instruction<Opcode::kCeil>},
    {"Cos", 7, "", import_instruction<Opcode::kCos>},
    {"Cosh", 9, "", import_cosh},
    {"Div", 1, "", import_instruction<Opcode::kDivide>},
    {"Equal", 1, "", import_instruction<Opcode::kEqual>},
    {"Erf", 9, "", import_erf},
    {"Exp", 1, "", import_instruction<Opcode::kExp>},
    {"Floor", 1, "", import_instruction<Opcode::kFloor>},
    {"Greater", 1, "", import_greater},
    {"GreaterOrEqual", 12, "", import_greater_or_equal},
    {"IsInf", 10, "detect_negative detect_positive", import_is_inf},
    {"IsNaN", 9, "", import_instruction<Opcode::kIsNan>},
    {"Less", 1, "", import_instruction<Opcode::kLess>},
    {"LessOrEqual", 12, "", import_instruction<Opcode::kLessEqual>},
    {"Log", 1, "", import_instruction<Opcode::kLog>},
    {"Max", 1, "", import_variadic<Opcode::kMax>, "A NaN wins."},
    {"Mean", 1, "", import_mean},
    {"Min", 1, "", import_variadic<Opcode::kMin>, "A NaN wins."},
    {"Mod", 10, "fmod", import_mod},
    {"Mul", 1, "", import_instruction<Opcode::kMultiply>},
    {"Neg", 1, "", import_instruction<Opcode::kNegate>},
    {"Not", 1, "", import_instruction<Opcode::kNot>},
    {"Or", 1, "", import_instruction<Opcode::kOr>},
    {"Pow", 1, "", import_pow,
     "A constant exponent of ±0.5, ±1, ±2, 3 or 4 becomes products, a quotient or a square root."},
    {"Reciprocal", 1, "", import_reciprocal},
    {"Round", 11, "", import_instruction<Opcode::kRound>},
    {"Sign", 9, "", import_instruction<Opcode::kSign>},
    {"Sin", 7, "", import_instruction<Opcode::kSin>},
    {"Sinh", 9, "", import_sinh},
    {"Sqrt", 1, "", import_instruction<Opcode::kSqrt>},
    {"Sub", 1, "", import_instruction<Opcode::kSubtract>},
    {"Sum", 1, "", import_variadic<Opcode::kAdd>},
    {"Tan", 7, "", import_instruction<Opcode::kTan>},
    {"Tanh", 1, "", import_instruction<Opcode::kTanh>},
    {"Where", 9, "", import_instruction<Opcode::kSelect>},
    {"Xor", 1, "", import_instruction<Opcode::kXor>},
};

}  // namespace

Family arithmetic() { return kArithmeticImporters; }

}  // namespace samebit::importers
