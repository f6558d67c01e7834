#pragma once

#include <optional>
#include <string>
#include <vector>

namespace samebit {

/// A program whose standard input and output are ours. It is told to end by the end of its input.
class ChildProcess {
 public:
  /// Looks for the program on the PATH. One that is not there says nothing. It starts with SIGHUP, SIGINT and
  /// SIGTERM blocked, so that it can clean up however early they come.
  explicit ChildProcess(const std::vector<std::string>& command);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  /// Waits for it to end.
  ~ChildProcess();

  /// Does nothing if it has ended.
  void send(const std::string& message) const;
  /// Nothing once it has ended.
  std::optional<std::string> read_line() const;

 private:
  int process_ = -1;
  int socket_ = -1;
};

/// Makes a temporary folder whose name is `prefix` and a few random letters.
std::string make_unique_folder(const std::string& prefix);

}  // namespace samebit
