#include "tools/results/results_file.hpp"

#include "runtime/task/instances.hpp"
#include "tools/results/draw.hpp"

namespace samebit {
namespace {

/// The lengths of the runs of pixels outside and inside the mask in turn, down each column of the frame.
std::vector<int64_t> run_lengths(const Instance& instance, int64_t width, int64_t height) {
  const Rect& region = instance.mask_region;
  std::vector<int64_t> runs;
  int64_t start = 0;
  const auto pass = [&](int64_t position, bool is_inside) {
    if (is_inside != (runs.size() % 2 == 1)) runs.push_back(position - std::exchange(start, position));
  };
  for (int64_t x = 0; x < region.width; ++x) {
    const int64_t top = (region.x + x) * height + region.y;
    for (int64_t y = 0; y < region.height; ++y)
      pass(top + y, instance.mask[y * region.width + x] >= tasks::kInsideLevel);
    const bool goes_on = region.height == height && x + 1 < region.width;
    if (!goes_on && top + region.height < width * height) pass(top + region.height, false);
  }
  runs.push_back(width * height - start);
  return runs;
}

/// COCO's text for them. From the fourth on, each is given as its difference from the last but one. A number
/// is groups of five bits, lowest first, in characters from "0" on, with 32 added to all but the last.
std::string coco_counts(const std::vector<int64_t>& runs) {
  std::string counts;
  for (size_t i = 0; i < runs.size(); ++i) {
    int64_t rest = runs[i] - (i > 2 ? runs[i - 2] : 0);
    for (; rest < -16 || rest > 15; rest >>= 5) counts += static_cast<char>('0' + 32 + (rest & 31));
    counts += static_cast<char>('0' + (rest & 31));
  }
  return counts;
}

}  // namespace

Json instances_json(std::span<const Instance> instances, int64_t width, int64_t height) {
  Json all = Json::array();
  for (const Instance& instance : instances) {
    const auto [x0, y0, x1, y1] = instance.box;
    Json json = Json::object({{"box", std::vector{x0, y0, x1, y1}},
                              {"score", instance.score},
                              {"label", label_text(instance)},
                              {"class_id", instance.class_id}});
    if (instance.id > 0) json.set("id", instance.id);
    Json keypoints = Json::array();
    for (const auto [x, y, score] : instance.keypoints) keypoints.push_back(std::vector{x, y, score});
    json.set("keypoints", keypoints);
    if (!instance.mask.empty()) {
      json.set("mask", Json::object({{"size", Shape{height, width}},
                                     {"counts", coco_counts(run_lengths(instance, width, height))}}));
    }
    all.push_back(json);
  }
  return all;
}

ResultsFile::ResultsFile(const std::string& path, const Skeleton& skeleton) : file_(AtomicFile::begin(path)) {
  Json limbs = Json::array();
  for (const auto [from, to] : skeleton.limbs) limbs.push_back(std::vector{from, to});
  const Json names = std::vector(skeleton.names.begin(), skeleton.names.end());
  write(text("{\"keypoint_names\": ", names.dump_line(), ",\n\"limbs\": ", limbs.dump_line(),
             ",\n\"frames\": ["));
}

void ResultsFile::add(const SourceFrame& frame, std::span<const Instance> instances) {
  Json json = Json::object({{"index", frame.index}});
  frame.seconds ? json.set("seconds", *frame.seconds) : json.set("file", frame.path);
  json.set("width", frame.image.width);
  json.set("height", frame.image.height);
  json.set("digest", digest_of_instances(instances));
  json.set("instances", instances_json(instances, frame.image.width, frame.image.height));
  write((std::exchange(is_empty_, false) ? "\n" : ",\n") + json.dump_line());
}

void ResultsFile::finish(const std::vector<std::string>& faults) {
  write(text("\n],\n\"errors\": ", Json(faults).dump_line(), "}\n"));
  file_.finish();
}

}  // namespace samebit
