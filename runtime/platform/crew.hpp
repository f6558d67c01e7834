#pragma once

#include <functional>

namespace samebit {

/// Runs parallel regions on any pool that can be handed a task. A thread that arrives after the work is done
/// takes no part, so a region never waits for a pool that is busy. Use it from one thread at a time.
class Crew {
 public:
  using Post = void (*)(void* pool, void (*task)(void*), void* argument);

  Crew();
  ~Crew();
  Crew(const Crew&) = delete;
  Crew& operator=(const Crew&) = delete;

  /// As `run_in_parallel`. It allocates nothing.
  void run(Post post, void* pool, int wanted, const std::function<void(int)>& work);

 private:
  struct Gate;
  Gate* gate_;  ///< Shared with the tasks that have not run yet, which may outlive the crew.
};

}  // namespace samebit
