#include "runtime/platform/crew.hpp"

#include <atomic>
#include <thread>

namespace samebit {

struct Crew::Gate {
  std::atomic<int> owners = 1;
  std::atomic<int> waiting = 0;  ///< The tasks that have been posted, and have not begun.
  std::atomic<int> vacant = 0;   ///< The highest thread number that nobody has taken.
  std::atomic<int> finished = 0;
  const std::function<void(int)>* work = nullptr;

  void release() {
    if (--owners == 0) delete this;
  }

  static void join(void* argument) {
    Gate& gate = *static_cast<Gate*>(argument);
    --gate.waiting;
    int thread = gate.vacant;
    while (thread > 0 && !gate.vacant.compare_exchange_weak(thread, thread - 1)) {
    }
    if (thread > 0) {
      (*gate.work)(thread);
      ++gate.finished;
    }
    gate.release();
  }
};

Crew::Crew() : gate_(new Gate) {}

Crew::~Crew() { gate_->release(); }

void Crew::run(Post post, void* pool, int wanted, const std::function<void(int)>& work) {
  Gate& gate = *gate_;
  gate.work = &work;
  gate.finished = 0;
  gate.vacant = wanted - 1;
  // Tasks that are left over from an earlier region serve this one, so that they do not pile up.
  for (int tasks = gate.waiting; tasks < wanted - 1; ++tasks) {
    ++gate.owners;
    ++gate.waiting;
    post(pool, Gate::join, &gate);
  }
  work(0);
  const int joined = wanted - 1 - gate.vacant.exchange(0);
  while (gate.finished < joined) std::this_thread::yield();
}

}  // namespace samebit
