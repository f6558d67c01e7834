#include "runtime/cpu/executor.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <thread>

#include "runtime/base/cancellation.hpp"
#include "runtime/plan/step_time.hpp"
#include "runtime/platform/cores.hpp"
#include "runtime/platform/cpu.hpp"
#include "runtime/platform/float_mode.hpp"
#include "runtime/platform/threads.hpp"

namespace samebit::cpu {
namespace {

constexpr uint64_t kOneFromFront = uint64_t{1} << 32;

/// The first task of a thread's share.
int64_t share_edge(const ParallelLoop& loop, int thread, int threads) {
  return divide_up(loop.tasks() * thread, threads);
}

/// Takes a task from one end of a thread's share. Returns -1 if it is empty.
int64_t claim(std::atomic<uint64_t>& share, bool front) {
  uint64_t left = share.load(std::memory_order_relaxed);
  while (left >> 32 < (left & UINT32_MAX)) {
    if (share.compare_exchange_weak(left, front ? left + kOneFromFront : left - 1,
                                    std::memory_order_relaxed)) {
      return static_cast<int64_t>(front ? left >> 32 : (left & UINT32_MAX) - 1);
    }
  }
  return -1;
}

/// The layer whose step writes the most to the arena, or needs the most of a thread's rings and scratch.
[[gnu::cold]] int hungriest_layer(const Plan& plan, Storage::Kind kind) {
  int layer = -1;
  size_t most = 0;
  for (const Step& step : plan.steps) {
    const Storage& written = plan.storages[step.ports[0].storage];
    const size_t bytes =
        (written.kind == kind ? written.bytes : 0) + (kind == Storage::Kind::kRing ? step.scratch_bytes : 0);
    if (bytes <= most) continue;
    most = bytes;
    layer = step.layer;
  }
  return layer;
}

}  // namespace

std::byte* Buffer::reserve(size_t bytes) {
  if (!memory_ || bytes > bytes_) {
    memory_.reset();
    memory_ = allocate_aligned(bytes);
    bytes_ = bytes;
    prefault(memory_.get(), bytes);
  }
  return memory_.get();
}

bool Buffer::contains_any(std::span<const uintptr_t> sorted_addresses) const {
  const auto begin = reinterpret_cast<uintptr_t>(memory_.get());
  const auto next = std::lower_bound(sorted_addresses.begin(), sorted_addresses.end(), begin);
  return memory_ && next != sorted_addresses.end() && *next - begin < bytes_;
}

class Executor::Worker {
 public:
  Worker(Executor& executor, const Plan& plan, int thread, std::span<double> seconds)
      : executor_(executor),
        plan_(plan),
        thread_(thread),
        shift_(thread * (plan.ring_bytes + plan.scratch_bytes)),
        scratch_(executor.thread_memory_.memory().get() + shift_ + plan.ring_bytes),
        seconds_(thread == 0 ? seconds : std::span<double>()) {}

  /// Returns the time that it spent on anything but long waits.
  double run() {
    const DefaultFloatMode mode;
    const OnCores placed(executor_.cores_);
    const double begin = seconds_now();
    for (size_t index = 0; index < plan_.loops.size(); ++index) {
      const double start = seconds_.empty() ? 0 : seconds_now();
      run_loop(index);
      if (!seconds_.empty()) share_out(plan_.loops[index], seconds_now() - start);
    }
    return seconds_now() - begin - stalled_;
  }

 private:
  void run_loop(size_t index) {
    const ParallelLoop& loop = plan_.loops[index];
    const int threads = executor_.threads_;
    const auto tasks = static_cast<uint64_t>(loop.tasks());
    std::atomic<uint64_t>& done = executor_.counter(index, threads);
    // Lone tasks stay on the first thread, where the data of a row of small layers already is.
    if (tasks > 1 || thread_ == 0) {
      int64_t previous = -2;
      for (int i = 0; i < threads; ++i) {
        uint64_t count = 0;
        for (int64_t task = 0; (task = claim(executor_.counter(index, (thread_ + i) % threads), i == 0)) >= 0;
             ++count) {
          run_task(loop, task, task == previous + 1);
          previous = task;
        }
        if (count > 0) done.fetch_add(count, std::memory_order_release);
      }
    }
    wait_for(done, tasks);
  }

