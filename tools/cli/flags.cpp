#include "tools/cli/flags.hpp"

#include <algorithm>
#include <filesystem>
#include <locale>

#include "converter/onnx/reader.hpp"
#include "runtime/base/failure.hpp"
#include "runtime/platform/paths.hpp"
#include "runtime/session/internals.hpp"
#include "tools/calibrate/calibrate.hpp"
#include "tools/cli/terminal.hpp"
#include "tools/options/values.hpp"
#include "tools/runner/feed.hpp"
#include "tools/runner/idle_options.hpp"
#include "tools/task/make_task.hpp"

namespace samebit {
namespace {

std::vector<float> parse_channels(std::string_view flag, const std::string& list) {
  std::vector<float> values;
  for (const std::string& part : split_list(list))
    values.push_back(static_cast<float>(parse_number(flag, part)));
  return values;
}

/// `[KEY=]VALUE`, of which only the key may hold "=".
std::pair<std::optional<std::string>, std::string> split_setting(const std::string& argument) {
  const size_t split = argument.rfind('=');
  if (split == argument.npos) return {std::nullopt, argument};
  return {argument.substr(0, split), argument.substr(split + 1)};
}

// Names and paths may both hold "=", so what exists decides where to split.
InputFile parse_input(const std::string& argument, const std::vector<std::string>& names) {
  const auto split_at = [&](size_t split) {
    return InputFile{{argument.substr(split + 1)}, argument.substr(0, split)};
  };
  for (size_t split = argument.rfind('='); split != argument.npos && split > 0;
       split = argument.rfind('=', split - 1)) {
    if (std::ranges::count(names, argument.substr(0, split)) > 0) return split_at(split);
  }
  std::error_code ignored;
  const size_t split = argument.find('=');
  const bool has_unknown_name = split != argument.npos &&
                                !std::filesystem::exists(to_path(argument), ignored) &&
                                std::filesystem::exists(to_path(argument.substr(split + 1)), ignored);
  return has_unknown_name ? split_at(split) : InputFile{{argument}};
}

/// `--plan`, then `--precision`, each `--layer` and each `--convolution` on top of it.
ConversionPlan parse_plan(const ConvertFlags& flags) {
  ConversionPlan plan = flags.plan.empty() ? ConversionPlan() : read_plan(flags.plan);
  if (!flags.precision.empty()) plan.set_fallback(parse_precision("--precision", flags.precision));
  for (const std::string& rule : flags.layers) {
    const auto [pattern, precision] = split_setting(rule);
    if (!pattern)
      fail(ErrorCode::kInvalidArgument, "--layer ", rule, ": write PATTERN=PRECISION, such as 'head/*=fp32'");
    plan.rules.push_back({*pattern, parse_precision("--layer " + rule, precision)});
  }
  for (const std::string& rule : flags.convolutions) {
    const auto [pattern, algorithm] = split_setting(rule);
    plan.convolutions.push_back({pattern.value_or("*"), parse_is_direct("--convolution " + rule, algorithm)});
  }
  return plan;
}

std::pair<std::string, Shape> parse_input_shape(const std::string& argument) {
  const auto [name, extents] = split_setting(argument);
  Shape shape;
  for (const std::string& part : split_list(extents)) {
    const auto is_letter = [](char c) { return std::isalpha(c, std::locale::classic()) || c == '_'; };
    const bool is_dynamic =
        part == "?" || part == "-1" || (!part.empty() && std::all_of(part.begin(), part.end(), is_letter));
    const int64_t extent = parse_all<int64_t>(part).value_or(0);
    if (!is_dynamic && extent <= 0) {
      fail(ErrorCode::kInvalidArgument, "--input-shape ", argument, ": \"", part,
           "\" is not an extent; write NAME=1,3,224,224, with ? for an extent that stays dynamic");
    }
    shape.push_back(is_dynamic ? kDynamic : extent);
  }
  return {name.value_or(""), shape};
}

}  // namespace

std::vector<std::pair<std::string, Shape>> parse_input_shapes(const std::vector<std::string>& arguments) {
  std::vector<std::pair<std::string, Shape>> shapes(arguments.size());
  std::ranges::transform(arguments, shapes.begin(), parse_input_shape);
  return shapes;
}

InputFiles parse_inputs(const std::vector<std::string>& arguments, const std::vector<std::string>& names) {
  InputFiles files;
  for (const std::string& argument : arguments) files.push_back(parse_input(argument, names));
  return files;
}

InputFiles parse_inputs_of_onnx(const std::vector<std::string>& arguments, const std::string& onnx_path) {
  return parse_inputs(arguments, names_of(onnx::read_model(onnx_path).graph.inputs));
}

ResourceLimits parse_limits(const std::vector<std::string>& settings) {
  ResourceLimits resource_limits;
  for (const std::string& setting : settings) {
    const auto [name, amount] = split_setting(setting);
    const Limit limit = parse_limit_name(name.value_or(setting));
    resource_limits.set(limit, parse_limit_amount(limit, name ? amount : ""));
  }
  return resource_limits;
}

validation::Budget parse_budget(const BudgetFlags& flags) {
  const auto limit = [](const char* flag, const std::string& number) {
    return number.empty() ? std::nullopt : std::optional(parse_number(flag, number));
  };
  return {limit("--max-error", flags.max_error), limit("--min-agreement", flags.min_agreement),
          limit("--max-keypoint-shift", flags.max_keypoint_shift), limit("--min-iou", flags.min_iou),
          limit("--max-score-change", flags.max_score_change)};
}

std::vector<validation::KindOverride> parse_kinds(const std::vector<std::string>& arguments) {
  std::vector<validation::KindOverride> kinds;
  for (const std::string& argument : arguments) {
    const auto [output, value] = split_setting(argument);
    kinds.push_back(parse_kind(output.value_or(""), value));
  }
  return kinds;
}

ConvertOptions parse_convert_flags(const ConvertFlags& flags, const ImageFlags& images) {
  ConvertOptions options{.input_shapes = parse_input_shapes(flags.input_shapes),
                         .mean = parse_channels("--mean", flags.mean),
                         .std = parse_channels("--std", flags.std),
                         .bgr = flags.bgr,
                         .channels_last = parse_layout(flags.layout),
                         .optimize = !flags.no_optimize,
                         .plan = parse_plan(flags)};
  for (const std::string& list : flags.outputs) {
    for (const std::string& name : split_list(list)) options.outputs.push_back(name);
  }
  for (const std::string& list : flags.states) {
    for (const std::string& state : split_list(list)) {
      const auto [output, input] = split_setting(state);
      if (!output)
        fail(ErrorCode::kInvalidArgument, "--state ", state, ": write OUTPUT=INPUT, such as r1o=r1i");
      options.states.emplace_back(*output, input);
    }
  }
  if (!flags.task.empty()) options.task = tasks::task_maker({flags.task}, parse_fit(images));
  return options;
}

Calibrator parse_calibrator(const ConvertFlags& flags, const FrameOptions& images, const Progress& progress) {
  if (flags.samples.empty()) return nullptr;
  return calibration::calibrator_for(parse_inputs_of_onnx(flags.samples, flags.model), images, progress);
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

std::optional<FrameOptions> parse_fit(const ImageFlags& flags) {
  const FrameOptions options = parse_image_flags(flags);
  return flags.fit.empty() ? std::nullopt : std::optional(options);
}

std::optional<int> parse_count(std::string_view flag, const std::string& number) {
  const std::optional<int> count = parse_all<int>(number);
  if (!number.empty() && count.value_or(0) < 1)
    fail(ErrorCode::kInvalidArgument, flag, ": \"", number, "\" is not a whole number of at least 1");
  return count;
}

SessionOptions parse_session_flags(const SessionFlags& flags) {
  return {parse_count("--threads", flags.threads).value_or(0),
          parse_isa(flags.isa),
          lower_case(flags.device),
          parse_numerics(flags.numerics),
          flags.pipeline_cache,
          lower_case(flags.cores)};
}

std::vector<Tensor> load_given_inputs(const Model& model, const RunningFlags& flags,
                                      std::map<std::string, Mapping>& mappings) {
  const FrameOptions images = parse_image_flags(flags.images);
  const Graph& graph = Internals::graph(model);
  const InputFiles files = parse_inputs(flags.inputs, names_of(model.inputs()));
  std::vector<std::string> warnings;
  std::vector<Tensor> inputs =
      load_inputs(model.inputs(), files, warnings, fitting_for(graph, parse_fit(flags.images)), &mappings,
                  default_inputs(graph));
  warn_of_idle_options(images, !mappings.empty(), parse_session_flags(flags.session), warnings);
  print_messages("warning", warnings);
  return inputs;
}

}  // namespace samebit
