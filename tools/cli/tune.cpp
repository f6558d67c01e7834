#include "tools/tune/tune.hpp"

#include "tools/cli/commands.hpp"
#include "tools/cli/flags.hpp"
#include "tools/cli/terminal.hpp"
#include "tools/tune/report.hpp"

namespace samebit {

void tune_command(const TuneFlags& flags) {
  tuning::Request request{.onnx = flags.conversion.model,
                          .conversion = parse_convert_flags(flags.conversion, flags.images),
                          .inputs = parse_inputs_of_onnx(flags.inputs, flags.conversion.model),
                          .images = parse_image_flags(flags.images),
                          .kinds = parse_kinds(flags.budget.kinds),
                          .budget = parse_budget(flags.budget),
                          .lowest = parse_precision("--lowest", flags.lowest),
                          .target = flags.target,
                          .session = parse_session_flags(flags.session),
                          .output = flags.conversion.output,
                          .plan_output = flags.plan_output};
  tuning::Outcome outcome = [&] {
    ProgressLine line;
    request.progress = [&](std::string_view stage, size_t done, size_t total) {
      line.show(stage, done, total);
    };
    return tuning::tune(request);
  }();
  print_messages("warning", outcome.warnings);
  if (!outcome.unmet.empty()) {
    print_message("error",
                  outcome.unmet + "\nNothing was written. Loosen the budget, or use `samebit convert`.");
    throw GoalMissed();
  }
  print_result(flags.json ? tuning::report_json(outcome).dump() : tuning::report_text(request, outcome));
  outcome.commit();
}

}  // namespace samebit
