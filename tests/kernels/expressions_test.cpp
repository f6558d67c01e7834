#include "kernels/kernels.hpp"
#include "tests/trials/runners.hpp"

namespace samebit::test {
namespace {

bool is_logical(Opcode opcode) { return opcode >= Opcode::kAnd && opcode <= Opcode::kNot; }

/// Applies any opcode to floats and gives a float, so that a kernel can run the whole expression.
int apply_to_floats(Formula& formula, Opcode opcode, int a, int b, int c) {
  int result = 0;
  if (is_logical(opcode) || opcode == Opcode::kSelect) {
    const int first = formula.apply(Opcode::kLess, a, b);
    const int second = is_logical(opcode) ? formula.apply(Opcode::kLessEqual, b, c) : b;
    result = formula.apply(opcode, first, second, c);
  } else {
    result = formula.apply(opcode, a, b, c);
  }
  return formula.expression[result].type == DataType::kBool ? formula.cast(result, DataType::kFloat32)
                                                            : result;
}

TEST_CASE("every opcode, on every kind of number") {
  for (int code = static_cast<int>(Opcode::kCast); code < kOpcodeCount; ++code) {
    const auto opcode = static_cast<Opcode>(code);
    INFO(std::string(name_of(opcode)));
    for (const Numbers numbers : {Numbers::kPlain, Numbers::kWhole, Numbers::kTiny, Numbers::kExtreme}) {
      Trial trial(code, numbers);
      const Shape shape{numbers == Numbers::kExtreme ? 5003 : 301};
      Formula formula;
      const int b = formula.tensor(trial.input(shape));
      apply_to_floats(formula, opcode, Formula::kResult, b, formula.tensor(trial.input(shape)));
      trial.layer(op::Elementwise{}, {trial.input(shape)});
      trial.output(trial.express(formula));
      CHECK(check_runners(trial).used_reference != kernels::has_kernel(opcode));
    }
  }
}

TEST_CASE("expressions over operands that broadcast, in any layout") {
  check_trials(200, [](Trial& trial) {
    Random& random = trial.random;
    const Shape shape = random.one_in(8) ? Shape{random.between(1, 3), random.between(250, 2100)}
                                         : random.shape(random.between(0, 5), 5000);
    const auto operand = [&] {
      const Shape own = random.one_in(2) ? shape : broadcastable(random, shape);
      return random.one_in(4) ? trial.weights(own) : strided_input(trial, own);
    };
    Formula formula;
    std::vector<int> floats{Formula::kResult};
    const auto any_float = [&] {
      if (random.one_in(4)) return formula.number(random.number(trial.numbers));
      if (random.one_in(2) && formula.operands.size() < kMaxOperands)
        floats.push_back(formula.tensor(operand()));
      return floats[random.between(0, std::ssize(floats) - 1)];
    };
    for (int64_t steps = random.between(1, 5), x = Formula::kResult; steps > 0;) {
      const auto opcode =
          static_cast<Opcode>(random.between(static_cast<int>(Opcode::kCast), kOpcodeCount - 1));
      if (!kernels::has_kernel(opcode)) continue;
      int reads[] = {static_cast<int>(x), any_float(), any_float()};
      if (arity(opcode) > 1 && random.one_in(3)) std::swap(reads[0], reads[1]);
      x = floats.emplace_back(apply_to_floats(formula, opcode, reads[0], reads[1], reads[2]));
      --steps;
    }
    trial.layer(op::Elementwise{}, {operand()});
    strided_output(trial, trial.express(formula));
  });
}

TEST_CASE("a strided operand that all pixels share, and that is longer than a block") {
  constexpr int64_t kLength = 2 * kernels::Program::kBlock + 5;
  Trial trial(0);
  const ValueId shared = slice(trial, trial.input({2 * kLength}), 0, 0, 2 * kLength, 2);
  trial.output(binary(trial, Opcode::kAdd, trial.input({3, kLength}), shared));
  trial.output(binary(trial, Opcode::kAdd, shared, shared));
  check_runners(trial);
}

TEST_CASE("casts between types, of strided tensors") {
  const auto build = [](Trial& trial) {
    const Shape shape = trial.random.shape(3, 500);
    const ValueId x = strided_input(trial, shape, trial.random.type());
    Formula formula(trial.type(x));
    const int between = formula.cast(Formula::kResult, trial.random.type());
    formula.cast(between, trial.random.type());
    trial.layer(op::Elementwise{}, {x});
    strided_output(trial, trial.express(formula));
  };
  check_trials(80, build, 0);
}

}  // namespace
}  // namespace samebit::test
