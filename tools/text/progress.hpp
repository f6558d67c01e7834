#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>

namespace samebit {

/// Called with what is being done, and how many of about how many steps are over.
using Progress = std::function<void(std::string_view stage, size_t done, size_t total)>;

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

 private:
  bool on_terminal_;
  bool terminal_only_;
  std::string stage_;
};

}  // namespace samebit
