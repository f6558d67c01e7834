#include "tools/tune/tune.hpp"

#include <algorithm>
#include <cmath>

#include "converter/onnx/reader.hpp"
#include "converter/precision/roles.hpp"
#include "converter/writer/writer.hpp"
#include "runtime/base/failure.hpp"
#include "runtime/platform/float_mode.hpp"
#include "runtime/platform/temporaries.hpp"
#include "runtime/session/internals.hpp"
#include "tools/calibrate/calibrate.hpp"
#include "tools/io/model_file.hpp"
#include "tools/io/paths.hpp"
#include "tools/io/samples.hpp"
#include "tools/runner/idle_options.hpp"
#include "tools/runner/layer_summary.hpp"
#include "tools/tune/int8_units.hpp"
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
  for (const std::string& path : {request.output, plan}) {
    check_output_path(request.onnx, path);
    check_is_no_sample(request.inputs, path);
  }
  if (is_same_file(plan, request.output)) {
    fail(ErrorCode::kInvalidArgument, plan, ": the model and the plan need a file each");
  }
}

/// The fp32 model that the search starts from. Only a tuning to int8 leaves a quantized model's layers so.
ConvertOptions in_fp32(const Request& request) {
  ConvertOptions options = request.conversion;
  if (!computes_in_integers(request.lowest)) options.plan.set_fallback(Precision::kFp32);
  return options;
}

class Tuner {
 public:
  Tuner(const Request& request, const onnx::Model& source, Conversion fp32)
      : request_(request),
        source_(source),
        graph_(std::move(fp32.graph)),
        samples_(graph_, request.inputs, request.images) {
    outcome_.warnings = std::move(fp32.warnings);
    ConvertOptions unoptimized = in_fp32(request);
    unoptimized.optimize = false;
    imported_ = convert(source_, unoptimized).graph;
    if (samples_.size() == 0)
      fail(ErrorCode::kInvalidArgument, "tuning needs at least one sample of real input");
    for (size_t i = 0; i < samples_.size(); ++i)
      ((i + 1) % kHoldBackEvery == 0 ? held_back_ : seen_).push_back(i);
  }

  Outcome run() && {
    const Scorer scorer(graph_, samples_, request_.budget, request_.kinds, request_.session);
    samples_.add_warnings(request_.session, outcome_.warnings);
    const Target& target = find_target(request_.target);
    const Precision lowest_float =
        computes_in_integers(request_.lowest) ? target.lowest_float() : request_.lowest;
    Ranges ranges(graph_, computes_in_halves(lowest_float));
    measure_ranges(ranges, seen_);
    units_ = find_units(graph_, ranges.elements(), lowest_float);
    if (computes_in_integers(request_.lowest)) {
      calibrate_for(target);
    } else if (target.emulates()) {
      rank_by_time(target);
    }
    ranges.protect(units_);

    Search search([this](auto units) { return graph_of(units); }, scorer, request_.progress,
                  [this](auto units, const Score& score) { note_trial(units, score); });
    if (target.emulates()) search.put_fp16_first();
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

    if (request_.budget.empty() && !graph_.task && std::ranges::any_of(units_, [](const Unit& unit) {
          return unit.may_be_int8 && !computes_in_integers(unit.precision);
        })) {
      outcome_.warnings.emplace_back(
          "the default budget is strict for int8. Say what your use can bear, such as --min-agreement 0.99 "
          "for a mask or --max-keypoint-shift 2 for a pose, and more layers may be int8");
    }
    const auto has_reduced_precision = [](const Unit& unit) { return is_reduced(unit.precision); };
    if (std::none_of(units_.begin(), units_.end(), has_reduced_precision)) {
      // The search always measures the unit with the most gain, so its reason has figures.
      const auto best = std::max_element(units_.begin(), units_.end(), [](const Unit& a, const Unit& b) {
        return std::pair(is_reduced(a.lowest()), a.gain) < std::pair(is_reduced(b.lowest()), b.gain);
      });
      if (best != units_.end() && is_reduced(best->lowest())) {
        outcome_.unmet = text("the budget allows no layer below fp32. For ",
                              graph_.layers[best->layers[0]].label(), ", ", best->why);
        return std::move(outcome_);
      }
      outcome_.warnings.emplace_back(int8_ ? "no layer of this model would gain from int8"
                                           : "no layer of this model is safe in fp16, whatever the budget");
    }
    if (target.emulates()) warn_of_emulation(target);
    describe(scorer, tuned);
    write(tuned);
    return std::move(outcome_);
  }

 private:
  void rank_by_time(const Target& target) {
    const Times times(graph_, target, samples_.load(0));
    for (Unit& unit : units_) unit.gain = times.gain_of(unit.layers, Precision::kFp16);
  }

