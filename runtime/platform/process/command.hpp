#pragma once

#include <cstdio>
#include <string>
#include <string_view>
#include <vector>

/// What the command does to its own process.
namespace samebit {

/// The arguments of `main` after the program's name, in UTF-8.
std::vector<std::string> arguments_of(int count, char** words);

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

/// Whether it is one that takes escape sequences.
bool is_stderr_a_terminal();

/// Writes UTF-8 to a standard stream at once. Returns false if that fails, and then errno says why.
bool write_to_stream(std::FILE* stream, std::string_view utf8);

}  // namespace samebit
