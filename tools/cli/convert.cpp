#include "converter/options/notes.hpp"
#include "runtime/base/failure.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/flags.hpp"
#include "tools/cli/terminal.hpp"
#include "tools/io/model_file.hpp"
#include "tools/io/paths.hpp"
#include "tools/io/samples.hpp"
#include "tools/text/table.hpp"

namespace samebit {

void convert_command(const ConvertFlags& flags) {
  ConvertOptions options = parse_convert_flags(flags, flags.images);
  const FrameOptions images = parse_image_flags(flags.images);
  if (flags.samples.empty() && flags.task.empty() && !flags.images.fit.empty())
    fail(ErrorCode::kInvalidArgument,
         "--fit is for the images of --calibrate, or for a --task, and neither is given");
  std::optional<ProgressLine> line(std::in_place, /*terminal_only=*/true);
  options.calibrator = parse_calibrator(
      flags, images,
      [&](std::string_view stage, size_t done, size_t total) { line->show(stage, done, total); });
  if (is_same_file(flags.plan, flags.output))
    fail(ErrorCode::kInvalidArgument, flags.output, ": this is the plan itself; name another file to write");
  if (is_same_file(flags.task, flags.output))
    fail(ErrorCode::kInvalidArgument, flags.output, ": this is the task itself; name another file to write");
  check_is_no_sample(parse_inputs_of_onnx(flags.samples, flags.model), flags.output);
  auto [conversion, bytes, file] = convert_to_file(flags.model, flags.output, options);
  line.reset();
  print_messages("note", conversion.notes);
  print_messages("warning", conversion.warnings);
  print_result(text("Wrote ", flags.output, ": ", count_of(std::ssize(conversion.graph.layers), "layer"),
                    ", ", format_amount(static_cast<int64_t>(bytes), "B"), "\n"));
  file.commit();
}

}  // namespace samebit
