#pragma once

#include <algorithm>
#include <cstring>

#include "kernels/math.hpp"
#include "kernels/simd/lanes.hpp"

/// Tensors of int8 and uint8, as float lanes and as vectors of bytes.
namespace samebit::kernels {

/// An instruction set on which it pays to pack four vectors into one of bytes before a store.
template <class S>
concept StoresByteRows = requires(typename S::V (&row)[4]) {
  S::low_bytes(row);
};
/// One that can also saturate any floats as it packs them, in less time than a clamp would take.
template <class S>
concept SaturatesToInt8 = requires(typename S::V (&row)[4]) {
  S::saturated_int8(row);
};

/// Of floats that are in the range of bytes.
template <class S>
SAMEBIT_INLINE auto rounded_bytes(const typename S::V (&row)[4]) {
  return S::low_bytes({S::nearest_integers(row[0]), S::nearest_integers(row[1]), S::nearest_integers(row[2]),
                       S::nearest_integers(row[3])});
}

template <class S, class Byte>
SAMEBIT_INLINE typename S::V load_bytes(const Byte* from, Whole<S> /*lanes*/) {
  return S::load(from);
}

template <class S, class Byte>
SAMEBIT_INLINE typename S::V load_bytes(const Byte* from, Partial<S> lanes) {
  if constexpr (S::kFreeParts) {
    return S::load(from, lanes.part);
  } else {
    Byte some[S::kLanes] = {};
    for (int64_t i = 0; i < std::min<int64_t>(lanes.count, S::kLanes); ++i) some[opaque(i)] = from[i];
    return S::load(some);
  }
}

/// Brings floats into the range of int8 or uint8. A NaN stays, and `store_bytes` makes it 0.
template <class S>
struct Saturation {
  typename S::V lowest, highest;

  SAMEBIT_INLINE explicit Saturation(Format format)
      : lowest(format == Format::kInt8 ? -128.0F : 0.0F),
        highest(format == Format::kInt8 ? 127.0F : 255.0F) {}

  SAMEBIT_INLINE typename S::V operator()(typename S::V x) const {
    return math::bounded_above<S>(math::bounded_below<S>(x, lowest), highest);
  }
};

/// Rounds saturated floats to the nearest integers, with halves going to even.
template <class S>
SAMEBIT_INLINE void store_bytes(uint8_t* to, typename S::V x, Whole<S> /*lanes*/) {
  S::store(to, x);
}

template <class S>
SAMEBIT_INLINE void store_bytes(uint8_t* to, typename S::V x, Partial<S> lanes) {
  if constexpr (S::kFreeParts) {
    S::store(to, x, lanes.part);
  } else {
    if (lanes.count >= S::kLanes) return S::store(to, x);
    uint8_t all[S::kLanes];
    S::store(all, x);
    for (int64_t i = 0; i < lanes.count; ++i) to[opaque(i)] = all[i];
  }
}

/// As `map_vectors`, into bytes of this format.
template <class S, class Value>
SAMEBIT_INLINE void map_to_bytes(uint8_t* to, Format format, int64_t count, const Value& value) {
  const Saturation<S> saturated(format);
  int64_t i = 0;
  [[maybe_unused]] const auto map_rows = [&](const auto& limit, const auto& pack) SAMEBIT_INLINE_LAMBDA {
    for (; i + 4 * S::kLanes <= count; i += 4 * S::kLanes) {
      typename S::V row[4];
      SAMEBIT_UNROLL
      for (int v = 0; v < 4; ++v) row[v] = limit(value(i + v * S::kLanes, Whole<S>{}));
      pack(row);
    }
  };
  if constexpr (SaturatesToInt8<S>) {
    if (format == Format::kInt8)
      map_rows([](auto x) SAMEBIT_INLINE_LAMBDA { return x; },
               [&](const auto& row) SAMEBIT_INLINE_LAMBDA { S::store_row(to + i, S::saturated_int8(row)); });
  }
  if constexpr (StoresByteRows<S>)
    map_rows(saturated,
             [&](const auto& row) SAMEBIT_INLINE_LAMBDA { S::store_row(to + i, rounded_bytes<S>(row)); });
  for_each_vector<S>(count - i, [&](int64_t j, auto lanes) SAMEBIT_INLINE_LAMBDA {
    store_bytes<S>(to + i + j, saturated(value(i + j, lanes)), lanes);
  });
}

template <class T, int kCount>
struct Vector {
  using Type [[gnu::vector_size(kCount * sizeof(T))]] = T;

  SAMEBIT_INLINE static Type load(const void* from) {
    Type x;
    std::memcpy(&x, from, sizeof x);
    return x;
  }
  SAMEBIT_INLINE static void store(void* to, Type x) { std::memcpy(to, &x, sizeof x); }
};

/// Calls body.operator()<N>(offset) for runs of N bytes that cover `count`. The last run may overlap the one
/// before it, so the body must not read what it writes.
template <int kMost, class Body>
SAMEBIT_INLINE void for_each_byte_run(int64_t count, const Body& body) {
  if constexpr (kMost > 1) {
    if (count < kMost) return for_each_byte_run<(kMost > 8 ? kMost / 2 : 1)>(count, body);
  }
  for (int64_t i = 0; i + kMost < count; i += kMost) body.template operator()<kMost>(opaque(i));
  if (count > 0) body.template operator()<kMost>(count - kMost);
}

template <class S>
inline constexpr int kVectorBytes = S::kLanes > 1 ? sizeof(typename S::V) : 1;

/// A `flip` of 128 turns int8 into uint8, or back, and keeps the order of the numbers.
template <class S>
SAMEBIT_INLINE void copy_bytes(void* to, const void* from, int64_t count, uint8_t flip = 0) {
  for_each_byte_run<kVectorBytes<S>>(count, [&]<int kCount>(int64_t i) SAMEBIT_INLINE_LAMBDA {
    using Bytes = Vector<uint8_t, kCount>;
    Bytes::store(static_cast<uint8_t*>(to) + i, Bytes::load(static_cast<const uint8_t*>(from) + i) ^ flip);
  });
}

}  // namespace samebit::kernels
