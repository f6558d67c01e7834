#pragma once

#include "kernels/half.hpp"
#include "kernels/half_functions.hpp"
#include "kernels/kernels.hpp"
#include "kernels/simd/bytes.hpp"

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

/// An epilogue, as a microkernel keeps it from tile to tile.
template <class S>
struct Finish {
  const Epilogue& epilogue;
  const typename S::Element* bias;
  const PostOp* end;
  /// If not, the tile goes through memory to `finish_sums`, which has the code for every case.
  bool is_inline;

  /// `stores_bytes` says that the microkernel has the code for that.
  SAMEBIT_INLINE Finish(const Epilogue& of, const Destination& to, bool stores_bytes = false)
      : epilogue(of),
        bias(static_cast<const typename S::Element*>(of.bias)),
        end(of.post_ops + of.count),
        is_inline(
            of.is_light && !kIsEmulated<S> && (stores_bytes || !of.bytes.factor) &&
            (!HalfMath<S> || (to.output_format == Format::kHalf && to.addend_format == Format::kHalf))) {}
};

/// Applies the epilogue to sums in memory, [vector][pixel][lane], and stores them. It may overwrite the sums.
/// Each vector has `pixels` pixels, of which it takes the first kPixels.
template <class S, int kPixels>
[[gnu::noinline]] void finish_sums(typename S::Element* sums, const Epilogue& epilogue, Destination to,
                                   int64_t channels, int64_t pixels = kPixels);

/// Accumulators for kPixels pixels by kVectors vectors of channels.
template <class S, int kPixels, int kVectors>
struct Tile {
  using V = typename S::V;
  using Element = typename S::Element;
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

