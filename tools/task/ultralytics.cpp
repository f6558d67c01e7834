#include "tools/task/ultralytics.hpp"

#include <algorithm>

#include "runtime/task/task.hpp"
#include "tools/text/words.hpp"

namespace samebit::tasks {
namespace {

/// Takes a string in either kind of Python's quotes from the start of `rest`, and returns it in JSON's.
std::string take_quoted(std::string_view& rest) {
  const char quote = rest[0];
  std::string json = "\"";
  size_t at = 1;
  for (; at < rest.size() && rest[at] != quote; ++at) {
    const bool is_escape = rest[at] == '\\' && at + 1 < rest.size();
    const char c = rest[is_escape ? ++at : at];
    json += c == '"'                  ? "\\\""
            : !is_escape || c == '\'' ? std::string(1, c)
            : c == 'x'                ? "\\u00"
                                      : std::string{'\\', c};
  }
  rest.remove_prefix(std::min(at + 1, rest.size()));
  return json + '"';
}

/// The values are written as Python prints them, such as {0: 'person'}.
Description from_python(std::string_view rest) {
  std::string json;
  while (!rest.empty()) {
    if (rest[0] == '\'' || rest[0] == '"') {
      json += take_quoted(rest);
      continue;
    }
    const size_t length = std::max<size_t>(std::min(rest.find_first_of("'\"{}[](),: "), rest.size()), 1);
    const std::string word = lower_case(std::string(rest.substr(0, length)));
    rest.remove_prefix(length);
    const bool is_key = rest.starts_with(':') && word != " ";
    json += is_key           ? '"' + word + '"'
            : word == "none" ? "null"
            : word == "("    ? "["
            : word == ")"    ? "]"
                             : word;
  }
  return Description::parse(json, [](int depth, auto, auto&) { return depth < 8; });
}

/// From a list, or from a dictionary by number.
std::vector<std::string> names_in(const Description& names) {
  std::vector<std::string> list;
  for (size_t i = 0; i < names.size(); ++i)
    list.push_back(names.is_array() ? names.at(i) : names.at(text(i)));
  return list;
}

}  // namespace

std::optional<UltralyticsMetadata> read_ultralytics_metadata(const onnx::Model& model) {
  const std::map<std::string, std::string>& entries = model.metadata;
  if (!entries.contains("task") || !entries.contains("names") || !entries.contains("imgsz"))
    return std::nullopt;
  std::string key;
  const auto value_of = [&](const char* name) {
    key = name;
    return entries.contains(key) ? from_python(entries.at(key)) : Description();
  };
  try {
    UltralyticsMetadata found{entries.at("task"), names_in(value_of("names"))};
    const Description size = value_of("imgsz");
    found.height = size.is_array() ? size.at(0) : size;
    found.width = size.is_array() ? size.at(1) : size;
    if (const Description stride = value_of("stride"); !stride.is_null()) found.stride = stride;
    if (const Description shape = value_of("kpt_shape"); !shape.is_null()) {
      found.keypoints = std::clamp<int>(shape.at(0), 0, kMostKeypoints);
      found.point_size = std::clamp<int>(shape.at(1), 0, kMostKeypoints);
    }
    if (const Description names = value_of("kpt_names"); !names.empty())
      found.keypoint_names = names_in(names.front());
    const Description arguments = value_of("args");
    found.is_end_to_end =
        value_of("end2end") == true || (arguments.contains("nms") && arguments["nms"] == true);
    return found;
  } catch (const Description::exception&) {
    fail(ErrorCode::kInvalidModel, "the model's Ultralytics metadata is damaged: \"", key,
         "\" cannot be read; export the model again");
  }
}

}  // namespace samebit::tasks
