#include <algorithm>
#include <array>
#include <cmath>

#include "runtime/base/failure.hpp"
#include "tools/validate/pictures.hpp"
#include "tools/validate/report/reports.hpp"

namespace samebit::validation {
namespace {

/// Keeps the page small, whatever the model's size.
constexpr int64_t kLongestSide = 512;
constexpr size_t kMostPoints = 2000;

struct Map {
  Size size;
  std::vector<int64_t> labels;  ///< Of the first picture of the batch. 0 is the background.
};

std::optional<Map> map_of(const Tensor& tensor, const Reading& reading) {
  const std::vector<int64_t> labels = labels_of(tensor, reading);
  if (labels.empty() || reading.kind == Kind::kClasses) return std::nullopt;
  const bool has_channels =
      reading.kind == Kind::kLogits || (reading.kind == Kind::kMask && tensor.shape.rank() == 4);
  Shape extents;
  for (int axis = tensor.shape.rank() > 2 ? 1 : 0; axis < tensor.shape.rank(); ++axis) {
    if (tensor.shape[axis] != 1 && (!has_channels || axis != reading.axis))
      extents.push_back(tensor.shape[axis]);
  }
  if (extents.rank() != 2) return std::nullopt;
  Map map{{extents[0], extents[1]}, {labels.begin(), labels.begin() + extents.count()}};
  if (reading.kind != Kind::kMask || !has_channels) return map;
  // Several masks become one map, with a label for each combination.
  const int64_t channels = tensor.shape[reading.axis];
  for (int64_t i = 0; i < extents.count(); ++i) {
    map.labels[i] = 0;
    for (int64_t c = 0; c < channels; ++c) {
      map.labels[i] += labels[reading.axis == 1 ? c * extents.count() + i : i * channels + c] << c % 48;
    }
  }
  return map;
}

/// Hues a golden angle apart, so that neighbouring labels stand out.
float colour_of(int64_t label, int channel) {
  const double hue = std::fmod(static_cast<double>(label) * 0.618034 + 0.9 + channel / 3.0, 1);
  return static_cast<float>(140 + 115 * std::cos(hue * 2 * std::acos(-1)));
}

std::string panel(const std::string& content, const std::string& caption) {
  return text("<figure>", content, "<figcaption>", caption, "</figcaption></figure>");
}

std::string image_panel(const Picture& picture, const std::string& caption) {
  return panel(text("<img alt='' src='", data_uri("image/png", encode_png(picture.rounded())), "'>"),
               caption);
}

Picture tinted(Picture picture, const Map& map) {
  for (int64_t y = 0; y < picture.size.height; ++y) {
    for (int64_t x = 0; x < picture.size.width; ++x) {
      const int64_t label = map.labels[y * map.size.height / picture.size.height * map.size.width +
                                       x * map.size.width / picture.size.width];
      for (int c = 0; c < 3; ++c)
        picture.at(y, x, c) = picture.at(y, x, c) * 0.45F + (label == 0 ? 0 : colour_of(label, c) * 0.55F);
    }
  }
  return picture;
}

std::string draw_maps(const Picture& picture, const Map& ours, const Map& theirs) {
  Picture marked = picture;
  for (size_t i = 0; i < marked.rgb.size(); i += 3) {
    std::fill_n(&marked.rgb[i], 3, 150 + (marked.rgb[i] + marked.rgb[i + 1] + marked.rgb[i + 2]) / 7.5F);
  }
  const auto differs = [&](size_t i) { return ours.labels[i] != theirs.labels[i]; };
  int64_t changed = 0;
  for (size_t i = 0; i < ours.labels.size(); ++i) changed += differs(i);
  // A few pixels are drawn larger than they are, or nobody would find them.
  const int64_t margin = changed * 1000 < std::ssize(ours.labels) ? 2 : 0;
  const auto span = [&](int64_t cell, int64_t cells, int64_t pixels) {
    return std::pair(std::max<int64_t>(0, cell * pixels / cells - margin),
                     std::min(pixels, ((cell + 1) * pixels + cells - 1) / cells + margin));
  };
  for (int64_t i = 0; i < std::ssize(ours.labels); ++i) {
    if (!differs(i)) continue;
    const auto [top, bottom] = span(i / ours.size.width, ours.size.height, picture.size.height);
    const auto [left, right] = span(i % ours.size.width, ours.size.width, picture.size.width);
    for (int64_t y = top; y < bottom; ++y) {
      for (int64_t x = left; x < right; ++x)
        std::ranges::copy(std::array{220.F, 20.F, 40.F}, &marked.at(y, x, 0));
    }
  }
  return image_panel(tinted(picture, theirs), "Reference") + image_panel(tinted(picture, ours), "samebit") +
         image_panel(marked, changed == 0 ? "No pixel differs"
                                          : text("Differences: ", changed, margin > 0 ? ", enlarged" : ""));
}

std::string draw_points(const Picture& picture, Size size, const std::vector<Point>& ours,
                        const std::vector<Point>& theirs) {
  const double unit =
      static_cast<double>(std::max(size.width, size.height)) / (theirs.size() > 150 ? 400 : 120);
  const auto circle = [&](const Point& at, const char* style, double radius) {
    return text("<circle class=", style, " cx=", at.x, " cy=", at.y, " r=", radius * unit, " />");
  };
  std::string svg = text("<svg viewBox='0 0 ", size.width, " ", size.height, "' stroke-width=", unit / 2.5,
                         "><image width=", size.width, " height=", size.height, " href='",
                         data_uri("image/png", encode_png(picture.rounded())), "'/>");
  int64_t moved = 0;
  for (size_t i = 0; i < std::min({ours.size(), theirs.size(), kMostPoints}); ++i) {
    if (!std::isfinite(ours[i].x + ours[i].y + theirs[i].x + theirs[i].y)) continue;
    svg += circle(theirs[i], "ring", 1.7) + circle(ours[i], "dot", 0.9);
    if (std::hypot(ours[i].x - theirs[i].x, ours[i].y - theirs[i].y) < 0.5) continue;
    ++moved;
    svg += text("<path class=moved d='M", theirs[i].x, " ", theirs[i].y, "L", ours[i].x, " ", ours[i].y,
                "'/>", circle(ours[i], "moved", 3));
  }
  return panel(svg + "</svg>",
               text("Rings: reference. Dots: samebit. ",
                    moved == 0 ? "None moved by half a pixel." : text("Red: ", moved, " that moved.")));
}

/// SimCC gives x and y in two outputs. They are drawn together, with the first.
std::vector<Point> points_of(const Findings& findings, const std::vector<Tensor>& tensors, size_t index,
                             Size size) {
  const Reading& reading = findings.outputs[index].reading;
  std::vector<Point> points = keypoints_of(tensors[index], reading, size);
  if (reading.kind == Kind::kSimcc) {
    const auto other =
        std::find_if(findings.outputs.begin(), findings.outputs.end(), [](const OutputFinding& output) {
          return output.reading.kind == Kind::kSimcc && output.reading.vertical;
        });
    if (reading.vertical || other == findings.outputs.end()) return {};
    const std::vector<Point> heights =
        keypoints_of(tensors[other - findings.outputs.begin()], other->reading, size);
    for (size_t i = 0; i < std::min(points.size(), heights.size()); ++i) points[i].y = heights[i].y;
  }
  if (!points.empty() && tensors[index].shape.rank() > 1)
    points.resize(points.size() / tensors[index].shape[0]);
  return points;
}

}  // namespace

std::string draw_outputs(const Findings& findings) {
  const Exhibit& exhibit = findings.exhibit;
  const std::optional<ImageFormat> format =
      exhibit.inputs.empty() ? std::nullopt
                             : format_of(exhibit.inputs[exhibit.picture_input], exhibit.format);
  if (!format || exhibit.results) return "";
  const Picture whole = picture_in(exhibit.inputs[exhibit.picture_input], *format);
  const Size size = whole.size;
  const int64_t longest = std::max({size.height, size.width, kLongestSide});
  const auto shrunk = [&](int64_t extent) { return std::max<int64_t>(1, extent * kLongestSide / longest); };
  const Picture picture = resized(whole, {shrunk(size.height), shrunk(size.width)}, interpolations()[0]);
  std::string html;
  for (size_t i = 0; i < findings.outputs.size(); ++i) {
    const OutputFinding& output = findings.outputs[i];
    if (exhibit.outputs[i].shape != exhibit.references[i].shape) continue;
    std::string panels;
    if (const std::optional<Map> ours = map_of(exhibit.outputs[i], output.reading)) {
      panels = draw_maps(picture, *ours, *map_of(exhibit.references[i], output.reading));
    } else if (const std::vector<Point> points = points_of(findings, exhibit.outputs, i, size);
               !points.empty()) {
      panels = draw_points(picture, size, points, points_of(findings, exhibit.references, i, size));
    }
    if (!panels.empty())
      html += text("<h3>", escaped(output.name), "</h3><div class=panels>", panels, "</div>");
  }
  return html;
}

}  // namespace samebit::validation
