#include "runtime/platform/process/command.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <string_view>

#include "runtime/platform/made_once.hpp"
#include "runtime/platform/temporaries.hpp"

namespace samebit {
namespace {

pthread_t command_thread;
enum class Stop { kNotAwaited, kAwaited, kRequested };
std::atomic<Stop> stop = Stop::kNotAwaited;

/// Like `rm -r`, with only the calls that a handler may make.
void remove_tree(int parent, const char* name) {
  if (unlinkat(parent, name, 0) == 0) return;
  const int folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
  if (folder < 0) return;
  alignas(dirent64) char listing[1024];
  for (ssize_t bytes = 0; (bytes = syscall(SYS_getdents64, folder, listing, sizeof listing)) > 0;) {
    for (const char* at = listing; at < listing + bytes;) {
      const auto* entry = reinterpret_cast<const dirent64*>(at);
      const std::string_view inner = entry->d_name;
      if (inner != "." && inner != "..") remove_tree(folder, entry->d_name);
      at += entry->d_reclen;
    }
  }
  close(folder);
  unlinkat(parent, name, AT_REMOVEDIR);
}

void clean_up_and_end(int number) {
  // The command's thread holds its signals while it changes the list.
  if (pthread_equal(pthread_self(), command_thread) == 0) {
    pthread_kill(command_thread, number);
    return;
  }
  if ((number == SIGINT || number == SIGTERM) && stop == Stop::kAwaited) {
    stop = Stop::kRequested;
    return;
  }
  for (const std::string& path : *temporaries) remove_tree(AT_FDCWD, path.c_str());
  std::signal(number, SIG_DFL);
  std::raise(number);
}

}  // namespace

std::vector<std::string> arguments_of(int count, char** words) { return {words + 1, words + count}; }

void clean_up_on_signals() {
  // A write beyond the file size limit must fail rather than kill, so that the cause is named.
  std::signal(SIGXFSZ, SIG_IGN);
  command_thread = pthread_self();
  temporaries = &made_once([] { return std::set<std::string>(); });
  struct sigaction action {};
  action.sa_handler = clean_up_and_end;
  action.sa_flags = SA_RESTART;
  sigfillset(&action.sa_mask);
  for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTERM}) {
    struct sigaction inherited {};
    sigaction(number, nullptr, &inherited);
    // One that is ignored stays so, as under nohup.
    if (inherited.sa_handler == SIG_DFL) sigaction(number, &action, nullptr);
  }
}

StopRequest::StopRequest() { stop = Stop::kAwaited; }
StopRequest::~StopRequest() { stop = Stop::kNotAwaited; }
bool StopRequest::is_made() { return stop == Stop::kRequested; }

void reserve_standard_streams() {
  for (int stream = 0; stream <= STDERR_FILENO; ++stream) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDONLY);
  }
}

bool is_stderr_a_terminal() { return isatty(STDERR_FILENO) == 1; }

bool write_to_stream(std::FILE* stream, std::string_view utf8) {
  return std::fwrite(utf8.data(), 1, utf8.size(), stream) == utf8.size() && std::fflush(stream) == 0;
}

}  // namespace samebit
