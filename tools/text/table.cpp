#include "tools/text/table.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include "runtime/base/failure.hpp"

namespace samebit {
namespace {

size_t count_characters(const std::string& utf8) {
  return std::count_if(utf8.begin(), utf8.end(), [](unsigned char byte) { return (byte & 0xC0) != 0x80; });
}

}  // namespace

std::string format_table(std::string_view alignment, const std::vector<Row>& rows) {
  std::vector<size_t> widths(alignment.size());
  for (const Row& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths.at(i) = std::max(widths.at(i), count_characters(row[i]));
  }
  std::string table;
  for (const Row& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - count_characters(row[i]), ' ');
      line += alignment[i] == '<' ? text("  ", row[i], padding) : text("  ", padding, row[i]);
    }
    table += line.erase(line.find_last_not_of(' ') + 1) + '\n';
  }
  return table;
}

std::string format_fixed(double value, int decimals) {
  std::array<char, 400> digits{};  // The largest double has 309.
  const auto end =
      std::to_chars(digits.data(), digits.data() + digits.size(), value, std::chars_format::fixed, decimals);
  return {digits.data(), end.ptr};
}

std::string format_amount(int64_t amount, std::string_view unit) {
  if (amount == kDynamic) return "?";
  if (amount < 1000) return text(amount, " ", unit);
  std::string_view prefixes = "kMGTPE";
  double value = static_cast<double>(amount) / 1000;
  for (; value >= 999.5; prefixes.remove_prefix(1)) value /= 1000;
  const int decimals = value < 9.995 ? 2 : value < 99.95 ? 1 : 0;
  return text(format_fixed(value, decimals), " ", prefixes.substr(0, 1), unit);
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string joined;
  for (size_t i = 0; i < parts.size(); ++i) joined += text(i > 0 ? separator : "", parts[i]);
  return joined;
}

}  // namespace samebit
