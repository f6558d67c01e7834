#include "tools/text/terminal.hpp"

#include <cerrno>
#include <cstdio>
#include <system_error>

#include "runtime/base/failure.hpp"

namespace samebit {
namespace {

bool print(std::string output, std::FILE* stream) {
  for (char& c : output) {
    if (static_cast<unsigned char>(c) < ' ' && c != '\n') c = '?';
  }
  return std::fwrite(output.data(), 1, output.size(), stream) == output.size() && std::fflush(stream) == 0;
}

}  // namespace

void print_result(std::string_view result) {
  if (!print(std::string(result), stdout)) {
    fail(ErrorCode::kIo, "standard output cannot be written: ", std::generic_category().message(errno));
  }
}

void print_message(std::string_view kind, std::string_view message) {
  print(text(kind, ": ", message, "\n"), stderr);
}

void print_messages(std::string_view kind, std::span<const std::string> messages) {
  for (const std::string& message : messages) print_message(kind, message);
}

}  // namespace samebit
