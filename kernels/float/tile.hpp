#pragma once

#include "kernels/half.hpp"
#include "kernels/kernels.hpp"
#include "kernels/math.hpp"
#include "kernels/simd/lanes.hpp"

namespace samebit::kernels {

/// Where a tile's first pixel and channel go. The addresses are of channel 0, and the strides in bytes.
struct Destination {
  std::byte* output;
  int64_t output_stride;
  const std::byte* addend = nullptr;
  int64_t addend_stride = 0;
  int64_t channel = 0;
  Format output_format = Format::kFloat;
  Format addend_format = Format::kFloat;

  SAMEBIT_INLINE Destination moved(int64_t pixels, int64_t channels = 0) const {
    return {output + pixels * output_stride,
            output_stride,
            addend + pixels * addend_stride,
            addend_stride,
            channel + channels,
            output_format,
            addend_format};
  }

  /// Every `spacing`-th pixel.
  SAMEBIT_INLINE Destination spaced(int64_t spacing) const {
    return {output,  output_stride * spacing, addend,       addend_stride * spacing,
            channel, output_format,           addend_format};
  }
};

/// `addend` stands in for itself, or the output does where there is none, so that pointers stay valid.
SAMEBIT_INLINE Destination destination_of(const ConvImages& images, int64_t y) {
  const Image& output = images.output;
  const Image& addend = images.addend.data ? images.addend : output;
  return {output.address(y),
          output.pixel_stride * bytes_of(output.format),
          addend.address(y),
          addend.pixel_stride * bytes_of(addend.format),
          0,
          output.format,
          addend.format};
}

/// Accumulators for kPixels pixels by kVectors vectors of channels.
template <class S, int kPixels, int kVectors>
struct Tile {
  using V = typename S::V;
  V sums[kPixels][kVectors];

  /// Replaces each sum by change(sum, pixel, vector).
  template <class Change>
  SAMEBIT_INLINE void update(Change change) {
    SAMEBIT_UNROLL
    for (int p = 0; p < kPixels; ++p) {
      SAMEBIT_UNROLL
      for (int v = 0; v < kVectors; ++v) sums[p][v] = change(sums[p][v], p, v);
    }
  }

  SAMEBIT_INLINE void clear() {
    SAMEBIT_UNROLL
    for (int p = 0; p < kPixels; ++p) {
      SAMEBIT_UNROLL
      for (int v = 0; v < kVectors; ++v) sums[p][v] = V(0.0F);
    }
  }

  SAMEBIT_INLINE static void prefetch(const Destination& to) {
    constexpr int kLineFloats = Lookahead::kLine / sizeof(float);
    const int64_t output_size = bytes_of(to.output_format);
    const int64_t addend_size = bytes_of(to.addend_format);
    for (int p = 0; p < kPixels; ++p) {
      SAMEBIT_UNROLL
      for (int i = 0; i < kVectors * S::kLanes; i += kLineFloats) {
        __builtin_prefetch(to.output + p * to.output_stride + (to.channel + i) * output_size, 1, 2);
        __builtin_prefetch(to.addend + p * to.addend_stride + (to.channel + i) * addend_size, 0, 2);
      }
    }
  }

  /// One term of every dot product: each pixel's factor(pixel), times consecutive vectors from `row`.
  template <class Factor>
  SAMEBIT_INLINE void add_products(const auto* row, const Factor& factor) {
    V vectors[kVectors];
    SAMEBIT_UNROLL
    for (int v = 0; v < kVectors; ++v) vectors[v] = S::load(row + v * S::kLanes);
    update([&](V sum, int p, int v) SAMEBIT_INLINE_LAMBDA { return S::fma(V(factor(p)), vectors[v], sum); });
  }

  /// A vector's worth of terms: those that each pixel has from address(pixel) on, with as many rows.
  template <class Address>
  SAMEBIT_INLINE void add_lane_products(const auto* rows, const Address& address) {
    V factors[kPixels];
    SAMEBIT_UNROLL
    for (int p = 0; p < kPixels; ++p) factors[p] = S::load(address(p));
    SAMEBIT_UNROLL
    for (int lane = 0; lane < S::kLanes; ++lane) {
      add_products(rows + lane * kVectors * S::kLanes,
                   [&](int p) SAMEBIT_INLINE_LAMBDA { return S::lane(factors[p], lane); });
    }
  }

