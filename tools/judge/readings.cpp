#include "tools/judge/readings.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/base/failure.hpp"
#include "runtime/base/near_name.hpp"
#include "runtime/task/task.hpp"
#include "tools/judge/widen.hpp"
#include "tools/text/words.hpp"

namespace samebit::validation {
namespace {

constexpr const char* kKindNames[] = {"tensor", "classes",  "labels", "logits",
                                      "mask",   "heatmaps", "simcc",  "coordinates"};

template <class T, class Item>
bool is_among(const T& value, std::initializer_list<Item> items) {
  return std::find(items.begin(), items.end(), value) != items.end();
}

/// The sizes of the usual skeletons of bodies, hands and faces.
bool is_keypoint_count(int64_t count) {
  return is_among(count, {17, 21, 26, 33, 68, 98, 106, 133, 468, 478});
}

/// What there is to go on for one output.
struct Clues {
  std::string name;  ///< In lower case.
  Tensor tensor;
  std::optional<Size> picture;
  std::string last_operator;  ///< The last that does more than move, stretch or cast the numbers.
  const Layer* last_layer = nullptr;

  bool named(std::initializer_list<const char*> words) const {
    return std::any_of(words.begin(), words.end(), [&](const char* w) { return name.find(w) != name.npos; });
  }
};

void find_last_operator(const Graph& graph, ValueId value, Clues& clues) {
  for (auto layer = graph.layers.rbegin(); layer != graph.layers.rend(); ++layer) {
    if (std::find(layer->outputs.begin(), layer->outputs.end(), value) == layer->outputs.end()) continue;
    for (auto origin = layer->origins.rbegin(); origin != layer->origins.rend(); ++origin) {
      if (is_among(origin->type, {"Reshape", "Transpose", "Squeeze", "Unsqueeze", "Flatten", "Identity",
                                  "Cast", "Resize", "Upsample"})) {
        continue;
      }
      clues.last_operator = origin->type;
      clues.last_layer = &*layer;
      return;
    }
    if (layer->inputs.empty()) return;
    value = layer->inputs[0];
  }
}

/// The axis of the channels, if the other two are the picture's, scaled alike.
std::optional<int> channel_axis(const Shape& shape, const std::optional<Size>& picture) {
  if (shape.rank() != 4 || !picture) return std::nullopt;
  for (const int axis : {1, 3}) {
    const int64_t height = shape[axis == 1 ? 2 : 1];
    const int64_t width = shape[axis == 1 ? 3 : 2];
    const int64_t skew = std::abs(height * picture->width - width * picture->height);
    if (std::min(height, width) > 4 && skew <= std::max(picture->width, picture->height)) return axis;
  }
  return std::nullopt;
}

std::pair<Kind, std::string> guess_map(const Clues& clues, int axis) {
  const int64_t channels = clues.tensor.shape[axis];
  const int64_t stride = clues.picture->width / clues.tensor.shape[axis == 1 ? 3 : 2];
  if (clues.named({"offset", "displacement", "box", "depth", "flow", "feat"}))
    return {Kind::kTensor, "its name"};
  if (clues.named({"heatmap"})) return {clues.named({"part"}) ? Kind::kLogits : Kind::kHeatmaps, "its name"};
  if (clues.last_operator.ends_with("Softmax")) return {Kind::kLogits, "a map that a Softmax gives"};
  if (stride > 1 && is_keypoint_count(channels) && !clues.named({"logit", "seg"})) {
    return {Kind::kHeatmaps, text(channels, " maps that are smaller than the picture")};
  }
  if (clues.last_operator == "Sigmoid") return {Kind::kMask, "a map that a Sigmoid gives"};
  if (clues.named({"seg", "mask", "logit", "alpha", "matte"})) {
    return {channels == 1 ? Kind::kMask : Kind::kLogits, "its name"};
  }
  if (channels == 1 || channels == 3) return {Kind::kTensor, "it is shaped like an image"};
  if (stride > 4) return {Kind::kTensor, "a coarse map"};
  return {Kind::kLogits, text(channels, " scores for each pixel")};
}

int64_t per_sample(const Shape& shape) { return shape.rank() < 2 ? shape.count() : shape.count() / shape[0]; }

std::pair<Kind, std::string> guess_kind(const Clues& clues) {
  const Shape& shape = clues.tensor.shape;
  if (shape.rank() == 0 || shape.count() == 0) return {Kind::kTensor, "its shape"};
  if (is_among(clues.last_operator, {"ArgMax", "ArgMin"})) return {Kind::kLabels, "an ArgMax gives it"};
  if (clues.tensor.type == DataType::kBool) return {Kind::kLabels, "it holds booleans"};
  if (!is_float(clues.tensor.type)) return {Kind::kTensor, "it holds integers"};
  if (const std::optional<int> axis = channel_axis(shape, clues.picture)) return guess_map(clues, *axis);

  const int64_t last = shape[shape.rank() - 1];
  const int64_t count = per_sample(shape);
  if (clues.picture) {
    if (clues.named({"simcc"})) return {Kind::kSimcc, "its name"};
    if (shape.rank() == 3 && is_keypoint_count(shape[1]) &&
        is_among(last, {2 * clues.picture->width, 2 * clues.picture->height})) {
      return {Kind::kSimcc, "two bins per pixel for each keypoint"};
    }
    if (clues.named({"landmark", "keypoint", "kpt", "coord"}) && is_among(last, {2, 3})) {
      return {Kind::kCoordinates, "its name"};
    }
    for (const int64_t size : {2, 3}) {
      if (count % size == 0 && is_keypoint_count(count / size) && clues.last_operator != "Softmax") {
        return {Kind::kCoordinates, text(count / size, " points of ", size, " numbers")};
      }
    }
  }
  if (shape.rank() >= 2 && count == shape[1] && count > 1 &&
      is_among(clues.last_operator, {"Softmax", "LogSoftmax", "Gemm", "MatMul", "Add", "Conv"})) {
    return {Kind::kClasses, "one row of scores"};
  }
  return {Kind::kTensor, "nothing suggests more"};
}

/// Fills in what a kind needs. `number` is the user's axis, threshold or point size.
Reading complete(Kind kind, std::string reason, std::optional<double> number, const Clues& clues,
                 const Graph& graph) {
  Reading reading{kind, std::move(reason)};
  const Shape& shape = clues.tensor.shape;
  const auto need = [&](bool condition, const char* what) {
    if (condition) return;
    fail(ErrorCode::kInvalidArgument, "--kind: ", name_of(kind), " needs ", what, ", and the output is ",
         clues.tensor.type, " ", shape);
  };
  if (number && is_among(kind, {Kind::kTensor, Kind::kLabels, Kind::kSimcc}))
    fail(ErrorCode::kInvalidArgument, "--kind: ", name_of(kind), " takes no number");
  if (shape.count() == 0) return {.reason = "it is empty", .is_open = true};
  if (kind == Kind::kTensor) return reading;
  need(shape.rank() > 0, "at least one axis");
  const std::vector<double> elements = widen(clues.tensor);
  const auto [low, high] = std::minmax_element(elements.begin(), elements.end());
  const int64_t last = shape[shape.rank() - 1];
  reading.axis = channel_axis(shape, clues.picture).value_or(std::min(1, shape.rank() - 1));
  if (kind == Kind::kLabels) {
    if (const auto* choice = clues.last_layer ? clues.last_layer->as<op::ArgMax>() : nullptr) {
      reading.scores = graph.values[clues.last_layer->inputs[0]].name;
      reading.axis = static_cast<int>(choice->axis);
    }
  } else if (kind == Kind::kMask) {
    reading.threshold = number.value_or(*low >= 0 && *high <= 1 ? 0.5 : 0);
  } else if (kind == Kind::kSimcc) {
    reading.axis = shape.rank() - 1;
    reading.vertical = clues.name.ends_with("y") ||
                       (clues.picture && !clues.name.ends_with("x") && last != 2 * clues.picture->width);
  } else if (kind == Kind::kCoordinates) {
    const int64_t count = per_sample(shape);
    const bool has_depth = last == 3 || (last != 2 && count % 3 == 0 && is_keypoint_count(count / 3));
    const double size = number.value_or(has_depth ? 3 : 2);
    need(size >= 2 && size <= 64 && size == std::floor(size) && count % static_cast<int>(size) == 0,
         "whole points of 2 or more numbers");
    reading.point_size = static_cast<int>(size);
    reading.in_pixels = std::max(-*low, *high) > 4;
  } else {
    const double axis = number.value_or(reading.axis);
    need(axis == std::floor(axis) && axis >= -shape.rank() && axis < shape.rank(),
         "one of the output's axes");
    reading.axis = resolve_axis(static_cast<int>(axis), shape.rank());
    need(kind != Kind::kHeatmaps || (shape.rank() == 4 && reading.axis % 2 == 1), "an NCHW or NHWC map");
  }
  return reading;
}

}  // namespace

const char* name_of(Kind kind) { return kKindNames[static_cast<int>(kind)]; }

std::optional<Size> picture_size(std::span<const Tensor> inputs) {
  for (const Tensor& input : inputs) {
    if (input.shape.rank() != 3 && input.shape.rank() != 4) continue;
    const Shape last = input.shape.part(input.shape.rank() - 3, input.shape.rank());
    if (last[0] <= 4 && last[1] > 4 && last[2] > 4) return Size{last[1], last[2]};
    if (last[2] <= 4 && last[0] > 4 && last[1] > 4) return Size{last[0], last[1]};
  }
  return std::nullopt;
}

std::vector<Reading> guess_readings(const Graph& graph, std::span<const Tensor> inputs,
                                    std::span<const Tensor> outputs, std::span<const KindOverride> overrides,
                                    std::vector<Reading> earlier) {
  if (!earlier.empty() && std::ranges::none_of(earlier, &Reading::is_open)) return earlier;
  std::vector<std::string> names;
  std::vector<Clues> clues;
  std::vector<Reading> readings;
  for (size_t i = 0; i < outputs.size(); ++i) {
    names.push_back(graph.outputs[i].name);
    clues.push_back({lower_case(names[i]), outputs[i], picture_size(inputs)});
    find_last_operator(graph, graph.outputs[i].value, clues[i]);
    auto [kind, reason] = guess_kind(clues[i]);
    // A task has said what its outputs mean. Only a label map or a mask is worth a look of its own.
    const tasks::MaskHead* mask = graph.task ? graph.task->mask.get() : nullptr;
    const bool is_map =
        mask && mask->output == static_cast<int>(i) && mask->decoder != tasks::MaskDecoder::Prototypes;
    if (graph.task && !is_map)
      std::tie(kind, reason) = std::pair(Kind::kTensor, "the model is judged by its results");
    readings.push_back(complete(kind, std::move(reason), std::nullopt, clues[i], graph));
  }

  for (const auto& [name, kind, number] : overrides) {
    if (!name.empty() && std::find(names.begin(), names.end(), name) == names.end()) {
      fail(ErrorCode::kInvalidArgument, "--kind: there is no output \"", name, "\"",
           did_you_mean(name, names));
    }
    for (size_t i = 0; i < names.size(); ++i) {
      if (!name.empty() && name != names[i]) continue;
      readings[i] = complete(kind, "as asked", number, clues[i], graph);
    }
  }
  for (size_t i = 0; i < earlier.size(); ++i) {
    if (!earlier[i].is_open) readings[i] = earlier[i];
  }
  return readings;
}

}  // namespace samebit::validation
