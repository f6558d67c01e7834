#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

/// Numbers and tables, for people to read.
namespace samebit {

using Row = std::vector<std::string>;

/// Lines up the cells of `rows`, indented by two. `alignment` has '<' or '>' for each column.
std::string format_table(std::string_view alignment, const std::vector<Row>& rows);

std::string format_fixed(double value, int decimals);
/// Three digits and a decimal prefix, such as "1.25 MB" for the unit "B". kDynamic gives "?".
std::string format_amount(int64_t amount, std::string_view unit);

std::string join(const std::vector<std::string>& parts, std::string_view separator);

}  // namespace samebit
