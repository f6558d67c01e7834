#pragma once

/// The dot products of x86, for `WordDots`. They are in assembly because GCC copies the sums from register to
/// register around the intrinsics.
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

/// Four products of an unsigned and a signed byte, of which each two are first added in 16 bits. That
/// saturates unless the weights are in small pairs, so it is only for `Int8Form::for_small_pairs`.
struct SmallPairDot {
  static constexpr int kTermBytes = 1;
  template <class V>
  [[gnu::always_inline]] static V dot(V sum, V inputs, V weights) {
    // The tile leaves no register for these.
    alignas(32) static constexpr int16_t kOnes[16] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};
    decltype(sum.data) products;
    asm("vpmaddubsw %3, %2, %1\n\tvpmaddwd %4, %1, %1\n\tvpaddd %1, %0, %0"
        : "+x"(sum.data), "=&x"(products)
        : "x"(inputs.data), "x"(weights.data), "m"(kOnes));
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

/// The same instruction in AVX-VNNI's encoding, for CPUs that lack AVX-512.
struct VexQuadDot {
  static constexpr int kTermBytes = 1;

  template <class V>
  [[gnu::always_inline]] static V dot(V sum, V inputs, V weights) {
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum.data) : "x"(inputs.data), "x"(weights.data));
    return sum;
  }
};

}  // namespace samebit::kernels
