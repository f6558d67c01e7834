#include "tools/validate/remedy.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "runtime/base/failure.hpp"
#include "tools/runner/session.hpp"
#include "tools/tune/search.hpp"
#include "tools/validate/int8_check.hpp"

namespace samebit::validation {
namespace {

using tuning::Unit;

/// The search aims at these shares of the limits in turn, since it only estimates the converted model.
constexpr double kAims[] = {0.95, 0.85, 0.7, 0.5, 0.25};

/// With no sizes to go by, all units are worth the same, so the search raises as few as it can.
std::vector<Unit> equal_units(const Graph& graph, Precision lowest) {
  return tuning::find_units(graph, std::vector<int64_t>(graph.values.size()), lowest);
}

class RemedySearch {
 public:
  RemedySearch(const Request& request, const Subject& subject, const ConvertOptions& conversion)
      : request_(request),
        subject_(subject),
        conversion_(conversion),
        wide_(convert(subject.onnx, widened(conversion)).graph) {
    ConvertOptions unoptimized = widened(conversion);
    unoptimized.optimize = false;
    imported_ = convert(subject.onnx, unoptimized).graph;
    for (const Layer& layer : subject.graph.layers) {
      lowest_ = narrowest(lowest_, layer.precision);
      for (const Origin& origin : layer.origins)
        precisions_[origin.node] = narrowest(precisions_[origin.node], layer.precision);
    }
    units_ = equal_units(wide_, lowest_);
    nodes_ = tuning::nodes_of_units(wide_, imported_, units_);
    for (Unit& unit : units_) unit.floor = widest(unit.floor, precision_of(unit, wide_));
    if (!request.model.empty()) recover_plan();
  }

  Remedy run(const Findings& findings, const std::shared_ptr<const ResultJudge>& judge, const Trial& trial) {
    if (!request_.model.empty() && !gives_the_files_bits(findings))
      return {.obstacle = "the flags that made this file are not known, so no change to them could be tried"};
    learn_from(findings);
    for (const double aim : kAims) {
      const tuning::Scorer scorer(samples_, references_, readings_, limits_, judge, subject_.options);
      std::vector<size_t> all(samples_.size());
      std::iota(all.begin(), all.end(), 0);
      if (const tuning::Score best = scorer.score(wide_, all, 1); best.load > 1)
        return {.obstacle = "even with every layer in fp32, the model has " + best.excess};
      tuning::Search([&](auto units) { return tuning::with_precisions(wide_, units); }, scorer,
                     request_.progress)
          .choose(units_, all, aim);
      const std::vector<std::string> nodes = raised_nodes();
      if (nodes.empty()) continue;
      ConvertOptions options = conversion_;
      for (const std::string& node : nodes)
        options.plan.rules.push_back({escape_pattern(node), Precision::kFp32});
      const Findings tried = trial(options);
      if (tried.passed()) return {nodes, tried.nearest_limit()};
      learn_from(tried);
    }
    return {.obstacle = "none of the choices that were tried passed"};
  }

 private:
  /// The lowest that any of its nodes is deployed in.
  Precision precision_of(const Unit& unit, const Graph& graph) {
    Precision precision = Precision::kFp32;
    for (const size_t index : unit.layers) {
      for (const Origin& origin : graph.layers[index].origins)
        precision = narrowest(precision, precisions_[origin.node]);
    }
    return precision;
  }

  /// A file records its layers' precisions and algorithms, but not the flags that chose them.
  void recover_plan() {
    std::vector<Unit> units = equal_units(subject_.graph, lowest_);
    for (Unit& unit : units) unit.precision = precision_of(unit, subject_.graph);
    ConversionPlan& plan = conversion_.plan;
    plan.fallback = lowest_;
    for (const PlanEntry& entry : tuning::plan_entries(subject_.graph, imported_, units, lowest_)) {
      for (const std::string& pattern : entry.patterns) plan.rules.push_back({pattern, entry.precision});
    }
    const bool chose_blocks = std::ranges::any_of(subject_.graph.layers, &Layer::half_totals);
    for (const Layer& layer : subject_.graph.layers) {
      if (half_block(layer) > 0 && !chose_blocks) plan.block = layer.block;
      // fp16-math may be direct though nobody asked for that.
      const auto* conv = layer.as<op::Conv>();
      if (!conv || conv->algorithm != op::Algorithm::Direct || computes_in_halves(layer.precision)) continue;
      for (const Origin& origin : layer.origins) {
        if (origin.type == "Conv") plan.convolutions.push_back({escape_pattern(origin.node)});
      }
    }
  }

