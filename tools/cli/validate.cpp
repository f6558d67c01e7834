#include "tools/validate/validate.hpp"

#include "tools/cli/commands.hpp"
#include "tools/cli/flags.hpp"
#include "tools/cli/terminal.hpp"
#include "tools/validate/report/reports.hpp"

namespace samebit {

void validate_command(const ValidateFlags& flags) {
  const FrameOptions images = parse_image_flags(flags.images);
  std::optional<ProgressLine> line(std::in_place, /*terminal_only=*/true);
  const auto print = [&](const validation::Findings& found) {
    line.reset();
    print_messages("warning", found.warnings);
    print_result(flags.json ? report_json(found).dump() : report_text(found, flags.all_layers));
  };
  const Progress progress = [&](std::string_view stage, size_t done, size_t total) {
    line->show(stage, done, total);
  };
  ConvertOptions conversion = parse_convert_flags(flags.conversion, flags.images);
  conversion.calibrator = parse_calibrator(flags.conversion, images, progress);
  const validation::Findings findings = validation::validate(
      {.onnx = flags.conversion.model,
       .model = flags.model,
       .conversion = conversion,
       .has_precisions = !flags.conversion.precision.empty() || !flags.conversion.plan.empty(),
       .inputs = parse_inputs_of_onnx(flags.inputs, flags.conversion.model),
       .images = parse_fit(flags.images),
       .reference = {flags.reference},
       .save_reference = flags.save_reference,
       .report = flags.report,
       .kinds = parse_kinds(flags.budget.kinds),
       .budget = parse_budget(flags.budget),
       .session = parse_session_flags(flags.session),
       .progress = progress},
      print);
  if (!findings.passed()) throw GoalMissed();
}

}  // namespace samebit
