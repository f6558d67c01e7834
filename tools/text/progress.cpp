#include "tools/text/progress.hpp"

#include <cstdio>

#include "runtime/platform/process/command.hpp"

namespace samebit {
namespace {

constexpr const char* kClearLine = "\r\x1B[K";

}  // namespace

ProgressLine::ProgressLine(bool terminal_only)
    : on_terminal_(is_stderr_a_terminal()), terminal_only_(terminal_only) {}

ProgressLine::~ProgressLine() {
  if (on_terminal_ && !stage_.empty()) std::fputs(kClearLine, stderr);
}

void ProgressLine::show(std::string_view stage, size_t done, size_t total) {
  const bool is_new = stage != stage_;
  stage_ = stage;
  if (on_terminal_) {
    std::fprintf(stderr, "%s%s: %zu of %zu", kClearLine, stage_.c_str(), done + 1, total);
  } else if (is_new && !terminal_only_) {
    std::fprintf(stderr, "%s...\n", stage_.c_str());
  }
}

}  // namespace samebit
