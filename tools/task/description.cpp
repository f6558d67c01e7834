#include "tools/task/description.hpp"

#include <filesystem>

#include "runtime/base/near_name.hpp"
#include "runtime/platform/made_once.hpp"
#include "runtime/platform/paths.hpp"
#include "tools/io/json_file.hpp"
#include "tools/text/table.hpp"
#include "tools/text/words.hpp"

namespace samebit::tasks {
namespace {

constexpr const char* kPresets =
#include "embedded/presets.json.inc"
    ;

constexpr const char* kExample = R"({"extends": "yolo-pose", "min_score": 0.5})";

/// But for those that are the names of a model's tensors.
Description with_lower_case_keys(const Description& value) {
  if (!value.is_structured()) return value;
  Description result(value.type());
  for (const auto& member : value.items()) {
    const std::string key = lower_case(member.key());
    const bool has_names = key == "state" || key == "inputs" || key == "quantization";
    const Description inner = has_names ? member.value() : with_lower_case_keys(member.value());
    value.is_array() ? result.push_back(inner) : void(result[key] = inner);
  }
  return result;
}

[[noreturn]] void fail_on_name(const std::string& name) {
  std::vector<std::string> names = preset_names("tasks");
  names.insert(names.begin(), "auto");
  fail(ErrorCode::kInvalidArgument, "there is no task \"", name, "\"", did_you_mean(name, names),
       "\nA task is a JSON file, or one of ", join(names, ", "), ".");
}

}  // namespace

const Description& presets(const char* kind) {
  const Description& all = made_once([] { return Description::parse(kPresets); });
  return all[kind];
}

std::vector<std::string> preset_names(const char* kind) {
  std::vector<std::string> names;
  for (const auto& member : presets(kind).items()) names.push_back(member.key());
  return names;
}

Description preset_task(const std::string& name) {
  if (!presets("tasks").contains(name)) fail_on_name(name);
  const Description& own = presets("tasks")[name];
  Description whole = own.contains("extends") ? preset_task(own["extends"]) : Description::object();
  whole.merge_patch(own);
  whole.erase("extends");
  whole["name"] = name;
  return whole;
}

Description read_description(const DataFile& source) {
  const std::string name = lower_case(source.path);
  if (source.contents.empty() && (name == "auto" || presets("tasks").contains(name)))
    return {{"extends", name}};
  std::error_code ignored;
  const bool is_word = name.find_first_of("./") == std::string::npos;
  if (source.contents.empty() && is_word && !std::filesystem::exists(to_path(source.path), ignored))
    fail_on_name(source.path);
  return read_data_file(source, [](const MappedFile& file) {
    const Description description = parse_json(file.bytes, "task", kExample);
    if (!description.is_object())
      fail(ErrorCode::kInvalidArgument, "a task is a JSON object, such as ", kExample);
    return with_lower_case_keys(description);
  });
}

}  // namespace samebit::tasks
