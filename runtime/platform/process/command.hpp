#pragma once

/// What the command does to its own process.
namespace samebit {

/// Makes the signals that end the process remove its temporary files first. Only the command may call this,
/// since a library's signals are its host's; and only on the thread that will make the files.
void clean_up_on_signals();

/// While one lives, the first SIGINT or SIGTERM only asks the command to stop, so that it can keep what it
/// has.
class StopRequest {
 public:
  StopRequest();
  ~StopRequest();
  StopRequest(const StopRequest&) = delete;
  StopRequest& operator=(const StopRequest&) = delete;

  static bool is_made();
};

/// Keeps a closed standard stream from giving its number to a file, which would then get what is printed.
void reserve_standard_streams();

bool is_stderr_a_terminal();

}  // namespace samebit
