#pragma once

#include "kernels/float/winograd.hpp"
#include "kernels/int8.hpp"

/// Winograd convolution in integers, for the forms that multiply 16-bit numbers. No step rounds, so it gives
/// the direct sums. Its points are 0, +-1, +-2 and infinity, and `Int8Winograd` says what it needs.
namespace samebit::kernels {

template <class D>
class IntegerWinograd {
 public:
  using S = typename D::S;
  using V = typename S::V;
  /// A lane is a pair of terms.
  struct Products : S {
    SAMEBIT_INLINE static V fma(V inputs, V weights, V sum) { return D::dot(sum, inputs, weights); }
  };

  IntegerWinograd(const Int8Winograd& conv, Format input)
      : conv_(conv), flip_(input == Format::kInt8 ? 128 : 0) {}

  template <class Body>
  SAMEBIT_INLINE static void with_input(Format /*format*/, const Body& body) {
    body(uint8_t{});
  }

  SAMEBIT_INLINE void transform_input(const uint8_t* const (&pixels)[6][6], float* to, int64_t stride) const {
    const int64_t channels = conv_.input_channels;
    const uint8_t flip = flip_;
    for (int64_t next = 0; next < channels; next += kCount) {
      // The last vector reaches back over channels already done.
      const int64_t c = std::min(next, channels - kCount);
      auto* first = reinterpret_cast<std::byte*>(to) + 2 * c;
      std::byte* at = first;
      math::in_two_dimensions<Terms, 6, 6, input_line>(
          [&](int y, int x) SAMEBIT_INLINE_LAMBDA {
            return S::template widen_bytes<Terms>(Vector<uint8_t, kCount>::load(pixels[y][x] + c) ^ flip);
          },
          [&](int y, int x, Terms value) SAMEBIT_INLINE_LAMBDA {
            Vector<int16_t, kCount>::store(at, value);
            at = opaque(y < 5 ? at + 6 * stride * sizeof(float) : first + (x + 1) * stride * sizeof(float));
          });
    }
  }

  template <class Load, class Store>
  SAMEBIT_INLINE void transform_output(int64_t channel, const Load& load, const Store& store) const {
    using Signed = typename Vector<int32_t, S::kLanes>::Type;
    const Signed start = Vector<int32_t, S::kLanes>::load(conv_.start + channel);
    math::in_two_dimensions<Sums, 6, 4, output_line>(
        [&](int y, int x) SAMEBIT_INLINE_LAMBDA { return __builtin_bit_cast(Sums, load(y, x).data); },
        [&](int y, int x, Sums scaled) SAMEBIT_INLINE_LAMBDA {
          // It is 9 * 64 times the sum, modulo 2^32.
          constexpr uint32_t kNinth = 0x38E38E39;
          const Signed sum = (__builtin_bit_cast(Signed, scaled * kNinth) >> 6) + start;
          store(y, x, V(__builtin_convertvector(sum, typename Vector<float, S::kLanes>::Type)));
        });
  }

 private:
  static constexpr int kCount = Int8Winograd::kFewestChannels;
  using Terms = typename Vector<int16_t, kCount>::Type;
  using Sums = typename Vector<uint32_t, S::kLanes>::Type;

  /// Twice over, this takes bytes to at most 68 * 255.
  SAMEBIT_INLINE static void input_line(const Terms (&d)[6], Terms (&t)[6]) {
    const Terms near_even = d[4] - 4 * d[2], near_odd = d[3] - 4 * d[1];
    const Terms far_even = d[4] - d[2], far_odd = d[3] - d[1];
    t[0] = 4 * (d[0] - d[2]) + far_even;
    t[1] = near_even + near_odd;
    t[2] = near_even - near_odd;
    t[3] = far_even + 2 * far_odd;
    t[4] = far_even - 2 * far_odd;
    t[5] = d[5] - d[3] - 4 * far_odd;
  }

  /// The last position's factor of 4 is here, since the weights have no room for it.
  SAMEBIT_INLINE static void output_line(const Sums (&m)[6], Sums (&y)[4]) {
    const Sums near_sum = m[1] + m[2], near_difference = m[1] - m[2];
    const Sums far_sum = m[3] + m[4], far_difference = 2 * (m[3] - m[4]);
    y[0] = m[0] + near_sum + far_sum;
    y[1] = near_difference + far_difference;
    y[2] = near_sum + 4 * far_sum;
    y[3] = near_difference + 4 * (far_difference + m[5]);
  }

  const Int8Winograd& conv_;
  uint8_t flip_;
};

template <class D>
void int8_winograd(const Int8Winograd& conv, const ConvImages& images, Range rows, Range panels,
                   float* scratch) {
  WinogradRows<typename D::S, IntegerWinograd<D>>({conv, images.input.format}, conv.pairs, conv.tiling,
                                                  images, rows, scratch)
      .run(conv.weights, panels);
}

}  // namespace samebit::kernels
