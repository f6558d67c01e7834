#include "tools/runner/task_summary.hpp"

#include "converter/options/notes.hpp"
#include "runtime/task/task.hpp"
#include "tools/text/table.hpp"

namespace samebit::tasks {
namespace {

const char* word_at(size_t index, std::initializer_list<const char*> words) {
  return index < words.size() ? words.begin()[index] : "unknown";
}

const char* fit_name(const Task& task) {
  return word_at(task.fit, {"none", "stretch", "crop", "letterbox", "letterbox-top-left"});
}
const char* filter_name(const Task& task) {
  return word_at(task.filter, {"linear", "antialias", "area", "nearest"});
}
const char* unit_name(uint8_t unit) { return word_at(unit, {"pixels", "fractions", "cells"}); }
const char* after_activation(uint8_t activation) {
  return word_at(activation, {"", ", after a sigmoid", ", after a softmax"});
}

/// One number if they are all the same.
template <class Numbers>
std::string list_of(const Numbers& numbers) {
  std::vector<std::string> parts;
  for (const double number : numbers) parts.push_back(text(number));
  if (!parts.empty() && std::ranges::count(parts, parts[0]) == std::ssize(parts)) return parts[0];
  return join(parts, ",");
}

std::string describe_picture(const Graph& graph, const Task& task) {
  const FrameOptions options = frame_options_of(task);
  const ImageFormat& image = *graph.inputs[task.input].image;
  const bool pads = options.fit == Fit::kLetterbox || options.fit == Fit::kLetterboxTopLeft;
  const auto side = [](int pixels) { return pixels > 0 ? text(pixels) : "?"; };
  const bool is_dynamic = !graph.inputs[task.input].shape || !graph.inputs[task.input].shape->is_fixed();
  return text(
      task.tiles ? "A frame is cut into tiles, and each" : "A frame", " is fitted by ", fit_name(task),
      pads ? text(" with the padding ", list_of(options.padding)) : "",
      task.width + task.height > 0 ? text(" to ", side(task.width), "x", side(task.height)) : "",
      is_dynamic && task.multiple > 0 ? text(" in multiples of ", task.multiple) : "", ", as ",
      image.bgr ? "BGR" : "RGB",
      image.mean.empty() ? "" : text(" with mean ", list_of(image.mean), " and std ", list_of(image.std)),
      ".");
}

}  // namespace

std::vector<std::string> describe_task(const Graph& graph) {
  const Task& task = checked_task(graph);
  const auto name = [&](int output) {
    const bool has_scale = !task.scales.empty() && task.scales[output] != 1;
    return text("\"", graph.outputs[output].name, "\"",
                has_scale ? text(" (in steps of ", task.scales[output], ")") : "");
  };
  std::vector<std::string> lines = {describe_picture(graph, task)};
  if (const BoxHead* head = task.boxes.get()) {
    lines.push_back(
        text("Boxes come from ", name(head->output),
             head->anchors.empty() ? text(", in ", unit_name(head->unit)) : ", relative to anchors",
             head->suppression == Suppression::None
                 ? ", and need no suppression."
                 : text(", and are suppressed above an IoU of ", head->max_overlap, ".")));
  }
  if (const KeypointHead* head = task.keypoints.get()) {
    const bool has_unit = head->decoder == KeypointDecoder::Coordinates ||
                          (head->decoder == KeypointDecoder::Rows && task.boxes->anchors.empty());
    lines.push_back(text("Each instance has ", count_of(head->count, "keypoint"), " from ",
                         name(head->output), has_unit ? text(", in ", unit_name(head->unit)) : "", "."));
  }
  if (const MaskHead* head = task.mask.get()) {
    lines.push_back(
        text("Masks come from the ",
             word_at(static_cast<size_t>(head->decoder), {"prototypes", "probabilities", "labels"}), " in ",
             name(head->output), after_activation(head->activation), "."));
  }
  if (task.score)
    lines.push_back(text("The score comes from ", name(task.score->output),
                         after_activation(task.score->activation), "."));
  if (const size_t count = task.class_names.size(); count > 0) {
    lines.push_back(count == 1 ? text("The class is \"", task.class_names[0], "\".")
                               : text("There are ", count, " classes, from \"", task.class_names[0],
                                      "\" to \"", task.class_names.back(), "\"."));
  }
  return lines;
}

Json task_json(const Graph& graph) {
  const Task& task = checked_task(graph);
  const auto padding = frame_options_of(task).padding;
  Json limbs = Json::array();
  for (const auto [from, to] : skeleton_of(task).limbs) limbs.push_back(std::vector{from, to});
  return Json::object({{"name", task.name},
                       {"fit", fit_name(task)},
                       {"filter", filter_name(task)},
                       {"padding", std::vector(padding.begin(), padding.end())},
                       {"size", std::vector{task.width, task.height}},
                       {"multiple", task.multiple},
                       {"tiles", task.tiles},
                       {"min_score", task.min_score},
                       {"has_masks", task.mask != nullptr},
                       {"keypoint_count", task.keypoints ? task.keypoints->count : 0},
                       {"classes", task.class_names},
                       {"keypoint_names", task.keypoint_names},
                       {"limbs", limbs},
                       {"description", describe_task(graph)}});
}

}  // namespace samebit::tasks
