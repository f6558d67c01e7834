#pragma once

/// The one-dimensional transforms of Winograd's F(4, 3), at the points 0, +-sqrt(1/2), +-sqrt(2) and
/// infinity, which have about half the error of the textbook ones. Every operation here defines output bits.
/// Two dimensions take the transform along x, and then along y. `S` is as in simd/scalar.hpp.
namespace samebit::math {

inline constexpr float kRootHalf = 0.707106769F;
inline constexpr float kRootTwo = 1.41421354F;

/// Six inputs to six positions.
template <class S, class V = typename S::V>
[[gnu::always_inline]] inline void winograd_input(const V (&d)[6], V (&t)[6]) {
  const V near_even = S::fma(V(-2.0F), d[2], d[4]);
  const V near_odd = S::fma(V(-2.0F), d[1], d[3]);
  const V far_even = S::fma(V(-0.5F), d[2], d[4]);
  const V far_odd = S::fma(V(-0.5F), d[1], d[3]);
  t[0] = S::fma(V(-2.5F), d[2], d[0]) + d[4];
  t[1] = S::fma(V(kRootHalf), near_odd, near_even);
  t[2] = S::fma(V(-kRootHalf), near_odd, near_even);
  t[3] = S::fma(V(kRootTwo), far_odd, far_even);
  t[4] = S::fma(V(-kRootTwo), far_odd, far_even);
  t[5] = S::fma(V(-2.5F), d[3], d[1]) + d[5];
}

/// Three taps to six positions.
template <class S, class V = typename S::V>
[[gnu::always_inline]] inline void winograd_filter(const V (&g)[3], V (&t)[6]) {
  const V near = S::fma(V(0.5F), g[2], g[0]);
  const V far = S::fma(V(2.0F), g[2], g[0]);
  t[0] = g[0];
  t[1] = S::fma(V(kRootHalf), g[1], near) / V(-1.5F);
  t[2] = S::fma(V(-kRootHalf), g[1], near) / V(-1.5F);
  t[3] = S::fma(V(kRootTwo), g[1], far) / V(6.0F);
  t[4] = S::fma(V(-kRootTwo), g[1], far) / V(6.0F);
  t[5] = g[2];
}

/// Six positions to four outputs.
template <class S, class V = typename S::V>
[[gnu::always_inline]] inline void winograd_output(const V (&m)[6], V (&y)[4]) {
  const V near_sum = m[1] + m[2];
  const V near_difference = m[1] - m[2];
  const V far_sum = m[3] + m[4];
  const V far_difference = m[3] - m[4];
  y[0] = (m[0] + near_sum) + far_sum;
  y[1] = S::fma(V(kRootTwo), far_difference, V(kRootHalf) * near_difference);
  y[2] = S::fma(V(2.0F), far_sum, V(0.5F) * near_sum);
  y[3] = S::fma(V(2 * kRootTwo), far_difference, S::fma(V(kRootHalf / 2), near_difference, m[5]));
}

/// Applies kTransform to each row of load(y, x), then to each column, and calls store(y, x, result).
template <class V, int kIn, int kOut, void (*kTransform)(const V (&)[kIn], V (&)[kOut]), class Load,
          class Store>
[[gnu::always_inline]] inline void in_two_dimensions(const Load& load, const Store& store) {
  V rows[kIn][kOut];
  V line[kIn];
#pragma GCC unroll 6
  for (int y = 0; y < kIn; ++y) {
#pragma GCC unroll 6
    for (int x = 0; x < kIn; ++x) line[x] = load(y, x);
    kTransform(line, rows[y]);
  }
#pragma GCC unroll 6
  for (int x = 0; x < kOut; ++x) {
#pragma GCC unroll 6
    for (int y = 0; y < kIn; ++y) line[y] = rows[y][x];
    V column[kOut];
    kTransform(line, column);
#pragma GCC unroll 6
    for (int y = 0; y < kOut; ++y) store(y, x, column[y]);
  }
}

template <class S, class Load, class Store>
[[gnu::always_inline]] inline void transform_input_tile(const Load& load, const Store& store) {
  in_two_dimensions<typename S::V, 6, 6, winograd_input<S>>(load, store);
}

template <class S, class Load, class Store>
[[gnu::always_inline]] inline void transform_filter(const Load& load, const Store& store) {
  in_two_dimensions<typename S::V, 3, 6, winograd_filter<S>>(load, store);
}

template <class S, class Load, class Store>
[[gnu::always_inline]] inline void transform_output_tile(const Load& load, const Store& store) {
  in_two_dimensions<typename S::V, 6, 4, winograd_output<S>>(load, store);
}

}  // namespace samebit::math
