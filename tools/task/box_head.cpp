// The "boxes" of a description, and the names of their classes.
#include <algorithm>

#include "tools/task/description.hpp"
#include "tools/task/heads.hpp"

namespace samebit::tasks {
namespace {

bool is_list_of_boxes(const Trial::Output& output) {
  const Shape& shape = output.shape();
  return shape.rank() == 3 && shape[0] == 1 && shape[2] >= 4;
}

}  // namespace

int64_t HeadReader::candidates(const Trial& of) const {
  const Shape& shape = of.outputs()[task_.boxes->output].shape();
  return shape[shape.rank() - (task_.boxes->transposed ? 1 : 2)];
}

std::vector<float> HeadReader::positions_in_rows(int output, int64_t first, int64_t count, int64_t step) {
  const BoxHead& head = *task_.boxes;
  const auto gather = [&](const Trial& of) {
    const Table boxes = of.outputs()[head.output].table(candidates(of), head.transposed);
    const Table points = of.outputs()[output].table(boxes.rows, head.transposed);
    std::vector<float> positions;
    for (int64_t row = 0; row < boxes.rows; ++row) {
      const bool is_padding = head.classes == 0 && boxes.columns > 4 && !(boxes.at(row, 4) > 0);
      for (int64_t i = 0, at = first; !is_padding && i < count && at + 1 < points.columns; ++i, at += step)
        positions.insert(positions.end(), {points.at(row, at), points.at(row, at + 1)});
    }
    return positions;
  };
  const std::vector<float> positions = gather(trial_);
  if (!positions.empty()) return positions;
  if (!without_thresholds_) without_thresholds_.emplace(trial_.without_thresholds());
  return gather(*without_thresholds_);
}

void HeadReader::read_anchors(Fields& fields, BoxHead& head) const {
  const Description* anchors = fields.find("anchors");
  fields.expect(anchors && anchors->is_array(), "anchors",
                R"(must be a list, such as [{"stride": 8, "count": 2}])");
  const int width = trial_.mapping().input_width, height = trial_.mapping().input_height;
  const int64_t wanted = candidates(trial_);
  int64_t count = 0;
  for (const Description& entry : *anchors) {
    if (entry.is_array()) {
      const std::vector<float> own = Fields({{"anchors", entry}}, "boxes").numbers("anchors");
      fields.expect(own.size() == 4, "anchors", "has ", entry.dump(),
                    ", but an anchor is [x, y, width, height]");
      head.anchors.insert(head.anchors.end(), own.begin(), own.end());
      ++count;
      continue;
    }
    Fields level(entry, "anchors");
    const int stride = level.whole("stride", 0, 1);
    level.expect(stride > 0, "stride", "is missing");
    std::vector<float> sizes = level.numbers("sizes");
    if (sizes.empty()) sizes.assign(size_t{2} * level.whole("count", 1, 1, 1000), 1);
    level.expect(sizes.size() % 2 == 0, "sizes", "needs a width and a height for each anchor of a cell");
    level.finish();
    const int64_t columns = (width - 1) / stride + 1, rows = (height - 1) / stride + 1;
    count += rows * columns * (std::ssize(sizes) / 2);
    const auto centre = [](int64_t cell, int64_t cells, int pixels) {
      return static_cast<float>((static_cast<double>(cell) + 0.5) * pixels / static_cast<double>(cells));
    };
    for (int64_t cell = 0; count <= wanted && cell < rows * columns; ++cell) {
      for (size_t i = 0; i < sizes.size(); i += 2) {
        head.anchors.insert(head.anchors.end(),
                            {centre(cell % columns, columns, width), centre(cell / columns, rows, height),
                             sizes[i], sizes[i + 1]});
      }
    }
  }
  fields.expect(count == wanted, "anchors", "come to ", count, " at ", width, "x", height, ", but ",
                trial_.outputs()[head.output].label(), " has ", wanted, " boxes");
  const std::vector<float> variances = fields.numbers("variances");
  fields.expect(variances.empty() || variances.size() == 2, "variances", "are two: of centres, and of sizes");
  if (!variances.empty())
    std::tie(head.centre_variance, head.size_variance) = std::pair(variances[0], variances[1]);
  head.log_sizes = fields.flag("log_sizes", !variances.empty());
  // The anchors are for this size alone.
  task_.width = width;
  task_.height = height;
  task_.multiple = 0;
}

void HeadReader::read_boxes(Fields& fields, bool has_keypoints) {
  enum Kind { kYolo, kSsd, kList };
  const std::optional<uint8_t> kind = fields.choice("decoder", {"yolo", "ssd", "list"});
  fields.expect(kind.has_value(), "decoder", "is missing; write yolo, ssd or list");
  const int output = trial_.find(fields, "output", "a list of boxes", is_list_of_boxes);
  BoxHead& head = *(task_.boxes = std::make_unique<BoxHead>());
  if (*kind == kYolo) {
    head = yolo_.emplace(find_yolo_head(trial_, output, {has_keypoints, mask_channels_}, metadata_)).boxes;
  } else {
    const Trial::Output& boxes = trial_.outputs()[head.output = output];
    fields.expect(boxes.shape().rank() == 2 || boxes.shape().rank() == 3, "output", "is ", boxes.shape(),
                  ", which is not a list of boxes");
    head.transposed = fields.flag("transposed");
    head.corners = fields.flag("corners", *kind == kList);
    head.y_first = fields.flag("y_first");
    if (const int64_t rows = candidates(trial_); *kind == kSsd || fields.find("scores")) {
      head.scores = trial_.find(fields, "scores", "the boxes' scores", [&](const Trial::Output& other) {
        return &other != &boxes && other.shape().rank() >= 2 && other.shape()[1] == rows;
      });
      const Shape& shape = trial_.outputs()[head.scores].shape();
      head.classes = static_cast<int>(rows > 0 ? shape.count() / rows : shape.rank() == 3 ? shape[2] : 1);
      head.background = fields.flag("background");
      fields.expect(head.classes > (head.background ? 1 : 0), "scores", "is ", shape,
                    ", which has no class for each of ", rows, " boxes");
      head.activation = read_activation(fields).value_or(0);
    }
    head.suppression = head.scores >= 0 ? Suppression::Drop : Suppression::None;
  }
  if (const auto suppression = fields.choice("suppression", {"none", "drop", "blend"}))
    head.suppression = Suppression{*suppression};
  if (head.suppression != Suppression::None)
    head.max_overlap = static_cast<float>(fields.number("max_overlap", *kind == kYolo ? 0.7 : 0.5, 0, 1));
  if (*kind == kSsd) return read_anchors(fields, head);
  head.unit = find_unit(fields, [&] { return positions_in_rows(output, 0, 2, 2); });
}

void HeadReader::read_classes(Fields& fields) {
  std::vector<std::string>& names = task_.class_names;
  const BoxHead* boxes = task_.boxes.get();
  const bool has_labels = task_.mask && task_.mask->decoder == MaskDecoder::Labels;
  // It is 0 where the outputs do not show it.
  const int64_t count = boxes        ? boxes->classes - (boxes->background ? 1 : 0)
                        : has_labels ? (mask_channels_ > 1 ? mask_channels_ : 0)
                                     : 1;
  const Description* given = fields.find("classes");
  if (given && given->is_string()) {
    const std::vector<std::string> known = preset_names("classes");
    names = presets("classes")[known[fields.choice("classes", known).value_or(0)]];
  } else if (given) {
    names = fields.words("classes");
  } else if (yolo_ && metadata_) {
    names = metadata_->classes;
  } else if (yolo_ && count <= 1 &&
             std::ssize(task_.keypoint_names) == std::ssize(presets("skeletons")["coco"]["names"])) {
    names = {"person"};
  } else if (yolo_ && count == std::ssize(presets("classes")["coco"])) {
    names = presets("classes")["coco"];
    notes_.push_back(text("the model names no classes, and its ", count,
                          " are taken to be COCO's; a JSON task can give other \"classes\""));
  }
  fields.expect(names.empty() || count == 0 || std::ssize(names) == count, "classes", "has ", names.size(),
                " names, but the model has ", count, count == 1 ? " class" : " classes");
}

}  // namespace samebit::tasks
