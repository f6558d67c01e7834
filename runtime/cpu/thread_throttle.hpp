#pragma once

#include <algorithm>

namespace samebit::cpu {

/// Decides how many threads a run uses. Where there are fewer free cores than threads, every wait for a
/// thread that is off its core lasts a time slice, which can be far longer than the run. So once those
/// waits cost more than the other threads can give, the caller works alone for a while. There is no size in
/// between, because OpenMP allocates when its number of threads changes. Times are in seconds.
class ThreadThrottle {
 public:
  /// A wait this long is a lost core rather than an uneven share of work.
  static constexpr double kLongWait = 0.5e-3;

  explicit ThreadThrottle(int threads) : full_(threads), size_(threads) {}

  int size(double now) {
    if (size_ < full_ && now >= restore_at_) size_ = full_;
    return size_;
  }

  /// `stalled` is the part of the run that the calling thread spent in long waits.
  void report(double now, double elapsed, double stalled) {
    const double gain = (std::min(full_, kMostSpeedUp) - 1) * (elapsed - stalled) / 2;
    debt_ = std::max(0.0, debt_ + stalled - gain);
    if (debt_ < kMaxDebt) return;
    // Stay alone for longer each time that the full number of threads fails again soon.
    pause_ = now - restore_at_ < pause_ + elapsed ? std::min(2 * pause_, kLongestPause) : kShortestPause;
    restore_at_ = now + std::max(pause_, 4 * elapsed);
    size_ = 1;
    debt_ = 0;
  }

 private:
  static constexpr int kMostSpeedUp = 4;  ///< On a machine this busy.
  static constexpr double kMaxDebt = 10e-3;
  static constexpr double kShortestPause = 0.1;
  static constexpr double kLongestPause = 1.0;

  int full_;
  int size_;
  double debt_ = 0;
  double pause_ = 0;
  double restore_at_ = 0;
};

}  // namespace samebit::cpu
