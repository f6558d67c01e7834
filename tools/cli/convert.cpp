#include "converter/options/notes.hpp"
#include "runtime/base/failure.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/flags.hpp"
#include "tools/cli/terminal.hpp"
#include "tools/io/model_file.hpp"
#include "tools/io/paths.hpp"
#include "tools/text/table.hpp"

namespace samebit {

void convert_command(const ConvertFlags& flags) {
  const ConvertOptions options = parse_convert_flags(flags);
  if (is_same_file(flags.plan, flags.output))
    fail(ErrorCode::kInvalidArgument, flags.output, ": this is the plan itself; name another file to write");
  auto [conversion, bytes, file] = convert_to_file(flags.model, flags.output, options);
  print_messages("note", conversion.notes);
  print_messages("warning", conversion.warnings);
  print_result(text("Wrote ", flags.output, ": ", count_of(std::ssize(conversion.graph.layers), "layer"),
                    ", ", format_amount(static_cast<int64_t>(bytes), "B"), "\n"));
  file.commit();
}

}  // namespace samebit