  /// Adds the bias, applies the post-ops and stores. `last` are the lanes of the last vector.
  template <class Lanes>
  SAMEBIT_INLINE void finish(const Epilogue& epilogue, const Destination& to, Lanes last) {
    const auto of_channel = [&](const float* values, int v) SAMEBIT_INLINE_LAMBDA {
      return S::load(values + to.channel + v * S::kLanes);
    };
    update([&](V x, int, int v) SAMEBIT_INLINE_LAMBDA { return x + of_channel(epilogue.bias, v); });

    for (const PostOp* post_op = epilogue.post_ops; post_op != epilogue.post_ops + epilogue.count;
         ++post_op) {
      if (post_op->kind <= PostOp::Kind::kClamp) {
        update([&](V x, int, int) SAMEBIT_INLINE_LAMBDA { return S::at_least(x, V(post_op->low)); });
        if (post_op->kind == PostOp::Kind::kAtLeast) continue;
        update([&](V x, int, int) SAMEBIT_INLINE_LAMBDA { return S::at_most(x, V(post_op->high)); });
      } else if (post_op->kind == PostOp::Kind::kAdd) {
        with_element(to.addend_format, [&]<class T>(T) SAMEBIT_INLINE_LAMBDA { add<T>(to, last); });
      } else if (post_op->kind == PostOp::Kind::kHardSwish) {
        update([&](V x, int, int) SAMEBIT_INLINE_LAMBDA { return math::hard_swish<S>(x); });
      } else if (post_op->kind == PostOp::Kind::kPrelu) {
        update([&](V x, int, int v) SAMEBIT_INLINE_LAMBDA {
          return S::select(x < V(0.0F), x * of_channel(post_op->scale, v), x);
        });
      } else {
        update([&](V x, int, int v) SAMEBIT_INLINE_LAMBDA {
          return S::fma(x, of_channel(post_op->scale, v), of_channel(post_op->shift, v));
        });
      }
    }
    store(to, last);
  }

  template <class Lanes>
  SAMEBIT_INLINE void store(const Destination& to, Lanes last) {
    switch (to.output_format) {
      case Format::kHalf: return store_as<Half>(to, last);
      case Format::kRounded:
        update([&](V x, int, int) SAMEBIT_INLINE_LAMBDA { return S::round_to_half(x); });
        break;
      case Format::kFloat: break;
    }
    store_as<float>(to, last);
  }

  template <class T, class Lanes>
  SAMEBIT_INLINE void add(const Destination& to, Lanes last) {
    const std::byte* pixel = opaque(to.addend) + opaque(to.channel) * sizeof(T);
    const int64_t stride = opaque(to.addend_stride);
    update([&](V x, int p, int v) SAMEBIT_INLINE_LAMBDA {
      if (p > 0 && v == 0) pixel += stride;
      const T* from = reinterpret_cast<const T*>(pixel) + v * S::kLanes;
      return x + (v + 1 < kVectors ? S::load(from) : last.load(from));
    });
  }

  template <class T, class Lanes>
  SAMEBIT_INLINE void store_as(const Destination& to, Lanes last) const {
    std::byte* pixel = opaque(to.output) + opaque(to.channel) * sizeof(T);
    const int64_t stride = opaque(to.output_stride);
    SAMEBIT_UNROLL
    for (int p = 0; p < kPixels; ++p, pixel += stride) {
      T* output = reinterpret_cast<T*>(pixel);
      SAMEBIT_UNROLL
      for (int v = 0; v + 1 < kVectors; ++v) S::store(output + v * S::kLanes, sums[p][v]);
      last.store(output + (kVectors - 1) * S::kLanes, sums[p][kVectors - 1]);
    }
  }
};

}  // namespace samebit::kernels
