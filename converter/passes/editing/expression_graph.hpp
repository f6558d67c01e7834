#pragma once

#include <array>
#include <functional>
#include <optional>
#include <vector>

#include "converter/passes/editing/editor.hpp"

namespace samebit::passes {

/// Stands for the result of a layer's own primitive, which is no value of the graph.
inline constexpr ValueId kOwnResult = -2;

/// An instruction that names its tensor by value, and has no limit on its indices.
struct Term {
  Opcode opcode = Opcode::kInput;
  DataType type = DataType::kFloat32;
  std::array<int, 3> arguments{};
  uint64_t bits = 0;
  ValueId tensor = kAbsent;

  bool operator==(const Term&) const = default;
};

/// A layer's expression, in a form that is easy to rewrite. Equal terms are one term.
class ExpressionGraph {
 public:
  /// An empty expression becomes the term that returns its tensor.
  ExpressionGraph(const Editor& editor, const Layer& layer);

  /// Called for each term in order, with its arguments already in `out`. Returns the term of `out` that
  /// takes its place, or nothing to keep it.
  using Rule = std::function<std::optional<int>(ExpressionGraph& out, const Term& term)>;
  ExpressionGraph rewritten(const Rule& rule) const;

  /// `layer` with this as its expression, or nothing if that is beyond an expression's limits.
  std::optional<Layer> stored_in(const Editor& editor, Layer layer) const;
  /// Rewrites `layer` so, if that changes it.
  void update(Editor& editor, const Layer& layer) const;

  int push(const Term& term);
  /// These three make float32 terms.
  int apply(Opcode opcode, int a, int b = 0, int c = 0);
  int number(float value);
  int tensor(ValueId value);
  /// Adds all the terms of another, and returns its result.
  int include(const ExpressionGraph& other);

  const Term& operator[](int index) const { return terms_[index]; }
  int size() const { return static_cast<int>(terms_.size()); }
  int result() const { return result_; }
  /// The value of a term that is a float32 constant.
  std::optional<float> number_at(int index) const;

  /// All that are broadcast together, whether or not a term reads them.
  const std::vector<ValueId>& tensors() const { return tensors_; }
  /// Leaves a tensor out of the broadcast, unless a term that the result needs still reads it.
  void drop_tensor(ValueId value);

 private:
  ExpressionGraph() = default;
  void add_tensor(ValueId value);
  int copy(const ExpressionGraph& other, const Rule& rule);
  std::vector<bool> needed_terms() const;

  std::vector<Term> terms_;
  std::vector<ValueId> tensors_;
  int result_ = 0;
};

/// Whether broadcasting is known to repeat the elements of `part` to make `whole`, or may well do so:
/// an extent of 1 against a dynamic one counts.
bool is_repeated(const Fact& part, const Fact& whole);

}  // namespace samebit::passes
