// The "keypoints" of a description.
#include <algorithm>

#include "tools/task/description.hpp"
#include "tools/task/heads.hpp"

namespace samebit::tasks {
namespace {

uint8_t read_refinement(Fields& fields) {
  return fields.choice("refinement", {"gaussian", "quarter", "none"}).value_or(0);
}

void read_point_form(Fields& fields, KeypointHead& head, int point_size, int score) {
  head.point_size = fields.whole("point_size", point_size, 2, kMostKeypoints);
  fields.expect(head.point_size >= 2, "point_size",
                "must be given: it is how many numbers each keypoint has");
  head.score = fields.whole("score", score, 0, head.point_size - 1);
  head.y_first = fields.flag("y_first");
}

int read_count(Fields& fields, int64_t found) {
  if (!fields.find("count") && (found < 1 || found > kMostKeypoints)) {
    fail(ErrorCode::kInvalidArgument, "read as keypoints, the output has ", std::max<int64_t>(found, 0),
         " of them, and a task has from 1 to ", kMostKeypoints, "; is this the model's task?");
  }
  const int count = fields.whole("count", static_cast<int>(std::min<int64_t>(found, INT32_MAX)), 1);
  fields.expect(count >= 1 && count <= found && count <= kMostKeypoints, "count", "is ", count,
                ", but the output has ", std::max<int64_t>(found, 0), " keypoints, and a task can have ",
                kMostKeypoints);
  return count;
}

}  // namespace

void HeadReader::read_row_keypoints(Fields& fields, KeypointHead& head) {
  const BoxHead& boxes = *task_.boxes;
  head.output = fields.find("output") ? trial_.find(fields, "output", "", nullptr) : boxes.output;
  const bool is_in_boxes = head.output == boxes.output;
  head.first = !is_in_boxes ? 0 : boxes.scores >= 0 ? 4 : 4 + (boxes.classes == 0 ? 2 : boxes.classes);
  const Shape& shape = trial_.outputs()[head.output].shape();
  const int64_t rows = candidates(trial_), last = shape.rank() == 0 ? 0 : shape[shape.rank() - 1];
  const int point_size = yolo_ ? yolo_->point_size : !is_in_boxes && last <= 5 ? static_cast<int>(last) : 0;
  read_point_form(fields, head, point_size, yolo_ && point_size == 3 ? 2 : 0);
  const int64_t columns = rows > 0 ? shape.count() / rows : last;
  head.count = read_count(fields, (columns - head.first - mask_channels_) / head.point_size);
  head.clipped = fields.flag("clipped", yolo_.has_value());
  if (!boxes.anchors.empty()) return;
  head.unit = find_unit(
      fields, [&] { return positions_in_rows(head.output, head.first, head.count, head.point_size); });
}

void HeadReader::read_heatmaps(Fields& fields, KeypointHead& head) const {
  head.output = trial_.find(fields, "output", "heatmaps", [&](const Trial::Output& output) {
    const bool is_mask = task_.mask && &output == &trial_.outputs()[task_.mask->output];
    return output.shape().rank() == 4 && !is_mask;
  });
  head.first = fields.whole("first", 0);
  head.count = read_count(fields, read_maps(fields, head.output, head.layout, head.alignment) - head.first);
  if (head.decoder == KeypointDecoder::Heatmaps) {
    head.refinement = read_refinement(fields);
    return;
  }
  fields.expect(fields.find("offsets"), "offsets", "must name the output that holds them");
  head.second_output = trial_.find(fields, "offsets", "", nullptr);
  head.first_offset = fields.whole("first_offset", 0);
  head.y_first = fields.flag("y_first");
  head.paired = fields.flag("paired");
  head.unit = fields.choice("unit", {"pixels", "fractions", "cells"}).value_or(0);
  head.offset_scale = static_cast<float>(fields.number("scale", 1, -1e6, 1e6));
  head.logit = fields.flag("logit");
}

void HeadReader::read_simcc(Fields& fields, KeypointHead& head) const {
  const std::vector<Trial::Output>& outputs = trial_.outputs();
  const Mapping& size = trial_.mapping();
  // Each axis has as many bins to a pixel. In a square input, x comes first.
  const auto is_pair = [&](const Trial::Output& x, const Trial::Output& y) {
    return x.shape().rank() == 3 && y.shape().rank() == 3 && x.shape()[1] == y.shape()[1] &&
           x.shape()[2] * size.input_height == y.shape()[2] * size.input_width &&
           (size.input_width != size.input_height || &x < &y);
  };
  head.output = trial_.find(fields, "x", "SimCC's bins of x", [&](const Trial::Output& x) {
    return std::ranges::any_of(outputs, [&](const Trial::Output& y) { return is_pair(x, y); });
  });
  head.second_output = trial_.find(fields, "y", "SimCC's bins of y",
                                   [&](const Trial::Output& y) { return is_pair(outputs[head.output], y); });
  const Shape& shape = outputs[head.output].shape();
  head.count = read_count(fields, shape.rank() < 2 ? 0 : shape[shape.rank() - 2]);
  head.refinement = read_refinement(fields);
}

void HeadReader::read_coordinates(Fields& fields, KeypointHead& head) const {
  head.output = trial_.find(fields, "output", "a list of keypoints",
                            [](const Trial::Output& output) { return output.shape().count() >= 4; });
  const Tensor& numbers = trial_.outputs()[head.output].numbers;
  const int64_t last = numbers.shape.rank() == 0 ? 0 : numbers.shape[numbers.shape.rank() - 1];
  read_point_form(fields, head, last <= 5 ? static_cast<int>(last) : 0, 0);
  head.count = read_count(fields, numbers.count() / head.point_size);
  head.unit = find_unit(fields, [&] {
    std::vector<float> positions;
    for (const float* point = numbers.as<float>(); std::ssize(positions) < int64_t{2} * head.count;
         point += head.point_size)
      positions.insert(positions.end(), point, point + 2);
    return positions;
  });
}

void HeadReader::read_skeleton(Fields& fields, int count) {
  std::vector<std::string>& names = task_.keypoint_names = fields.words("names");
  if (names.empty() && yolo_ && metadata_ && std::ssize(metadata_->keypoint_names) == count)
    names = metadata_->keypoint_names;
  const std::vector<std::string> known = preset_names("skeletons");
  const std::optional<uint8_t> chosen = fields.choice("skeleton", known);
  const Description& skeleton = presets("skeletons")[chosen ? known[*chosen] : "coco"];
  const std::vector<std::string> own_names = skeleton["names"];
  const Description* limbs = fields.find("limbs");
  const bool looks_like_coco =
      !limbs && (names.empty() ? std::ssize(own_names) == count : names == own_names);
  if (chosen || looks_like_coco) {
    fields.expect(std::ssize(own_names) == count, "skeleton", "has ", own_names.size(),
                  " keypoints, but the model has ", count);
    if (!chosen && names.empty()) {
      notes_.push_back(text("the model names no keypoints, and its ", count,
                            " are taken to be COCO's; a JSON task can give other \"names\" and \"limbs\""));
    }
    if (names.empty()) names = own_names;
    if (!limbs) limbs = &skeleton["limbs"];
  }
  fields.expect(names.empty() || std::ssize(names) == count, "names", "has ", names.size(),
                ", but the model has ", count, " keypoints");
  if (!limbs) return;
  fields.expect(limbs->is_array(), "limbs", "is a list of pairs");
  for (const Description& limb : *limbs) {
    fields.expect(limb.is_array() && limb.size() == 2, "limbs", "has ", limb.dump(), ", which is not a pair");
    for (const Description& end : limb) {
      const auto named = std::ranges::find(names, end.is_string() ? end.get<std::string>() : "");
      const bool is_number = end.is_number_unsigned() && end < count;
      fields.expect(is_number || (end.is_string() && named != names.end()), "limbs", "has ", end.dump(),
                    ", which is neither a keypoint's name nor a number from 0 to ", count - 1);
      task_.limbs.push_back(is_number ? end.get<int>() : static_cast<int>(named - names.begin()));
    }
  }
}

void HeadReader::read_keypoints(Fields& fields) {
  const std::optional<uint8_t> decoder =
      fields.choice("decoder", {"rows", "heatmaps", "offsets", "simcc", "coordinates"});
  fields.expect(decoder.has_value(), "decoder",
                "is missing; write rows, heatmaps, offsets, simcc or coordinates");
  KeypointHead& head = *(task_.keypoints = std::make_unique<KeypointHead>());
  head.decoder = KeypointDecoder{*decoder};
  fields.expect((head.decoder == KeypointDecoder::Rows) == (task_.boxes != nullptr), "decoder",
                "is \"rows\" in a task that has boxes, and only there");
  switch (head.decoder) {
    case KeypointDecoder::Rows: read_row_keypoints(fields, head); break;
    case KeypointDecoder::Heatmaps:
    case KeypointDecoder::Offsets: read_heatmaps(fields, head); break;
    case KeypointDecoder::Simcc: read_simcc(fields, head); break;
    case KeypointDecoder::Coordinates: read_coordinates(fields, head); break;
  }
  head.activation = read_activation(fields).value_or(0);
  head.min_score = static_cast<float>(fields.number("min_score", task_.boxes ? 0.5 : 0.2, 0, 1));
  read_skeleton(fields, head.count);
}

}  // namespace samebit::tasks
