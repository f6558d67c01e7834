#include "tools/tune/tune.hpp"

#include <algorithm>

#include "converter/onnx/reader.hpp"
#include "converter/precision/roles.hpp"
#include "converter/writer/writer.hpp"
#include "runtime/base/failure.hpp"
#include "runtime/platform/float_mode.hpp"
#include "runtime/platform/temporaries.hpp"
#include "runtime/session/internals.hpp"
#include "tools/io/model_file.hpp"
#include "tools/io/paths.hpp"
#include "tools/io/samples.hpp"
#include "tools/runner/idle_options.hpp"
#include "tools/runner/layer_summary.hpp"
#include "tools/tune/ranges.hpp"

namespace samebit::tuning {
namespace {

/// Every fourth sample is held back.
constexpr size_t kHoldBackEvery = 4;
/// The search aims this far below each limit, to leave room for other inputs. The share is squared
/// whenever the converted model does worse than the search expected.
constexpr double kAim = 0.9;
/// The converted model may use this much of each limit. The rest is for the difference between fp32 and the
/// reference that `validate` takes.
constexpr double kAccepted = 0.95;

void check_paths(const Request& request) {
  const std::string& plan = request.plan_output;
  for (const std::string& path : {request.output, plan}) check_output_path(request.onnx, path);
  if (is_same_file(plan, request.output)) {
    fail(ErrorCode::kInvalidArgument, plan, ": the model and the plan need a file each");
  }
}

std::vector<Sample> load_samples(const Graph& graph, const Request& request,
                                 std::vector<std::string>& warnings) {
  const Model model = Internals::make_model(graph);
  std::vector<Sample> samples;
  std::vector<std::string> found;
  std::map<std::string, Mapping> images;
  for (const InputFiles& files : split_into_samples(model.inputs(), request.inputs)) {
    samples.push_back(load_sample(model.inputs(), files, found, request.images, &images));
  }
  if (samples.empty()) fail(ErrorCode::kInvalidArgument, "tuning needs at least one sample of real input");
  warn_of_idle_options(request.images, !images.empty(), request.session, found);
  for (const std::string& warning : found) {
    if (std::count(warnings.begin(), warnings.end(), warning) == 0) warnings.push_back(warning);
  }
  return samples;
}

class Tuner {
 public:
  explicit Tuner(const Request& request) : request_(request), source_(onnx::read_model(request.onnx)) {
    Conversion conversion = convert(source_, request.conversion);
    graph_ = std::move(conversion.graph);
    outcome_.warnings = std::move(conversion.warnings);
    ConvertOptions unoptimized = request.conversion;
    unoptimized.optimize = false;
    imported_ = convert(source_, unoptimized).graph;
    samples_ = load_samples(graph_, request, outcome_.warnings);
    for (size_t i = 0; i < samples_.size(); ++i)
      ((i + 1) % kHoldBackEvery == 0 ? held_back_ : seen_).push_back(i);
  }

  Outcome run() && {
    const Scorer scorer(graph_, samples_, request_.budget, request_.kinds, request_.session);
    Ranges ranges(graph_, computes_in_halves(request_.lowest));
    measure_ranges(ranges, seen_);
    units_ = find_units(graph_, ranges.elements(), request_.lowest);
    ranges.protect(units_);

    Search search(graph_, scorer, request_.progress);
    Graph tuned = fit(scorer, search);
    if (const Score check = held_back_.empty() ? Score() : scorer.score(tuned, held_back_, kAccepted);
        check.load > 1) {
      outcome_.warnings.push_back(text(
          "a sample that was held back showed ", check.excess,
          ". The plan was fitted to all samples instead; others may break the budget too, so give more"));
      measure_ranges(ranges, held_back_);
      ranges.protect(units_);
      for (const size_t sample : std::exchange(held_back_, {})) seen_.push_back(sample);
      tuned = fit(scorer, search);
    }

    const auto has_reduced_precision = [](const Unit& unit) { return is_reduced(unit.precision); };
    if (std::none_of(units_.begin(), units_.end(), has_reduced_precision)) {
      // The search always measures the unit with the most gain, so its reason has figures.
      const auto best = std::max_element(units_.begin(), units_.end(), [](const Unit& a, const Unit& b) {
        return std::pair(is_reduced(a.floor), a.gain) < std::pair(is_reduced(b.floor), b.gain);
      });
      if (best != units_.end() && is_reduced(best->floor)) {
        outcome_.unmet = text("the budget allows no layer below fp32. For ",
                              graph_.layers[best->layers[0]].label(), ", ", best->why);
        return std::move(outcome_);
      }
      outcome_.warnings.emplace_back("no layer of this model is safe in fp16, whatever the budget");
    }
    describe(scorer, tuned);
    write(tuned);
    return std::move(outcome_);
  }

