#include <algorithm>
#include <set>

#include "converter/options/notes.hpp"
#include "converter/options/plan.hpp"
#include "runtime/base/failure.hpp"
#include "tools/text/table.hpp"
#include "tools/validate/report/reports.hpp"

namespace samebit::validation {
namespace {

/// A rule of `--layer` that matches this name alone, quoted for a shell.
std::string layer_flag(const std::string& name) {
  std::string pattern;
  for (const char c : escape_pattern(name)) pattern += c == '\'' ? "'\\''" : std::string(1, c);
  return text("--layer '", pattern, "=fp32'");
}

std::string summarize_choices(const OutputFinding& output) {
  const Measures& measures = output.measures;
  const bool is_classes = output.reading.kind == Kind::kClasses;
  std::string words =
      text(is_classes ? "top-1 agreement " : "agreement ", format_share(measures.agreement()));
  if (measures.changed > 0) {
    words += text(", ", measures.changed, " of ", measures.choices, " changed");
    if (measures.near_ties) words += text(", ", *measures.near_ties, " of them near-ties");
  }
  if (is_classes)
    return text(words, "; top-", kTopClasses, " keeps ", measures.top_kept, " of ", measures.top_classes);
  double lowest = 1;
  int64_t worst = 0;
  for (const auto& [label, overlap] : measures.overlaps) {
    worst = overlap.iou() < lowest ? label : worst;
    lowest = std::min(lowest, overlap.iou());
  }
  return lowest == 1 ? words : text(words, "; lowest IoU ", format_share(lowest), ", of class ", worst);
}

std::string marked(const std::string& cell, bool fails) { return fails ? "FAIL " + cell : cell; }

Row layer_row(const LayerFinding& layer) {
  return {layer.name,
          layer.operators,
          name_of(layer.precision),
          format_figure(layer.drift),
          marked(format_figure(layer.own_error), layer.status > Status::kReferenceDeparts),
          format_figure(layer.explicable),
          marked(format_figure(layer.reference_error), layer.status == Status::kReferenceDeparts),
          name_of(layer.status)};
}

std::string layer_table(const std::vector<LayerFinding>& layers, bool all) {
  constexpr size_t kMostListed = 10;
  std::vector<Row> rows{
      {"Layer", "Operators", "Precision", "Drift", "Own error", "Explicable", "Reference", "Status"}};
  size_t left_out = 0;
  for (const LayerFinding& layer : layers) {
    if (!all && layer.status == Status::kRight) continue;
    if (all || rows.size() <= kMostListed) {
      rows.push_back(layer_row(layer));
    } else {
      ++left_out;
    }
  }
  if (rows.size() == 1) return "";
  return format_table("<<<>>>><", rows) +
         (left_out > 0 ? text("  and ", left_out, " more; --all-layers lists all\n") : "");
}

}  // namespace

std::string format_figure(const std::optional<double>& figure) {
  return figure ? format_error(*figure) : "-";
}

std::vector<std::string> details(const Findings& findings) {
  const Verdict& verdict = findings.verdict;
  std::vector<std::string> lines = verdict.details;
  const std::vector<std::string> unmet = findings.unmet();
  std::vector<std::string> limits;
  for (const std::string& limit : unmet) {
    if (limit != findings.headline()) limits.push_back(text("Over budget: ", limit, "."));
  }
  if (unmet.empty() && !verdict.is_fault() && !findings.nearest_limit().empty())
    limits.push_back(text("Nearest to its limit: ", findings.nearest_limit(), "."));
  lines.insert(verdict.is_fault() ? lines.end() : lines.begin(), limits.begin(), limits.end());
  const auto is_ruined = [](const OutputFinding& output) {
    return output.limits.empty() && gravest(output.rulings).fails();
  };
  if (!verdict.is_fault() && std::ranges::any_of(findings.outputs, is_ruined)) {
    lines.emplace_back(
        "That excuses a few changed choices, but not this much. If your use can bear it, set your own limit "
        "with --max-error or --min-agreement.");
  }
  if (findings.samples > 1 && (verdict.kind != VerdictKind::kMatches || !unmet.empty())) {
    lines.push_back(text("Seen on ", findings.exhibit.label, "."));
  }
  if (const std::optional<DeviceCheck>& check = findings.device_check) {
    if (check->has_same_bits)
      lines.push_back(text("The outputs on ", findings.device, " have the CPU's bits."));
    lines.insert(lines.end(), check->remarks.begin(), check->remarks.end());
  }
  const Remedy& remedy = findings.remedy;
  if (!remedy.obstacle.empty())
    lines.push_back(text("There are no layers to advise raising: ", remedy.obstacle, "."));
  if (remedy.raise.empty()) return lines;
  std::vector<std::string> flags(remedy.raise.size());
  std::transform(remedy.raise.begin(), remedy.raise.end(), flags.begin(), layer_flag);
  lines.push_back(
      text("With the nodes below in fp32, the model was run again and passed: ", remedy.result, "."));
  lines.push_back(
      text("Add these flags to the conversion, or let `samebit tune` choose: ", join(flags, " ")));
  return lines;
}

bool summary_fails(const OutputFinding& output) {
  return output.fails(Measure::kAgreement) || output.fails(Measure::kShift);
}

std::string summarize_output(const OutputFinding& output) {
  const Measures& measures = output.measures;
  if (measures.choices > 0) return summarize_choices(output);
  if (measures.keypoints == 0) return "";
  const std::string count = count_of(measures.keypoints, "keypoint");
  if (measures.shift == 0) return text("none of ", count, " moved");
  return text("shift of at most ", format_error(measures.shift), " pixels, and ",
              format_error(measures.total_shift / static_cast<double>(measures.keypoints)),
              " on average over ", count);
}

std::string summarize_layers(const Findings& findings) {
  const std::vector<LayerFinding>& layers = findings.exhibit.layers;
  std::set<std::string> reasons;
  int64_t right = 0;
  int64_t unchecked = 0;
  for (const LayerFinding& layer : layers) {
    right += layer.status == Status::kRight;
    unchecked += layer.status == Status::kUnchecked;
    if (layer.status == Status::kUnchecked && reasons.size() < 5) reasons.insert(layer.note);
  }
  std::string words =
      text(right, " of ", layers.size(), " agree with float64, within what rounding explains");
  if (unchecked > 0) {
    words += text("; ", unchecked, " could not be held against it (",
                  join({reasons.begin(), reasons.end()}, "; "), ")");
  }
  return words;
}

std::string report_text(const Findings& findings, bool all_layers) {
  std::string report = text(findings.passed() ? "Verdict: " : "FAILED: ", findings.headline(), "\n");
  for (const std::string& line : details(findings)) report += text("  ", line, "\n");
  report += text("Reference: ", findings.reference, "\nInput: ",
                 findings.samples == 1 ? findings.exhibit.label
                                       : text(findings.samples, " samples, of which ", findings.examined,
                                              " followed layer by layer"),
                 "\n", findings.results ? "Results:\n" + findings.results->table() : "", "Outputs:\n");
  std::vector<Row> rows{{"Name", "Read as", "Error", "Absolute", "Relative", "Cosine", ""}};
  for (const OutputFinding& output : findings.outputs) {
    const Measures& m = output.measures;
    Row row{output.name,
            name_of(output.reading.kind),
            marked(format_error(m.error), output.fails(Measure::kError)),
            format_error(m.absolute),
            marked(format_error(m.relative), output.fails(Measure::kRelative)),
            format_fixed(m.cosine, 6),
            marked(summarize_output(output), summary_fails(output))};
    if (output.reading.kind == Kind::kLabels && !output.fails(Measure::kError))
      std::fill(row.begin() + 2, row.end() - 1, "-");
    if (m.part) row.back() += text(row.back().empty() ? "" : "; ", "the error is ", describe(*m.part));
    rows.push_back(row);
  }
  return text(report, format_table("<<>>>><", rows), "Layers: ", summarize_layers(findings), "\n",
              layer_table(findings.exhibit.layers, all_layers));
}

}  // namespace samebit::validation
