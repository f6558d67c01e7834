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

  Sources(const int32_t* index, int64_t lanes, int32_t inputs) {
    for (int64_t from = 0;; from = start[count++] + int64_t{S::kLanes}) {
      int32_t lowest = INT32_MAX;
      for (int64_t i = 0; i < lanes; ++i) lowest = index[i] >= from ? std::min(lowest, index[i]) : lowest;
      if (lowest == INT32_MAX) return;
      if (count == kMax) break;
      start[count] = lowest;
      length[count] = inputs - lowest;
      for (int64_t i = 0; i < lanes; ++i) {
        if (!is_inside(index[i] - lowest, S::kLanes)) continue;
        lane[i] = index[i] - lowest;
        source[i] = static_cast<float>(count);
      }
    }
    ++count;
  }
};

template <class S, int kCount>
void gather_vector(Line output, Line input, int64_t pixels, int64_t lanes, const Sources<S>& sources) {
  using V = typename S::V;
  const auto lane = S::load(sources.lane);
  const V source = S::load(sources.source);
  const Partial<S> written(lanes);
  const Partial<S> read[] = {Partial<S>(sources.length[0]), Partial<S>(sources.length[1]),
                             Partial<S>(sources.length[2])};
  const int64_t start[] = {sources.start[0], sources.start[1], sources.start[2]};
  const auto sweep = [&](const auto& load, const auto& store) SAMEBIT_INLINE_LAMBDA {
    auto* to = static_cast<typename S::Element*>(output.data);
    const auto* from = static_cast<const typename S::Element*>(input.data);
    for (int64_t p = 0; p < pixels; ++p, to += output.pixel_stride, from += input.pixel_stride) {
      V result = S::permute(load(0, from + start[0]), lane);
      SAMEBIT_UNROLL
      for (int i = 1; i < kCount; ++i)
        result =
            S::select(source == V(static_cast<float>(i)), S::permute(load(i, from + start[i]), lane), result);
      store.store(to, result);
    }
  };
  if (lanes == S::kLanes && sources.length[kCount - 1] >= S::kLanes)
    return sweep([](int, const auto* from) SAMEBIT_INLINE_LAMBDA { return S::load(from); }, Whole<S>{});
  sweep([&](int i, const auto* from) SAMEBIT_INLINE_LAMBDA { return read[i].load(from); }, written);
}

template <class S>
void gather_channels(const Line& output, const Line& input, int64_t pixels, int64_t channels,
                     const int32_t* index) {
  constexpr int64_t kBlock = 128;  // Pixels that stay in cache, and repay looking at the indices.
  const int32_t inputs = *std::max_element(index, index + channels) + 1;
  for (int64_t first = 0; first < pixels; first += kBlock) {
    const int64_t count = std::min(kBlock, pixels - first);
    const Line from = input.moved(first, 0);
    for (int64_t c = 0; c < channels; c += S::kLanes) {
      const int64_t lanes = std::min<int64_t>(S::kLanes, channels - c);
      const Line to = output.moved(first, c);
      const Sources<S> sources(index + c, lanes, inputs);
      if (sources.count <= Sources<S>::kMax) {
        const auto run = sources.count == 1   ? gather_vector<S, 1>
                         : sources.count == 2 ? gather_vector<S, 2>
                                              : gather_vector<S, 3>;
        run(to, from, count, lanes, sources);
        continue;
      }
      for (int64_t p = 0; p < count; ++p) {
        for (int64_t i = 0; i < lanes; ++i)
          std::memcpy(to.moved(p, i).data, from.moved(p, index[c + i]).data, sizeof(typename S::Element));
      }
    }
  }
}

}  // namespace samebit::kernels
