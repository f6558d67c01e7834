#pragma once

#include <bit>

#include "kernels/float/igemm.hpp"

/// A pointwise convolution that skips its zero inputs, as a ReLU leaves many. That changes no bit while the
/// weights are finite. A tile is one pixel by a wide panel, since each pixel has its zeros in other places.
/// Every multiply-add then loads its weights, so the terms are taken a chunk at a time, whose weights stay in
/// L1.
namespace samebit::kernels {

template <class S>
concept FindsZeros = !HalfMath<S> && requires(typename S::V x) {
  S::nonzero_lanes(x);
};

template <class S>
inline constexpr int64_t kChunkTerms = 512 / S::kLanes;

/// Sets a bit in masks[chunk * stride] for each input of one pixel that is not zero. Returns how many are.
template <class S>
SAMEBIT_INLINE int64_t find_terms(uint64_t* masks, int64_t stride, const float* input, int64_t depth) {
  int64_t count = 0;
  for (int64_t first = 0; first < depth; first += kChunkTerms<S>, masks += stride) {
    uint64_t mask = 0;
    for_each_vector<S>(std::min(kChunkTerms<S>, depth - first),
                       [&](int64_t i, auto lanes) SAMEBIT_INLINE_LAMBDA {
                         mask |= uint64_t{S::nonzero_lanes(lanes.load(input + first + i))} << i;
                       });
    *masks = mask;
    count += std::popcount(mask);
  }
  return count;
}

/// Some pixels, with masks[chunk][pixel] for their terms.
struct SparsePixels {
  const float* input;
  int64_t stride;
  int64_t count;
  const uint64_t* masks;
  float* sums;  ///< Holds each pixel's tile from one chunk to the next.
};

template <class S, int kVectors>
[[gnu::noinline]] void sparse_microkernel(const SparsePixels& pixels, const float* weights, const Conv& conv,
                                          Destination to, int64_t channels, Lookahead& lookahead) {
  constexpr int64_t kWidth = kVectors * S::kLanes;
  const Finish<S> finish(conv.epilogue, to);
  const Partial<S> last(channels - (kVectors - 1) * S::kLanes);
  const uint64_t* masks = pixels.masks;
  for (int64_t first = 0; first < conv.depth; first += kChunkTerms<S>, weights += kChunkTerms<S> * kWidth) {
    const bool is_last = first + kChunkTerms<S> >= conv.depth;
    const float* input = pixels.input + first;
    float* sums = pixels.sums;
    constexpr int kFetches = 4;
    Lookahead::Stream ahead = lookahead.take(pixels.count * kFetches, weights);
    for (int64_t p = 0; p < pixels.count; ++p, input += pixels.stride, sums += kWidth) {
      Tile<S, 1, kVectors> tile;
      tile.clear();
      if (first > 0)
        tile.update([&](auto, int, int v) SAMEBIT_INLINE_LAMBDA { return S::load(sums + v * S::kLanes); });
      for (int i = 0; i < kFetches; ++i) ahead.fetch();
      for (uint64_t mask = *masks++; mask != 0; mask &= mask - 1) {
        const uint64_t term = static_cast<unsigned>(std::countr_zero(mask));
        tile.add_products(opaque(weights + term * kWidth),
                          [&](int) SAMEBIT_INLINE_LAMBDA -> const float& { return input[term]; });
      }
      if (is_last) {
        tile.finish(finish, to.moved(p), last);
      } else {
        tile.update([&](auto sum, int, int v)
                        SAMEBIT_INLINE_LAMBDA { return S::store(sums + v * S::kLanes, sum), sum; });
      }
    }
  }
}

template <class S, int kVectors = SparseGemm::kMostVectors>
SAMEBIT_INLINE auto sparse_microkernel_for(int64_t channels) {
  if constexpr (kVectors > SparseGemm::kFewestVectors) {
    if (channels <= (kVectors - 1) * S::kLanes) return sparse_microkernel_for<S, kVectors - 1>(channels);
  }
  return sparse_microkernel<S, kVectors>;
}

/// Looks at a few pixels of each row.
template <class S>
bool has_enough_zeros(const Conv& conv, const SparseGemm& sparse, const Image& input, Range rows,
                      uint64_t* masks) {
  constexpr int64_t kSpacing = 13;
  int64_t terms = 0, looked_at = 0;
  for (int64_t y = rows.begin, x = 0; y < rows.end; ++y, x -= conv.x.input) {
    for (; x < conv.x.input; x += kSpacing, looked_at += conv.depth)
      terms += find_terms<S>(masks, 0, input.row(y) + x * input.pixel_stride, conv.depth);
  }
  // A term costs its multiply-adds and the loads of about three more.
  const int64_t vectors = divide_up(sparse.panels[0].channels, S::kLanes);
  return terms * (vectors + 3) * 10 < looked_at * vectors * 9;
}

template <class S>
void sparse_gemm(const Conv& conv, const SparseGemm& sparse, const float* dense_weights,
                 const ConvImages& images, Range rows, std::byte* scratch) {
  auto* sums = reinterpret_cast<float*>(scratch);
  auto* masks = reinterpret_cast<uint64_t*>(scratch + SparseGemm::kSumBytes);
  if (!has_enough_zeros<S>(conv, sparse, images.input, rows, masks))
    return igemm<S>(conv, dense_weights, images, rows, {0, sparse.dense_panels},
                    reinterpret_cast<Indirection*>(scratch));

  const int64_t width = conv.x.output;
  const int64_t stride = images.input.pixel_stride;
  for (int64_t top = rows.begin, bottom = 0; top < rows.end; top = bottom) {
    bottom = images.input.line_end(top, images.output.line_end(top, rows.end, width), width);
    if (images.addend.data) bottom = images.addend.line_end(top, bottom, width);
    const int64_t count = (bottom - top) * width;
    const int64_t block = divide_up(count, divide_up(count, SparseGemm::kMostPixels));
    for (int64_t first = 0; first < count; first += block) {
      const SparsePixels pixels{images.input.row(top) + first * stride, stride,
                                std::min(block, count - first), masks, sums};
      for (int64_t p = 0; p < pixels.count; ++p)
        find_terms<S>(masks + p, pixels.count, pixels.input + p * stride, conv.depth);
      for (const Panel* panel = sparse.panels; panel != sparse.panels_end; ++panel) {
        sparse_microkernel_for<S>(panel->channels)(
            pixels, sparse.weights + panel->offset, conv,
            destination_of(images, top).moved(first, panel->output_channel), panel->channels,
            *images.lookahead);
      }
    }
  }
}

}  // namespace samebit::kernels
