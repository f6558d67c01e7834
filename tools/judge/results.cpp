#include "tools/judge/results.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/base/failure.hpp"
#include "tools/judge/widen.hpp"
#include "tools/text/table.hpp"

namespace samebit::validation {
namespace {

struct DefaultLimits {
  double min_iou;
  double shift_share;  ///< Of the input's longer side.
  double score_change;
};
/// Rounding often makes suppression keep a neighbouring anchor, whose box and keypoints differ by about this
/// much.
constexpr DefaultLimits kUsualLimits{0.9, 0.02, 0.05};
/// In a model that others quantized, a number near a half that goes the other way grows into noise of a few
/// steps in every output. Any two runtimes differ by that.
constexpr DefaultLimits kQuantizedLimits{0.7, 0.06, 0.15};
/// Two boxes of one class are the same instance from this IoU on, as in COCO's evaluation.
constexpr float kMatchingIou = 0.5F;
/// A mask's IoU is not held to a limit for fewer pixels, of which a handful would break it.
constexpr int64_t kFewestMaskPixels = 400;

int64_t count_inside(const Instance& instance) {
  return std::ranges::count_if(instance.mask, [](uint8_t level) { return level >= tasks::kInsideLevel; });
}

void keep_lowest(std::optional<double>& lowest, std::optional<double> value) {
  if (value) lowest = std::min(lowest.value_or(1), *value);
}

}  // namespace

int mask_level(const Instance& instance, int64_t x, int64_t y) {
  const auto [left, top, width, height] = instance.mask_region;
  const bool is_within = x >= left && y >= top && x < left + width && y < top + height;
  return is_within ? instance.mask[(y - top) * width + x - left] : 0;
}

void ResultMeasures::add(const ResultMeasures& other) {
  matched += other.matched;
  missed += other.missed;
  extra += other.extra;
  unmatched_margin = std::max(unmatched_margin, other.unmatched_margin);
  keep_lowest(box_iou, other.box_iou);
  keep_lowest(mask_iou, other.mask_iou);
  keypoints += other.keypoints;
  shift = std::max(shift, other.shift);
  total_shift += other.total_shift;
  score_change = std::max(score_change, other.score_change);
  has_new_nans = has_new_nans || other.has_new_nans;
}

std::vector<Ruling> ResultFinding::rulings(double share) const {
  if (measures.has_new_nans) return {{Measure::kError, kInfinity, "new infinities or NaNs"}};
  const Budget own = limits.times(share);
  const double score_limit = own.max_score_change.value_or(0);
  std::vector<Ruling> all;
  if (measures.missed + measures.extra > 0) {
    Ruling& ruling =
        all.emplace_back(hold_to_most(Measure::kMatching, "", measures.unmatched_margin, "", score_limit));
    ruling.words = text(measures.missed, " missed and ", measures.extra, " extra instances",
                        ruling.fails() ? "" : ", all close to the least score");
  }
  for (const auto& [measure, subject, iou] :
       {std::tuple(Measure::kBoxIou, "a box IoU of ", measures.box_iou),
        std::tuple(Measure::kMaskIou, "a mask IoU of ", measures.mask_iou)}) {
    if (iou && own.min_iou) all.push_back(hold_to_least(measure, subject, *iou, *own.min_iou));
  }
  if (own.max_keypoint_shift)
    all.push_back(hold_to_most(Measure::kShift, "a keypoint shift of ", measures.shift, " pixels",
                               *own.max_keypoint_shift));
  if (own.max_score_change)
    all.push_back(
        hold_to_most(Measure::kScore, "a score change of ", measures.score_change, "", score_limit));
  return all;
}

std::vector<ResultFinding::Line> ResultFinding::lines() const {
  const std::vector<Ruling> all = rulings();
  const auto fails = [&](Measure measure) {
    return std::ranges::any_of(
        all, [&](const Ruling& ruling) { return ruling.measure == measure && ruling.fails(); });
  };
  const ResultMeasures& m = measures;
  std::vector<Line> lines = {{"Instances",
                              text(m.matched, " matched, ", m.missed, " missed, ", m.extra, " extra"), "",
                              fails(Measure::kMatching) || m.has_new_nans}};
  const std::string least_iou = format_share(limits.min_iou.value_or(0));
  if (m.box_iou)
    lines.push_back({"Lowest box IoU", format_share(*m.box_iou), least_iou, fails(Measure::kBoxIou)});
  if (m.mask_iou)
    lines.push_back({"Lowest mask IoU", format_share(*m.mask_iou), least_iou, fails(Measure::kMaskIou)});
  if (m.keypoints > 0) {
    lines.push_back({"Largest keypoint shift",
                     text(format_error(m.shift), " pixels, and ",
                          format_error(m.total_shift / static_cast<double>(m.keypoints)), " on average over ",
                          m.keypoints),
                     text(format_error(limits.max_keypoint_shift.value_or(0)), " pixels"),
                     fails(Measure::kShift)});
  }
  if (limits.max_score_change && m.matched > 0) {
    lines.push_back({"Largest score change", format_error(m.score_change),
                     format_error(*limits.max_score_change), fails(Measure::kScore)});
  }
  return lines;
}

std::string ResultFinding::table() const {
  std::vector<Row> rows;
  for (const auto& [name, value, limit, fails] : lines())
    rows.push_back(
        {name, text(fails ? "FAIL " : "", value, limit.empty() ? "" : text(" (limit ", limit, ")"))});
  return format_table("<<", rows);
}

Json ResultFinding::json() const {
  const ResultMeasures& m = measures;
  const bool has_keypoints = m.keypoints > 0;
  return Json::object({{"matched", m.matched},
                       {"missed", m.missed},
                       {"extra", m.extra},
                       {"box_iou", m.box_iou},
                       {"mask_iou", m.mask_iou},
                       {"keypoint_shift", has_keypoints ? Json(m.shift) : Json()},
                       {"mean_keypoint_shift",
                        has_keypoints ? Json(m.total_shift / static_cast<double>(m.keypoints)) : Json()},
                       {"score_change", m.score_change},
                       {"min_iou", limits.min_iou},
                       {"max_keypoint_shift", limits.max_keypoint_shift},
                       {"max_score_change", limits.max_score_change},
                       {"passed", !gravest(rulings()).fails()}});
}

ResultJudge::ResultJudge(const Graph& graph, const Budget& budget, std::span<const Tensor> inputs,
                         bool came_quantized)
    : task_(graph.task),
      has_channels_last_(graph.inputs[tasks::checked_task(graph).input].image->channels_last),
      decoder_(*task_, {*task_, {}}, Isa::kAuto) {
  const Mapping size = mapping_of(inputs);
  const DefaultLimits defaults = came_quantized ? kQuantizedLimits : kUsualLimits;
  if (task_->boxes || task_->mask) limits_.min_iou = budget.min_iou.value_or(defaults.min_iou);
  if (task_->keypoints) {
    limits_.max_keypoint_shift = budget.max_keypoint_shift.value_or(
        defaults.shift_share * std::max(size.input_width, size.input_height));
  }
  if (task_->boxes || task_->keypoints || task_->score)
    limits_.max_score_change = budget.max_score_change.value_or(defaults.score_change);
}

bool ResultJudge::can_decode(std::span<const Tensor> outputs) const {
  const auto has = [&](int output) { return output < 0 || bool(outputs[output]); };
  const Task& task = *task_;
  return (!task.boxes || (has(task.boxes->output) && has(task.boxes->scores))) &&
         (!task.keypoints || (has(task.keypoints->output) && has(task.keypoints->second_output))) &&
         (!task.mask || has(task.mask->output)) && (!task.score || has(task.score->output));
}

Mapping ResultJudge::mapping_of(std::span<const Tensor> inputs) const {
  const Shape& shape = inputs[task_->input].shape;
  if (shape.rank() != 3 && (shape.rank() != 4 || shape[0] != 1))
    fail(ErrorCode::kInvalidArgument, "a task decodes one picture at a time, and this input is ", shape);
  const int rows = shape.rank() - (has_channels_last_ ? 3 : 2);
  return tasks::identity_mapping(static_cast<int>(shape[rows + 1]), static_cast<int>(shape[rows]));
}

tasks::InstanceList ResultJudge::decode(const Mapping& mapping, std::span<const Tensor> outputs) const {
  std::vector<TensorView> views;
  for (const Tensor& output : outputs) views.push_back(output.view());
  return tasks::InstanceList(decoder_.decode(mapping, views).all());
}

std::vector<int> ResultJudge::match(std::span<const Instance> ours, std::span<const Instance> theirs) const {
  std::vector<std::tuple<float, int, int>> pairs;
  for (int i = 0; i < std::ssize(ours); ++i) {
    for (int j = 0; j < std::ssize(theirs); ++j) {
      // Without boxes there is one instance of each class. Boxes with no area can only be equal.
      const bool is_same = !task_->boxes || ours[i].box == theirs[j].box;
      const float overlap = is_same ? 1 : tasks::overlap_of(ours[i].box, theirs[j].box);
      if (ours[i].class_id == theirs[j].class_id && overlap >= kMatchingIou)
        pairs.emplace_back(-overlap, i, j);
    }
  }
  std::ranges::sort(pairs);
  std::vector<int> matches(ours.size(), -1);
  for (const auto& [overlap, i, j] : pairs) {
    if (matches[i] < 0 && std::ranges::count(matches, j) == 0) matches[i] = j;
  }
  return matches;
}

void ResultJudge::compare(const Instance& ours, const Instance& theirs, ResultMeasures& measures) const {
  ++measures.matched;
  measures.score_change = std::max(measures.score_change, std::abs(double{ours.score} - theirs.score));
  if (const float overlap = tasks::overlap_of(ours.box, theirs.box); task_->boxes)
    keep_lowest(measures.box_iou, overlap > 0 ? overlap : 1);
  for (size_t k = 0; k < theirs.keypoints.size(); ++k) {
    const Keypoint &own = ours.keypoints[k], &wanted = theirs.keypoints[k];
    if (!(wanted.score >= task_->keypoints->min_score)) continue;
    const double shift = std::hypot(double{own.x} - wanted.x, double{own.y} - wanted.y);
    ++measures.keypoints;
    measures.shift = std::max(measures.shift, shift);
    measures.total_shift += shift;
  }
  int64_t both = 0;
  const Rect& region = ours.mask_region;
  for (int64_t y = region.y; y < region.y + region.height; ++y) {
    for (int64_t x = region.x; x < region.x + region.width; ++x)
      both += std::min(mask_level(ours, x, y), mask_level(theirs, x, y)) >= tasks::kInsideLevel;
  }
  const int64_t either = count_inside(ours) + count_inside(theirs) - both;
  if (either >= kFewestMaskPixels) keep_lowest(measures.mask_iou, Overlap{both, either}.iou());
}

ResultMeasures ResultJudge::measure(std::span<const Tensor> inputs, std::span<const Tensor> outputs,
                                    std::span<const Tensor> references) const {
  ResultMeasures measures;
  for (size_t i = 0; i < outputs.size(); ++i)
    measures.has_new_nans |= references[i] && !is_finite(outputs[i]) && is_finite(references[i]);
  if (measures.has_new_nans) return measures;
  const Mapping mapping = mapping_of(inputs);
  const tasks::InstanceList own_list = decode(mapping, outputs), their_list = decode(mapping, references);
  const std::span<const Instance> ours = own_list.all(), theirs = their_list.all();
  const auto leave_unmatched = [&](const Instance& instance, int64_t& count) {
    ++count;
    // A speck in a label map is as good as no instance.
    if (!task_->boxes && task_->mask && count_inside(instance) < kFewestMaskPixels) return;
    measures.unmatched_margin =
        std::max(measures.unmatched_margin, double{instance.score} - task_->min_score);
  };
  const std::vector<int> matches = match(ours, theirs);
  for (size_t i = 0; i < ours.size(); ++i)
    matches[i] >= 0 ? compare(ours[i], theirs[matches[i]], measures)
                    : leave_unmatched(ours[i], measures.extra);
  for (int j = 0; j < std::ssize(theirs); ++j) {
    if (std::ranges::count(matches, j) == 0) leave_unmatched(theirs[j], measures.missed);
  }
  return measures;
}

}  // namespace samebit::validation
