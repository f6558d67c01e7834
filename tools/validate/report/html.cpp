#include <algorithm>
#include <cmath>

#include "runtime/base/failure.hpp"
#include "tools/text/table.hpp"
#include "tools/validate/report/reports.hpp"

namespace samebit::validation {
namespace {

constexpr const char* kStyle =
#include "embedded/page.css.inc"
    ;
constexpr const char* kScript =
#include "embedded/page.js.inc"
    ;

std::string cell(const std::string& words, const char* style = "") {
  return text("<td class='", style, "'>", escaped(words), "</td>");
}

std::string figure_cell(const std::optional<double>& figure, bool fails = false) {
  return text("<td class=", fails ? "'number fails'" : "number",
              " data-key=", figure ? std::min(*figure, 1e300) : -1, ">", format_figure(figure), "</td>");
}

std::string list(const std::vector<std::string>& lines, const char* style) {
  std::string html;
  for (const std::string& line : lines) html += text("<p class=", style, ">", breakable(line), "</p>");
  return html;
}

std::string class_overlaps(const OutputFinding& output) {
  constexpr size_t kMostClasses = 256;
  std::vector<std::string> parts;
  for (const auto& [label, overlap] : output.measures.overlaps)
    parts.push_back(text(label, ": ", format_share(overlap.iou())));
  if (parts.empty() || parts.size() > kMostClasses) return "";
  return text("<details><summary>IoU by class</summary>", join(parts, " · "), "</details>");
}

std::string output_table(const Findings& findings) {
  std::string html =
      "<div class=scroll><table><thead><tr><th>Output<th>Shape<th>Read as<th class=number>Error<th "
      "class=number>Absolute"
      "<th class=number>Relative<th class=number>Cosine<th>In its own terms</thead><tbody>";
  for (const OutputFinding& output : findings.outputs) {
    const Measures& m = output.measures;
    const bool is_labels = output.reading.kind == Kind::kLabels;
    html += text("<tr>", "<td class=name>", breakable(output.name), "</td>",
                 cell(text(output.shape), "tight"), "<td>", name_of(output.reading.kind), "<small>",
                 escaped(output.reading.reason), "</small></td>");
    for (const auto& [figure, fails] :
         {std::pair(m.error, output.fails(Measure::kError)), std::pair(m.absolute, false),
          std::pair(m.relative, output.fails(Measure::kRelative))})
      html += figure_cell(is_labels && !fails ? std::nullopt : std::optional(figure), fails);
    html += text(cell(is_labels ? "-" : format_fixed(m.cosine, 6), "number"),
                 summary_fails(output) ? "<td class=fails>" : "<td>", summarize_output(output),
                 m.part ? text("<small>The error is ", describe(*m.part), ".</small>") : "",
                 class_overlaps(output), "</td></tr>");
  }
  return html + "</tbody></table></div>";
}

std::string layer_table(const std::vector<LayerFinding>& layers) {
  std::string html = "<div class=scroll><table class=sortable><thead><tr>";
  const std::string number = " class=number";
  for (const auto& [title, style] :
       std::initializer_list<std::pair<const char*, std::string>>{{"#", number},
                                                                  {"Layer", ""},
                                                                  {"Operators", ""},
                                                                  {"Shape", ""},
                                                                  {"Precision", ""},
                                                                  {"Drift", number},
                                                                  {"Own error", number},
                                                                  {"Explicable", number},
                                                                  {"Reference", number},
                                                                  {"Status", ""}}) {
    html += text("<th", style, "><button>", title, "</button>");
  }
  html += "</thead><tbody>";
  for (size_t i = 0; i < layers.size(); ++i) {
    const LayerFinding& layer = layers[i];
    const char* style = layer.status > Status::kBothDepart ? "fault" : layer.note.empty() ? "" : "noted";
    html += text(
        "<tr id=layer", i, " class='", style, "'><td class=number data-key=", i, ">", i + 1,
        "</td><td class=name title='", escaped(join(layer.nodes, "\n")), "'>", breakable(layer.name),
        "</td><td class=operators>", breakable(layer.operators), "</td>", cell(text(layer.shape), "tight"),
        cell(name_of(layer.precision), "tight"), figure_cell(layer.drift),
        figure_cell(layer.own_error, layer.status > Status::kReferenceDeparts), figure_cell(layer.explicable),
        figure_cell(layer.reference_error, layer.status == Status::kReferenceDeparts),
        "<td data-key=", static_cast<int>(layer.status), ">", name_of(layer.status), "<small>",
        escaped(layer.note), "</small></td></tr>\n");
  }
  return html + "</tbody></table></div>";
}

}  // namespace

std::string escaped(std::string_view words) {
  std::string html;
  for (const char c : words) {
    const bool is_special = std::string_view("&<>\"'").find(c) != std::string_view::npos;
    html += is_special ? text("&#", int{c}, ";") : std::string(1, c == 0 ? '?' : c);
  }
  return html;
}

std::string breakable(std::string_view name) {
  std::string html;
  for (size_t i = 0; i < name.size(); ++i) {
    const bool is_decimal_point = name[i] == '.' && name.find_first_of("0123456789", i) == i + 1;
    const bool is_separator =
        std::string_view("/.;+_").find(name[i]) != std::string_view::npos && !is_decimal_point;
    html += escaped(name.substr(i, 1)) +
            (is_separator && i + 1 < name.size() && name[i + 1] != ' ' ? "<wbr>" : "");
  }
  return html;
}

std::string data_uri(std::string_view type, const std::vector<uint8_t>& bytes) {
  constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string uri = text("data:", type, ";base64,");
  for (size_t i = 0; i < bytes.size(); i += 3) {
    uint32_t bits = 0;
    for (size_t j = i; j < i + 3; ++j) bits = bits << 8 | (j < bytes.size() ? bytes[j] : 0);
    for (size_t j = 0; j < 4; ++j) uri += i + j <= bytes.size() ? kDigits[bits >> (18 - 6 * j) & 63] : '=';
  }
  return uri;
}

std::string report_html(const Findings& findings) {
  const auto fact = [](const char* label, const std::string& value) {
    return value.empty() ? "" : text("<div><dt>", label, "</dt><dd>", escaped(value), "</dd></div>");
  };
  std::string headline = findings.headline();
  if (headline[0] >= 'a') headline[0] = static_cast<char>(headline[0] - 'a' + 'A');
  const std::string others = findings.samples > 1 ? text(" (shown, of ", findings.samples, ")") : "";
  return text(
      "<!doctype html>\n<html lang=en><head><meta charset=utf-8>"
      "<meta name=viewport content='width=device-width, initial-scale=1'><link rel=icon "
      "href='data:,'><title>",
      escaped(findings.onnx_path), ": ", escaped(findings.headline()), "</title><style>", kStyle,
      "</style></head><body><header class=", findings.passed() ? "passed" : "failed",
      "><p class=result>samebit validate: ", findings.passed() ? "passed" : "failed", "</p><h1>",
      breakable(headline), "</h1>", list(details(findings), "detail"), "</header>",
      list(findings.warnings, "warning"), "<dl>", fact("ONNX model", findings.onnx_path),
      fact("Converted model", findings.model_path), fact("Input", findings.exhibit.label + others),
      fact("Reference", findings.reference), fact("Run on", findings.device), "</dl>",
      results_section(findings), "<h2>Outputs</h2>", output_table(findings), draw_outputs(findings),
      "<h2>Layers</h2><p>", escaped(summarize_layers(findings)),
      ". <em>Drift</em> is the difference from the reference so far. A layer's <em>own error</em> is against "
      "float64, from the same inputs. All are relative to the tensor's largest value.</p>",
      plot_errors(findings), layer_table(findings.exhibit.layers), "<script>", kScript,
      "</script></body></html>\n");
}

}  // namespace samebit::validation
