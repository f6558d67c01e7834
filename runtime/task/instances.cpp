#include "runtime/task/instances.hpp"

#include <algorithm>
#include <cmath>

#include "samebit/digest.hpp"

namespace samebit {
namespace tasks {

InstanceList::InstanceList(std::span<const Instance> others) {
  for (const Instance& other : others) append(other);
}

void InstanceList::start_frame(const Task& task, size_t most, int width, int height) {
  instances_.clear();
  keypoints_.clear();
  levels_.clear();
  // Pages that are never written cost nothing.
  instances_.reserve(most);
  if (task.keypoints) keypoints_.reserve(most * task.keypoints->count);
  if (task.mask) levels_.reserve(size_t{2} * width * height);
}

Instance& InstanceList::add(size_t keypoints) {
  keypoints_.resize(keypoints_.size() + keypoints);
  instances_.emplace_back().keypoints = std::span(keypoints_).last(keypoints);
  point_at_own_memory();
  return instances_.back();
}

uint8_t* InstanceList::add_mask(const Rect& region) {
  const size_t count = static_cast<size_t>(region.width) * region.height;
  levels_.resize(levels_.size() + count);
  const std::span<uint8_t> levels = std::span(levels_).last(count);
  instances_.back().mask_region = region;
  instances_.back().mask = levels;
  point_at_own_memory();
  return levels.data();
}

void InstanceList::drop_last() {
  keypoints_.resize(keypoints_.size() - instances_.back().keypoints.size());
  levels_.resize(levels_.size() - instances_.back().mask.size());
  instances_.pop_back();
}

void InstanceList::append(const Instance& other) {
  Instance& copy = add(other.keypoints.size());
  const std::span<Keypoint> keypoints = keypoints_of(copy);
  std::ranges::copy(other.keypoints, keypoints.begin());
  copy = {other.box, other.score, other.class_id, other.label, other.id, keypoints};
  std::ranges::copy(other.mask, add_mask(other.mask_region));
}

bool InstanceList::repeats_last(float max_overlap) const {
  const Instance& last = instances_.back();
  return std::any_of(instances_.begin(), instances_.end() - 1, [&](const Instance& earlier) {
    return earlier.class_id == last.class_id && overlap_of(earlier.box, last.box) > max_overlap;
  });
}

std::span<Keypoint> InstanceList::keypoints_of(const Instance& instance) {
  return {keypoints_.data() + (instance.keypoints.data() - keypoints_.data()), instance.keypoints.size()};
}

void InstanceList::point_at_own_memory() {
  const Keypoint* keypoints = keypoints_.data();
  const uint8_t* levels = levels_.data();
  for (Instance& instance : instances_) {
    instance.keypoints = {keypoints, instance.keypoints.size()};
    instance.mask = {levels, instance.mask.size()};
    keypoints += instance.keypoints.size();
    levels += instance.mask.size();
  }
}

float overlap_of(const Box& a, const Box& b) {
  const float width = std::min(a.x1, b.x1) - std::max(a.x0, b.x0);
  const float height = std::min(a.y1, b.y1) - std::max(a.y0, b.y0);
  if (!(width > 0 && height > 0)) return 0;
  const auto area = [](const Box& box) { return (box.x1 - box.x0) * (box.y1 - box.y0); };
  return width * height / (area(a) + area(b) - width * height);
}

float narrowed(double value) { return std::isnan(value) ? __builtin_nanf("") : static_cast<float>(value); }

}  // namespace tasks

std::string digest_of_instances(std::span<const Instance> instances) {
  struct Numbers {
    float box_and_score[5];
    int32_t class_id_and_corner[4];
    int64_t extents[6];
  };
  std::vector<Numbers> numbers(instances.size());
  std::vector<TensorView> tensors(4 * instances.size());
  for (size_t i = 0; i < instances.size(); ++i) {
    const auto& [box, score, class_id, label, id, keypoints, region, mask] = instances[i];
    const Numbers& own = numbers[i] = {{box.x0, box.y0, box.x1, box.y1, score},
                                       {class_id, id, region.x, region.y},
                                       {5, 4, std::ssize(keypoints), 3, region.height, region.width}};
    tensors[4 * i] = {DataType::kFloat32, {own.extents, 1}, own.box_and_score};
    tensors[4 * i + 1] = {DataType::kInt32, {own.extents + 1, 1}, own.class_id_and_corner};
    tensors[4 * i + 2] = {DataType::kFloat32, {own.extents + 2, 2}, keypoints.data()};
    tensors[4 * i + 3] = {DataType::kUint8, {own.extents + 4, 2}, mask.data()};
  }
  return digest_of(tensors);
}

}  // namespace samebit
