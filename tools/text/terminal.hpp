#pragma once

#include <span>
#include <string>
#include <string_view>

/// All that the command prints goes through here. Control characters, which names in a model may hold,
/// are shown as "?" so that they cannot drive the terminal.
namespace samebit {

/// To standard output. Fails if it cannot be written.
void print_result(std::string_view result);

/// To standard error, as a line "KIND: MESSAGE".
void print_message(std::string_view kind, std::string_view message);
void print_messages(std::string_view kind, std::span<const std::string> messages);

}  // namespace samebit
