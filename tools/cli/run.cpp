#include <algorithm>

#include "runtime/platform/temporaries.hpp"
#include "runtime/session/internals.hpp"
#include "samebit/digest.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/flags.hpp"
#include "tools/cli/run.hpp"
#include "tools/cli/terminal.hpp"
#include "tools/io/frame_source.hpp"
#include "tools/io/model_file.hpp"
#include "tools/io/output_files.hpp"
#include "tools/io/paths.hpp"
#include "tools/runner/layer_by_layer.hpp"
#include "tools/text/json.hpp"
#include "tools/text/table.hpp"

namespace samebit {
namespace {

/// JSON puts a replacement character for each byte that is not.
bool is_utf8(const std::string& path) {
  constexpr std::string_view kReplacement = "\xEF\xBF\xBD";
  return Json(path).dump().find(kReplacement) == std::string::npos ||
         path.find(kReplacement) != std::string::npos;
}

void report_mappings(const std::map<std::string, Mapping>& mappings, Json& json, std::string& listing) {
  Json entries = Json::array();
  for (const auto& [name, mapping] : mappings) {
    const auto [x, y, width, height] = mapping.placed;
    entries.push_back(Json::object({{"name", name},
                                    {"frame_size", Shape{mapping.frame_width, mapping.frame_height}},
                                    {"input_size", Shape{mapping.input_width, mapping.input_height}},
                                    {"placed", Shape{x, y, width, height}}}));
    listing += text("The ", mapping.frame_width, "x", mapping.frame_height, " image is ", width, "x", height,
                    " at (", x, ", ", y, ") in input \"", name, "\"\n");
  }
  json.set("images", entries);
}

void report_subnormals(const Graph& graph, const std::vector<int64_t>& counts, Json& json,
                       std::string& listing) {
  Json layers = Json::array();
  std::vector<Row> rows;
  int64_t total = 0;
  for (size_t i = 0; i < counts.size(); ++i) {
    if (counts[i] == 0) continue;
    layers.push_back(Json::object({{"layer", graph.layers[i].label()}, {"count", counts[i]}}));
    rows.push_back({graph.layers[i].label(), text(counts[i])});
    total += counts[i];
  }
  json.set("subnormals", Json::object({{"total", total}, {"layers", layers}}));
  listing += text("Subnormal activations: ", total, "\n", format_table("<>", rows));
}

void run_once(const RunFlags& flags, const Model& model, const std::string& folder) {
  const SessionOptions options = parse_session_flags(flags.session);
  std::map<std::string, Mapping> mappings;
  const std::vector<Tensor> inputs = load_given_inputs(model, flags, mappings);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const TensorInfo& input = model.inputs()[i];
    if (!inputs[i]) {
      fail(ErrorCode::kInvalidArgument, "input \"", input.name, "\" (", describe(input),
           ") is missing; give it with --input ", input.name, "=FILE");
    }
  }

  Session session = unwrap(Session::create(model, options));
  print_notice(session);
  const std::span<const TensorView> outputs = unwrap(session.run(views_of(inputs)));
  print_choice_and_advice(session);

  const std::vector<std::string> paths = output_paths(folder, model.outputs());
  auto [json, listing, passed] = describe_outputs(model, outputs, paths);
  if (!flags.images.fit.empty() || Internals::graph(model).task) report_mappings(mappings, json, listing);
  if (options.device == "auto") json.set("device", session.device().id);
  if (session.device().id != "cpu") report_layers_on_host(Internals::graph(model), session, json);
  if (flags.count_subnormals) {
    const Graph& graph = Internals::graph(model);
    report_subnormals(graph, count_subnormals(graph, inputs, session.options()), json, listing);
  }

  make_folder(folder);
  unwrap(session.save_pipeline_cache());
  std::vector<AtomicFile> files = write_outputs(paths, outputs);
  if (flags.json && !std::all_of(paths.begin(), paths.end(), is_utf8)) {
    print_message("warning", text(folder, ": the outputs' paths are not UTF-8, so JSON cannot hold them; ",
                                  "each \"file\" has U+FFFD in place of such bytes"));
  }
  // Nothing is replaced until everything has been written and printed, and then everything is.
  print_result(flags.json ? json.dump() : listing);
  const SignalsHeld held;
  for (AtomicFile& file : files) file.commit();
}

}  // namespace

void report_layers_on_host(const Graph& graph, const Session& session, Json& json) {
  std::vector<std::string> labels;
  for (const int index : Internals::layers_on_host(session)) labels.push_back(graph.layers[index].label());
  json.set("layers_on_cpu", labels);
  if (labels.empty()) return;
  print_message("note",
                text(labels.size(), " of ", graph.layers.size(), " layers ran on the CPU, the first being ",
                     labels[0], "; `samebit bench --layers` shows them all"));
}

Printout describe_outputs(const Model& model, std::span<const TensorView> outputs,
                          const std::vector<std::string>& paths) {
  Json entries = Json::array();
  std::vector<Row> rows;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::string& name = model.outputs()[i].name;
    const Shape shape(outputs[i].shape);
    const char* type = name_of(outputs[i].type);
    entries.push_back(Json::object({{"name", name}, {"file", paths[i]}, {"shape", shape}, {"dtype", type}}));
    rows.push_back({name, type, text(shape), paths[i]});
  }
  const std::string digest = digest_of(outputs);
  return {Json::object({{"outputs", entries}, {"digest", digest}}),
          text("Outputs:\n", format_table("<<<<", rows), "Digest: ", digest, "\n")};
}

void run_command(const RunFlags& flags) {
  parse_session_flags(flags.session);  // A bad flag is named before a bad file.
  const Model model = open_model(flags.model);
  const InputFiles files = parse_inputs(flags.inputs, names_of(model.inputs()));
  const bool has_many =
      std::ranges::any_of(files, has_many_frames, &InputFile::path) || !flags.max_frames.empty();
  const bool decodes = flags.decoding != ResultFlags() || !flags.folder;
  if (decodes && !Internals::graph(model).task) {
    fail(ErrorCode::kInvalidArgument, flags.decoding == ResultFlags() ? "--output is required, since " : "",
         flags.model,
         " has no task, so its outputs cannot be decoded. Convert it with --task, or save them with -o DIR "
         "alone.",
         "\nSee `samebit run --help`.");
  }
  decodes || has_many ? run_frames(flags, model, files) : run_once(flags, model, *flags.folder);
}

}  // namespace samebit
