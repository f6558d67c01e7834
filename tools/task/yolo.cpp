#include "tools/task/yolo.hpp"

#include <algorithm>
#include <cmath>

namespace samebit::tasks {
namespace {

/// An output with a row for each anchor, of which those of the finest level come first.
struct AnchorGrid {
  Table rows;
  bool transposed;
  int64_t width;  ///< Of that level.
  int64_t height;

  /// On a plain frame a position lies beside its anchor, so it rises with the anchor's column or row.
  bool follows_anchors(int64_t column, int axis) const {
    constexpr double kLeastCorrelation = 0.8;
    if (column >= rows.columns) return false;
    const auto count = static_cast<double>(width * height);
    double a = 0, b = 0, aa = 0, bb = 0, ab = 0;
    for (int64_t i = 0; i < width * height; ++i) {
      const int64_t place = axis == 0 ? i % width : i / width;
      const double cell = static_cast<double>(place), value = rows.at(i, column);
      a += cell;
      b += value;
      aa += cell * cell;
      bb += value * value;
      ab += cell * value;
    }
    const double spread = (aa - a * a / count) * (bb - b * b / count);
    return spread > 0 && ab - a * b / count > kLeastCorrelation * std::sqrt(spread);
  }
  bool has_point_at(int64_t column) const {
    return follows_anchors(column, 0) && follows_anchors(column + 1, 1);
  }

  /// The first column after a score that holds a point, or else the end.
  int64_t first_keypoint() const {
    int64_t column = 5;
    while (column < rows.columns && !has_point_at(column)) ++column;
    return column;
  }
};

std::optional<AnchorGrid> find_grid(const Trial::Output& output, const Mapping& mapping) {
  const Shape& shape = output.shape();
  if (shape.rank() != 3 || shape[0] != 1) return std::nullopt;
  const auto cells = [](int pixels, int stride) { return int64_t{(pixels + stride - 1) / stride}; };
  for (const int finest : {8, 4, 16}) {
    int64_t anchors = 0;
    for (int stride = finest; stride <= 64; stride *= 2) {
      anchors += cells(mapping.input_width, stride) * cells(mapping.input_height, stride);
      for (const bool transposed : {true, false}) {
        if (shape[transposed ? 2 : 1] != anchors) continue;
        const AnchorGrid grid{output.table(anchors, transposed), transposed,
                              cells(mapping.input_width, finest), cells(mapping.input_height, finest)};
        if (grid.rows.columns > 4 && grid.has_point_at(0)) return grid;
      }
    }
  }
  return std::nullopt;
}

bool all_numbers(const Table& rows, frames::Range columns, bool (*test)(float)) {
  for (int64_t row = 0; row < rows.rows; ++row) {
    for (int64_t column = columns.begin; column < columns.end; ++column) {
      if (!test(rows.at(row, column))) return false;
    }
  }
  return true;
}

}  // namespace

YoloHead find_yolo_head(const Trial& trial, int output, const YoloExtras& extras,
                        const std::optional<UltralyticsMetadata>& metadata) {
  const Trial::Output& found = trial.outputs()[output];
  const auto expect = [&](bool condition, const auto&... parts) {
    if (!condition) fail(ErrorCode::kInvalidArgument, found.label(), " ", parts...);
  };
  expect(found.shape().rank() == 3 && found.shape()[0] == 1, "is not a YOLO head, which has three axes");
  const std::optional<AnchorGrid> grid =
      metadata && metadata->is_end_to_end ? std::nullopt : find_grid(found, trial.mapping());
  const Table rows = grid ? grid->rows : found.table(found.shape()[1], false);
  const int64_t columns = grid ? rows.columns : found.shape()[2];
  const int64_t scores_end = !grid                     ? 6
                             : metadata                ? 4 + std::ssize(metadata->classes)
                             : extras.coefficients > 0 ? columns - extras.coefficients
                                                       : grid->first_keypoint();
  expect(scores_end > 4 && scores_end <= columns, "has too few numbers for each box");
  // A quantized probability may be a step or two out.
  const auto is_probability = [](float x) { return x > -0.05F && x < 1.05F; };
  const auto is_class = [](float x) { return x > -0.5F && std::abs(x - std::rint(x)) < 0.25F; };
  if (grid) {
    expect(all_numbers(rows, {4, scores_end}, is_probability),
           "holds more than probabilities after each box; if the model has masks, its task is yolo-seg");
  } else {
    expect(
        all_numbers(rows, {4, 5}, is_probability) && all_numbers(rows, {5, 6}, is_class),
        "is not a YOLO head: it has neither a row for each anchor, nor rows of a box, a score and a class");
  }

  YoloHead head;
  head.boxes.output = output;
  head.boxes.transposed = grid && grid->transposed;
  head.boxes.corners = !grid || grid->has_point_at(2);
  head.boxes.classes = grid ? static_cast<int>(scores_end - 4) : 0;
  head.boxes.suppression = grid ? Suppression::Drop : Suppression::None;
  const int64_t rest = columns - scores_end;
  if (extras.has_keypoints) {
    const bool has_scores = !grid || (rest > 2 && !grid->has_point_at(scores_end + 2));
    const bool is_stated = metadata && metadata->point_size > 0;
    head.point_size = is_stated ? metadata->point_size : has_scores ? 3 : 2;
    head.keypoints = static_cast<int>((rest - extras.coefficients) / head.point_size);
    expect(head.keypoints > 0 && (!metadata || head.keypoints == metadata->keypoints),
           "has no keypoints after its scores");
  }
  const int64_t wanted = int64_t{head.keypoints} * head.point_size + extras.coefficients;
  expect(rest == wanted, "has ", rest, " numbers after each box's scores, where this task expects ", wanted,
         wanted == 0 ? "; for keypoints the task is yolo-pose, and for masks yolo-seg" : "");
  return head;
}

std::string recognize_yolo(const Trial& trial) {
  const auto is_map = [](const Trial::Output& output) { return output.shape().rank() == 4; };
  for (const Trial::Output& output : trial.outputs()) {
    const std::optional<AnchorGrid> grid = find_grid(output, trial.mapping());
    if (!grid) continue;
    if (std::ranges::any_of(trial.outputs(), is_map)) return "yolo-seg";
    return grid->first_keypoint() < grid->rows.columns ? "yolo-pose" : "yolo";
  }
  return "";
}

}  // namespace samebit::tasks