  /// As `update`, for a change that takes registers of its own. GCC would otherwise begin it on all sums at
  /// once, and keep some of them on the stack throughout the epilogue.
  template <class Change>
  SAMEBIT_INLINE void update_in_turn(Change change) {
    update([&](V sum, int p, int v) SAMEBIT_INLINE_LAMBDA {
      if constexpr (MultipliesByLane<S> && kPixels * kVectors > 16) {
        if (v == 0) asm volatile("");
      }
      return change(sum, p, v);
    });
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

  /// Adds the bias, applies the post-ops and stores. `last` are the lanes of the last vector.
  template <bool kStoresBytes = false, class Lanes>
  SAMEBIT_INLINE void finish(const Finish<S>& how, const Destination& to, Lanes last) {
    if (__builtin_expect(how.is_inline, true)) return apply<false, kStoresBytes>(how, to, last);
    finish_in_memory(how.epilogue, to, (kVectors - 1) * S::kLanes + std::min<int64_t>(last.count, S::kLanes));
  }

  SAMEBIT_INLINE void finish_in_memory(const Epilogue& epilogue, const Destination& to, int64_t channels) {
    alignas(sizeof(V)) Element memory[kVectors][kPixels][S::kLanes];
    update([&](V sum, int p, int v) SAMEBIT_INLINE_LAMBDA { return S::store(memory[v][p], sum), sum; });
    finish_sums<S, kPixels>(memory[0][0], epilogue, to, channels);
  }

  /// Without kInFull, it takes only what `Finish::is_inline` admits. With it, `saved` has room for the tile.
  template <bool kInFull, bool kStoresBytes = kInFull, class Lanes>
  SAMEBIT_INLINE void apply(const Finish<S>& how, const Destination& to, Lanes last,
                            Element* saved = nullptr) {
    update([&](V x, int, int v)
               SAMEBIT_INLINE_LAMBDA { return rounded(x + S::load(how.bias + to.channel + v * S::kLanes)); });
    apply_from<kInFull, kStoresBytes>(how.epilogue.post_ops, how, to, last, saved);
  }

  /// The same from one post-op on.
  template <bool kInFull, bool kStoresBytes, class Lanes>
  SAMEBIT_INLINE void apply_from(const PostOp* op, const Finish<S>& how, const Destination& to, Lanes last,
                                 Element* saved = nullptr) {
    using enum PostOp::Kind;
    constexpr bool kOnlyHalves = HalfMath<S> && !kInFull;
    const auto of_channel = [&](const void* values, int v) SAMEBIT_INLINE_LAMBDA {
      return S::load(static_cast<const Element*>(values) + to.channel + v * S::kLanes);
    };
    const auto of_all = [](const void* values)
                            SAMEBIT_INLINE_LAMBDA { return S::load(static_cast<const Element*>(values)); };

    for (; op != how.end; ++op) {
      if (op->kind <= kBetween) {
        update([&](V x, int, int)
                   SAMEBIT_INLINE_LAMBDA { return math::bounded_below<S>(x, of_all(op->first)); });
        if (op->kind == kAtLeast) continue;
        update([&](V x, int, int)
                   SAMEBIT_INLINE_LAMBDA { return math::bounded_above<S>(x, of_all(op->second)); });
      } else if (op->kind == kAdd) {
        if (kOnlyHalves || (kHasHalves && to.addend_format == Format::kHalf)) {
          add<Half>(to, last);
        } else {
          add<float>(to, last);
        }
      } else if (op->kind == kHardSwish) {
        update_in_turn([&](V x, int, int) SAMEBIT_INLINE_LAMBDA {
          if constexpr (HalfMath<S>) {
            return math::half_hard_swish<S>(x);
          } else {
            return math::hard_swish<S>(x);
          }
        });
      } else if (op->kind == kPrelu) {
        update_in_turn([&](V x, int, int v) SAMEBIT_INLINE_LAMBDA {
          return S::select(x < V(0.0F), rounded(x * of_channel(op->first, v)), x);
        });
      } else if (!kInFull || op->kind == kAffine) {
        update_in_turn([&](V x, int, int v) SAMEBIT_INLINE_LAMBDA {
          return S::fma(x, of_channel(op->first, v), of_channel(op->second, v));
        });
      } else if constexpr (kInFull) {
        apply_heavy(op->kind, of_channel(op->first, 0), of_channel(op->second, 0), saved);
      }
    }
    if constexpr (kHasBytes && kStoresBytes && !HalfMath<S>) {
      if (how.epilogue.bytes.factor) {
        const auto same = [](V x, auto...) SAMEBIT_INLINE_LAMBDA { return x; };
        if constexpr (SaturatesToInt8<S> && !kInFull) {
          if (const Quantization& by = how.epilogue.bytes; by.only_saturates) {
            scale(by.factor + to.channel, by.shift + to.channel, same, same);
            return store_packed(
                to, [](const V(&row)[4]) SAMEBIT_INLINE_LAMBDA { return S::saturated_int8(row); });
          }
        }
        scale_to_bytes(how.epilogue.bytes, to.channel, same, same);
        if (!kInFull || is_byte(to.output_format)) {
          if constexpr (kInFull || S::kFreeParts) return store_as_bytes(to, last);
          return store_as_bytes(to, Whole<S>{});
        }
      }
    }
    kOnlyHalves ? store_as<Half>(to, last) : store(to, last);
  }

  /// Replaces each sum x by after(fma(before(x), factor, shift), vector). It has no branch, so a core can
  /// overlap conversions, which few of its units do, with the rest.
  template <class Before, class After>
  SAMEBIT_INLINE void scale(const float* factor, const float* shift, const Before& before,
                            const After& after) {
    SAMEBIT_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      V results[kPixels];
      if constexpr (MultipliesByLane<S>) asm volatile("");
      SAMEBIT_UNROLL
      for (int p = 0; p < kPixels; ++p) {
        // NEON's multiply-add overwrites its addend. Loading that again leaves the arithmetic units free.
        if constexpr (MultipliesByLane<S>) {
          results[p] = S::load_in_order(reinterpret_cast<const std::byte*>(shift + v * S::kLanes));
        } else {
          results[p] = S::load(shift + v * S::kLanes);
        }
      }
      SAMEBIT_UNROLL
      for (int p = 0; p < kPixels; ++p)
        results[p] = S::fma(before(sums[p][v]), S::load(factor + v * S::kLanes), results[p]);
      SAMEBIT_UNROLL
      for (int p = 0; p < kPixels; ++p) sums[p][v] = after(results[p], v);
    }
  }

