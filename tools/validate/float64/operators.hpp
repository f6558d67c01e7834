#pragma once

#include <map>
#include <string>
#include <string_view>

#include "converter/onnx/model.hpp"
#include "runtime/base/failure.hpp"
#include "tools/validate/float64/array.hpp"

namespace samebit::float64 {

/// One node, with its inputs.
struct Call {
  const onnx::Node& node;
  int64_t opset;
  std::vector<const Array*> inputs;  ///< Null where one is left out.
  Rounding rounding;
  double& peak;  ///< The largest finite number so far, which tells an overflow from a fault.

  bool is(std::string_view type) const { return node.type == type; }
  const Array* optional(size_t index) const { return index < inputs.size() ? inputs[index] : nullptr; }
  const Array& operator[](size_t index) const;
  /// `rounding` for floats, and none for the rest.
  Rounding rounding_for(DataType type) const { return is_float(type) ? rounding : Rounding(); }

  int64_t integer(std::string_view name, int64_t otherwise) const;
  double real(std::string_view name, double otherwise) const;
  std::string word(std::string_view name, const char* otherwise) const;
  int axis(int64_t otherwise) const { return resolve_axis(integer("axis", otherwise), (*this)[0].rank()); }
  /// An attribute that names an element type.
  DataType type(std::string_view name, DataType otherwise) const;
  /// An attribute with one entry for each of `count` axes.
  Shape per_axis(std::string_view name, int count, int64_t otherwise) const;
  /// A list that is an attribute in older opsets and an input in newer ones. Empty if it is neither.
  std::vector<int64_t> list(std::string_view name, size_t input) const;
  /// A list that is only ever an attribute.
  std::vector<int64_t> list(std::string_view name) const { return list(name, inputs.size()); }

  /// Counts a number that arises inside the operator, such as a square, towards the peak.
  Number inner(Number x) const {
    if (std::isfinite(x.value) && std::abs(x.value) > peak) peak = std::abs(x.value);
    return x;
  }
};

using Arrays = std::vector<Array>;
/// An operator throws Failure for what it does not cover, and for shapes that do not fit.
using Operators = std::map<std::string, std::function<Arrays(const Call&)>>;

inline Arrays only(Array array) {
  Arrays arrays;
  arrays.push_back(std::move(array));
  return arrays;
}

/// Every operator that the converter supports, but for If and Loop. One of another domain is called
/// DOMAIN.TYPE.
const Operators& all_operators();

// The table, in parts. Each is at the end of the file of its name.

void add_attention(Operators& operators);
void add_bits(Operators& operators);
void add_casts(Operators& operators);
void add_einsum(Operators& operators);
void add_fusions(Operators& operators);
void add_generators(Operators& operators);
void add_indexing(Operators& operators);
void add_moves(Operators& operators);
void add_normalization(Operators& operators);
void add_pointwise(Operators& operators);
void add_pooling(Operators& operators);
void add_products(Operators& operators);
void add_quantization(Operators& operators);
void add_recurrent(Operators& operators);
void add_reductions(Operators& operators);
void add_resize(Operators& operators);
void add_sampling(Operators& operators);
void add_selection(Operators& operators);
void add_sequences(Operators& operators);

/// How a convolution's or a pool's window moves along one spatial axis.
struct Window {
  int64_t input, kernel, stride, dilation, before, after, output;

  int64_t span() const { return (kernel - 1) * dilation + 1; }
  /// May lie in the padding, or beyond it.
  int64_t place(int64_t position, int64_t tap) const { return position * stride - before + tap * dilation; }
};
std::vector<Window> windows_of(const Call& call, const Shape& kernel);

/// Before opset 13, the softmax family works on all axes from `axis` on, taken as one.
Array along_softmax_axis(const Call& call, const LineMap& map);

/// NumPy's matmul.
Array matmul(const Rounding& rounding, const Array& left, const Array& right);

/// Pow, for one element.
Number power(const Rounding& rounding, Number base, Number exponent);

/// An element-wise operator that takes no more than one tensor, by name, as FusedConv needs it.
Array activate(const Call& call, const std::string& type, Array x, double alpha, double beta);

}  // namespace samebit::float64
