#include "runtime/task/task.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/primitives/arithmetic.hpp"
#include "runtime/vision/checks.hpp"

namespace samebit::tasks {
namespace {

void check_sound(bool condition) {
  require(condition, "the .sbit file is damaged: its task contradicts itself or the model; convert it again");
}

void check_known(bool condition) {
  if (!condition)
    fail(ErrorCode::kUnsupported, "the model's task has a decoder that this build lacks; upgrade samebit");
}

}  // namespace

const Task& checked_task(const Graph& graph) {
  frames::expect(graph.task != nullptr,
                 "the model has no task, so its outputs cannot be decoded; convert it with --task");
  const Task& task = *graph.task;
  const auto is_output = [&](int index) { return index >= 0 && index < std::ssize(graph.outputs); };
  check_sound(task.input >= 0 && task.input < std::ssize(graph.inputs) && graph.inputs[task.input].image &&
              !graph.inputs[task.input].fill);
  check_sound(task.scales.size() == task.zero_points.size() &&
              (task.scales.empty() || task.scales.size() == graph.outputs.size()));
  if (const BoxHead* head = task.boxes.get()) {
    check_known(head->suppression <= Suppression::MAX);
    check_sound(is_output(head->output) && (head->scores == -1 || is_output(head->scores)) &&
                head->classes >= (head->background    ? 2
                                  : head->scores >= 0 ? 1
                                                      : 0));
  }
  if (const KeypointHead* head = task.keypoints.get()) {
    check_known(head->decoder <= KeypointDecoder::MAX);
    check_sound(is_output(head->output) && is_output(head->second_output) && head->count > 0 &&
                head->count <= kMostKeypoints &&
                (head->decoder == KeypointDecoder::Rows) == (task.boxes != nullptr));
  }
  if (const MaskHead* head = task.mask.get()) {
    check_known(head->decoder <= MaskDecoder::MAX);
    check_sound(is_output(head->output) &&
                (head->decoder == MaskDecoder::Prototypes) == (task.boxes != nullptr) &&
                (head->decoder != MaskDecoder::Labels || !task.keypoints));
  }
  check_sound(!task.tiles || (task.boxes && task.width > 0 && task.height > 0 && !graph.has_state()));
  check_sound(!task.score || is_output(task.score->output));
  const int count = task.keypoints ? task.keypoints->count : 0;
  check_sound(task.limbs.size() % 2 == 0 &&
              (task.keypoint_names.empty() || std::ssize(task.keypoint_names) == count));
  for (const int end : task.limbs) check_sound(end >= 0 && end < count);
  return task;
}

FrameOptions frame_options_of(const Task& task) {
  const auto level = [&](int channel) { return static_cast<uint8_t>(task.padding >> 8 * channel); };
  return {.fit = Fit{task.fit},
          .filter = Filter{task.filter},
          .padding = {level(0), level(1), level(2)},
          .width = task.width,
          .height = task.height,
          .multiple = task.multiple};
}

void set_frame_options(Task& task, const FrameOptions& options) {
  task.fit = static_cast<uint8_t>(options.fit);
  task.filter = static_cast<uint8_t>(options.filter);
  task.padding = options.padding[0] | options.padding[1] << 8 | options.padding[2] << 16;
  task.width = options.width;
  task.height = options.height;
  task.multiple = options.multiple;
}

Skeleton skeleton_of(const Task& task) {
  Skeleton skeleton{task.keypoint_names, std::vector<std::array<int, 2>>(task.limbs.size() / 2),
                    task.keypoints ? task.keypoints->min_score : 0};
  for (size_t i = 0; i < task.limbs.size(); ++i) skeleton.limbs[i / 2][i % 2] = task.limbs[i];
  return skeleton;
}

Tensor filled_input(const GraphInput& input) {
  Shape shape = input.shape.value_or(Shape());
  std::replace(shape.begin(), shape.end(), kDynamic, int64_t{1});
  const Tensor tensor = Tensor::zeros(input.type, shape);
  const Word element = cast(to_word(input.fill.value_or(0)), DataType::kFloat32, input.type);
  for (int64_t i = 0, count = tensor.count(); i < count; ++i) store_word(tensor, i, element);
  return tensor;
}

Preprocessor rgb_converter(Isa isa) {
  TensorInfo rows{"frame", DataType::kUint8};
  rows.shape = {kDynamic, kDynamic, 3};
  return unwrap(Preprocessor::create(rows, {.isa = isa}));
}

Mapping identity_mapping(int width, int height) {
  return {width, height, width, height, {0, 0, width, height}, {0, 0, width, height}};
}

}  // namespace samebit::tasks
