#pragma once

/// How a run is stopped early. Like the limits, this belongs to the calling thread.
namespace samebit {

/// While one lives, the runs on its thread ask it now and then whether to go on. It allocates nothing.
class CancelScope {
 public:
  /// Keeps a reference to `wants_to_stop`, which must not throw.
  template <class Question>
  explicit CancelScope(const Question& wants_to_stop)
      : CancelScope(&wants_to_stop, [](const void* question) -> bool {
          return (*static_cast<const Question*>(question))();
        }) {}
  template <class Question>
  explicit CancelScope(const Question&&) = delete;
  CancelScope(const CancelScope&) = delete;
  CancelScope& operator=(const CancelScope&) = delete;
  ~CancelScope();

  /// Fails with kCancelled if any of this thread's scopes wants that.
  static void check();

 private:
  CancelScope(const void* question, bool (*ask)(const void*));

  const void* question_;
  bool (*ask_)(const void*);
  const CancelScope* outer_;
};

}  // namespace samebit
