#include "runtime/base/failure.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/flags.hpp"
#include "tools/io/atomic_file.hpp"
#include "tools/io/model_file.hpp"
#include "tools/text/table.hpp"
#include "tools/text/terminal.hpp"

namespace samebit {

void convert_command(const ConvertFlags& flags) {
  const ConvertOptions options = parse_convert_flags(flags);
  if (is_same_file(flags.plan, flags.output))
    fail(ErrorCode::kInvalidArgument, flags.output, ": this is the plan itself; name another file to write");
  auto [conversion, bytes, file] = convert_to_file(flags.model, flags.output, options);
  print_messages("note", conversion.notes);
  print_messages("warning", conversion.warnings);
  const size_t layers = conversion.graph.layers.size();
  print_result(text("Wrote ", flags.output, ": ", layers, layers == 1 ? " layer, " : " layers, ",
                    format_amount(static_cast<int64_t>(bytes), "B"), "\n"));
  file.commit();
}

}  // namespace samebit