  void wait_for(const std::atomic<uint64_t>& done, uint64_t tasks) {
    // Some microseconds: most waits are for the end of one short task on another core.
    constexpr int kSpins = 1000;
    const auto is_over = [&] { return done.load(std::memory_order_acquire) >= tasks; };
    for (int i = 0; i < kSpins; ++i) {
      if (is_over()) return;
      relax();
    }
    const double start = seconds_now();
    while (!is_over()) std::this_thread::yield();
    const double waited = seconds_now() - start;
    if (waited > ThreadThrottle::kLongWait) stalled_ += waited;
  }

  void run_task(const ParallelLoop& loop, int64_t task, bool follows_previous) {
    if (thread_ == 0) attempt(-1, CancelScope::check);
    const int64_t band = task % loop.bands;
    const int64_t slice = task / loop.bands % loop.slices;
    const int64_t image = task / loop.bands / loop.slices;
    look_ahead(loop, band, image,
               band + 1 == loop.bands || task + 1 == share_edge(loop, thread_ + 1, executor_.threads_));
    // A thread that starts here fills its rings band by band, with only the rows that this band needs.
    const bool is_warm = (follows_previous && band > 0) || loop.steps == 1;
    for (int64_t earlier = is_warm ? band : -loop.lead; earlier <= band; ++earlier) {
      for (int i = 0; i < loop.steps; ++i) {
        const Range rows{std::max(loop.rows_of(band, i).begin, loop.rows_of(earlier - 1, i).end),
                         loop.rows_of(earlier, i).end};
        if (rows.size() <= 0) continue;
        const int64_t parts = plan_.steps[loop.first_step + i].parts;
        run_step(loop.first_step + i, image, rows,
                 {parts * slice / loop.slices, parts * (slice + 1) / loop.slices});
      }
    }
  }

  /// Lists what the next band needs from memory, or after the last one, the next weights.
  void look_ahead(const ParallelLoop& loop, int64_t band, int64_t image, bool is_last) {
    lookahead_.clear();
    for (const auto& cold : loop.cold_ports) {
      if (is_last) break;
      const int i = cold.first, index = cold.second;
      const Step& step = plan_.steps[loop.first_step + i];
      const Port& port = step.ports[index];
      const auto end_of = [&](int64_t of) {
        const int64_t end = loop.rows_of(of, i).end;
        return std::clamp<int64_t>(index == 1 && step.reach ? step.reach({end, end}).end : end, 0, port.rows);
      };
      const auto* data = static_cast<const std::byte*>(image_of(step, port, image).data);
      const int64_t row_bytes = port.row_stride * port.element_bytes;
      const int64_t planes = port.channel_stride > port.row_stride ? port.channels : 1;
      for (int64_t plane = 0; plane < planes; ++plane, data += port.channel_stride * port.element_bytes) {
        lookahead_.add(data + end_of(band) * row_bytes, (end_of(band + 1) - end_of(band)) * row_bytes);
      }
    }
    if (!is_last) return;
    size_t room = kernels::Lookahead::kNextWeightBytes;
    const std::span<const Step> later = std::span(plan_.steps).subspan(loop.first_step + loop.steps);
    for (const Step& step : later.first(std::min<size_t>(later.size(), 2))) {
      const size_t bytes = step.weights ? std::min(room, step.weight_bytes) : 0;
      lookahead_.add(step.weights, bytes);
      room -= bytes;
    }
  }

  void run_step(int index, int64_t image, Range rows, Range parts) {
    const Step& step = plan_.steps[index];
    for (size_t port = 0; port < step.ports.size(); ++port)
      images_[port] = image_of(step, step.ports[port], image);
    const double start = seconds_.empty() ? 0 : seconds_now();
    attempt(step.layer, [&] { step.run({images_.data(), rows, parts, scratch_, &lookahead_}); });
    if (!seconds_.empty()) seconds_[index] += seconds_now() - start;
  }

  /// After the first failure, which is kept, all threads pass over their tasks.
  void attempt(int layer, const auto& body) {
    if (executor_.failed_.load(std::memory_order_relaxed)) return;
    try {
      body();
    } catch (...) {
      if (executor_.failed_.exchange(true)) return;
      executor_.failure_ = std::current_exception();
      executor_.failed_layer_ = layer;
    }
  }

