#include <algorithm>

#include "converter/options/notes.hpp"
#include "runtime/base/failure.hpp"
#include "tools/results/draw.hpp"
#include "tools/validate/report/reports.hpp"

namespace samebit::validation {
namespace {

constexpr Colour kTheirColour = {255, 255, 255}, kOurColour = {0, 190, 255}, kMissedColour = {255, 45, 70},
                 kExtraColour = {255, 176, 32};

std::string picture_html(const Image& image) {
  return text("<img alt='' src='", data_uri("image/jpeg", encode_jpeg(image)), "'>");
}

std::string side_panel(const char* name, const ShownResults& shown, std::span<const Instance> instances,
                       std::span<const size_t> colours) {
  Image image = shown.frame;
  draw_overlay(image, instances, tasks::skeleton_of(*shown.judge->task()), colours);
  return text("<figure>", picture_html(image), "<figcaption>", name, ": ",
              count_of(std::ssize(instances), "instance"), "</figcaption></figure>");
}

/// The pixels that only `one` has are marked, and those that both have are lightened.
void mark_mask(Canvas& canvas, const Instance& one, const Instance* other, Colour colour) {
  const Rect& region = one.mask_region;
  for (int64_t y = region.y; y < region.y + region.height; ++y) {
    for (int64_t x = region.x; x < region.x + region.width; ++x) {
      if (mask_level(one, x, y) < tasks::kInsideLevel) continue;
      const bool is_shared = other && mask_level(*other, x, y) >= tasks::kInsideLevel;
      canvas.blend(x, y, is_shared ? kOurColour : colour, is_shared ? 0.12F : other ? 1 : 0.5F);
    }
  }
}

std::string both_panel(const ShownResults& shown, const std::vector<int>& matches) {
  Image image = shown.frame;
  for (size_t i = 0; i < image.rgb.size(); i += 3)
    std::fill_n(&image.rgb[i], 3, (image.rgb[i] + image.rgb[i + 1] + image.rgb[i + 2]) / 6);
  Canvas canvas(image);
  const Skeleton skeleton = tasks::skeleton_of(*shown.judge->task());
  const float radius = pen_radius(image);
  const std::span<const Instance> ours = shown.ours.all(), theirs = shown.theirs.all();
  for (int j = 0; j < std::ssize(theirs); ++j) {
    const auto match = std::ranges::find(matches, j);
    const Instance* other = match == matches.end() ? nullptr : &ours[match - matches.begin()];
    mark_mask(canvas, theirs[j], other, kMissedColour);
    canvas.outline(theirs[j].box, radius * 1.2F, other ? kTheirColour : kMissedColour);
    draw_skeleton(canvas, theirs[j], skeleton, radius * 2, other ? kTheirColour : kMissedColour, false);
  }
  for (size_t i = 0; i < ours.size(); ++i) {
    const Instance* other = matches[i] < 0 ? nullptr : &theirs[matches[i]];
    mark_mask(canvas, ours[i], other, kExtraColour);
    canvas.outline(ours[i].box, radius * 0.5F, other ? kOurColour : kExtraColour);
    draw_skeleton(canvas, ours[i], skeleton, radius * 0.8F, other ? kOurColour : kExtraColour, false);
  }
  std::string legend;
  for (const auto& [colour, words] :
       {std::pair(kTheirColour, "The reference, in thick lines"),
        std::pair(kOurColour, "samebit, in thin lines"), std::pair(kMissedColour, "Only in the reference"),
        std::pair(kExtraColour, "Only in samebit")}) {
    legend += text("<span><i style='background:rgb(", colour[0], ",", colour[1], ",", colour[2], ")'></i>",
                   words, "</span>");
  }
  return text("<figure class=both>", picture_html(image), "<figcaption class=key>", legend,
              "</figcaption></figure>");
}

}  // namespace

std::string results_section(const Findings& findings) {
  if (!findings.results) return "";
  std::string html =
      "<h2>Results</h2><div class=scroll><table "
      "class=measures><thead><tr><th>Measure<th>Found<th>Limit</thead><tbody>";
  for (const auto& [name, value, limit, fails] : findings.results->lines())
    html += text("<tr><td>", name, fails ? "<td class=fails>" : "<td>", value, "<td>", limit, "</tr>");
  html += "</tbody></table></div>";
  const ShownResults* shown = findings.exhibit.results.get();
  if (!shown) return html;

  // An instance has the same colour on both sides.
  const std::vector<int> matches = shown->judge->match(shown->ours.all(), shown->theirs.all());
  std::vector<size_t> their_colours, our_colours;
  for (size_t j = 0; j < shown->theirs.all().size(); ++j) their_colours.push_back(j);
  for (size_t i = 0; i < matches.size(); ++i)
    our_colours.push_back(matches[i] >= 0 ? matches[i] : their_colours.size() + i);
  return text(html, "<div class=sides>", side_panel("Reference", *shown, shown->theirs.all(), their_colours),
              side_panel("samebit", *shown, shown->ours.all(), our_colours), "</div>",
              both_panel(*shown, matches));
}

}  // namespace samebit::validation
