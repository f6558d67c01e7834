#include "tools/task/trial.hpp"

#include <algorithm>
#include <cmath>

#include "converter/import_graph.hpp"
#include "runtime/base/near_name.hpp"
#include "runtime/session/internals.hpp"
#include "runtime/task/stage.hpp"
#include "runtime/task/task_decoder.hpp"
#include "runtime/vision/picture_input.hpp"
#include "tools/io/model_inputs.hpp"
#include "tools/task/quantized_ends.hpp"
#include "tools/text/table.hpp"

namespace samebit::tasks {

std::string Trial::Output::label() const { return text("output \"", name, "\", ", shape(), ","); }

Table Trial::Output::table(int64_t rows, bool transposed) const {
  if (rows == 0) return {};
  const int64_t columns = shape().count() / rows;
  return {numbers.as<float>(), rows, columns, transposed ? 1 : columns, transposed ? rows : 1};
}

Trial::Trial(const onnx::Model& source, const Graph& graph) : source_(source), graph_(graph) {
  // Every usual stride divides these, and they differ so that a map shows which way it lies.
  constexpr int kFreeWidth = 320, kFreeHeight = 256;
  constexpr uint8_t kGrey = 114;
  const Model model = Internals::make_model(graph);
  Stage stage(model, {}, {}, true);
  const frames::PictureInput input(model.inputs()[stage.task().input], frame_options_of(stage.task()));
  // Where the task fits frames, an open side follows the frame's proportions, which must be ordinary.
  const bool is_open =
      (input.width == kDynamic || input.height == kDynamic) && Fit{stage.task().fit} != Fit::kNone;
  const auto width = static_cast<int>(is_open || input.width == kDynamic ? kFreeWidth : input.width);
  const auto height = static_cast<int>(is_open || input.height == kDynamic ? kFreeHeight : input.height);
  const std::vector<uint8_t> pixels(static_cast<size_t>(width) * height, kGrey);
  const std::span<const TensorView> views = stage.run({PixelFormat::kGrey, width, height, pixels});
  mapping_ = stage.mapping();
  TaskDecoder decoder(stage.task(), {stage.task(), {}}, Isa::kAuto);
  for (int i = 0; i < std::ssize(views); ++i) {
    outputs_.push_back({graph.outputs[i].name, Tensor::borrow(views[i]).clone(),
                        Tensor::borrow(decoder.numbers_of(views, i)).clone()});
  }
}

int Trial::find(Fields& fields, const std::string& key, const char* wanted,
                const std::function<bool(const Output&)>& suits) const {
  std::vector<std::string> all;
  for (const Output& output : outputs_) all.push_back(text("\"", output.name, "\" ", output.shape()));
  const Description* given = fields.find(key);
  if (!given) {
    std::vector<int> suitable, stateless;
    for (int i = 0; i < std::ssize(outputs_); ++i) {
      if (!suits(outputs_[i])) continue;
      suitable.push_back(i);
      if (std::ranges::count(graph_.inputs, i, &GraphInput::fed_by) == 0) stateless.push_back(i);
    }
    const size_t count = suitable.size();
    if (count == 1 || stateless.size() == 1) return (count == 1 ? suitable : stateless)[0];
    fail(ErrorCode::kInvalidArgument, count == 0 ? "no output is" : "several outputs are", " shaped like ",
         wanted, count == 0 ? "" : text(", so a JSON task must name one as \"", key, "\""),
         ". The model has ", join(all, ", "));
  }
  if (!given->is_string()) {
    const int index = fields.whole(key, 0);
    fields.expect(index < std::ssize(outputs_), key, "is number ", index, ", but the model has only ",
                  join(all, ", "));
    return index;
  }
  const std::string name = *given;
  const auto found = std::ranges::find(outputs_, name, &Output::name);
  fields.expect(found != outputs_.end(), key, "is \"", name, "\", but the model has only ", join(all, ", "),
                did_you_mean(name, names_of(outputs_)));
  return static_cast<int>(found - outputs_.begin());
}

Trial Trial::without_thresholds() const {
  constexpr const char* kNoThreshold = "samebit/no_threshold";
  onnx::Model open = source_;
  open.graph.initializers.push_back({kNoThreshold, 1, Tensor::scalar(-1.0F)});
  for (onnx::Node& node : open.graph.nodes) {
    const bool compares = node.type == "Greater" || node.type == "GreaterOrEqual";
    const size_t place = compares ? 1 : 4;
    if ((!compares && node.type != "NonMaxSuppression") || place >= node.inputs.size()) continue;
    const float threshold = scalar_named(source_.graph, node.inputs[place]).value_or(0);
    if (threshold > 0 && threshold < 1) node.inputs[place] = kNoThreshold;
  }
  Graph graph = import_graph(open, graph_.inputs, names_of(graph_.outputs), false).graph;
  graph.task = graph_.task;
  return {source_, graph};
}

uint8_t find_unit(Fields& fields, const std::function<std::vector<float>()>& positions) {
  constexpr float kLargestFraction = 1.5F, kFewestPixels = 4;
  if (const std::optional<uint8_t> stated = fields.choice("unit", {"pixels", "fractions"})) return *stated;
  std::vector<float> sizes = positions();
  std::erase_if(sizes, [](float x) { return x == 0 || !std::isfinite(x); });
  for (float& x : sizes) x = std::abs(x);
  std::ranges::sort(sizes);
  const float median = sizes.empty() ? 0 : sizes[sizes.size() / 2];
  fields.expect(
      median > 0 && (median <= kLargestFraction || median >= kFewestPixels), "unit",
      "must be given, as \"pixels\" or \"fractions\": a run of the model on a grey frame did not show it");
  return static_cast<uint8_t>(median <= kLargestFraction ? Unit::kFractions : Unit::kPixels);
}

}  // namespace samebit::tasks
