// OpenMP ends the process when it cannot create a thread, and has no way to ask first. So before a region
// that would create some, plain threads of the same size are tried in their place.

#include "runtime/platform/threads.hpp"

#include <fcntl.h>
#include <omp.h>
#include <pthread.h>
#include <sched.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>
#include <vector>

namespace samebit {
namespace {

using Clock = std::chrono::steady_clock;

/// The threads that OpenMP keeps for the calling thread: those of its latest region.
struct Pool {
  int workers = 0;
  Clock::time_point retry_at;  ///< After a shortage, it does not try to grow before this.
};
thread_local Pool pool;

constinit std::mutex growth;
constinit std::atomic<bool> is_in_use = false;

void prepare_for_fork() {
#if !defined(KMP_VERSION_MAJOR)
  // A child inherits libgomp's record of its pool but not the threads, and would wait for them for ever.
  // Releasing the pool first costs the parent only a restart of it. LLVM's runtime copes by itself.
  if (is_in_use) omp_pause_resource_all(omp_pause_soft);
#endif
  pool = {};
}

void reset_in_child() { std::construct_at(&growth); }

[[maybe_unused]] const int kRegistered = pthread_atfork(prepare_for_fork, nullptr, reset_in_child);

/// Held from a trial until OpenMP has its threads, so that no other caller's trial takes the room meanwhile.
/// The processes of a container share their limit, so they take turns too, by locking their PID namespace.
class Turn {
 public:
  Turn() : lock_(growth), namespace_(open("/proc/self/ns/pid", O_RDONLY | O_CLOEXEC)) {
    // Half a second at most, since the holder may have been stopped.
    for (int tries = 0; tries < 2500; ++tries) {
      if (flock(namespace_, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) return;
      usleep(200);
    }
  }
  ~Turn() {
    if (namespace_ < 0) return;
    flock(namespace_, LOCK_UN);  // A child that was forked meanwhile has the descriptor too.
    close(namespace_);
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;

 private:
  std::lock_guard<std::mutex> lock_;
  int namespace_;
};

/// No less than OpenMP gives a thread. Its variables hold a number, and the unit B, K (the default), M or G.
size_t stack_bytes() {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  size_t usual = 0;
  pthread_attr_getstacksize(&attributes, &usual);
  pthread_attr_destroy(&attributes);
  for (const char* name : {"OMP_STACKSIZE", "GOMP_STACKSIZE", "OMP_STACKSIZE_ALL"}) {
    const char* setting = std::getenv(name);
    if (!setting) continue;
    char* unit = nullptr;
    const size_t number = std::strtoull(setting, &unit, 10);
    while (*unit == ' ') ++unit;
    const size_t letter = std::string_view("bBkKmMgG").find(*unit);
    usual = std::max(usual, number << (letter == std::string_view::npos ? 10 : letter / 2 * 10));
  }
  return usual;
}

/// A thread that only waits at a gate. Its stack is mapped here, since the C library would keep one of its
/// own.
struct TrialThread {
  std::mutex* gate;
  void* stack = nullptr;
  pthread_t handle{};
  long id = 0;

  bool start(size_t bytes) {
    stack = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (stack == MAP_FAILED) return false;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    const bool started = pthread_attr_setstack(&attributes, stack, bytes) == 0 &&
                         pthread_create(&handle, &attributes, wait, this) == 0;
    pthread_attr_destroy(&attributes);
    if (!started) munmap(stack, bytes);
    return started;
  }

  void finish(size_t bytes) const {
    pthread_join(handle, nullptr);
    munmap(stack, bytes);
    // A thread counts against the limits for a moment longer, until the kernel no longer knows its id.
    while (syscall(SYS_tgkill, getpid(), id, 0) == 0) sched_yield();
  }

  static void* wait(void* self) {
    auto& thread = *static_cast<TrialThread*>(self);
    thread.id = syscall(SYS_gettid);
    const std::lock_guard passed(*thread.gate);
    return nullptr;
  }
};

/// How many more threads, up to `most`, the process can have at once.
int count_room(int most) {
  const size_t bytes = stack_bytes();
  std::mutex gate;
  std::vector<TrialThread> threads(most, {&gate});
  int room = 0;
  gate.lock();
  while (room < most && threads[room].start(bytes)) ++room;
  gate.unlock();
  for (int i = 0; i < room; ++i) threads[i].finish(bytes);
  return room;
}

/// A pool leaves as much room as it takes: the host needs threads and memory too, and it or another process
/// may take some between the trial and the region.
int affordable_workers(int present, int wanted) { return (present + count_room(2 * wanted - present)) / 2; }

}  // namespace

int pool_cores() { return std::max(1, omp_get_num_procs()); }

void run_in_parallel(int wanted, const std::function<void(int)>& work) {
  // A region inside one of the host's has no pool, and creates all its threads each time.
  const bool is_nested = omp_get_level() > 0;
  const int present = is_nested ? 0 : pool.workers;
  const bool may_share = omp_get_active_level() < omp_get_max_active_levels();
  const int wanted_workers = may_share ? std::min(wanted, omp_get_thread_limit()) - 1 : 0;
  int workers = std::min(present, wanted_workers);
  std::optional<Turn> turn;
  if (workers < wanted_workers && Clock::now() >= pool.retry_at) {
    is_in_use = true;
    turn.emplace();
    workers = std::max(present, affordable_workers(present, wanted_workers));
    if (workers < wanted_workers) pool.retry_at = Clock::now() + std::chrono::seconds(1);
  }

#pragma omp parallel num_threads(workers + 1)
  {
    const int thread = omp_get_thread_num();
    if (thread == 0) turn.reset();
    if (thread == 0 && !is_nested) pool.workers = omp_get_num_threads() - 1;
    work(thread);
  }
}

}  // namespace samebit
