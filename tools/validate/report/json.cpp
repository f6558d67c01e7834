#include "runtime/base/failure.hpp"
#include "tools/judge/parts.hpp"
#include "tools/validate/report/reports.hpp"

namespace samebit::validation {
namespace {

Json to_json(const OutputFinding& output) {
  const Measures& m = output.measures;
  Json json = Json::object({{"name", output.name},
                            {"dtype", name_of(output.type)},
                            {"shape", output.shape},
                            {"kind", name_of(output.reading.kind)},
                            {"kind_reason", output.reading.reason},
                            {"error", m.error},
                            {"absolute", m.absolute},
                            {"relative", m.relative},
                            {"cosine", m.cosine},
                            {"part", part_json(m.part)},
                            {"max_error", output.limits.max_error},
                            {"min_agreement", output.limits.min_agreement},
                            {"max_keypoint_shift", output.limits.max_keypoint_shift},
                            {"passed", !gravest(output.rulings).fails()}});
  if (m.choices > 0) {
    json.set("agreement", m.agreement());
    json.set("changed", m.changed);
    json.set("near_ties", m.near_ties);
  }
  if (m.top_classes > 0)
    json.set("top_5", static_cast<double>(m.top_kept) / static_cast<double>(m.top_classes));
  if (!m.overlaps.empty()) {
    Json iou = Json::object({});
    for (const auto& [label, overlap] : m.overlaps) iou.set(text(label), overlap.iou());
    json.set("iou", iou);
  }
  if (m.keypoints > 0) {
    json.set("keypoint_shift", m.shift);
    json.set("mean_keypoint_shift", m.total_shift / static_cast<double>(m.keypoints));
  }
  return json;
}

Json to_json(const LayerFinding& layer) {
  return Json::object({{"name", layer.name},
                       {"operators", layer.operators},
                       {"nodes", layer.nodes},
                       {"tensor", layer.tensor},
                       {"shape", layer.shape},
                       {"precision", name_of(layer.precision)},
                       {"drift", layer.drift},
                       {"own_error", layer.own_error},
                       {"explicable", layer.explicable},
                       {"excess", layer.excess},
                       {"reference_error", layer.reference_error},
                       {"status", name_of(layer.status)},
                       {"note", layer.note}});
}

template <class Item>
Json to_json(const std::vector<Item>& items) {
  Json json = Json::array();
  for (const Item& item : items) json.push_back(to_json(item));
  return json;
}

}  // namespace

Json report_json(const Findings& findings) {
  const Verdict& verdict = findings.verdict;
  const bool is_near_tie = verdict.kind == VerdictKind::kNearTie;
  return Json::object({{"passed", findings.passed()},
                       {"verdict", findings.headline()},
                       {"verdict_kind", name_of(verdict.kind)},
                       {"first_bad_layer", is_near_tie ? Json() : verdict.layer},
                       {"near_tie", is_near_tie ? verdict.layer : Json()},
                       {"over_budget", findings.unmet()},
                       {"details", details(findings)},
                       {"raise", findings.remedy.raise},
                       {"warnings", findings.warnings},
                       {"reference", findings.reference},
                       {"device", findings.options.device},
                       {"threads", findings.options.threads},
                       {"isa", name_of(findings.options.isa)},
                       {"same_bits_as_cpu", findings.device_check ? Json(findings.has_cpu_bits()) : Json()},
                       {"samples", findings.samples},
                       {"samples_examined", findings.examined},
                       {"sample_shown", findings.exhibit.label},
                       {"results", findings.results ? findings.results->json() : Json()},
                       {"outputs", to_json(findings.outputs)},
                       {"layers", to_json(findings.exhibit.layers)}});
}

}  // namespace samebit::validation
