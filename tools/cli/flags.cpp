#include "tools/cli/flags.hpp"

#include <algorithm>
#include <cctype>

#include "runtime/base/failure.hpp"
#include "runtime/base/near_name.hpp"
#include "tools/io/load.hpp"
#include "tools/io/plan_file.hpp"
#include "tools/text/table.hpp"

namespace samebit {
namespace {

std::vector<float> parse_channels(std::string_view flag, const std::string& list) {
  std::vector<float> values;
  for (const std::string& part : split_list(list))
    values.push_back(static_cast<float>(parse_number(flag, part)));
  return values;
}

}  // namespace

std::pair<std::string, Shape> parse_input_shape(const std::string& argument) {
  const size_t split = argument.rfind('=');
  const bool is_named = split != argument.npos;
  Shape shape;
  for (const std::string& part : split_list(argument.substr(is_named ? split + 1 : 0))) {
    const auto is_letter = [](unsigned char c) { return std::isalpha(c) != 0 || c == '_'; };
    const bool is_dynamic =
        part == "?" || part == "-1" || (!part.empty() && std::all_of(part.begin(), part.end(), is_letter));
    const int64_t extent = parse_all<int64_t>(part).value_or(0);
    if (!is_dynamic && extent <= 0) {
      fail(ErrorCode::kInvalidArgument, "--input-shape ", argument, ": \"", part,
           "\" is not an extent; write NAME=1,3,224,224, with ? for an extent that stays dynamic");
    }
    shape.push_back(is_dynamic ? kDynamic : extent);
  }
  return {is_named ? argument.substr(0, split) : "", shape};
}

std::vector<std::optional<Shape>> apply_input_shapes(std::span<const TensorInfo> inputs,
                                                     const std::vector<std::string>& arguments) {
  std::vector<std::optional<Shape>> shapes;
  for (const TensorInfo& input : inputs) {
    shapes.push_back(input.shape ? std::optional(Shape(*input.shape)) : std::nullopt);
  }
  for (const std::string& argument : arguments) {
    const auto [name, shape] = parse_input_shape(argument);
    const size_t position = find_input(inputs, name);
    const TensorInfo& input = inputs[position];
    if (!fits(shape, input)) {
      fail(ErrorCode::kInvalidArgument, "--input-shape gives ", shape, ", but input \"", input.name, "\" is ",
           *input.shape, "; only `samebit convert --input-shape` can change a fixed extent");
    }
    shapes[position] = shape;
  }
  return shapes;
}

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

std::vector<ConvolutionRule> parse_convolutions(const std::vector<std::string>& arguments) {
  std::vector<ConvolutionRule> rules;
  for (const std::string& argument : arguments) {
    const size_t split = argument.rfind('=');
    const bool has_pattern = split != argument.npos;
    rules.push_back(
        {has_pattern ? argument.substr(0, split) : "*",
         parse_is_direct("--convolution " + argument, argument.substr(has_pattern ? split + 1 : 0))});
  }
  return rules;
}

ConversionPlan parse_plan(const std::string& plan_path, const std::string& fallback,
                          const std::vector<std::string>& rules,
                          const std::vector<ConvolutionRule>& convolutions) {
  ConversionPlan plan = plan_path.empty() ? ConversionPlan() : read_plan(plan_path);
  if (!fallback.empty()) plan.fallback = parse_precision("--precision", fallback);
  for (const std::string& rule : rules) {
    const size_t split = rule.rfind('=');
    if (split == rule.npos)
      fail(ErrorCode::kInvalidArgument, "--layer ", rule, ": write PATTERN=PRECISION, such as 'head/*=fp32'");
    plan.rules.push_back({rule.substr(0, split), parse_precision("--layer " + rule, rule.substr(split + 1))});
  }
  plan.convolutions.insert(plan.convolutions.end(), convolutions.begin(), convolutions.end());
  return plan;
}

ResourceLimits parse_limits(const std::vector<std::string>& settings) {
  std::vector<std::string> names(kLimitCount);
  for (int i = 0; i < kLimitCount; ++i) names[i] = name_of(static_cast<Limit>(i));
  ResourceLimits resource_limits;
  for (const std::string& setting : settings) {
    const std::string name = setting.substr(0, setting.find('='));
    const auto found = std::find(names.begin(), names.end(), name);
    if (found == names.end()) {
      fail(ErrorCode::kInvalidArgument, "there is no limit \"", name, "\": the limits are ",
           join(names, ", "), did_you_mean(name, names));
    }
    std::string digits = lower_case(setting.substr(std::min(name.size() + 1, setting.size())));
    const size_t unit = digits.empty() ? digits.npos : std::string_view("kmgt").find(digits.back());
    const size_t shift = unit == digits.npos ? 0 : 10 * (unit + 1);
    if (shift > 0) digits.pop_back();
    const std::optional<uint64_t> number = parse_all<uint64_t>(digits);
    if (!number || *number > UINT64_MAX >> shift) {
      fail(ErrorCode::kInvalidArgument, "the limit \"", setting,
           "\" needs a whole number, which may end in K, M, G or T, such as memory_bytes=512M");
    }
    resource_limits.set(static_cast<Limit>(found - names.begin()), *number << shift);
  }
  return resource_limits;
}

ConvertOptions parse_convert_flags(const ConvertFlags& flags) {
  ConvertOptions options{
      .mean = parse_channels("--mean", flags.mean),
      .std = parse_channels("--std", flags.std),
      .bgr = flags.bgr,
      .channels_last = parse_layout(flags.layout),
      .optimize = !flags.no_optimize,
      .plan = parse_plan(flags.plan, flags.precision, flags.layers, parse_convolutions(flags.convolutions))};
  for (const std::string& argument : flags.input_shapes)
    options.input_shapes.push_back(parse_input_shape(argument));
  for (const std::string& list : flags.outputs) {
    for (const std::string& name : split_list(list)) options.outputs.push_back(name);
  }
  return options;
}

FrameOptions parse_image_flags(const ImageFlags& flags) {
  FrameOptions options{
      Fit{choose("--fit", flags.fit, {"none", "stretch", "crop", "letterbox", "letterbox-top-left"})},
      Filter{choose("--filter", flags.filter, {"linear", "antialias", "area", "nearest"})}};
  if (options.fit == Fit::kNone && !(flags.filter.empty() && flags.padding.empty()))
    fail(ErrorCode::kInvalidArgument,
         "--filter and --padding say how an image is fitted, so they need --fit");
  const std::vector<std::string> levels = split_list(flags.padding);
  for (size_t i = 0; i < options.padding.size() && !levels.empty(); ++i) {
    const std::optional<uint8_t> level = parse_all<uint8_t>(levels[i % levels.size()]);
    if (!level || (levels.size() != 1 && levels.size() != 3))
      fail(ErrorCode::kInvalidArgument, "--padding ", flags.padding,
           ": write a level from 0 to 255, or R,G,B");
    options.padding[i] = *level;
  }
  return options;
}

SessionOptions parse_session_flags(const SessionFlags& flags) {
  const int threads = parse_all<int>(flags.threads).value_or(0);
  if (!flags.threads.empty() && threads < 1) {
    fail(ErrorCode::kInvalidArgument, "--threads: \"", flags.threads,
         "\" is not a whole number of at least 1");
  }
  return {threads, parse_isa(flags.isa), lower_case(flags.device), parse_numerics(flags.numerics),
          flags.pipeline_cache};
}

}  // namespace samebit
