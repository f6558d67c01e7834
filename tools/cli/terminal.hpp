#pragma once

#include <set>
#include <span>
#include <string>
#include <string_view>

#include "samebit/session.hpp"

/// All that the command prints goes through here. Control characters, which names in a model may hold,
/// are shown as "?" so that they cannot drive the terminal.
namespace samebit {

/// To standard output. Fails if it cannot be written.
void print_result(std::string_view result);

/// To standard error, as a line "KIND: MESSAGE".
void print_message(std::string_view kind, std::string_view message);
void print_messages(std::string_view kind, std::span<const std::string> messages);

/// Says where the session's device falls short of the exact numerics that were asked of it, if it does.
void print_notice(const Session& session);
/// After its first run. Nothing in `said` is printed again.
void print_choice_and_advice(const Session& session, std::set<std::string>* said = nullptr);

/// Shows on standard error how far long work has come: on a terminal as one line that is gone at the end,
/// and elsewhere as a line for each stage.
class ProgressLine {
 public:
  explicit ProgressLine(bool terminal_only = false);
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine();

  /// `stage` is printed as it is, so it holds no name from a model.
  void show(std::string_view stage, size_t done, size_t total);
  /// For frames: how many are done, of `total` if that is above 0, and how many go by in a second. Off a
  /// terminal it is a line every few seconds.
  void show_frames(size_t done, size_t total, double seconds);
  /// Before something else is printed.
  void clear();

 private:
  bool on_terminal_;
  bool terminal_only_;
  std::string stage_;
  double shown_at_ = 0;
};

}  // namespace samebit
