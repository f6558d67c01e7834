#pragma once

#include <csignal>
#include <set>
#include <string>

/// Keeps a signal from leaving temporary files behind. The library installs no handler; the command does.
namespace samebit {

/// Holds back the calling thread's signals for a scope. On Windows, where Ctrl-C starts a thread, it is a
/// lock.
class SignalsHeld {
 public:
  SignalsHeld();
  ~SignalsHeld();
  SignalsHeld(const SignalsHeld&) = delete;
  SignalsHeld& operator=(const SignalsHeld&) = delete;

#if !defined(_WIN32)
 private:
  sigset_t outer_;
#endif
};

/// The files and folders that a signal's handler must remove. It is null unless the program has such a
/// handler, which then runs on the only thread that makes them, or on Windows with the signals held.
extern std::set<std::string>* temporaries;

/// Hold the signals from making a path until it is noted.
void note_temporary(const std::string& path);
void forget_temporary(const std::string& path);

}  // namespace samebit