  Image image_of(const Step& step, const Port& port, int64_t image) const {
    const Storage& storage = plan_.storages[port.storage];
    std::byte* data = executor_.addresses_[port.storage];
    // A ring serves every image of the batch in turn.
    return storage.kind == Storage::Kind::kRing ? step.image_of(port, data + shift_, 0, storage.ring)
                                                : step.image_of(port, data, image);
  }

  /// Scales this thread's times for a loop's steps so that they add up to the time of the loop.
  void share_out(const ParallelLoop& loop, double elapsed) const {
    const std::span<double> steps = seconds_.subspan(loop.first_step, loop.steps);
    const double own = std::accumulate(steps.begin(), steps.end(), 0.0);
    for (double& step : steps) step = own > 0 ? step * elapsed / own : elapsed / loop.steps;
  }

  Executor& executor_;
  const Plan& plan_;
  int thread_;
  size_t shift_;
  std::byte* scratch_;
  std::span<double> seconds_;
  std::array<Image, Step::kMaxPorts> images_;
  kernels::Lookahead lookahead_;
  double stalled_ = 0;
};

void Executor::prepare(const Plan& plan, std::span<void* const> inputs, std::span<void* const> outputs) {
  std::byte *arena = nullptr, *rings = nullptr;
  try {
    arena = arena_.reserve(plan.arena_bytes);
    const uint64_t bytes = most_threads_ * (uint64_t{plan.ring_bytes} + plan.scratch_bytes);
    rings = thread_memory_.reserve(std::min<uint64_t>(bytes, PTRDIFF_MAX));
  } catch (...) {
    failed_layer_ = hungriest_layer(plan, arena ? Storage::Kind::kRing : Storage::Kind::kArena);
    throw;
  }
  addresses_.clear();
  for (const Storage& storage : plan.storages) {
    switch (storage.kind) {
      case Storage::Kind::kArena: addresses_.push_back(arena + storage.place); break;
      case Storage::Kind::kRing: addresses_.push_back(rings + storage.place); break;
      case Storage::Kind::kConstant: addresses_.push_back(storage.constant.as<std::byte>()); break;
      case Storage::Kind::kInput: addresses_.push_back(static_cast<std::byte*>(inputs[storage.place])); break;
      case Storage::Kind::kOutput:
        addresses_.push_back(static_cast<std::byte*>(outputs[storage.place]));
        break;
    }
  }

  const size_t needed = plan.loops.size() * (most_threads_ + 1);
  if (counters_.size() < needed) counters_ = std::vector<Counter>(needed);
  for (size_t loop = 0; loop < plan.loops.size(); ++loop) {
    const auto edge = [&](int thread) {
      return static_cast<uint64_t>(share_edge(plan.loops[loop], thread, threads_));
    };
    for (int thread = 0; thread < threads_; ++thread) {
      counter(loop, thread).store(edge(thread) << 32 | edge(thread + 1), std::memory_order_relaxed);
    }
    counter(loop, threads_).store(0, std::memory_order_relaxed);
  }
}

void Executor::run(const Plan& plan, std::span<void* const> inputs, std::span<void* const> outputs,
                   std::span<double> seconds) {
  failed_ = false;
  failed_layer_ = -1;
  const auto is_shared = [](const ParallelLoop& loop) { return loop.tasks() > 1; };
  const double start = seconds_now();
  threads_ = std::any_of(plan.loops.begin(), plan.loops.end(), is_shared) ? throttle_.size(start) : 1;
  prepare(plan, inputs, outputs);
  if (threads_ == 1) {
    Worker(*this, plan, 0, seconds).run();
  } else {
    double busy = 0;
    {
      const CallersFloatMode inherited;
      const auto work = [&](int thread) {
        const double own = Worker(*this, plan, thread, seconds).run();
        if (thread == 0) busy = own;
      };
      // If there are fewer threads than asked for, they take the missing ones' shares.
      host_.post ? crew_.run(host_.post, host_.pool, threads_, std::cref(work))
                 : run_in_parallel(threads_, std::cref(work));
    }
    const double end = seconds_now();
    const double stalled = end - start - busy;
    throttle_.report(end, end - start, stalled > ThreadThrottle::kLongWait ? stalled : 0);
  }
  if (failed_) std::rethrow_exception(failure_);
}

}  // namespace samebit::cpu