  template <class Before, class After>
  SAMEBIT_INLINE void scale_to_bytes(const Quantization& by, int64_t channel, const Before& before,
                                     const After& after) {
    const float *lowest = by.lowest + channel, *highest = by.highest + channel;
    scale(by.factor + channel, by.shift + channel, before, [&](V x, int v) SAMEBIT_INLINE_LAMBDA {
      return after(math::bounded_above<S>(math::bounded_below<S>(x, S::load(lowest + v * S::kLanes)),
                                          S::load(highest + v * S::kLanes)));
    });
  }

  /// The sums are in the range of bytes.
  template <class Lanes>
  SAMEBIT_INLINE void store_as_bytes(const Destination& to, Lanes last) const {
    if constexpr (StoresByteRows<S> && std::is_same_v<Lanes, Whole<S>>) {
      store_packed(to, [](const V(&row)[4]) SAMEBIT_INLINE_LAMBDA { return rounded_bytes<S>(row); });
    } else {
      auto* pixel = reinterpret_cast<uint8_t*>(opaque(to.output) + opaque(to.channel));
      const int64_t stride = opaque(to.output_stride);
      SAMEBIT_UNROLL
      for (int p = 0; p < kPixels; ++p, pixel += stride) {
        SAMEBIT_UNROLL
        for (int v = 0; v + 1 < kVectors; ++v) S::store(pixel + v * S::kLanes, sums[p][v]);
        store_bytes<S>(pixel + (kVectors - 1) * S::kLanes, sums[p][kVectors - 1], last);
      }
    }
  }

  /// Stores the bytes that `pack` makes of every four sums. The last sum fills up the last four.
  template <class Pack>
  SAMEBIT_INLINE void store_packed(const Destination& to, const Pack& pack) const {
    auto* first = reinterpret_cast<uint8_t*>(opaque(to.output) + opaque(to.channel));
    const int64_t stride = opaque(to.output_stride);
    constexpr int kLast = kPixels * kVectors - 1;
    const auto at = [](int i) SAMEBIT_INLINE_LAMBDA { return i < kLast ? i : kLast; };
    const auto place = [&](int i) SAMEBIT_INLINE_LAMBDA {
      return first + at(i) / kVectors * stride + at(i) % kVectors * S::kLanes;
    };
    const auto sum = [&](int i) SAMEBIT_INLINE_LAMBDA { return sums[at(i) / kVectors][at(i) % kVectors]; };
    SAMEBIT_UNROLL
    for (int i = 0; i <= kLast; i += 4) {
      const V row[4] = {sum(i), sum(i + 1), sum(i + 2), sum(i + 3)};
      kVectors == 4 ? S::store_row(place(i), pack(row))
                    : S::store_apart({place(i), place(i + 1), place(i + 2), place(i + 3)}, pack(row));
    }
  }

  template <class Lanes>
  SAMEBIT_INLINE void store(const Destination& to, Lanes last) {
    if (kHasHalves && __builtin_expect(to.output_format != Format::kFloat, false)) {
      if (to.output_format == Format::kHalf) return store_as<Half>(to, last);
      update([&](V x, int, int) SAMEBIT_INLINE_LAMBDA { return S::round_to_half(x); });
    }
    store_as<float>(to, last);
  }

 private:
  SAMEBIT_INLINE static V rounded(V x) {
    if constexpr (HalfMath<S>) return S::rounded(x);
    return x;
  }

  SAMEBIT_INLINE void apply_heavy(PostOp::Kind kind, V first, V second, Element* saved) {
    using enum PostOp::Kind;
#define SAMEBIT_POST_OP(name, result) \
  if (kind == name)                   \
  return update([&](V x, [[maybe_unused]] int p, int) SAMEBIT_INLINE_LAMBDA { return result; })
    SAMEBIT_POST_OP(kTimesSaved, rounded(x * S::load(saved + p * S::kLanes)));
    if constexpr (HalfMath<S>) {
      SAMEBIT_POST_OP(kSilu, rounded(x * math::half_sigmoid<S>(x)));
      SAMEBIT_POST_OP(kSigmoid, math::half_sigmoid<S>(x));
    } else {
      SAMEBIT_POST_OP(kSilu, x * math::sigmoid<S>(x));
      SAMEBIT_POST_OP(kSigmoid, math::sigmoid<S>(x));
      if constexpr (is_built("erf")) SAMEBIT_POST_OP(kErf, math::erf<S>(x));
      if constexpr (is_built("tanh")) SAMEBIT_POST_OP(kTanh, math::tanh<S>(x));
      SAMEBIT_POST_OP(kRound, S::round(x));
    }
    SAMEBIT_POST_OP(kSave, (S::store(saved + p * S::kLanes, x), x));
    SAMEBIT_POST_OP(kDivide, rounded(x / first));
    SAMEBIT_POST_OP(kClamp, S::at_most(S::at_least(x, first), second));
#undef SAMEBIT_POST_OP
  }

