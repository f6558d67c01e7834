#pragma once

/// The dot products of x86, for `WordDots`. They are in assembly because GCC copies the sums from register to
/// register around the intrinsics. `vpmaddubsw` is not used, since it saturates.
namespace samebit::kernels {

/// Two products of 16-bit numbers.
struct PairDot {
  static constexpr int kTermBytes = 2;

  template <class V>
  [[gnu::always_inline]] static V dot(V sum, V inputs, V weights) {
    decltype(sum.data) products;
    asm("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
        : "+v"(sum.data), "=&v"(products)
        : "v"(inputs.data), "v"(weights.data));
    return sum;
  }
};

/// VNNI: four products of an unsigned and a signed byte.
struct QuadDot {
  static constexpr int kTermBytes = 1;

  template <class V>
  [[gnu::always_inline]] static V dot(V sum, V inputs, V weights) {
    asm("vpdpbusd %2, %1, %0" : "+v"(sum.data) : "v"(inputs.data), "v"(weights.data));
    return sum;
  }
};

}  // namespace samebit::kernels
