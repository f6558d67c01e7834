#include "tools/text/words.hpp"

#include <algorithm>
#include <cmath>
#include <locale>

#include "runtime/base/failure.hpp"
#include "tools/text/table.hpp"

namespace samebit {

std::string lower_case(std::string word) {
  for (char& c : word) c = std::tolower(c, std::locale::classic());
  return word;
}

bool is_letter_or_digit(char c) { return (c & 0x80) != 0 || std::isalnum(c, std::locale::classic()); }

std::vector<std::string> split_list(std::string_view list) {
  std::vector<std::string> parts;
  for (size_t begin = 0; !list.empty() && begin <= list.size();) {
    const size_t end = std::min(list.find(',', begin), list.size());
    std::string& part = parts.emplace_back(list.substr(begin, end - begin));
    part.erase(0, part.find_first_not_of(' '));
    part.erase(part.find_last_not_of(' ') + 1);
    begin = end + 1;
  }
  return parts;
}

double parse_number(std::string_view flag, std::string_view number) {
  const std::optional<double> value = parse_all<double>(number);
  if (!value || !std::isfinite(*value))
    fail(ErrorCode::kInvalidArgument, flag, ": \"", number, "\" is not a number");
  return *value;
}

int choose(std::string_view flag, const std::string& word, const std::vector<std::string>& choices) {
  const auto found = std::find(choices.begin(), choices.end(), word.empty() ? choices[0] : lower_case(word));
  if (found == choices.end())
    fail(ErrorCode::kInvalidArgument, flag, ": \"", word, "\" is none of ", join(choices, ", "));
  return static_cast<int>(found - choices.begin());
}

}  // namespace samebit