  template <class T, class Lanes>
  SAMEBIT_INLINE void add(const Destination& to, Lanes last) {
    const auto add_with = [&](auto lanes) SAMEBIT_INLINE_LAMBDA {
      const std::byte* pixel = opaque(to.addend) + opaque(to.channel) * sizeof(T);
      const int64_t stride = opaque(to.addend_stride);
      update_in_turn([&](V x, int p, int v) SAMEBIT_INLINE_LAMBDA {
        if (p > 0 && v == 0) pixel += stride;
        const T* from = reinterpret_cast<const T*>(pixel) + v * S::kLanes;
        return rounded(x + (v + 1 < kVectors ? S::load(from) : lanes.load(from)));
      });
    };
    !S::kFreeParts&& last.count >= S::kLanes ? add_with(Whole<S>{}) : add_with(last);
  }

  template <class T, class Lanes>
  SAMEBIT_INLINE void store_as(const Destination& to, Lanes last) const {
    const auto store_vectors = [&](int vectors, auto lanes) SAMEBIT_INLINE_LAMBDA {
      std::byte* pixel = opaque(to.output) + opaque(to.channel) * sizeof(T);
      const int64_t stride = opaque(to.output_stride);
      SAMEBIT_UNROLL
      for (int p = 0; p < kPixels; ++p, pixel += stride) {
        T* output = reinterpret_cast<T*>(pixel);
        SAMEBIT_UNROLL
        for (int v = 0; v + 1 < kVectors; ++v) S::store(output + v * S::kLanes, sums[p][v]);
        if (vectors == kVectors) lanes.store(output + (kVectors - 1) * S::kLanes, sums[p][kVectors - 1]);
      }
    };
    V column[kPixels];
    if (!S::kFreeParts && __builtin_expect(last.count >= S::kLanes, true))
      return store_vectors(kVectors, Whole<S>{});
    if constexpr (requires(T * output) { S::store_column(output, 0, column, 0); }) {
      store_vectors(kVectors - 1, Whole<S>{});
      SAMEBIT_UNROLL
      for (int p = 0; p < kPixels; ++p) column[p] = sums[p][kVectors - 1];
      S::store_column(reinterpret_cast<T*>(to.output) + to.channel + (kVectors - 1) * S::kLanes,
                      to.output_stride, column, last.count);
    } else {
      store_vectors(kVectors, last);
    }
  }
};

template <class S, int kPixels>
void finish_sums(typename S::Element* sums, const Epilogue& epilogue, Destination to, int64_t channels,
                 int64_t pixels) {
  // To keep the library small, the sets that are slow anyway take a pixel at a time, and the rarer tiles go
  // in two parts.
  constexpr int kFirst = S::kLanes == 1 || kIsEmulated<S> ? 1 : kPixels == 5 ? 3 : kPixels == 7 ? 4 : kPixels;
  if constexpr (kFirst < kPixels) {
    finish_sums<S, kFirst>(sums, epilogue, to, channels, pixels);
    finish_sums<S, kPixels - kFirst>(sums + kFirst * S::kLanes, epilogue, to.moved(kFirst), channels, pixels);
  } else {
    const Finish<S> finish(epilogue, to);
    for (; channels > 0; channels -= S::kLanes, sums += pixels * S::kLanes, to.channel += S::kLanes) {
      Tile<S, kPixels, 1> tile;
      SAMEBIT_UNROLL
      for (int p = 0; p < kPixels; ++p) tile.sums[p][0] = S::load(sums + p * S::kLanes);
      tile.template apply<true>(finish, to, Partial<S>(channels), sums);
    }
  }
}

}  // namespace samebit::kernels
