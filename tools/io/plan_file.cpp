#include "tools/io/plan_file.hpp"

#include "runtime/base/near_name.hpp"
#include "runtime/primitives/precision.hpp"
#include "tools/io/data_file.hpp"
#include "tools/io/json_file.hpp"
#include "tools/text/json.hpp"
#include "tools/text/table.hpp"
#include "tools/text/words.hpp"

namespace samebit {
namespace {

using nlohmann::json;

constexpr const char* kExample =
    R"({"default": "fp16", "layers": [{"match": "head/*", "precision": "fp32"}]})";

template <class... Parts>
void expect(bool condition, const Parts&... parts) {
  if (!condition) fail(ErrorCode::kInvalidArgument, parts...);
}

/// The members, under keys in lower case.
std::map<std::string, json> members_of(const json& object, const std::string& where,
                                       const std::vector<std::string>& known) {
  expect(object.is_object(), where, " is not an object. A plan looks like ", kExample);
  std::map<std::string, json> members;
  for (auto member = object.begin(); member != object.end(); ++member) {
    const std::string key = lower_case(member.key());
    expect(std::count(known.begin(), known.end(), key) == 1, where, " has the key \"", member.key(),
           "\", which is none of ", join(known, ", "), did_you_mean(key, known));
    members[key] = member.value();
  }
  return members;
}

/// A string's own text, or else the value as it is written, for the message that refuses it.
std::string word_in(const json& value) { return value.is_string() ? value.get<std::string>() : value.dump(); }

ConverterVersion converter_in(const json& value) {
  constexpr auto kNewest = static_cast<int>(ConverterVersion::kNewest);
  expect(!value.is_number_integer() || value <= kNewest, "the plan is for converter ", value.dump(),
         ", and the newest that this release has is ", kNewest, "; upgrade samebit");
  expect(value.is_number() && value >= 1 && value <= kNewest && value == value.get<int>(),
         "\"converter\" is ", value.dump(), ", but is a whole number from 1 to ", kNewest);
  return static_cast<ConverterVersion>(value.get<int>());
}

void read_entry(const json& entry, const std::string& where, ConversionPlan& plan) {
  auto members = members_of(entry, where, {"match", "precision", "convolution", "why"});
  expect(members.contains("match"), where, " lacks \"match\"");
  expect(members.contains("precision") || members.contains("convolution"), where,
         " lacks \"precision\" or \"convolution\"");
  const json patterns = members["match"].is_array() ? members["match"] : json::array({members["match"]});
  expect(!patterns.empty(), where, " matches nothing: its \"match\" is empty");
  for (const json& pattern : patterns) {
    expect(pattern.is_string(), where, " matches ", pattern.dump(), ", but a pattern goes in quotes");
    const auto glob = pattern.get<std::string>();
    if (members.contains("precision"))
      plan.rules.push_back({glob, parse_precision(where, word_in(members["precision"]))});
    if (members.contains("convolution"))
      plan.convolutions.push_back({glob, parse_is_direct(where, word_in(members["convolution"]))});
  }
}

/// A calibration's lists are the hexadecimal digits of their bytes, so that each takes one line.
template <class T>
std::string digits_of(std::span<const T> list) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string digits;
  for (const std::byte byte : std::as_bytes(list))
    digits += {kDigits[std::to_integer<int>(byte) >> 4], kDigits[std::to_integer<int>(byte) & 15]};
  return digits;
}

template <class T>
std::vector<T> list_in(const json& value, const std::string& where) {
  const std::string digits = word_in(value);
  std::vector<T> list(digits.size() / (2 * sizeof(T)));
  bool is_sound = value.is_string() && !list.empty() && digits.size() % (2 * sizeof(T)) == 0;
  for (size_t i = 0; is_sound && i < digits.size(); i += 2) {
    const char* pair = digits.data() + i;
    is_sound =
        std::from_chars(pair, pair + 2, reinterpret_cast<uint8_t*>(list.data())[i / 2], 16).ptr == pair + 2;
  }
  expect(is_sound, where, " is missing or damaged. Tune again, or give --calibrate FILE...");
  return list;
}

Calibration calibration_in(const json& layers) {
  expect(layers.is_array(), "\"calibration\" is not a list. Only `samebit tune` writes one");
  Calibration calibration;
  for (const json& entry : layers) {
    const std::string where = text("entry ", calibration.size() + 1, " of \"calibration\"");
    auto members =
        members_of(entry, where, {"layer", "source", "input_factor", "input_zero", "scale", "weights"});
    const auto list = [&]<class T>(const char* key, T) {
      return list_in<T>(members[key], text("\"", key, "\" in ", where));
    };
    expect(members["layer"].is_string(), where, " lacks the name of its \"layer\"");
    const LayerCalibration layer{list("source", uint64_t{})[0], list("input_factor", float{}),
                                 list("input_zero", int8_t{}), list("scale", float{}),
                                 list("weights", int8_t{})};
    expect(calibration.emplace(word_in(members["layer"]), layer).second, "the layer ",
           members["layer"].dump(), " is calibrated twice");
  }
  return calibration;
}

Json calibration_json(const Calibration& calibration) {
  Json layers = Json::array();
  for (const auto& [name, layer] : calibration) {
    layers.push_back(Json::object({{"layer", name},
                                   {"source", digits_of<uint64_t>({&layer.source, 1})},
                                   {"input_factor", digits_of<float>(layer.input_factor)},
                                   {"input_zero", digits_of<int8_t>(layer.input_zero)},
                                   {"scale", digits_of<float>(layer.scale)},
                                   {"weights", digits_of<int8_t>(layer.weights)}}));
  }
  return layers;
}

ConversionPlan plan_of(const json& root) {
  // The version comes first, since a newer plan may have keys that are not known here.
  ConversionPlan plan{.converter = ConverterVersion::k1};
  for (auto member = root.begin(); root.is_object() && member != root.end(); ++member) {
    if (lower_case(member.key()) == "converter") plan.converter = converter_in(member.value());
  }
  auto members = members_of(root, "the plan",
                            {"converter", "default", "convolution", "layers", "block", "calibration", "why"});
  if (members.contains("convolution"))
    plan.convolutions.push_back(
        {.direct = parse_is_direct("\"convolution\"", word_in(members["convolution"]))});
  if (members.contains("default"))
    plan.set_fallback(parse_precision("\"default\"", word_in(members["default"])));
  if (members.contains("calibration")) plan.calibration = calibration_in(members["calibration"]);
  if (members.contains("block")) {
    const json& block = members["block"];
    expect(block.is_number() && block >= 1 && block <= UINT16_MAX && block == block.get<uint16_t>(),
           "\"block\" is ", block.dump(), ", but is a whole number from 1 to ", UINT16_MAX);
    plan.block = block.get<uint16_t>();
  }
  const json entries = members.contains("layers") ? members["layers"] : json::array();
  expect(entries.is_array(), "\"layers\" is not a list. A plan looks like ", kExample);
  for (size_t i = 0; i < entries.size(); ++i)
    read_entry(entries[i], text("entry ", i + 1, " of \"layers\""), plan);
  // That `tune` wrote these two keys and no others, and a reason in each entry.
  const auto is_tuned = [](const json& entry) {
    return entry.contains("why") && !entry.contains("convolution");
  };
  plan.is_first_tuning = root.size() == 2 && root.contains("default") && root.contains("layers") &&
                         std::all_of(entries.begin(), entries.end(), is_tuned);
  return plan;
}

}  // namespace

Precision parse_precision(std::string_view where, const std::string& name) {
  const std::vector<std::string> words = split_list(lower_case(name));
  std::string word = words.size() == 1 ? words[0] : "";
  std::replace(word.begin(), word.end(), '_', '-');
  if (const std::optional<Precision> precision = precision_named(word)) return *precision;
  fail(ErrorCode::kInvalidArgument, where, ": \"", name,
       "\" is not a precision (fp32, fp16, fp16-math, int8)");
}

bool parse_is_direct(std::string_view where, const std::string& word) {
  if (word.empty()) fail(ErrorCode::kInvalidArgument, where, ": write direct or auto");
  return choose(where, word, {"auto", "direct"}) == 1;
}

ConversionPlan read_plan(const std::string& path) {
  return read_data_file(
      {path}, [](const MappedFile& file) { return plan_of(parse_json(file.bytes, "plan", kExample)); });
}

std::string plan_text(Precision fallback, const std::vector<PlanEntry>& entries,
                      const std::vector<ConvolutionRule>& convolutions, const Calibration& calibration) {
  Json layers = Json::array();
  for (const ConvolutionRule& rule : convolutions) {
    layers.push_back(
        Json::object({{"match", rule.pattern}, {"convolution", rule.direct ? "direct" : "auto"}}));
  }
  for (const PlanEntry& entry : entries) {
    layers.push_back(
        Json::object({{"match", entry.patterns.size() == 1 ? Json(entry.patterns[0]) : Json(entry.patterns)},
                      {"precision", name_of(entry.precision)},
                      {"why", entry.why}}));
  }
  Json plan = Json::object({{"converter", static_cast<int>(ConverterVersion::kNewest)},
                            {"default", name_of(fallback)},
                            {"layers", layers}});
  if (!calibration.empty()) plan.set("calibration", calibration_json(calibration));
  return plan.dump();
}

}  // namespace samebit
