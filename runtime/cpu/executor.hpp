#pragma once

#include <atomic>
#include <exception>
#include <memory>
#include <span>
#include <vector>

#include "runtime/cpu/plan.hpp"
#include "runtime/cpu/thread_throttle.hpp"
#include "runtime/platform/crew.hpp"
#include "samebit/session.hpp"

namespace samebit::cpu {

/// Memory that grows on demand, and does not keep its contents when it does.
class Buffer {
 public:
  std::byte* reserve(size_t bytes);
  const std::shared_ptr<std::byte>& memory() const { return memory_; }
  bool contains_any(std::span<const uintptr_t> sorted_addresses) const;

 private:
  std::shared_ptr<std::byte> memory_;
  size_t bytes_ = 0;
};

/// Runs execution plans, each in one parallel region, with work stealing. Each thread starts on its own share
/// of a loop's tasks, which tends to be in its cache, and then steals from the far end of the others'. A loop
/// ends when its tasks are done, not when all threads arrive, so one that has lost its core between tasks
/// holds up no loop.
class Executor {
 public:
  /// Its threads run on `cores`, or anywhere if there are none.
  explicit Executor(int threads, std::span<const int> cores = {}, ThreadPool host = {})
      : most_threads_(threads), cores_(cores), host_(host), throttle_(threads) {}

  /// Allocates only if the plan needs more than every one before it. `seconds` is empty, or gets the time
  /// of each step.
  void run(const Plan& plan, std::span<void* const> inputs, std::span<void* const> outputs,
           std::span<double> seconds);

  void release_memory() { arena_ = thread_memory_ = {}; }

  /// The layer that made the latest run throw, or that wanted the most of the memory which it was refused.
  int failed_layer() const { return failed_layer_; }

 private:
  /// One cache line each, so that threads claim their own tasks without contention.
  struct alignas(kAlignment) Counter {
    std::atomic<uint64_t> value;
  };
  class Worker;

  void prepare(const Plan& plan, std::span<void* const> inputs, std::span<void* const> outputs);
  /// The tasks that a thread has left, as begin << 32 | end; and in place of a last thread, the tasks done.
  std::atomic<uint64_t>& counter(size_t loop, int thread) {
    return counters_[loop * (threads_ + 1) + thread].value;
  }

  int most_threads_;
  std::span<const int> cores_;
  ThreadPool host_;
  Crew crew_;  ///< For the host's pool.
  ThreadThrottle throttle_;
  int threads_ = 1;  ///< In the present run.
  Buffer arena_;
  Buffer thread_memory_;
  std::vector<std::byte*> addresses_;  ///< Of each storage; for a ring, in the first thread's memory.
  std::vector<Counter> counters_;
  std::atomic<bool> failed_ = false;
  std::exception_ptr failure_;
  int failed_layer_ = -1;
};

}  // namespace samebit::cpu
