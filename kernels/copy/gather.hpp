#pragma once

#include "kernels/copy/copy.hpp"

/// Reorders channels. In a shuffle, each vector of outputs draws on very few vectors of inputs.
namespace samebit::kernels {

/// The vectors of inputs that one vector of outputs draws on.
template <class S>
struct Sources {
  static constexpr int kMax = 3;
  int count = 0;  ///< Above kMax if there are too many.
  int32_t start[kMax] = {};
  int32_t length[kMax] = {};
  int32_t lane[S::kLanes] = {};
  float source[S::kLanes] = {};  ///< Which of them each lane comes from; a float, for comparing.

  Sources(const int32_t* index, int64_t lanes) {
    for (int64_t from = 0;; from = start[count++] + int64_t{S::kLanes}) {
      int32_t lowest = INT32_MAX;
      for (int64_t i = 0; i < lanes; ++i) lowest = index[i] >= from ? std::min(lowest, index[i]) : lowest;
      if (lowest == INT32_MAX) return;
      if (count == kMax) break;
      start[count] = lowest;
      for (int64_t i = 0; i < lanes; ++i) {
        if (!is_inside(index[i] - lowest, S::kLanes)) continue;
        lane[i] = index[i] - lowest;
        source[i] = static_cast<float>(count);
        length[count] = std::max(length[count], lane[i] + 1);
      }
    }
    ++count;
  }
};

template <class S, int kCount>
void gather_vector(Pixels output, Pixels input, int64_t pixels, int64_t lanes, const Sources<S>& sources) {
  using V = typename S::V;
  const auto lane = S::load(sources.lane);
  const V source = S::load(sources.source);
  const Partial<S> written(lanes);
  const Partial<S> read[] = {Partial<S>(sources.length[0]), Partial<S>(sources.length[1]),
                             Partial<S>(sources.length[2])};
  const int64_t start[] = {sources.start[0], sources.start[1], sources.start[2]};
  for (int64_t p = 0; p < pixels; ++p, output = advance(output, 1), input = advance(input, 1)) {
    V result = S::permute(read[0].load(input.data + start[0]), lane);
    SAMEBIT_UNROLL
    for (int i = 1; i < kCount; ++i) {
      result = S::select(source == V(static_cast<float>(i)),
                         S::permute(read[i].load(input.data + start[i]), lane), result);
    }
    written.store(output.data, result);
  }
}

template <class S>
void gather_channels(Pixels output, Pixels input, int64_t pixels, int64_t channels, const int32_t* index) {
  constexpr int64_t kBlock = 128;  // Pixels that stay in cache, and repay looking at the indices.
  for (int64_t first = 0; first < pixels; first += kBlock) {
    const int64_t count = std::min(kBlock, pixels - first);
    const Pixels from = advance(input, first);
    for (int64_t c = 0; c < channels; c += S::kLanes) {
      const int64_t lanes = std::min<int64_t>(S::kLanes, channels - c);
      const Pixels to = advance(output, first, c);
      const Sources<S> sources(index + c, lanes);
      if (sources.count <= Sources<S>::kMax) {
        const auto run = sources.count == 1   ? gather_vector<S, 1>
                         : sources.count == 2 ? gather_vector<S, 2>
                                              : gather_vector<S, 3>;
        run(to, from, count, lanes, sources);
        continue;
      }
      for (int64_t p = 0; p < count; ++p) {
        for (int64_t i = 0; i < lanes; ++i)
          copy_element(advance(to, p).data + i, advance(from, p).data + index[c + i]);
      }
    }
  }
}

}  // namespace samebit::kernels
