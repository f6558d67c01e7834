#pragma once

#include <string>
#include <utility>
#include <vector>

#include "converter/convert.hpp"
#include "runtime/base/limits.hpp"
#include "samebit/frame.hpp"
#include "samebit/session.hpp"
#include "tools/cli/commands.hpp"
#include "tools/io/load.hpp"
#include "tools/io/plan_file.hpp"
#include "tools/judge/budget.hpp"
#include "tools/text/progress.hpp"
#include "tools/text/words.hpp"

/// What the text of flags means. Each fails with the flag's name and the form that it takes.
namespace samebit {

/// Each is `[NAME=]1,3,H,W`, where "?", -1 or a word is kDynamic.
std::vector<std::pair<std::string, Shape>> parse_input_shapes(const std::vector<std::string>& arguments);
/// Each is `[NAME=]FILE`.
InputFiles parse_inputs(const std::vector<std::string>& arguments, const std::vector<std::string>& names);
InputFiles parse_inputs_of_onnx(const std::vector<std::string>& arguments, const std::string& onnx_path);
/// Each is `NAME=AMOUNT`. The rest keep their defaults.
ResourceLimits parse_limits(const std::vector<std::string>& settings);
/// Each is `[OUTPUT=]KIND[:NUMBER]`.
std::vector<validation::KindOverride> parse_kinds(const std::vector<std::string>& arguments);
validation::Budget parse_budget(const BudgetFlags& flags);
/// `images` are for its task, if it has one.
ConvertOptions parse_convert_flags(const ConvertFlags& flags, const ImageFlags& images);
/// Null without --calibrate.
Calibrator parse_calibrator(const ConvertFlags& flags, const FrameOptions& images, const Progress& progress);
FrameOptions parse_image_flags(const ImageFlags& flags);
/// Nothing without --fit.
std::optional<FrameOptions> parse_fit(const ImageFlags& flags);
/// A whole number of at least 1, or nothing for empty text.
std::optional<int> parse_count(std::string_view flag, const std::string& number);
SessionOptions parse_session_flags(const SessionFlags& flags);

/// `load_inputs` of the files that the flags name. Prints its warnings, and one for each idle flag.
std::vector<Tensor> load_given_inputs(const Model& model, const RunningFlags& flags,
                                      std::map<std::string, Mapping>& mappings);

}  // namespace samebit
