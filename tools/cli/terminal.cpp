#include "tools/cli/terminal.hpp"

#include <cerrno>
#include <cstdio>
#include <system_error>

#include "runtime/base/failure.hpp"
#include "runtime/platform/process/command.hpp"

namespace samebit {
namespace {

constexpr const char* kClearLine = "\r\x1B[K";

bool print(std::string output, std::FILE* stream) {
  for (char& c : output) {
    if (static_cast<unsigned char>(c) < ' ' && c != '\n') c = '?';
  }
  return write_to_stream(stream, output);
}

}  // namespace

void print_result(std::string_view result) {
  if (!print(std::string(result), stdout)) {
    fail(ErrorCode::kIo, "standard output cannot be written: ", std::generic_category().message(errno));
  }
}

void print_message(std::string_view kind, std::string_view message) {
  print(text(kind, ": ", message, "\n"), stderr);
}

void print_messages(std::string_view kind, std::span<const std::string> messages) {
  for (const std::string& message : messages) print_message(kind, message);
}

void print_notice(const Session& session) {
  const DeviceInfo& device = session.device();
  if (!device.notice.empty() && session.options().numerics == Numerics::kExact)
    print_message("note", text(device.id, " ", device.notice));
}

void print_choice_and_advice(const Session& session, std::set<std::string>* said) {
  for (const std::string& note : {session.choice(), session.advice()}) {
    if (!note.empty() && (!said || said->insert(note).second)) print_message("note", note);
  }
}

ProgressLine::ProgressLine(bool terminal_only)
    : on_terminal_(is_stderr_a_terminal()), terminal_only_(terminal_only) {}

ProgressLine::~ProgressLine() { clear(); }

void ProgressLine::clear() {
  if (on_terminal_ && !stage_.empty()) write_to_stream(stderr, kClearLine);
  stage_.clear();
}

void ProgressLine::show_frames(size_t done, size_t total, double seconds) {
  if (seconds - shown_at_ < (on_terminal_ ? 0.2 : 5)) return;
  shown_at_ = seconds;
  stage_ = text("Frame ", done, total > 0 ? text(" of ", total) : "");
  char rate[32];
  std::snprintf(rate, sizeof rate, "%.1f", static_cast<double>(done) / seconds);
  write_to_stream(stderr, text(on_terminal_ ? kClearLine : "", stage_, ", ", rate, " frames per second",
                               on_terminal_ ? "" : "\n"));
}

void ProgressLine::show(std::string_view stage, size_t done, size_t total) {
  const bool is_new = stage != stage_;
  stage_ = stage;
  if (on_terminal_) {
    write_to_stream(stderr, text(kClearLine, stage_, ": ", done + 1, " of ", total));
  } else if (is_new && !terminal_only_) {
    write_to_stream(stderr, stage_ + "...\n");
  }
}

}  // namespace samebit