  void warn_of_emulation(const Target& target) {
    const Times times(graph_, target, samples_.load(0));
    double left = 0, least = 0;
    for (const Unit& unit : units_) {
      if (!is_reduced(unit.precision)) left += times.gain_of(unit.layers, Precision::kFp16);
    }
    for (size_t layer = 0; layer < graph_.layers.size(); ++layer) least += times.of(layer, Precision::kFp16);
    if (left <= least) return;
    outcome_.warnings.push_back(
        text("the layers that stay fp32 still need emulation, so on such a GPU the model will take about ",
             std::lround(1 + left / least),
             " times as long as in fp16 alone. Say what your use can bear, as with --max-error or "
             "--min-agreement, or "
             "run it on the CPU"));
  }

  void calibrate_for(const Target& target) {
    if (std::ranges::any_of(graph_.layers, computes_in_integers, &Layer::precision)) {
      fail(ErrorCode::kInvalidArgument, request_.onnx,
           " is quantized already. `samebit convert` keeps its own scales; to choose others, tune the float "
           "model");
    }
    outcome_.target = target.name;
    Int8Units& int8 = int8_.emplace(graph_, target, samples_.load(0));
    if (!int8.candidates().empty()) {
      int8.set_calibration(calibration::calibrate(
          graph_, int8.candidates(), {samples_, seen_, request_.session.threads, request_.progress},
          outcome_.warnings));
    }
    int8.select(units_);
  }

  Graph graph_of(std::span<const Unit> units) const {
    return int8_ ? int8_->graph_of(units) : with_precisions(graph_, units);
  }
  Calibration calibration() const { return int8_ ? int8_->calibration_of(units_) : Calibration(); }

  void note_trial(std::span<const Unit> units, const Score& score) {
    if (int8_) outcome_.tried.push_back({int8_->time_of(units), score.error, score.load <= 1});
  }

  void measure_ranges(Ranges& ranges, std::span<const size_t> samples) const {
    for (size_t i = 0; i < samples.size(); ++i) {
      request_.progress("Measuring each layer's range", i, samples.size());
      ranges.add_sample(samples_.load(samples[i]), request_.session);
    }
  }

  Graph convert_with_plan() const {
    ConvertOptions options = request_.conversion;
    options.plan.set_fallback(request_.lowest);
    options.plan.calibration = calibration();
    for (const PlanEntry& entry : plan_entries(graph_, imported_, units_, request_.lowest)) {
      for (const std::string& pattern : entry.patterns)
        options.plan.rules.push_back({pattern, entry.precision});
    }
    return convert(source_, options).graph;
  }

  /// Searches on the hardest samples only, and adds one whenever the converted model fails on it.
  Graph fit(const Scorer& scorer, Search& search) {
    for (Unit& unit : units_) unit.precision = unit.lowest();
    std::vector<size_t> hardest = {seen_.size() == 1 ? seen_[0]
                                                     : scorer.score(graph_of(units_), seen_, 1).worst};
    for (double aim = kAim;;) {
      search.choose(units_, hardest, aim);
      request_.progress("Checking the converted model", 0, 1);
      Graph tuned = convert_with_plan();
      const Score score = scorer.score(tuned, seen_, kAccepted);
      if (score.load <= 1) return tuned;
      if (std::count(hardest.begin(), hardest.end(), score.worst) == 0) {
        hardest.push_back(score.worst);
        // Far off the mark, this sample shows a harm that the others did not. In int8, samples always differ
        // so much.
        if (score.load > 2 && !int8_) search.forget();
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
    const auto [measures, results] = scorer.measure(tuned, all);
    outcome_.results = results;
    note_trial(units_, {.error = std::ranges::max(measures, {}, &validation::Measures::error).error});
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
                    request_.conversion.plan.convolutions, calibration());
      outcome_.files.push_back(AtomicFile(request_.plan_output, {std::as_bytes(std::span(plan))}));
    }
    outcome_.files.push_back(std::move(model));
  }

  const Request& request_;
  const onnx::Model& source_;
  Graph graph_;  ///< In fp32.
  Graph imported_;
  SampleSet samples_;
  std::optional<Int8Units> int8_;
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

Outcome tune(Request request) {
  if (!is_reduced(request.lowest))
    fail(ErrorCode::kInvalidArgument, "the lowest precision for tuning is fp16, fp16-math or int8");
  refuse_automatic_device("tune", request.session.device);
  const Target& target = find_target(request.target);
  if (!request.target.empty() && !target.emulates() && !computes_in_integers(request.lowest))
    fail(ErrorCode::kInvalidArgument, "--target says where int8 is to save time, so it needs --lowest int8");
  if (target.emulates()) {
    if (computes_in_halves(request.lowest))
      fail(ErrorCode::kInvalidArgument, "--target ", target.name,
           " has to emulate fp16-math too; use --lowest fp16 or int8");
    // Winograd multiplies float32 numbers in every precision. The user's own rules come later, and so win.
    std::vector<ConvolutionRule>& rules = request.conversion.plan.convolutions;
    rules.insert(rules.begin(), ConvolutionRule());
  }
  validation::check_budget(request.budget);
  check_paths(request);
  const DefaultFloatMode float_mode;
  const onnx::Model source = onnx::read_model(request.onnx);
  return Tuner(request, source, convert(source, in_fp32(request))).run();
}

}  // namespace samebit::tuning
