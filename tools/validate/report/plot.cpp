#include <algorithm>
#include <cmath>

#include "runtime/base/failure.hpp"
#include "tools/text/table.hpp"
#include "tools/validate/report/reports.hpp"

namespace samebit::validation {
namespace {

constexpr double kLeft = 48;
constexpr double kWidth = 1040;
constexpr double kTop = 10;
constexpr double kHeight = 260;
/// The axis runs from 10^-kDecades to 1. What lies beyond is drawn at its ends.
constexpr int kDecades = 8;

std::string height_of(double error) {
  const double decades = std::clamp(error > 0 ? -std::log10(error) : kDecades, 0.0, double{kDecades});
  return format_fixed(kTop + decades / kDecades * kHeight, 1);
}

}  // namespace

std::string plot_errors(const Findings& findings) {
  const std::vector<LayerFinding>& layers = findings.exhibit.layers;
  // Exact layers, such as those of shape arithmetic, would only tear the lines.
  std::vector<size_t> shown;
  for (size_t i = 0; i < layers.size(); ++i) {
    const bool is_exact = layers[i].drift.value_or(0) == 0 && layers[i].own_error.value_or(0) == 0;
    if (!is_exact || layers[i].status != Status::kRight) shown.push_back(i);
  }
  if (shown.empty()) return "";
  const double step = kWidth / static_cast<double>(shown.size());
  const auto place = [&](size_t i, double part) {
    return format_fixed(kLeft + (static_cast<double>(i) + part) * step, 1);
  };
  std::string grid;
  for (int decade = 0; decade <= kDecades; ++decade) {
    const std::string y = height_of(std::pow(10, -decade));
    grid += text("<path class=grid d='M", kLeft, " ", y, "h", kWidth, "'/><text x=", kLeft - 6, " y=", y,
                 " dy=4 text-anchor=end>", decade == 0 ? "1" : text("1e-", decade), "</text>");
  }
  std::string band;
  std::string drift;
  std::string marks;
  for (size_t i = 0; i < shown.size(); ++i) {
    const LayerFinding& layer = layers[shown[i]];
    const std::string limit = height_of(layer.explicable.value_or(0));
    band += text("V", limit, "H", place(i, 1));
    if (layer.drift > 0) drift += text(place(i, 0.5), ",", height_of(*layer.drift), " ");
    const auto dot = [&](const std::optional<double>& error, const char* style, bool is_fault) {
      if (!error || *error == 0) return std::string();
      return text("<circle class='", style, is_fault ? " fault" : "", "' cx=", place(i, 0.5),
                  " cy=", height_of(*error), " r=",
                  is_fault   ? 5
                  : step < 4 ? 1.5
                             : 2.5,
                  " />");
    };
    const bool departs = layer.status == Status::kReferenceDeparts;
    marks +=
        text("<a href='#layer", shown[i], "'><title>", escaped(layer.name), " (", escaped(layer.operators),
             ")\ndrift ", format_figure(layer.drift), ", own error ", format_figure(layer.own_error),
             "</title><rect class=column x=", place(i, 0), " y=", kTop, " width=", format_fixed(step, 2),
             " height=", kHeight, " />", dot(layer.reference_error, "theirs", departs),
             dot(layer.own_error, "ours", layer.status > Status::kReferenceDeparts), "</a>");
    if (i % ((shown.size() + 99) / 100 * 10) == 0) {
      grid += text("<text x=", place(i, 0.5), " y=", kTop + kHeight + 18, " text-anchor=middle>",
                   shown[i] + 1, "</text>");
    }
  }
  return text(
      "<svg class=plot viewBox='0 0 1100 296' role=img aria-label='Errors along the layers'><path class=band "
      "d='M",
      kLeft, " ", kTop + kHeight, band, "V", kTop + kHeight, "Z'/>", grid, "<polyline class=drift points='",
      drift, "'/>", marks,
      "</svg><p class=legend><span class=drift>Drift so far</span><span class=ours>samebit's own error</span>"
      "<span class=theirs>The reference's own error</span><span class=band>What rounding explains</span>"
      "<span class=fault>Fault</span></p>");
}

}  // namespace samebit::validation
