#include "tools/validate/validate.hpp"

#include "runtime/base/failure.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/flags.hpp"
#include "tools/text/progress.hpp"
#include "tools/text/terminal.hpp"
#include "tools/validate/report/reports.hpp"

namespace samebit {
namespace {

validation::Findings find_and_print(const ValidateFlags& flags) {
  const FrameOptions images = parse_image_flags(flags.images);
  std::optional<ProgressLine> line(std::in_place, /*terminal_only=*/true);
  const auto print = [&](const validation::Findings& findings) {
    line.reset();
    print_messages("warning", findings.warnings);
    print_result(flags.json ? report_json(findings).dump() : report_text(findings, flags.all_layers));
  };
  return validation::validate(
      {.onnx = flags.conversion.model,
       .model = flags.model,
       .conversion = parse_convert_flags(flags.conversion),
       .has_precisions = !flags.conversion.precision.empty() || !flags.conversion.plan.empty(),
       .inputs = flags.inputs,
       .images = flags.images.fit.empty() ? std::nullopt : std::optional(images),
       .reference = flags.reference,
       .save_reference = flags.save_reference,
       .report = flags.report,
       .kinds = flags.budget.kinds,
       .budget = validation::parse_budget(flags.budget.max_error, flags.budget.min_agreement,
                                          flags.budget.max_keypoint_shift),
       .session = parse_session_flags(flags.session),
       .progress = [&](std::string_view stage, size_t done,
                       size_t total) { line->show(stage, done, total); }},
      print);
}

}  // namespace

void validate_command(const ValidateFlags& flags) {
  if (!find_and_print(flags).passed()) throw GoalMissed();
}

}  // namespace samebit
