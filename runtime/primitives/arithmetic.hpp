#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "kernels/opcode.hpp"
#include "runtime/base/tensor.hpp"

/// What each opcode does to one element. References are built for three number types only: float, double,
/// and Word for all the integers.
namespace samebit {

/// An element of any type: an integer or bool widened to 64 bits, or a float's bits.
using Word = int64_t;

template <class T>
T from_word(Word word) {
  if constexpr (sizeof(T) == 4) {
    return std::bit_cast<T>(static_cast<uint32_t>(word));
  } else {
    return std::bit_cast<T>(word);
  }
}

inline Word to_word(float x) { return std::bit_cast<uint32_t>(x); }
inline Word to_word(double x) { return std::bit_cast<Word>(x); }
inline Word to_word(Word x) { return x; }

/// Keeps the bits of `word` that the type has room for.
Word wrap(Word word, DataType type);
Word cast(Word word, DataType from, DataType to);

/// Reads `count` elements, `stride` apart.
void load_words(const Tensor& tensor, int64_t first, int64_t stride, int count, Word* words);
void store_words(const Tensor& tensor, int64_t first, int count, const Word* words);
Word load_word(const Tensor& tensor, int64_t index);
void store_word(const Tensor& tensor, int64_t index, Word word);

/// Compares as the numbers do, with -0 equal to +0 and every NaN above infinity.
int64_t order_key(Word word, DataType type);

/// The same for an element of a tensor. Only keys of one type can be compared.
inline int64_t key_at(const Tensor& tensor, int64_t index) {
  if (tensor.type != DataType::kFloat32) return order_key(load_word(tensor, index), tensor.type);
  const auto bits = std::bit_cast<int32_t>(tensor.as<float>()[index]);
  const int64_t size = bits & INT32_MAX, sign = bits >> 31;
  return size > 0x7F800000 ? INT64_MAX : (size ^ sign) - sign;
}

/// The value that kAdd, kMultiply, kMin or kMax starts from.
Word starting_value(Opcode opcode, DataType type);

/// Applies an opcode from kAdd on to `count` elements. `type` is that of `a`. All of a, b and c are read,
/// whatever the opcode's arity.
void apply(Opcode opcode, DataType type, const Word* a, const Word* b, const Word* c, int count,
           Word* result);

/// One step of a reduction.
template <class T>
T combine(Opcode opcode, DataType type, T a, T b) {
  if constexpr (std::is_floating_point_v<T>) {
    if (opcode == Opcode::kAdd) return a + b;
    if (opcode == Opcode::kMax && std::islessgreater(a, b)) return a > b ? a : b;
  }
  const Word first = to_word(a);
  const Word second = to_word(b);
  Word result = 0;
  apply(opcode, type, &first, &second, &second, 1, &result);
  return from_word<T>(result);
}

template <class T>
T load(const Tensor& tensor, int64_t index) {
  if constexpr (std::is_floating_point_v<T>) {
    return tensor.as<T>()[index];
  } else {
    return load_word(tensor, index);
  }
}

template <class T>
void store(const Tensor& tensor, int64_t index, T element) {
  if constexpr (std::is_floating_point_v<T>) {
    tensor.as<T>()[index] = element;
  } else {
    store_word(tensor, index, element);
  }
}

/// An element of any type, cast to float or double.
template <class T>
T load_as(const Tensor& tensor, int64_t index) {
  return from_word<T>(cast(load_word(tensor, index), tensor.type, type_of<T>()));
}

/// Calls `body` with a zero of type float or double.
template <class Body>
void with_float_type(DataType type, Body body) {
  type == DataType::kFloat32 ? body(0.0F) : body(0.0);
}

/// Calls `body` with a zero of type float, double or Word.
template <class Body>
void with_number_type(DataType type, Body body) {
  is_float(type) ? with_float_type(type, body) : body(Word{0});
}

}  // namespace samebit
