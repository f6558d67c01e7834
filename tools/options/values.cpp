#include "tools/options/values.hpp"

#include "runtime/base/near_name.hpp"
#include "tools/text/table.hpp"
#include "tools/text/words.hpp"

namespace samebit {

Isa parse_isa(const std::string& name) {
  std::vector<std::string> names;
  for (const Isa isa : {Isa::kAuto, Isa::kScalar, Isa::kAvx2, Isa::kAvx512, Isa::kNeon, Isa::kReference}) {
    if (lower_case(name) == name_of(isa)) return isa;
    names.emplace_back(name_of(isa));
  }
  fail(ErrorCode::kInvalidArgument, "\"", name, "\" is not an instruction set (", join(names, ", "), ")");
}

Numerics parse_numerics(const std::string& name) {
  const std::string word = lower_case(name);
  if (word != "exact" && word != "relaxed")
    fail(ErrorCode::kInvalidArgument, "\"", name, "\" is not a kind of numerics (exact, relaxed)");
  return word == "exact" ? Numerics::kExact : Numerics::kRelaxed;
}

std::optional<bool> parse_layout(const std::string& layout) {
  if (layout.empty()) return std::nullopt;
  const std::string name = lower_case(layout);
  if (name != "nchw" && name != "nhwc")
    fail(ErrorCode::kInvalidArgument, "\"", layout, "\" is not a layout (nchw, nhwc)");
  return name == "nhwc";
}

validation::KindOverride parse_kind(const std::string& output, const std::string& value) {
  using validation::Kind;
  const std::string word = value.substr(0, value.find(':'));
  std::vector<std::string> names;
  for (int i = 0; i <= static_cast<int>(Kind::kCoordinates); ++i) {
    if (names.emplace_back(name_of(Kind{i})) != word) continue;
    if (word == value) return {output, Kind{i}};
    return {output, Kind{i}, parse_number("--kind", value.substr(word.size() + 1))};
  }
  fail(ErrorCode::kInvalidArgument, "--kind: \"", word, "\" is not one of ", join(names, ", "));
}

Limit parse_limit_name(const std::string& name) {
  std::vector<std::string> names;
  for (int i = 0; i < kLimitCount; ++i) {
    if (names.emplace_back(name_of(Limit{i})) == name) return Limit{i};
  }
  fail(ErrorCode::kInvalidArgument, "there is no limit \"", name, "\": the limits are ", join(names, ", "),
       did_you_mean(name, names));
}

uint64_t parse_limit_amount(Limit limit, const std::string& amount) {
  std::string digits = lower_case(amount);
  const size_t unit = digits.empty() ? digits.npos : std::string_view("kmgt").find(digits.back());
  const size_t shift = unit == digits.npos ? 0 : 10 * (unit + 1);
  if (shift > 0) digits.pop_back();
  const std::optional<uint64_t> number = parse_all<uint64_t>(digits);
  if (!number || *number > UINT64_MAX >> shift) {
    fail(ErrorCode::kInvalidArgument, "the limit \"", name_of(limit), "=", amount,
         "\" needs a whole number, which may end in K, M, G or T, such as memory_bytes=512M");
  }
  return *number << shift;
}

}  // namespace samebit
