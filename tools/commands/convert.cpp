#include "runtime/graph/failure.hpp"
#include "tools/commands/commands.hpp"
#include "tools/commands/flags.hpp"
#include "tools/files/model_file.hpp"
#include "tools/output/table.hpp"
#include "tools/output/terminal.hpp"

namespace samebit {
namespace {

std::vector<float> parse_channels(std::string_view flag, const std::string& list) {
  std::vector<float> values;
  for (const std::string& part : split_list(list))
    values.push_back(static_cast<float>(parse_number(flag, part)));
  return values;
}

}  // namespace

void convert_command(const ConvertFlags& flags) {
  ConvertOptions options{.mean = parse_channels("--mean", flags.mean),
                         .std = parse_channels("--std", flags.std),
                         .bgr = flags.bgr,
                         .channels_last = parse_layout(flags.layout),
                         .optimize = !flags.no_optimize};
  for (const std::string& argument : flags.input_shapes)
    options.input_shapes.push_back(parse_input_shape(argument));
  for (const std::string& list : flags.outputs) {
    for (const std::string& name : split_list(list)) options.outputs.push_back(name);
  }

  size_t bytes = 0;
  const Conversion conversion = convert_to_file(flags.model, flags.output, options, bytes);
  print_messages("note", conversion.notes);
  print_messages("warning", conversion.warnings);
  const size_t layers = conversion.graph.layers.size();
  print_result(text("Wrote ", flags.output, ": ", layers, layers == 1 ? " layer, " : " layers, ",
                    format_amount(static_cast<int64_t>(bytes), "B"), "\n"));
}

}  // namespace samebit
