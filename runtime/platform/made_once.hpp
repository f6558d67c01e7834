#pragma once

#include <atomic>
#include <memory>

namespace samebit {

/// What `make` returned at the first call from this place. It stands in for a function's static variable,
/// whose lock a fork() can leave held for ever, and whose destructor runs at exit under other threads. This
/// has no lock and is never destroyed. Threads that race each make one, and all get the same.
template <class Make>
auto& made_once(const Make& make) {
  using T = decltype(make());
  static constinit std::atomic<T*> kept = nullptr;
  T* first = kept.load();
  if (first) return *first;
  std::unique_ptr<T> own(new T(make()));
  return kept.compare_exchange_strong(first, own.get()) ? *own.release() : *first;
}

}  // namespace samebit
