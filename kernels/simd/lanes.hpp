#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "kernels/half.hpp"
#include "kernels/image.hpp"

/// Tiles live in registers only if every loop over them is unrolled and every helper inlined.
#if defined(__OPTIMIZE_SIZE__)
#define SAMEBIT_UNROLL
#define SAMEBIT_UNROLL_FEW
#else
#define SAMEBIT_UNROLL _Pragma("GCC unroll 64")
#define SAMEBIT_UNROLL_FEW _Pragma("GCC unroll 4")
#endif
#define SAMEBIT_INLINE [[gnu::always_inline]] inline
#define SAMEBIT_INLINE_LAMBDA __attribute__((always_inline))

namespace samebit::kernels {

/// Hides where a value came from. GCC otherwise works out every address of a tile ahead of the loop, for
/// each branch that might use it, and keeps them all on the stack.
template <class T>
SAMEBIT_INLINE T opaque(T value) {
#if !defined(__wasm__)  // There the engine allocates the registers.
  asm volatile("" : "+r"(value));
#endif
  return value;
}

/// An instruction set whose multiply-add can take a factor from any lane. One load then serves several
/// terms of a dot product, which matters on cores that load one vector a cycle.
template <class S>
concept MultipliesByLane = S::kMultipliesByLane;

/// An instruction set whose loads can add only a constant to an address. Its inner loops take several terms
/// in each turn, so that one addition serves them all.
template <class S>
concept AddsOnlyConstants = S::kAddsOnlyConstants;

/// The arithmetic of fp16-math is one more set of lane operations (float/half_math.hpp).
template <class S>
concept HalfMath = requires {
  typename S::Wide;
};

template <class S>
inline constexpr bool kIsEmulated = HalfMath<S>&& std::is_same_v<typename S::Element, float>;

/// AVX-512 has the registers for the widest tiles, and the latency that needs them. NEON's registers are
/// better spent on loading ahead, for cores that run in order.
template <class S>
inline constexpr bool kHasWideTiles = S::kRegisters == 32 && sizeof(typename S::V) == 64;

/// Calls body(T{}), where T is the type of the format's elements in memory. It is not for bytes.
template <class Body>
SAMEBIT_INLINE auto with_element(Format format, const Body& body) {
  switch (format) {
    case Format::kFloat:
    case Format::kRounded: return body(float{});
    case Format::kHalf:
      if constexpr (kHasHalves) return body(Half{});
      break;
    case Format::kUint8:
    case Format::kInt8: break;
  }
  __builtin_unreachable();
}

/// Reads and writes all the lanes of a vector.
template <class S>
struct Whole {
  static constexpr int64_t count = S::kLanes;

  typename S::V load(const auto* from) const { return S::load(from); }
  void store(auto* to, typename S::V x) const { S::store(to, x); }
};

/// Reads and writes the first lanes of a vector.
template <class S>
struct Partial {
  typename S::Part part;
  int64_t count;  ///< May be more than a vector has.

  explicit Partial(int64_t lanes) : part(S::first(lanes)), count(lanes) {}
  SAMEBIT_INLINE typename S::V load(const auto* from) const { return S::load(from, part); }
  SAMEBIT_INLINE void store(auto* to, typename S::V x) const { S::store(to, x, part); }
};

/// Calls body(offset, lanes) over `count` floats, with Whole lanes and then one Partial tail. Capture by
/// reference: GCC copies a closure that holds vectors through the stack, which stalls every call.
template <class S, class Body>
SAMEBIT_INLINE void for_each_vector(int64_t count, const Body& body) {
  int64_t i = 0;
  for (; i + S::kLanes <= count; i += S::kLanes) body(i, Whole<S>{});
  if (S::kLanes > 1 && i < count) body(i, Partial<S>(count - i));
}

/// NEON's vectors are short, and some of its cores run in order, so a loop takes several in each turn.
template <class S>
inline constexpr int kVectorsPerTurn = MultipliesByLane<S> ? 4 : 1;

/// Stores value(offset, lanes) at each offset of `to`, which may be what `value` reads at the same offset.
template <class S, class Value>
SAMEBIT_INLINE void map_vectors(auto* to, int64_t count, const Value& value) {
  constexpr int64_t kTurn = kVectorsPerTurn<S> * S::kLanes;
  int64_t i = 0;
  for (; kVectorsPerTurn < S >> 1 && i + kTurn <= count; i += kTurn) {
    typename S::V results[kVectorsPerTurn<S>];
    SAMEBIT_UNROLL
    for (int v = 0; v < kVectorsPerTurn<S>; ++v) results[v] = value(i + v * S::kLanes, Whole<S>{});
    SAMEBIT_UNROLL
    for (int v = 0; v < kVectorsPerTurn<S>; ++v) S::store(to + i + v * S::kLanes, results[v]);
  }
  for_each_vector<S>(count - i, [&](int64_t j, auto lanes)
                                    SAMEBIT_INLINE_LAMBDA { lanes.store(to + i + j, value(i + j, lanes)); });
}

/// Either side may be Half.
template <class S>
SAMEBIT_INLINE void copy_floats(auto* to, const auto* from, int64_t count) {
  map_vectors<S>(to, count,
                 [&](int64_t i, auto lanes) SAMEBIT_INLINE_LAMBDA { return lanes.load(from + i); });
}

template <class S>
SAMEBIT_INLINE void fill_floats(auto* to, typename S::V value, int64_t count) {
  for_each_vector<S>(count, [&](int64_t i, auto lanes) { lanes.store(to + i, value); });
}

SAMEBIT_INLINE Pixels advance(Pixels line, int64_t pixels, int64_t channels = 0) {
  line.data += pixels * line.pixel_stride + channels * line.channel_stride;
  return line;
}

SAMEBIT_INLINE bool is_inside(int64_t position, int64_t extent) {
  return static_cast<uint64_t>(position) < static_cast<uint64_t>(extent);
}

}  // namespace samebit::kernels
