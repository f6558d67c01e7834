// Sessions on a host's own threads.

#include <thread>

#include "tests/runtime/session/sample_network.hpp"

namespace samebit::test {
namespace {

/// Each task gets a thread at once, or else waits until the pool is destroyed.
struct HostPool {
  bool is_busy = false;
  std::vector<std::function<void()>> waiting;
  std::vector<std::jthread> threads;

  ~HostPool() {
    for (const auto& task : waiting) task();
  }

  ThreadPool handle() {
    const auto post = [](void* pool, void (*task)(void*), void* argument) {
      HostPool& self = *static_cast<HostPool*>(pool);
      if (self.is_busy) {
        self.waiting.emplace_back([=] { task(argument); });
      } else {
        self.threads.emplace_back(task, argument);
      }
    };
    return {post, this};
  }
};

TEST_CASE("a host's threads give the same bits, and a busy pool holds up no run") {
  const Trial trial = sample_network();
  const Model model = Internals::make_model(trial.graph);
  const std::vector<Tensor> expected = reference_outputs(model, trial.inputs);
  for (const bool is_busy : {false, true}) {
    HostPool pool{is_busy};
    Session session = session_of(model, {.threads = 3, .thread_pool = pool.handle()});
    for (int i = 0; i < 3; ++i) CHECK(difference(run(session, trial.inputs), expected) == "");
    // Tasks that have not begun are not posted again, and they run only after the session is gone.
    CHECK((is_busy ? pool.waiting.size() == 2 : pool.threads.size() >= 2));
  }
}

TEST_CASE("a pool without its function is refused") {
  HostPool pool;
  const auto session = Session::create(Internals::make_model({}), {.thread_pool = {nullptr, &pool}});
  CHECK((!session && session.error().code == ErrorCode::kInvalidArgument));
}

}  // namespace
}  // namespace samebit::test
