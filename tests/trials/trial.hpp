#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/primitives/infer.hpp"
#include "tests/trials/random.hpp"

namespace samebit::test {

/// An expression being written. Instruction kResult is the primitive's result.
struct Formula {
  static constexpr int kResult = 0;

  explicit Formula(DataType result = DataType::kFloat32) : expression{{Opcode::kInput, result}} {}

  /// Each adds an instruction, and returns its number.
  int number(float value);
  int tensor(ValueId value, DataType type = DataType::kFloat32);
  int apply(Opcode opcode, int a, int b = 0, int c = 0);
  int cast(int a, DataType type);
  int add(const Instruction& instruction);

  Expression expression;
  std::vector<ValueId> operands;
};

/// A graph being built, with inputs to run it on. A layer that breaks its primitive's rules throws Failure.
class Trial {
 public:
  explicit Trial(uint64_t seed, Numbers fill = Numbers::kPlain) : random(seed), numbers(fill) {}

  /// The graph declares the tensor's own shape, unless it is given another.
  ValueId input(const Tensor& tensor, const std::optional<Shape>& declared = {});
  ValueId input(const Shape& shape, DataType type = DataType::kFloat32);
  ValueId constant(const Tensor& tensor);
  ValueId list(const Ints& elements) { return constant(Tensor::list(elements)); }
  /// A constant that is finite, except in a few trials.
  ValueId weights(const Shape& shape);

  ValueId layer(const Primitive& primitive, const std::vector<ValueId>& reads,
                Precision precision = Precision::kFp32);
  /// Returns its outputs, of which the first `carried` are carried.
  std::vector<ValueId> loop(const Graph& body, uint32_t carried, const std::vector<ValueId>& reads);
  /// Gives the latest layer an expression.
  ValueId express(const Formula& formula);
  void output(ValueId value);

  Shape shape(ValueId value) const { return facts_[value].shape; }
  DataType type(ValueId value) const { return facts_[value].type; }
  /// A line for each layer.
  std::string describe() const;

  Random random;
  Numbers numbers;
  Graph graph;
  std::vector<Tensor> inputs;

 private:
  ValueId add_value(const Fact& fact);

  std::vector<Fact> facts_;
};

}  // namespace samebit::test