 private:
  void measure_ranges(Ranges& ranges, std::span<const size_t> samples) const {
    for (size_t i = 0; i < samples.size(); ++i) {
      request_.progress("Measuring each layer's range", i, samples.size());
      ranges.add_sample(samples_[samples[i]], request_.session);
    }
  }

  Graph convert_with_plan() const {
    ConvertOptions options = request_.conversion;
    options.plan.fallback = request_.lowest;
    for (const PlanEntry& entry : plan_entries(graph_, imported_, units_, request_.lowest)) {
      for (const std::string& pattern : entry.patterns)
        options.plan.rules.push_back({pattern, entry.precision});
    }
    return convert(source_, options).graph;
  }

  /// Searches on the hardest samples only, and adds one whenever the converted model fails on it.
  Graph fit(const Scorer& scorer, Search& search) {
    for (Unit& unit : units_) unit.precision = unit.floor;
    std::vector<size_t> hardest = {
        seen_.size() == 1 ? seen_[0] : scorer.score(with_precisions(graph_, units_), seen_, 1).worst};
    for (double aim = kAim;;) {
      search.choose(units_, hardest, aim);
      request_.progress("Checking the converted model", 0, 1);
      Graph tuned = convert_with_plan();
      const Score score = scorer.score(tuned, seen_, kAccepted);
      if (score.load <= 1) return tuned;
      if (std::count(hardest.begin(), hardest.end(), score.worst) == 0) {
        hardest.push_back(score.worst);
        // Far off the mark, this sample shows a harm that the others did not.
        if (score.load > 2) search.forget();
      } else if ((aim *= aim) < 0.1) {
        for (Unit& unit : units_) {
          if (is_reduced(unit.precision))
            unit.why = "once converted, the reduced-precision model had " + score.excess;
          unit.precision = Precision::kFp32;
        }
        return graph_;
      }
    }
  }

  void describe(const Scorer& scorer, const Graph& tuned) {
    outcome_.samples = samples_.size();
    outcome_.held_back = held_back_.size();
    const std::vector<precision::Role> roles = precision::layer_roles(tuned);
    for (size_t index = 0; index < roles.size(); ++index) {
      if (roles[index] == precision::Role::kData || roles[index] == precision::Role::kCoordinates)
        ++outcome_.layers[tuned.layers[index].precision];
    }
    for (const Unit& unit : units_) {
      const Layer& layer = graph_.layers[unit.layers[0]];
      if (unit.precision != request_.lowest)
        outcome_.kept.push_back({layer_name(layer), layer_operators(layer), unit.precision, unit.why});
    }
    std::vector<size_t> all = seen_;
    all.insert(all.end(), held_back_.begin(), held_back_.end());
    const std::vector<validation::Measures> measures = scorer.measure(tuned, all);
    for (size_t i = 0; i < measures.size(); ++i) {
      outcome_.outputs.push_back(
          {graph_.outputs[i].name, scorer.readings()[i], scorer.budgets()[i], measures[i]});
    }
  }

  void write(const Graph& tuned) {
    const std::vector<std::byte> bytes = write_graph(tuned);
    outcome_.fp32_bytes = write_graph(graph_).size();
    outcome_.bytes = bytes.size();
    AtomicFile model(request_.output, {bytes});
    if (!request_.plan_output.empty()) {
      const std::string plan =
          plan_text(request_.lowest, plan_entries(graph_, imported_, units_, request_.lowest),
                    request_.conversion.plan.convolutions);
      outcome_.files.push_back(AtomicFile(request_.plan_output, {std::as_bytes(std::span(plan))}));
    }
    outcome_.files.push_back(std::move(model));
  }

  const Request& request_;
  const onnx::Model source_;
  Graph graph_;  ///< In fp32.
  Graph imported_;
  std::vector<Sample> samples_;
  std::vector<size_t> seen_;
  std::vector<size_t> held_back_;
  std::vector<Unit> units_;
  Outcome outcome_;
};

}  // namespace

void Outcome::commit() {
  const SignalsHeld held;
  for (AtomicFile& file : files) file.commit();
}

Outcome tune(const Request& request) {
  if (!is_reduced(request.lowest))
    fail(ErrorCode::kInvalidArgument, "the lowest precision for tuning is fp16 or fp16-math");
  validation::check_budget(request.budget);
  check_paths(request);
  const DefaultFloatMode float_mode;
  return Tuner(request).run();
}

}  // namespace samebit::tuning
