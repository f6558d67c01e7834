#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

/// Reads the words and numbers that users type. `flag` begins the message of a failure.
namespace samebit {

std::string lower_case(std::string word);

/// In any locale. Every byte of a UTF-8 character beyond ASCII counts as a letter.
bool is_letter_or_digit(char c);

/// At commas, without the spaces around each part. Empty text has no parts.
std::vector<std::string> split_list(std::string_view list);

/// A finite number.
double parse_number(std::string_view flag, std::string_view number);

/// Nothing unless all of the text is one number.
template <class Number>
std::optional<Number> parse_all(std::string_view digits) {
  Number number{};
  const char* end = digits.data() + digits.size();
  const std::from_chars_result result = std::from_chars(digits.data(), end, number);
  return result.ec == std::errc() && result.ptr == end ? std::optional(number) : std::nullopt;
}

/// The position of a word among its choices, in any letter case. Empty text is the first.
int choose(std::string_view flag, const std::string& word, const std::vector<std::string>& choices);

}  // namespace samebit
