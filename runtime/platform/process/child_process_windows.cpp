#include "runtime/platform/process/child_process.hpp"

#include <utility>

#include "runtime/base/failure.hpp"
#include "runtime/platform/process/environment.hpp"
#include "runtime/platform/win32.hpp"

namespace samebit {
namespace {

/// One string, which the child's C library splits into these words again.
std::wstring command_line_of(const std::vector<std::string>& words) {
  std::string line;
  for (const std::string& word : words) {
    line += line.empty() ? "\"" : " \"";
    size_t backslashes = 0;  // They are special only before a quote.
    for (const char c : word) {
      if (c == '"') line.append(backslashes + 1, '\\');
      backslashes = c == '\\' ? backslashes + 1 : 0;
      line += c;
    }
    line.append(backslashes, '\\') += '"';
  }
  return win32::to_utf16(line);
}

/// Only on the PATH: CreateProcess would look in the working folder first. Empty if it is not there.
std::wstring find_program(const std::string& name) {
  const std::wstring file = win32::to_utf16(name), folders = win32::to_utf16(from_environment("PATH", ";"));
  const bool is_bare = name.find_first_of("/\\:") == name.npos;
  return win32::filled_by([&](wchar_t* buffer, DWORD size) {
    return SearchPathW(is_bare ? folders.c_str() : L".", file.c_str(), L".exe", size, buffer, nullptr);
  });
}

/// A copy that a child can inherit, or null.
win32::Handle for_child(HANDLE own) {
  HANDLE copy = nullptr;
  DuplicateHandle(GetCurrentProcess(), own, GetCurrentProcess(), &copy, 0, TRUE, DUPLICATE_SAME_ACCESS);
  return win32::Handle(copy);
}

struct Pipe {
  win32::Handle reader, writer;

  explicit Pipe(const std::string& program) {
    constexpr DWORD kBufferBytes = 1 << 20;  // The default of a page would cut each frame into hundreds.
    HANDLE ends[2];
    if (!CreatePipe(&ends[0], &ends[1], nullptr, kBufferBytes))
      fail(ErrorCode::kIo, program, " cannot be started: there is no room for a pipe");
    reader.reset(ends[0]);
    writer.reset(ends[1]);
  }
};

}  // namespace

ChildProcess::ChildProcess(const std::vector<std::string>& command, const std::string& log) {
  const std::wstring program = find_program(command[0]);
  if (program.empty()) return;
  Pipe input(command[0]), output(command[0]);
  const win32::Handle log_file = log.empty() ? nullptr : win32::open(log, GENERIC_WRITE, CREATE_ALWAYS);
  const win32::Handle streams[] = {for_child(input.reader.get()), for_child(output.writer.get()),
                                   for_child(log.empty() ? GetStdHandle(STD_ERROR_HANDLE) : log_file.get())};
  STARTUPINFOW start{.cb = sizeof start,
                     .dwFlags = STARTF_USESTDHANDLES,
                     .hStdInput = streams[0].get(),
                     .hStdOutput = streams[1].get(),
                     .hStdError = streams[2].get()};
  PROCESS_INFORMATION child{};
  if (!CreateProcessW(program.c_str(), command_line_of(command).data(), nullptr, nullptr, TRUE,
                      CREATE_NEW_PROCESS_GROUP, nullptr, nullptr, &start, &child)) {
    const DWORD cause = GetLastError();
    fail(ErrorCode::kIo, win32::to_utf8(program), " cannot be started: Windows gives error ", cause);
  }
  CloseHandle(child.hThread);
  process_ = HandleToLong(child.hProcess);
  input_ = HandleToLong(input.writer.release());
  output_ = HandleToLong(output.reader.release());
}

ChildProcess::~ChildProcess() { finish(); }

bool ChildProcess::finish() {
  if (!has_started()) return false;
  CloseHandle(LongToHandle(std::exchange(input_, -1)));
  CloseHandle(LongToHandle(std::exchange(output_, -1)));
  const win32::Handle process(LongToHandle(std::exchange(process_, -1)));
  WaitForSingleObject(process.get(), INFINITE);
  DWORD status = 1;
  return GetExitCodeProcess(process.get(), &status) && status == 0;
}

bool ChildProcess::send(std::string_view message) const {
  return has_started() && win32::write_all(LongToHandle(input_), std::as_bytes(std::span(message)));
}

bool ChildProcess::read(std::span<uint8_t> bytes) const {
  return has_started() && win32::read_all(LongToHandle(output_), std::as_writable_bytes(bytes));
}

}  // namespace samebit
