#include <algorithm>
#include <set>

#include "runtime/platform/temporaries.hpp"
#include "runtime/session/internals.hpp"
#include "samebit/digest.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/flags.hpp"
#include "tools/cli/terminal.hpp"
#include "tools/io/model_file.hpp"
#include "tools/io/npy.hpp"
#include "tools/io/paths.hpp"
#include "tools/runner/layer_by_layer.hpp"
#include "tools/text/json.hpp"
#include "tools/text/table.hpp"

namespace samebit {
namespace {

/// Leaves room for a number and the extension within the 255 bytes that file systems allow.
constexpr size_t kMaxStemBytes = 200;

/// A tensor's name as a file name that stays in its folder, and that FAT, as on a memory card, can hold.
std::string file_stem(std::string name) {
  if (name.size() > kMaxStemBytes) {
    name.erase(0, name.size() - kMaxStemBytes);
    while (!name.empty() && (name[0] & 0xC0) == 0x80) name.erase(0, 1);
  }
  for (char& c : name) {
    if (!is_letter_or_digit(c) && c != '.' && c != '-') c = '_';
  }
  for (size_t i = 0; i < name.size() && (name[i] == '.' || name[i] == '-'); ++i) name[i] = '_';
  return name.empty() ? "output" : name;
}

/// A .npy file in `folder` for each output, named after it as far as a file system allows.
std::vector<std::string> output_paths(const std::string& folder, std::span<const TensorInfo> outputs) {
  std::set<std::string> taken;
  std::vector<std::string> paths;
  for (const TensorInfo& output : outputs) {
    const std::string stem = file_stem(output.name);
    std::string unique = stem;
    for (int number = 2; !taken.insert(lower_case(unique)).second; ++number) unique = text(stem, "_", number);
    paths.push_back(text(folder, folder.ends_with('/') ? "" : "/", unique, ".npy"));
  }
  return paths;
}

/// The files appear when they are committed.
std::vector<AtomicFile> write_outputs(const std::vector<std::string>& paths,
                                      std::span<const TensorView> outputs) {
  constexpr size_t kMostOpenFiles = 64;  // Far below any usual limit on them.
  std::vector<AtomicFile> files;
  for (size_t i = 0; i < outputs.size(); ++i) {
    files.push_back(write_npy(paths[i], outputs[i]));
    if (i >= kMostOpenFiles) files.back().close();
  }
  return files;
}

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

void report_layers_on_host(const Graph& graph, const Session& session, Json& json) {
  std::vector<std::string> labels;
  for (const int index : Internals::layers_on_host(session)) labels.push_back(graph.layers[index].label());
  json.set("layers_on_cpu", labels);
  if (labels.empty()) return;
  print_message("note",
                text(labels.size(), " of ", graph.layers.size(), " layers ran on the CPU, the first being ",
                     labels[0], "; `samebit bench --layers` shows them all"));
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

}  // namespace

void run_command(const RunFlags& flags) {
  const SessionOptions options = parse_session_flags(flags.session);
  const Model model = open_model(flags.model);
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

  const std::vector<std::string> paths = output_paths(flags.folder, model.outputs());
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
  Json json = Json::object({{"outputs", entries}, {"digest", digest}});
  std::string listing = text("Outputs:\n", format_table("<<<<", rows), "Digest: ", digest, "\n");
  if (!flags.images.fit.empty()) report_mappings(mappings, json, listing);
  if (options.device != "cpu") report_layers_on_host(Internals::graph(model), session, json);
  if (flags.count_subnormals) {
    const Graph& graph = Internals::graph(model);
    report_subnormals(graph, count_subnormals(graph, inputs, options), json, listing);
  }

  make_folder(flags.folder);
  unwrap(session.save_pipeline_cache());
  std::vector<AtomicFile> files = write_outputs(paths, outputs);
  if (flags.json && !std::all_of(paths.begin(), paths.end(), is_utf8)) {
    print_message("warning",
                  text(flags.folder, ": the outputs' paths are not UTF-8, so JSON cannot hold them; ",
                       "each \"file\" has U+FFFD in place of such bytes"));
  }
  // Nothing is replaced until everything has been written and printed, and then everything is.
  print_result(flags.json ? json.dump() : listing);
  const SignalsHeld held;
  for (AtomicFile& file : files) file.commit();
}

}  // namespace samebit
