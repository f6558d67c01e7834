#include "tools/io/json_file.hpp"

#include <set>

#include "tools/text/words.hpp"

namespace samebit {
namespace {

/// Windows PowerShell writes UTF-16. JSON's own escapes stand for its units, so they need no decoding.
std::string as_narrow_text(Bytes bytes) {
  const std::string_view start = as_text(bytes).substr(0, 2);
  const bool has_mark = start == "\xFF\xFE" || start == "\xFE\xFF";
  if (!has_mark && (start.size() < 2 || (start[0] == 0) == (start[1] == 0)))
    return std::string(as_text(bytes));
  std::string narrow;
  for (size_t at = has_mark ? 2 : 0; at + 1 < bytes.size(); at += 2) {
    const uint64_t unit = read_unsigned(bytes, at, 2, start[0] == '\xFE' || start[0] == 0);
    char escape[8];
    std::snprintf(escape, sizeof escape, "\\u%04x", static_cast<unsigned>(unit));
    narrow += unit < 0x80 ? std::string(1, static_cast<char>(unit)) : escape;
  }
  return narrow;
}

}  // namespace

nlohmann::json parse_json(Bytes bytes, const char* kind, const char* example) {
  using nlohmann::json;
  // Of two equal keys the parser would keep the last, without a word.
  std::vector<std::set<std::string>> keys;
  const auto check = [&](int depth, json::parse_event_t event, json& parsed) {
    if (depth >= 16) fail(ErrorCode::kInvalidArgument, "it is nested too deeply to be a ", kind);
    if (event == json::parse_event_t::object_start) keys.emplace_back();
    if (event == json::parse_event_t::object_end) keys.pop_back();
    if (event == json::parse_event_t::key &&
        !keys.back().insert(lower_case(parsed.get<std::string>())).second)
      fail(ErrorCode::kInvalidArgument, "the key ", parsed.dump(), " is there twice");
    return true;
  };
  try {
    return json::parse(as_narrow_text(bytes), check, true, true);
  } catch (const json::exception& error) {
    const std::string_view message = error.what();
    fail(ErrorCode::kInvalidArgument, message.substr(message.find("] ") + 2), "\nA ", kind,
         " is JSON, such as ", example);
  }
}

}  // namespace samebit
