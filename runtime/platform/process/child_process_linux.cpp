#include "runtime/platform/process/child_process.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <system_error>
#include <utility>

#include "runtime/base/failure.hpp"

namespace samebit {

ChildProcess::ChildProcess(const std::vector<std::string>& command, const std::string& log) {
  // A socket, since writing to a pipe whose reader has ended would raise a signal.
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
    fail(ErrorCode::kIo, command[0], " cannot be started: ", std::generic_category().message(errno));
  }
  std::vector<char*> words;
  words.reserve(command.size() + 1);
  for (const std::string& word : command) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  if (!log.empty())
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log.c_str(), O_WRONLY | O_CREAT | O_TRUNC,
                                     0600);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t held;
  sigemptyset(&held);
  for (const int number : {SIGHUP, SIGINT, SIGTERM}) sigaddset(&held, number);
  posix_spawnattr_setsigmask(&attributes, &held);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  pid_t process = 0;
  const int cause = posix_spawnp(&process, words[0], &actions, &attributes, words.data(), environ);
  if (cause == 0) process_ = process;
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  socket_ = ends[0];
  if (cause != EAGAIN && cause != ENOMEM) return;
  close(socket_);
  fail(ErrorCode::kIo, command[0], " cannot be started: there is no room for another process");
}

ChildProcess::~ChildProcess() { finish(); }

bool ChildProcess::finish() {
  if (socket_ >= 0) {
    shutdown(socket_, SHUT_RDWR);
    close(std::exchange(socket_, -1));
  }
  int status = -1;
  while (process_ > 0 && waitpid(process_, &status, 0) < 0 && errno == EINTR) {
  }
  process_ = -1;
  return status == 0;
}

bool ChildProcess::send(std::string_view message) const {
  while (!message.empty()) {
    const ssize_t count = ::send(socket_, message.data(), message.size(), MSG_NOSIGNAL);
    if (count < 0 && errno != EINTR) return false;
    message.remove_prefix(count < 0 ? 0 : count);
  }
  return true;
}

bool ChildProcess::read(std::span<uint8_t> bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = ::read(socket_, bytes.data(), bytes.size());
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return false;
    bytes = bytes.subspan(count);
  }
  return true;
}

}  // namespace samebit
