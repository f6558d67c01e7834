#include "runtime/task/candidates.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/base/near_name.hpp"
#include "runtime/primitives/double_math.hpp"
#include "runtime/task/instances.hpp"
#include "runtime/vision/checks.hpp"

namespace samebit::tasks {

using frames::expect;

Selection::Selection(const Task& task, const PredictorOptions& options)
    : min_score(options.min_score.value_or(task.min_score)),
      max_overlap(options.max_overlap.value_or(task.boxes ? task.boxes->max_overlap : 0)),
      max_instances(options.max_instances) {
  constexpr int kMostInstances = 10'000;
  const auto is_share = [](float x) { return x >= 0 && x <= 1; };
  expect(is_share(options.min_score.value_or(0)) && is_share(options.max_overlap.value_or(0)),
         "the least score and the largest overlap are numbers from 0 to 1");
  expect(max_instances >= 1 && max_instances <= kMostInstances,
         "the most instances is a number from 1 to {}, not {}", kMostInstances, max_instances);
  expect(!options.max_overlap || (task.boxes && task.boxes->suppression != Suppression::None),
         "this model's task suppresses no boxes, so it has no use for a largest overlap");
  expect(!options.min_score || task.boxes || task.keypoints || task.score,
         "this model's task gives no scores, so it has no use for a least score");
  expect(options.labels.empty() || !task.class_names.empty(),
         "the model's task names no classes to choose from");
  if (!options.labels.empty()) classes.resize(task.class_names.size());
  for (const std::string& label : options.labels) {
    bool is_known = false;
    for (size_t i = 0; i < classes.size(); ++i) {
      if (task.class_names[i] == label) classes[i] = is_known = true;
    }
    expect(is_known, "the model has no class \"{}\"{}", label.c_str(),
           did_you_mean(label, task.class_names).c_str());
  }
}

double Candidates::position(int32_t row, double stored, int axis, Unit unit) const {
  if (head_.anchors.empty()) return unit == Unit::kFractions ? stored * input_size_[axis] : stored;
  const float* anchor = &head_.anchors[4 * static_cast<size_t>(row) + axis];
  return anchor[0] + stored * head_.centre_variance * anchor[2];
}

double Candidates::size(int32_t row, double stored, int axis) const {
  if (head_.anchors.empty()) return position(row, stored, axis, Unit{head_.unit});
  const double scaled = stored * head_.size_variance;
  return (head_.log_sizes ? double_math::exp(scaled) : scaled) *
         head_.anchors[4 * static_cast<size_t>(row) + 2 + axis];
}

void Candidates::add_if_good(const Table& rows, const Table& scores, int32_t row,
                             const Selection& selection) {
  const int64_t first = head_.scores >= 0 ? 0 : 4, end = first + head_.classes;
  const int64_t first_class = first + (head_.background ? 1 : 0);
  int64_t best = first_class;
  for (int64_t column = best + 1; column < end; ++column) {
    if (scores.at(row, column) > scores.at(row, best) || std::isnan(scores.at(row, best))) best = column;
  }
  double score = scores.at(row, best);
  if (Activation{head_.activation} == Activation::kSigmoid) score = double_math::sigmoid(score);
  if (Activation{head_.activation} == Activation::kSoftmax) {
    double sum = 0;
    for (int64_t column = first; column < end; ++column)
      sum += double_math::exp(scores.at(row, column) - score);
    score = 1 / sum;
  }
  const double class_id =
      head_.classes == 0 ? std::rint(rows.at(row, 5)) : static_cast<double>(best - first_class);
  if (!(static_cast<float>(score) > selection.min_score && class_id >= 0 && class_id < 0x1p30) ||
      !selection.wants(static_cast<int64_t>(class_id)))
    return;

  float low[2], high[2];
  for (int axis = 0; axis < 2; ++axis) {
    const int column = head_.y_first ? 1 - axis : axis;
    const double start = position(row, rows.at(row, column), axis, Unit{head_.unit});
    const double second = rows.at(row, column + 2);
    const double half = head_.corners ? 0 : size(row, second, axis) / 2;
    low[axis] = static_cast<float>(start - half);
    high[axis] =
        static_cast<float>(head_.corners ? position(row, second, axis, Unit{head_.unit}) : start + half);
    if (!std::isfinite(high[axis] - low[axis]) || !std::isfinite(score)) return;
  }
  all_.push_back(
      {{low[0], low[1], high[0], high[1]}, static_cast<float>(score), static_cast<int32_t>(class_id), row});
}

void Candidates::find(const Table& rows, const Table& scores, const Mapping& mapping,
                      const Selection& selection) {
  frames::check_choice("unit of boxes", Unit{head_.unit}, Unit::kFractions);
  frames::check_choice("activation", Activation{head_.activation}, Activation::kSoftmax);
  all_.clear();
  kept_.clear();
  if (rows.rows == 0) return;
  expect(rows.columns >= first_extra(), "each box has {} numbers, and the task needs {}", rows.columns,
         first_extra());
  expect(head_.scores < 0 || scores.columns == head_.classes, "each box has {} scores, and the task has {}",
         scores.columns, head_.classes);
  expect(head_.anchors.empty() || std::ssize(head_.anchors) == 4 * rows.rows,
         "there are {} boxes, and the task has {} anchors", rows.rows, std::ssize(head_.anchors) / 4);
  input_size_ = {mapping.input_width, mapping.input_height};
  all_.reserve(rows.rows);
  kept_.reserve(selection.max_instances);

  // Most rows are ruled out by their highest number alone, with a margin for the activation's rounding.
  const int64_t first = head_.scores >= 0 ? 0 : 4;
  float* const highest = highest_.take<float>(rows.rows);
  find_highest(scores, {first + (head_.background ? 1 : 0), first + std::max(head_.classes, 1)}, highest);
  const Activation activation{head_.activation};
  const double least = selection.min_score;
  const double least_logit = double_math::log(least / (1 - least)) - 1;
  for (int32_t row = 0; row < rows.rows; ++row) {
    const bool is_hopeless = activation == Activation::kNone ? highest[row] <= least
                             : activation == Activation::kSigmoid
                                 ? highest[row] < least_logit
                                 : head_.background && highest[row] - scores.at(row, first) < least_logit;
    if (!is_hopeless) add_if_good(rows, scores, row, selection);
  }
  suppress(selection);
}

void Candidates::suppress(const Selection& selection) {
  const auto is_before = [](const Candidate& a, const Candidate& b) {
    return a.score != b.score ? a.score > b.score : a.row < b.row;
  };
  std::make_heap(all_.begin(), all_.end(), is_before);
  std::sort_heap(all_.begin(), all_.end(), is_before);  // Half the code of std::sort.
  for (int32_t index = 0; index < std::ssize(all_); ++index) {
    Candidate& own = all_[index];
    const bool is_full = std::ssize(kept_) == selection.max_instances;
    if (is_full && head_.suppression != Suppression::Blend) return;
    const auto suppresses = [&](int32_t better) {
      return head_.suppression != Suppression::None && all_[better].class_id == own.class_id &&
             overlap_of(all_[better].box, own.box) > selection.max_overlap;
    };
    if (const auto better = std::ranges::find_if(kept_, suppresses); better != kept_.end()) {
      own.next = std::exchange(all_[*better].next, index);
    } else if (!is_full) {
      kept_.push_back(index);
    }
  }
}

template <class Number>
double Candidates::blended(int32_t index, const Number& number) const {
  if (head_.suppression != Suppression::Blend) return number(all_[index]);
  double sum = 0, weight = 0;
  for (; index >= 0; index = all_[index].next) {
    sum += all_[index].score * number(all_[index]);
    weight += all_[index].score;
  }
  return sum / weight;
}

Box Candidates::box_of(int32_t index) const {
  Box box;
  for (float Box::*side : {&Box::x0, &Box::y0, &Box::x1, &Box::y1})
    box.*side = narrowed(blended(index, [&](const Candidate& each) -> double { return each.box.*side; }));
  return box;
}

double Candidates::coordinate_of(int32_t index, const Table& table, int64_t column, int axis,
                                 Unit unit) const {
  return blended(index, [&](const Candidate& each) {
    return position(each.row, table.at(each.row, column), axis, unit);
  });
}

}  // namespace samebit::tasks
