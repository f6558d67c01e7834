#include "tools/tune/report.hpp"

#include "converter/options/notes.hpp"
#include "runtime/base/failure.hpp"
#include "tools/judge/parts.hpp"
#include "tools/text/table.hpp"
#include "tools/tune/chart.hpp"

namespace samebit::tuning {
namespace {

using namespace validation;

std::string with_limit(const std::optional<double>& value, const std::optional<double>& limit,
                       std::string (*format)(double)) {
  return value ? format(*value) + (limit ? text(" (", format(*limit), ")") : "") : "";
}

/// The measures that an output of its kind has.
Budget reached(const OutputResult& output) {
  const Measures& measures = output.measures;
  return limits_that_apply({measures.error, measures.agreement(), measures.shift}, output.reading, measures);
}

}  // namespace

std::string report_text(const Request& request, const Outcome& outcome) {
  std::string report;
  if (!outcome.kept.empty()) {
    std::vector<Row> rows;
    for (const KeptLayer& layer : outcome.kept)
      rows.push_back({layer.name, layer.operators, name_of(layer.precision), layer.why});
    report += text("Layers that stay above ", name_of(request.lowest), ":\n", format_table("<<<<", rows));
  }

  if (!outcome.tried.empty()) {
    report += text("The error of each plan that was tried, against its estimated time on ", outcome.target,
                   " as a share of fp32's:\n", chart_of(outcome.tried));
  }
  std::vector<Row> rows = {{"Output", "Read as", "Error", "Agreement", "Keypoint shift"}};
  for (const OutputResult& output : outcome.outputs) {
    const Budget figures = reached(output);
    rows.push_back({output.name, name_of(output.reading.kind),
                    with_limit(figures.max_error, output.budget.max_error, format_error),
                    with_limit(figures.min_agreement, output.budget.min_agreement, format_share),
                    with_limit(figures.max_keypoint_shift, output.budget.max_keypoint_shift, format_error)});
  }
  report += text("Against fp32 on ", count_of(static_cast<int64_t>(outcome.samples), "sample"), " (",
                 outcome.held_back == 0 ? "none" : text(outcome.held_back),
                 " held back), with the limits in brackets:\n", format_table("<<<<<", rows));
  if (outcome.results) report += "Results:\n" + outcome.results->table();

  std::vector<std::string> counts;
  for (const auto& [precision, count] : outcome.layers)
    counts.push_back(text(count, " ", name_of(precision)));
  report += text(
      "Wrote ", request.output, ": ", format_amount(static_cast<int64_t>(outcome.bytes), "B"), ", ",
      format_fixed(100.0 * static_cast<double>(outcome.bytes) / static_cast<double>(outcome.fp32_bytes), 0),
      "% of the fp32 size; layers: ", counts.empty() ? "none on float32" : join(counts, ", "), "\n");
  return request.plan_output.empty() ? report : text(report, "Wrote ", request.plan_output, "\n");
}

Json report_json(const Outcome& outcome) {
  Json layers = Json::object({});
  for (const auto& [precision, count] : outcome.layers) layers.set(name_of(precision), count);
  Json kept = Json::array();
  for (const KeptLayer& layer : outcome.kept) {
    kept.push_back(
        Json::object({{"name", layer.name}, {"precision", name_of(layer.precision)}, {"why", layer.why}}));
  }
  Json outputs = Json::array();
  for (const OutputResult& output : outcome.outputs) {
    const Budget figures = reached(output);
    outputs.push_back(Json::object({{"name", output.name},
                                    {"kind", name_of(output.reading.kind)},
                                    {"error", figures.max_error},
                                    {"part", part_json(output.measures.part)},
                                    {"agreement", figures.min_agreement},
                                    {"keypoint_shift", figures.max_keypoint_shift},
                                    {"max_error", output.budget.max_error},
                                    {"min_agreement", output.budget.min_agreement},
                                    {"max_keypoint_shift", output.budget.max_keypoint_shift}}));
  }
  Json report = Json::object({{"samples", outcome.samples},
                              {"held_back", outcome.held_back},
                              {"fp32_bytes", outcome.fp32_bytes},
                              {"bytes", outcome.bytes},
                              {"layer_counts", layers},
                              {"kept", kept},
                              {"outputs", outputs}});
  if (outcome.results) report.set("results", outcome.results->json());
  if (outcome.tried.empty()) return report;
  Json tried = Json::array();
  for (const TriedPlan& plan : outcome.tried)
    tried.push_back(Json::object(
        {{"estimated_time", plan.time}, {"error", plan.error}, {"within_budget", plan.is_within_budget}}));
  report.set("target", outcome.target);
  report.set("tried", tried);
  return report;
}

}  // namespace samebit::tuning
