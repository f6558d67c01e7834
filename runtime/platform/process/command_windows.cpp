#include "runtime/platform/process/command.hpp"

#include <atomic>
#include <cerrno>
#include <filesystem>

#include "runtime/platform/made_once.hpp"
#include "runtime/platform/paths.hpp"
#include "runtime/platform/temporaries.hpp"
#include "runtime/platform/win32.hpp"

#include <shellapi.h>  // After windows.h.

namespace samebit {
namespace {

enum class Stop { kNotAwaited, kAwaited, kRequested };
std::atomic<Stop> stop = Stop::kNotAwaited;

/// Windows calls this on a thread of its own.
BOOL WINAPI clean_up_and_end(DWORD event) {
  Stop awaited = Stop::kAwaited;
  if ((event == CTRL_C_EVENT || event == CTRL_BREAK_EVENT) &&
      stop.compare_exchange_strong(awaited, Stop::kRequested))
    return TRUE;
  const SignalsHeld held;  // To the end, so that the command makes no more files.
  std::error_code ignored;
  for (const std::string& path : *temporaries) std::filesystem::remove_all(to_path(path), ignored);
  return TerminateProcess(GetCurrentProcess(), STATUS_CONTROL_C_EXIT);
}

}  // namespace

// Those of `main` are in a code page, which may lack their characters.
std::vector<std::string> arguments_of(int count, char** /*words*/) {
  const std::unique_ptr<wchar_t*[], decltype(&LocalFree)> words(CommandLineToArgvW(GetCommandLineW(), &count),
                                                                LocalFree);
  std::vector<std::string> arguments;
  for (int i = 1; words && i < count; ++i) arguments.push_back(win32::to_utf8(words[i]));
  return arguments;
}

void clean_up_on_signals() {
  temporaries = &made_once([] { return std::set<std::string>(); });
  SetConsoleCtrlHandler(clean_up_and_end, TRUE);
}

StopRequest::StopRequest() { stop = Stop::kAwaited; }
StopRequest::~StopRequest() { stop = Stop::kNotAwaited; }
bool StopRequest::is_made() { return stop == Stop::kRequested; }

// Files are opened as handles, which a missing stream does not have.
void reserve_standard_streams() {}

bool is_stderr_a_terminal() {
  const HANDLE console = GetStdHandle(STD_ERROR_HANDLE);
  DWORD mode = 0;
  return GetConsoleMode(console, &mode) && SetConsoleMode(console, mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
}

// A console gets UTF-16, whatever its code page. A file or a pipe gets the bytes that it would on Linux.
bool write_to_stream(std::FILE* stream, std::string_view utf8) {
  const HANDLE target = GetStdHandle(stream == stderr ? STD_ERROR_HANDLE : STD_OUTPUT_HANDLE);
  bool is_written = true;
  if (DWORD mode = 0; GetConsoleMode(target, &mode)) {
    const std::wstring utf16 = win32::to_utf16(utf8);
    for (DWORD done = 0, count = 0; is_written && done < utf16.size(); done += count)
      is_written = WriteConsoleW(target, &utf16[done], utf16.size() - done, &count, nullptr);
  } else {
    is_written = win32::write_all(target, std::as_bytes(std::span(utf8)));
  }
  if (!is_written) errno = win32::errno_of(GetLastError());
  return is_written;
}

}  // namespace samebit
