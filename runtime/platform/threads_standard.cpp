// A pool of the standard library's threads, for a system without OpenMP.

#include "runtime/platform/threads.hpp"

#if !defined(_WIN32)
#include <unistd.h>
#endif
#if defined(__linux__)
#include <sched.h>
#endif

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <thread>

#include "runtime/platform/crew.hpp"

namespace samebit {
namespace {

/// The helpers of one calling thread. They share it, and end when it is closed.
class Helpers : public std::enable_shared_from_this<Helpers> {
 public:
  /// Returns how many there are, which is fewer if the system refuses a thread.
  int grow_to(int count) {
    try {
      for (; threads_ < count; ++threads_)
        std::thread([self = shared_from_this()] { self->serve(); }).detach();
    } catch (const std::exception&) {
      return threads_;
    }
    return count;
  }

  /// All tasks are the same one, so a count stands for the queue.
  static void post(void* pool, void (*task)(void*), void* argument) {
    Helpers& self = *static_cast<Helpers*>(pool);
    {
      const std::lock_guard lock(self.mutex_);
      self.task_ = task;
      self.argument_ = argument;
      ++self.queued_;
    }
    self.changed_.notify_one();
  }

  void close() {
    const std::lock_guard lock(mutex_);
    is_closed_ = true;
    changed_.notify_all();
  }

 private:
  void serve() {
    // The next region of a run follows within this time, and waking a thread would delay it.
    constexpr std::chrono::microseconds kSpin{200};
    while (true) {
      const auto end = std::chrono::steady_clock::now() + kSpin;
      while (queued_ == 0 && std::chrono::steady_clock::now() < end) std::this_thread::yield();
      std::unique_lock lock(mutex_);
      changed_.wait(lock, [&] { return queued_ > 0 || is_closed_; });
      if (queued_ == 0) return;
      --queued_;
      void (*const task)(void*) = task_;
      void* const argument = argument_;
      lock.unlock();
      task(argument);
    }
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::atomic<int> queued_ = 0;
  void (*task_)(void*) = nullptr;
  void* argument_ = nullptr;
  bool is_closed_ = false;
  int threads_ = 0;
};

int process_id() {
#if defined(_WIN32)
  return 0;  // It has no fork.
#else
  return getpid();
#endif
}

struct Team {
  int process = process_id();
  std::shared_ptr<Helpers> helpers = std::make_shared<Helpers>();
  Crew crew;
};

/// A child of fork() has none of its parent's helpers, and one of them may have held the lock.
struct Dismiss {
  void operator()(Team* team) const {
    if (team->process != process_id()) return;
    team->helpers->close();
    delete team;
  }
};

}  // namespace

int pool_cores() {
#if defined(__linux__)
  if (cpu_set_t allowed; sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
#endif
  return static_cast<int>(std::max(1U, std::thread::hardware_concurrency()));
}

void run_in_parallel(int wanted, const std::function<void(int)>& work) {
  thread_local std::unique_ptr<Team, Dismiss> team;
  if (!team || team->process != process_id()) team.reset(new Team);
  team->crew.run(Helpers::post, team->helpers.get(), team->helpers->grow_to(wanted - 1) + 1, work);
}

}  // namespace samebit
