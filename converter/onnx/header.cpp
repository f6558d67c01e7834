#include "converter/onnx/header.hpp"

#include <protozero/pbf_writer.hpp>
#include <set>

#include "converter/onnx/reader.hpp"

// The field numbers are those of onnx.proto.
namespace samebit::onnx {
namespace {

using protozero::pbf_writer;

void add_text(pbf_writer& message, uint32_t field, const std::string& words) {
  if (!words.empty()) message.add_string(field, words);
}

/// `kept` are the graph's inputs or outputs.
void add_value_infos(pbf_writer& graph, uint32_t field, const std::vector<ValueInfo>& stated,
                     const auto& kept, bool keeps_numbers) {
  std::set<std::string_view> names;
  for (const auto& tensor : kept) names.insert(tensor.name);
  for (const ValueInfo& info : stated) {
    if (!info.shape || info.shape->size() > kMaxRank || names.erase(info.name) == 0) continue;
    pbf_writer value(graph, field);
    value.add_string(1, info.name);
    pbf_writer type(value, 2);
    pbf_writer tensor(type, 1);
    pbf_writer shape(tensor, 2);
    for (size_t axis = 0; axis < info.shape->size(); ++axis) {
      // A message with nothing in it would be dropped, so it is written as a string.
      std::string bytes;
      pbf_writer dimension(bytes);
      if (keeps_numbers && (*info.shape)[axis] > 0) dimension.add_int64(1, (*info.shape)[axis]);
      add_text(dimension, 2, info.extent_names[axis]);
      shape.add_message(1, bytes);
    }
  }
}

}  // namespace

std::string write_header(const Model& model, const samebit::Graph& graph, bool has_own_shapes) {
  std::string outline, bytes;
  pbf_writer inner(outline);
  add_text(inner, 2, model.graph.name);
  add_text(inner, 10, model.graph.description);
  add_value_infos(inner, 11, model.graph.inputs, graph.inputs, false);
  add_value_infos(inner, 12, model.graph.outputs, graph.outputs, !has_own_shapes);

  pbf_writer message(bytes);
  add_text(message, 2, model.producer);
  add_text(message, 3, model.producer_version);
  add_text(message, 4, model.domain);
  if (model.version != 0) message.add_int64(5, model.version);
  add_text(message, 6, model.description);
  message.add_message(7, outline);
  for (const auto& [key, value] : model.metadata) {
    pbf_writer entry(message, 14);
    entry.add_string(1, key);
    entry.add_string(2, value);
  }
  return bytes;
}

Model read_header(const samebit::Graph& graph) {
  if (graph.onnx_header.empty()) return {};
  return parse_model(std::as_bytes(std::span(graph.onnx_header)), nullptr, "the header in the .sbit file");
}

}  // namespace samebit::onnx
