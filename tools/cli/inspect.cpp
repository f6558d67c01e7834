#include <algorithm>

#include "converter/onnx/header.hpp"
#include "runtime/base/failure.hpp"
#include "runtime/graph/parts.hpp"
#include "runtime/session/internals.hpp"
#include "runtime/task/task.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/flags.hpp"
#include "tools/cli/terminal.hpp"
#include "tools/io/model_file.hpp"
#include "tools/runner/layer_summary.hpp"
#include "tools/runner/task_summary.hpp"
#include "tools/text/json.hpp"
#include "tools/text/table.hpp"

namespace samebit {
namespace {

/// Both forms of the report, built side by side so that they say the same.
struct Report {
  Json json = Json::object({});
  std::string listing;
};

Json amount_json(int64_t amount) { return amount == kDynamic ? Json() : Json(amount); }

Json tensor_json(const std::string& name, const Fact& fact) {
  const Json shape = fact.ranked && !fact.dead ? Json(fact.shape) : Json();
  return Json::object({{"name", name}, {"shape", shape}, {"dtype", name_of(fact.type)}});
}

std::string image_text(const ImageFormat& image) {
  const auto list = [](const std::vector<float>& values) {
    std::vector<std::string> parts;
    for (const double value : values) parts.push_back(text(value));
    return join(parts, ",");
  };
  return text(image.bgr ? "BGR" : "RGB", " image, ", image.channels_last ? "NHWC" : "NCHW",
              image.mean.empty() ? "" : text(", mean ", list(image.mean), ", std ", list(image.std)));
}

void report_inputs_and_outputs(const Graph& graph, std::span<const Fact> facts, Report& report) {
  Json inputs = Json::array();
  std::vector<Row> rows;
  for (const GraphInput& input : graph.inputs) {
    const Fact& fact = facts[input.value];
    Json entry = tensor_json(input.name, fact);
    if (const std::optional<ImageFormat>& image = input.image) {
      entry.set("image", Json::object({{"mean", image->mean},
                                       {"std", image->std},
                                       {"bgr", image->bgr},
                                       {"layout", image->channels_last ? "nhwc" : "nchw"}}));
    }
    std::string remark = input.image  ? image_text(*input.image)
                         : input.fill ? text("holds ", *input.fill)
                                      : "";
    if (input.is_state()) {
      entry.set("state_of", graph.outputs[input.fed_by].name);
      remark = text("state, from \"", graph.outputs[input.fed_by].name, "\"");
    }
    inputs.push_back(entry);
    rows.push_back({input.name, name_of(fact.type), shape_text(fact), remark});
  }
  report.json.set("inputs", inputs);
  report.listing += "Inputs:\n" + format_table("<<<<", rows);

  Json outputs = Json::array();
  rows.clear();
  for (const GraphOutput& output : graph.outputs) {
    const Fact& fact = facts[output.value];
    outputs.push_back(tensor_json(output.name, fact));
    rows.push_back({output.name, name_of(fact.type), shape_text(fact)});
  }
  report.json.set("outputs", outputs);
  report.listing += "Outputs:\n" + format_table("<<<", rows);
}

/// The most bytes that the layers' results take at once, if each is kept from its layer to its last reader.
int64_t peak_activation_bytes(const Graph& graph, std::span<const Fact> facts) {
  std::vector<int> readers = graph.count_uses();
  std::vector<int64_t> held(graph.values.size());
  int64_t live = 0;
  int64_t peak = 0;
  for (const Layer& layer : graph.layers) {
    for (const ValueId id : layer.outputs) live = add_amounts(live, held[id] = count_bytes({id}, facts));
    if (live == kDynamic) return kDynamic;
    peak = std::max(peak, live);
    for (const ValueId id : layer.reads()) live -= --readers[id] == 0 ? held[id] : 0;
  }
  return peak;
}

/// Empty for a layer that has no choice of algorithm.
std::string algorithm_of(const Layer& layer) {
  const op::Conv* conv = layer.as<op::Conv>();
  return conv ? lower_case(fb::EnumNameAlgorithm(conv->algorithm)) : "";
}

/// What a loop's body holds, beside what the layer reads.
int64_t body_weight_bytes(const Layer& layer) {
  int64_t bytes = 0;
  if (!layer.body) return bytes;
  for (const Value& value : layer.body->values)
    bytes += value.constant ? static_cast<int64_t>(value.constant.bytes()) : 0;
  for (const Layer& inner : layer.body->layers) bytes += body_weight_bytes(inner);
  return bytes;
}

void report_layers(const Graph& graph, std::span<const Fact> facts, Report& report) {
  Json layers = Json::array();
  // Names come last, since some exporters write hundreds of characters.
  std::vector<Row> rows = {
      {"Operators", "Output", "Precision", "Algorithm", "Work", "Weights", "Results", "Name"}};
  std::vector<ValueId> all_weights;
  int64_t total_flops = 0, bodies_bytes = 0;
  for (const Layer& layer : graph.layers) {
    std::vector<ValueId> weights = layer.reads();
    std::erase_if(weights, [&](ValueId id) { return !graph.values[id].constant; });
    all_weights.insert(all_weights.end(), weights.begin(), weights.end());
    const int64_t weight_bytes = count_bytes(weights, facts) + body_weight_bytes(layer);
    bodies_bytes += body_weight_bytes(layer);
    const int64_t output_bytes = count_bytes(layer.outputs, facts);
    const Fact& first = facts[layer.outputs.front()];
    const int64_t flops = first.dead ? 0 : count_flops(layer, facts);
    total_flops = add_amounts(total_flops, flops);

    Json nodes = Json::array();
    Json node_types = Json::array();
    for (const Origin& origin : layer.origins) {
      nodes.push_back(origin.node);
      node_types.push_back(origin.type);
    }
    const std::string algorithm = algorithm_of(layer);
    Json outputs = Json::array();
    for (const ValueId id : layer.outputs) outputs.push_back(tensor_json(graph.values[id].name, facts[id]));
    layers.push_back(Json::object({{"name", layer_name(layer)},
                                   {"primitive", name_of(layer.primitive)},
                                   {"nodes", nodes},
                                   {"node_types", node_types},
                                   {"outputs", outputs},
                                   {"precision", layer_precision(layer, facts)},
                                   {"algorithm", algorithm.empty() ? Json() : Json(algorithm)},
                                   {"flops", amount_json(flops)},
                                   {"weight_bytes", weight_bytes},
                                   {"output_bytes", amount_json(output_bytes)}}));
    rows.push_back({layer_operators(layer), shape_text(first), layer_precision(layer, facts), algorithm,
                    format_amount(flops, "FLOP"), format_amount(weight_bytes, "B"),
                    format_amount(output_bytes, "B"), layer_name(layer)});
  }

  const int64_t weight_bytes = count_bytes(all_weights, facts) + bodies_bytes;
  const int64_t peak_bytes = peak_activation_bytes(graph, facts);
  report.json.set("layers", layers);
  report.json.set("flops", amount_json(total_flops));
  report.json.set("weight_bytes", weight_bytes);
  report.json.set("peak_activation_bytes", amount_json(peak_bytes));
  report.listing += text("Layers:\n", format_table("<<<<>>><", rows), "Total:\n",
                         format_table("<>", {{"Layers", text(graph.layers.size())},
                                             {"Work", format_amount(total_flops, "FLOP")},
                                             {"Weights", format_amount(weight_bytes, "B")},
                                             {"Activations at their peak", format_amount(peak_bytes, "B")}}));
}

}  // namespace

void inspect_command(const InspectFlags& flags) {
  std::vector<std::string> warnings;
  const Model model = open_or_convert(flags.model, warnings);
  print_messages("warning", warnings);

  std::vector<Fact> inputs;
  for (const TensorInfo& input : with_shapes(model.inputs(), parse_input_shapes(flags.input_shapes)))
    inputs.push_back({input.type, input.shape.has_value(), input.shape ? Shape(*input.shape) : Shape()});
  const Graph& graph = Internals::graph(model);
  const std::vector<Fact> facts = infer_graph(graph, inputs);

  Report report;
  report_inputs_and_outputs(graph, facts, report);
  if (graph.task) {
    report.json.set("task", tasks::task_json(graph));
    report.listing += text("Task: ", tasks::checked_task(graph).name, "\n  ",
                           join(tasks::describe_task(graph), "\n  "), "\n");
  }
  Json metadata = Json::object({});
  for (const auto& [key, value] : onnx::read_header(graph).metadata) metadata.set(key, value);
  report.json.set("metadata", metadata);
  report.json.set("parts", parts_for(graph));
  report_layers(graph, facts, report);
  print_result(flags.json ? report.json.dump() : report.listing);
  if (!flags.json &&
      !std::all_of(inputs.begin(), inputs.end(), [](const Fact& input) { return input.is_fixed(); })) {
    print_message("note", "the amounts marked ? depend on the input's size; give one with --input-shape");
  }
}

}  // namespace samebit
