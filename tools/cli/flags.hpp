#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "converter/convert.hpp"
#include "runtime/base/limits.hpp"
#include "samebit/frame.hpp"
#include "samebit/session.hpp"
#include "tools/cli/commands.hpp"
#include "tools/io/plan_file.hpp"
#include "tools/text/words.hpp"

/// What the text of flags means. Each fails with the flag's name and the form that it takes.
namespace samebit {

/// `[NAME=]1,3,H,W`, where "?", -1 or a word is kDynamic.
std::pair<std::string, Shape> parse_input_shape(const std::string& argument);

/// The shapes of `inputs`, with those that `--input-shape` gives in their places. They must fit.
std::vector<std::optional<Shape>> apply_input_shapes(std::span<const TensorInfo> inputs,
                                                     const std::vector<std::string>& arguments);

Isa parse_isa(const std::string& name);
Numerics parse_numerics(const std::string& name);
/// Whether "nchw" or "nhwc" puts channels last. Empty text leaves it open.
std::optional<bool> parse_layout(const std::string& layout);
/// Each is `[PATTERN=]direct` or `[PATTERN=]auto`.
std::vector<ConvolutionRule> parse_convolutions(const std::vector<std::string>& arguments);
/// `--plan`, then `--precision`, each `--layer PATTERN=P` and each `--convolution` on top of it. Any may be
/// empty.
ConversionPlan parse_plan(const std::string& plan_path, const std::string& fallback,
                          const std::vector<std::string>& rules,
                          const std::vector<ConvolutionRule>& convolutions);
/// Each is `NAME=NUMBER`, where K, M, G or T after the number is a power of 1024. The rest keep their
/// defaults.
ResourceLimits parse_limits(const std::vector<std::string>& settings);
ConvertOptions parse_convert_flags(const ConvertFlags& flags);
FrameOptions parse_image_flags(const ImageFlags& flags);
SessionOptions parse_session_flags(const SessionFlags& flags);

}  // namespace samebit
