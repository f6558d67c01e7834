#pragma once

#include <span>

#include "runtime/primitives/int8.hpp"
#include "samebit/session.hpp"

/// What calibration keeps of the samples. Its size does not depend on their number, and its bits do not
/// depend on the machine.
namespace samebit::calibration {

/// How far one channel has gone from zero in one direction.
struct Reach {
  float furthest = 0;
  float runner_up = 0;  ///< In any other sample.

  void add(float distance);
};

struct ChannelStatistics {
  Reach up, down;
  double squares = 0;
  double nonzeros = 0;
};

/// Of a tensor that int8 layers read.
struct TensorStatistics {
  std::vector<ChannelStatistics> channels;
  double count = 0;  ///< The numbers of each channel.
  int samples = 0;

  /// A sample in which it is empty or not finite is left out. Returns whether this one was taken.
  bool add(const Tensor& tensor, int axis);
};

/// How the terms of a layer's dot products vary together, which says what a change to its weights does to its
/// results. Term k is tap `k % taps` of input channel `k / taps`.
class TermProducts {
 public:
  /// Takes some of the dot products of one run. It does nothing for a layer with groups, for a transposed
  /// convolution, or where the terms are very many.
  void add(const Layer& layer, const Tensor& input, const Shape& weights, const SessionOptions& options);

  /// [terms][terms]: the sum of the products of every two. Null if nothing was taken.
  const Tensor& sums() const { return sums_; }
  int64_t count() const { return count_; }

 private:
  Tensor sums_;
  int64_t count_ = 0;
};

}  // namespace samebit::calibration
