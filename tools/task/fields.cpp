#include "tools/task/fields.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/base/near_name.hpp"
#include "tools/text/table.hpp"
#include "tools/text/words.hpp"

namespace samebit::tasks {

Fields::Fields(Description object, std::string where) : object_(std::move(object)), where_(std::move(where)) {
  if (!object_.is_object()) fail(ErrorCode::kInvalidArgument, "\"", where_, "\" is not an object, in braces");
}

const Description* Fields::find(const std::string& key) {
  if (std::ranges::count(asked_, key) == 0) asked_.push_back(key);
  const auto found = object_.find(key);
  return found == object_.end() || found->is_null() ? nullptr : &*found;
}

std::optional<Fields> Fields::object(const std::string& key) {
  const Description* value = find(key);
  return value ? std::optional(Fields(*value, key)) : std::nullopt;
}

double Fields::number(const std::string& key, double otherwise, double least, double most) {
  const Description* value = find(key);
  if (!value) return otherwise;
  expect(value->is_number() && *value >= least && *value <= most, key, "is ", value->dump(),
         ", but is a number from ", least, " to ", most);
  return value->get<double>();
}

int Fields::whole(const std::string& key, int otherwise, int least, int most) {
  const Description* value = find(key);
  if (!value) return otherwise;
  expect(value->is_number() && *value >= least && *value <= most && *value == value->get<int>(), key, "is ",
         value->dump(), ", but is a whole number from ", least,
         most == INT32_MAX ? " on" : text(" to ", most));
  return value->get<int>();
}

bool Fields::flag(const std::string& key, bool otherwise) {
  const Description* value = find(key);
  expect(!value || value->is_boolean(), key, "is true or false, without quotes");
  return value ? value->get<bool>() : otherwise;
}

std::string Fields::word(const std::string& key) {
  const Description* value = find(key);
  expect(!value || value->is_string(), key, "is a word in quotes");
  return value ? value->get<std::string>() : "";
}

std::optional<uint8_t> Fields::choice(const std::string& key, const std::vector<std::string>& choices) {
  if (!find(key)) return std::nullopt;
  const auto found = std::ranges::find(choices, lower_case(word(key)));
  expect(found != choices.end(), key, "is \"", word(key), "\", which is none of ", join(choices, ", "));
  return found - choices.begin();
}

std::vector<float> Fields::numbers(const std::string& key) {
  const Description* value = find(key);
  if (!value) return {};
  const Description list = value->is_array() ? *value : Description::array({*value});
  const auto is_float = [](const Description& item) {
    return item.is_number() && std::isfinite(item.get<float>());
  };
  expect(!list.empty() && std::ranges::all_of(list, is_float), key, "is a number, or a list of numbers");
  return list.get<std::vector<float>>();
}

std::vector<std::string> Fields::words(const std::string& key) {
  const Description* value = find(key);
  if (!value) return {};
  expect(value->is_array() && std::ranges::all_of(*value, &Description::is_string), key,
         "is a list of names in quotes");
  const std::vector<std::string> names = *value;
  expect(std::ranges::none_of(names,
                              [](const std::string& name) { return name.find('\n') != std::string::npos; }),
         key, "has a name with a line break");
  return names;
}

void Fields::finish() const {
  for (const auto& member : object_.items()) {
    expect(member.value().is_null() || std::ranges::count(asked_, member.key()) > 0, member.key(),
           "has no meaning here, where the keys are ", join(asked_, ", "),
           did_you_mean(member.key(), asked_));
  }
}

}  // namespace samebit::tasks
