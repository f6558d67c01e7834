#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace samebit {

/// A program whose standard input and output are ours. It is told to end by the end of its input.
class ChildProcess {
 public:
  /// Looks for the program on the PATH. One that is not there says nothing. It starts with SIGHUP, SIGINT and
  /// SIGTERM blocked, so that it can clean up however early they come, and on Windows deaf to Ctrl-C. Its
  /// standard error is ours, or else the file `log`.
  explicit ChildProcess(const std::vector<std::string>& command, const std::string& log = "");
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  /// Waits for it to end.
  ~ChildProcess();

  bool has_started() const { return process_ > 0; }
  /// Returns false if it has ended.
  bool send(std::string_view message) const;
  /// Returns false if it ends before the bytes are filled.
  bool read(std::span<uint8_t> bytes) const;
  /// Nothing once it has ended.
  std::optional<std::string> read_line() const;
  /// Ends its input and output, and waits for it. Returns whether it succeeded.
  bool finish();

 private:
  int process_ = -1;
#if defined(_WIN32)
  int input_ = -1;  ///< Handles, like the process. Only 32 of their bits count.
  int output_ = -1;
#else
  int socket_ = -1;
#endif
};

/// Makes a temporary folder whose name is `prefix` and a few random letters.
std::string make_unique_folder(const std::string& prefix);

}  // namespace samebit