  bool gives_the_files_bits(const Findings& findings) const {
    const Result<Conversion> again = capture([&] { return convert(subject_.onnx, conversion_); });
    const auto outputs_of = [&](const Graph& graph) {
      return run_graph(graph, findings.exhibit.inputs, subject_.options);
    };
    return again &&
           std::ranges::equal(outputs_of(again->graph), outputs_of(subject_.graph), &Tensor::same_bits);
  }

  /// Takes up the input that fared worst, and the layers that overflow on it.
  void learn_from(const Findings& findings) {
    for (const LayerFinding& layer : findings.exhibit.layers) {
      if (layer.status == Status::kOverflow) overflowing_.insert(layer.nodes.begin(), layer.nodes.end());
    }
    for (size_t unit = 0; unit < units_.size(); ++unit) {
      if (overflows(unit)) units_[unit].floor = Precision::kFp32;
    }
    if (!labels_.insert(findings.exhibit.label).second) return;
    samples_.push_back(findings.exhibit.inputs);
    std::vector<Tensor>& references = references_.emplace_back(wide_.outputs.size());
    readings_.resize(references.size());
    limits_.resize(references.size());
    for (size_t i = 0; i < findings.outputs.size(); ++i) {
      const OutputFinding& output = findings.outputs[i];
      const auto place =
          std::ranges::find(wide_.outputs, output.name, &GraphOutput::name) - wide_.outputs.begin();
      references[place] = findings.exhibit.references[i];
      readings_[place] = output.reading;
      limits_[place] = findings.results
                           ? output.limits
                           : limits_at_reduced_precision(request_.budget, output.reading, output.measures);
    }
  }

  bool overflows(size_t unit) const {
    return std::ranges::any_of(nodes_[unit],
                               [&](const std::string& node) { return overflowing_.contains(node); });
  }

  std::vector<std::string> raised_nodes() const {
    std::vector<std::string> nodes;
    for (size_t unit = 0; unit < units_.size(); ++unit) {
      if (units_[unit].precision != units_[unit].floor || overflows(unit))
        nodes.insert(nodes.end(), nodes_[unit].begin(), nodes_[unit].end());
    }
    return nodes;
  }

  const Request& request_;
  const Subject& subject_;
  ConvertOptions conversion_;  ///< Gives the deployed model.
  Graph wide_;
  Graph imported_;
  Precision lowest_ = Precision::kFp32;
  std::map<std::string, Precision> precisions_;  ///< By node, as deployed.
  std::vector<Unit> units_;                      ///< Of `wide_`. Each one's floor is its deployed precision.
  std::vector<std::vector<std::string>> nodes_;  ///< By unit.

  std::set<std::string> overflowing_;
  std::set<std::string> labels_;
  std::vector<samebit::Sample> samples_;
  std::vector<std::vector<Tensor>> references_;
  std::vector<Reading> readings_;
  std::vector<Budget> limits_;
};

}  // namespace

ConvertOptions widened(ConvertOptions options) {
  // Where fp16 made a quantized model run in floats, it still does.
  options.plan.names_fallback = !options.plan.keeps_integers();
  options.plan.fallback = Precision::kFp32;
  options.plan.rules.clear();
  options.calibrator = nullptr;
  return options;
}

Remedy find_remedy(const Request& request, const Subject& subject, const ConvertOptions& conversion,
                   const Findings& findings, const std::shared_ptr<const ResultJudge>& judge,
                   const Trial& trial) {
  if (is_calibrated(subject.graph))
    return {.obstacle =
                "for int8, `samebit tune --lowest int8` chooses them. The default limits are strict for it, "
                "and --min-agreement or --max-keypoint-shift may suit your use better"};
  return RemedySearch(request, subject, conversion).run(findings, judge, trial);
}

}  // namespace samebit::validation
