#include "tools/validate/validate.hpp"

#include <algorithm>
#include <set>
#include <tuple>

#include "converter/onnx/reader.hpp"
#include "converter/precision/int8.hpp"
#include "runtime/platform/atomic_file.hpp"
#include "runtime/platform/temporaries.hpp"
#include "runtime/session/internals.hpp"
#include "tools/io/cast.hpp"
#include "tools/io/load.hpp"
#include "tools/io/samples.hpp"
#include "tools/judge/widen.hpp"
#include "tools/runner/feed.hpp"
#include "tools/runner/session.hpp"
#include "tools/text/table.hpp"
#include "tools/validate/float64/evaluator.hpp"
#include "tools/validate/int8_check.hpp"
#include "tools/validate/layer_check.hpp"
#include "tools/validate/models.hpp"
#include "tools/validate/output_check.hpp"
#include "tools/validate/reference/onnxruntime.hpp"
#include "tools/validate/remedy.hpp"
#include "tools/validate/report/reports.hpp"
#include "tools/validate/result_check.hpp"
#include "tools/validate/verdict.hpp"

namespace samebit::validation {
namespace {

constexpr const char* kNoiseAdvice =
    "No --input was given, so the model got made-up noise, which may not suit it. Give a real input with "
    "--input, or the extents that it needs with --input-shape.";

Shape without_ones(const Shape& shape) {
  Shape rest;
  for (const int64_t extent : shape) {
    if (extent != 1) rest.push_back(extent);
  }
  return rest;
}

class Validator {
 public:
  /// Without `examines`, only the outputs are judged.
  Validator(const Request& request, const onnx::Model& onnx, Model model, bool examines)
      : request_(request),
        onnx_(onnx),
        examines_(examines),
        model_(std::move(model)),
        inputs_(with_shapes(model_.inputs(), request.model.empty() ? ConvertOptions().input_shapes
                                                                   : request.conversion.input_shapes)),
        graph_(precision::with_quantizers_apart(Internals::graph(model_))),
        is_calibrated_(is_calibrated(graph_)),
        fresh_(!request.model.empty() ? convert_alike(onnx_, graph_, request)
               : is_calibrated_       ? convert(onnx_, widened(request.conversion)).graph
                                      : graph_),
        session_(unwrap(Session::create(model_, request.session))),
        subject_{onnx_, graph_, fresh_, session_.options()},
        // The reference has the same rounding as a model that others quantized.
        has_reduced_precision_(is_calibrated_ ||
                               std::ranges::any_of(graph_.layers, stores_halves, &Layer::precision)),
        defaults_(default_inputs(graph_)),
        own_state_(graph_),
        their_state_(graph_) {}

  Findings run() {
    findings_.onnx_path = request_.onnx;
    findings_.model_path = request_.model;
    findings_.device = describe_place(session_);
    findings_.options = session_.options();
    std::vector<InputFiles> samples = split_into_samples(model_.inputs(), request_.inputs, defaults_);
    const std::vector<std::string> runs = open_reference(samples.size());
    samples.resize(std::max({samples.size(), runs.size(), size_t{1}}));
    findings_.samples = std::ssize(samples);
    for (size_t i = 0; i < samples.size(); ++i)
      validate_sample(static_cast<int64_t>(i), samples[i], runs.empty() ? "" : runs[i]);
    if (request_.save_reference.empty()) {
      onnxruntime_.reset();
    } else {
      onnxruntime_->finish();
    }
    conclude();
    unwrap(session_.save_pipeline_cache());
    return std::move(findings_);
  }

  std::string place_for(const std::string& path) const {
    return onnxruntime_ ? onnxruntime_->place_for(path) : path;
  }

  void save_reference() {
    if (onnxruntime_) onnxruntime_->save();
  }

  Remedy mend(const Findings& findings) const {
    const bool overflows = findings.verdict.kind == VerdictKind::kOverflow &&
                           std::ranges::all_of(findings.exhibit.references, is_finite);
    const bool is_over_budget = !findings.verdict.is_fault() && !findings.unmet().empty();
    if (!has_reduced_precision_ || !(overflows || is_over_budget)) return {};
    Request again = request_;
    if (!std::exchange(again.save_reference, "").empty()) again.reference = {onnxruntime_->folder()};
    const auto judge = results_ ? results_->judge() : nullptr;
    return find_remedy(request_, subject_, conversion(), findings, judge, [&](const ConvertOptions& options) {
      Graph graph = convert(onnx_, options).graph;
      // Pictures are to become the same tensors, and outputs the same results.
      for (size_t i = 0; i < graph.inputs.size(); ++i) {
        graph.inputs[i].image = graph_.inputs[i].image;
        graph.inputs[i].fed_by = graph_.inputs[i].fed_by;
        graph.inputs[i].fill = graph_.inputs[i].fill;
      }
      graph.task = graph_.task;
      return Validator(again, onnx_, Internals::make_model(std::move(graph)), overflows).run();
    });
  }

 private:
  ConvertOptions conversion() const {
    return request_.model.empty() ? request_.conversion : options_like(graph_);
  }

  std::vector<std::string> open_reference(size_t samples) {
    if (request_.reference.path.empty()) {
      onnxruntime_.emplace(request_.onnx, request_.python, request_.save_reference, subject_.options.threads);
      findings_.reference = onnxruntime_->name();
      return {};
    }
    const Provenance provenance = Provenance::read(request_.reference.path);
    findings_.reference =
        request_.reference.path + (provenance.runtime.empty() ? "" : text(" (", provenance.runtime, ")"));
    has_other_model_ = !provenance.model.empty() && provenance.model != digest_of_file(request_.onnx);
    if (has_other_model_) warn(text(request_.reference.path, " was saved from another ONNX file"));
    std::vector<std::string> runs = list_runs(request_.reference.path);
    if (samples != 0 && samples != runs.size()) {
      fail(ErrorCode::kInvalidArgument, "--input gives ", samples, " inputs, and ", request_.reference.path,
           " has results for ", runs.size(),
           "; give it one folder test_data_set_N for each, in the same order");
    }
    return runs;
  }

  void warn(const std::string& warning) {
    if (std::count(findings_.warnings.begin(), findings_.warnings.end(), warning) == 0)
      findings_.warnings.push_back(warning);
  }

  Sample load(const InputFiles& files) {
    std::vector<std::string> warnings;
    std::optional<FrameOptions> images = request_.images;
    if (graph_.task) images = fitting_for(graph_, images);
    if (!images && graph_.has_state()) images = FrameOptions{samebit::Fit::kStretch};
    Sample sample = read_sample(inputs_, files, images, defaults_, warnings);
    const auto is_picture = [](const Tensor& input) { return !input; };
    if (graph_.task || graph_.has_state())
      sample.picture_input = std::min<size_t>(std::ranges::find_if(defaults_, is_picture) - defaults_.begin(),
                                              defaults_.size() - 1);
    for (const std::string& warning : warnings) warn(warning);
    has_image_ = has_image_ || sample.has_image;
    is_noise_ = files.empty() && !inputs_.empty();
    for (size_t i = 0; i < inputs_.size(); ++i) {
      // What does not fit the model itself, the session refuses.
      const Shape& shape = sample.inputs[i].shape;
      if (fits(shape, inputs_[i]) || !fits(shape, model_.inputs()[i])) continue;
      fail(ErrorCode::kInvalidArgument, "--input-shape makes input \"", inputs_[i].name, "\" ",
           *inputs_[i].shape, ", but ", sample.label, " gives ", shape);
    }
    return sample;
  }

  /// Takes the inputs from a stored run, unless the user gave some.
  Sample load_with(ReferenceRun& reference, const InputFiles& files, const std::string& path) {
    if (files.empty() && reference.input_files().empty() && !graph_.inputs.empty()) {
      fail(ErrorCode::kInvalidArgument, path,
           " holds no input_N.pb or input.npy; give the reference's input as --input");
    }
    Sample sample = load(files.empty() ? reference.input_files() : files);
    if (files.empty()) sample.label = path;
    if (files.empty() || !reference.has_layers()) return sample;
    const std::vector<Tensor> theirs = load(reference.input_files()).inputs;
    if (!std::equal(theirs.begin(), theirs.end(), sample.inputs.begin(), std::mem_fn(&Tensor::same_bits))) {
      warn("--input is not the input that the reference was saved with");
      reference.forget_layers();
    }
    return sample;
  }

  ReferenceRun ask_onnxruntime(int64_t number, const Sample& sample, bool with_layers) {
    std::vector<std::string> others = with_layers ? tensors_to_examine(subject_) : std::vector<std::string>();
    for (const GraphOutput& output : graph_.outputs) others.push_back(output.name);
    for (const Reading& reading : readings_) others.push_back(reading.scores);
    const std::vector<std::string> outputs = names_of(onnx_.graph.outputs);
    const float64::Evaluator evaluator(onnx_);
    std::set<std::string> taken(outputs.begin(), outputs.end());
    std::erase_if(others, [&](const std::string& name) {
      return !evaluator.producer(name) || !taken.insert(name).second;
    });
    Result<ReferenceRun> run =
        onnxruntime_->run({number, model_.inputs(), sample.inputs, outputs, others, with_layers});
    return run ? *std::move(run) : evaluate_instead(sample, run.error().message);
  }

  ReferenceRun evaluate_instead(const Sample& sample, const std::string& refusal) {
    const std::string words = text(onnxruntime_->name(), " refuses the model: ", refusal);
    if (!request_.save_reference.empty())
      fail(ErrorCode::kUnsupported, words, is_noise_ ? text("\n", kNoiseAdvice) : "");
    const float64::Evaluation exact = evaluate_outputs(onnx_, graph_, sample.inputs, {});
    if (!exact.obstacle.empty()) {
      fail(ErrorCode::kUnsupported, words, "\nNor can float64 stand in (", exact.obstacle,
           "); give --reference", is_noise_ ? text("\n", kNoiseAdvice) : "");
    }
    warn(words);
    findings_.reference = "a float64 evaluation, in place of ONNX Runtime";
    ReferenceRun run;
    for (size_t i = 0; i < exact.arrays.size(); ++i) {
      std::vector<double> values;
      for (const float64::Number& x : exact.arrays[i].numbers) values.push_back(x.value);
      run.hold(graph_.outputs[i].name, cast(Tensor::of(exact.arrays[i].shape, values), exact.arrays[i].type));
    }
    return run;
  }

  /// Null for an output that the reference lacks. A framework may leave out the batch axis.
  std::vector<Tensor> outputs_in(const ReferenceRun& reference, const std::vector<Tensor>& outputs) {
    std::vector<Tensor> references;
    for (size_t i = 0; i < outputs.size(); ++i) {
      const std::string& name = graph_.outputs[i].name;
      Tensor& theirs = references.emplace_back(reference.find(name));
      if (!theirs) {
        warn(text("the reference has no output \"", name, "\", so that is not compared"));
        continue;
      }
      if (!reference.has_layers() && without_ones(theirs.shape) == without_ones(outputs[i].shape))
        theirs.shape = outputs[i].shape;
      const std::vector<double> values = widen(theirs);
      if (values.size() > 1 && std::equal(values.begin() + 1, values.end(), values.begin())) {
        warn(text("the reference's output \"", name, "\" is ", values[0],
                  " everywhere, so a match there proves nothing; give an input that the model responds to"));
      }
    }
    if (std::none_of(references.begin(), references.end(), [](const Tensor& tensor) { return !!tensor; })) {
      fail(ErrorCode::kInvalidArgument, request_.reference.path, " holds none of the outputs \"",
           join(names_of(graph_.outputs), "\", \""), "\"; name each file after its output, or output_N.npy");
    }
    return references;
  }

  std::vector<Tensor> run_model(const std::vector<Tensor>& inputs) {
    const Result<std::span<const TensorView>> views = session_.run(views_of(inputs));
    if (!views) fail(views.error().code, views.error().message, is_noise_ ? text("\n", kNoiseAdvice) : "");
    return copies_of(*views);
  }

  void validate_sample(int64_t number, const InputFiles& files, const std::string& stored) {
    request_.progress("input", number, findings_.samples);
    ReferenceRun reference =
        stored.empty() ? ReferenceRun()
                       : ReferenceRun({stored, request_.reference.contents}, names_of(onnx_.graph.outputs));
    // Each side carries its own states along a sequence. The layers are examined on the reference's.
    Sample sample = stored.empty() ? load(files) : load_with(reference, files, stored);
    const std::vector<Tensor> own_inputs = own_state_.into(sample.inputs);
    sample.inputs = their_state_.into(sample.inputs);
    const std::vector<Tensor> outputs = run_model(own_inputs);
    own_state_.take(own_inputs, outputs);
    readings_ = guess_readings(graph_, sample.inputs, outputs, request_.kinds, std::move(readings_));
    if (subject_.options.device != "cpu" && subject_.options.numerics == Numerics::kExact &&
        findings_.has_cpu_bits())
      findings_.device_check = compare_with_cpu(model_, session_, own_inputs, outputs);
    if (stored.empty()) reference = ask_onnxruntime(number, sample, number == 0 && examines_);

    const std::vector<Tensor> references = outputs_in(reference, outputs);
    their_state_.take(sample.inputs, references);
    if (number == 0) choose_checks(sample, outputs, references);
    std::vector<Measures> measures(outputs.size());
    double error = 0;
    double load = results_ ? results_->add(sample, outputs, references) : 0;
    bool is_finite_output = true;
    for (size_t i = 0; i < outputs.size(); ++i) {
      checks_[i].read(readings_[i], outputs[i].shape);
      if (!references[i]) continue;
      measures[i] = measure(outputs[i], references[i], readings_[i], picture_size(sample.inputs),
                            reference.find(readings_[i].scores));
      load = std::max(load, checks_[i].add(outputs[i], references[i], measures[i]));
      error = std::max(error, measures[i].error);
      is_finite_output = is_finite_output && is_finite(outputs[i]);
    }
    // The layers are followed for the first input, and for any other that does not match, until a fault is
    // found.
    const bool matches = error <= kMatchingError && is_finite_output && load <= 1;
    if (number > 0 && (matches || findings_.verdict.is_fault())) return;
    Exhibit exhibit{sample.label, sample.inputs, outputs, references, sample.picture_input};
    if (!sample.inputs.empty()) exhibit.format = inputs_[sample.picture_input].image;
    if (results_ && examines_ && !request_.report.empty())
      exhibit.results = results_->show(sample, files, outputs, references);
    if (!examines_) return show_if_graver(number, {}, load, std::move(exhibit));
    if (number > 0 && stored.empty()) reference = ask_onnxruntime(number, sample, true);
    const auto progress = [&](std::string_view stage, size_t done, size_t total) {
      request_.progress(text("input ", number + 1, " of ", findings_.samples, ", ", stage), done, total);
    };
    Examination examination =
        examine(subject_, sample.inputs, graph_.has_state() ? run_model(sample.inputs) : outputs, reference,
                progress);
    ++findings_.examined;

    std::optional<Verdict> verdict = find_fault(examination, has_other_model_, error <= kMatchingError);
    if (!verdict && error <= kMatchingError) verdict.emplace();
    if (!verdict && reference.has_layers())
      verdict = explain_by_rounding(examination, error, has_reduced_precision_);
    if (!verdict) verdict = explain_without_layers(examination, sample, references, measures);
    if (is_calibrated_ && verdict->kind == VerdictKind::kRounding)
      verdict = explain_by_quantization(examination);
    if (verdict->kind == VerdictKind::kOtherReference && !is_calibrated_ && !reference.has_layers())
      suggest_saturation(*verdict);
    exhibit.layers = std::move(examination.layers);
    show_if_graver(number, *verdict, load, std::move(exhibit));
  }

  /// With its optimisations on, ONNX Runtime gives a quantized model's products to its integer kernels.
  void suggest_saturation(Verdict& verdict) const {
    for (const Layer& layer : graph_.layers) {
      if (const std::string words = saturation_in(graph_, layer); !words.empty())
        return verdict.details.push_back(words);
    }
  }

  void show_if_graver(int64_t number, const Verdict& verdict, double load, Exhibit exhibit) {
    const std::tuple gravity(verdict.is_fault(), std::max(load, 1.0), verdict.kind);
    if (number > 0 && gravity <= gravity_) return;
    gravity_ = gravity;
    findings_.verdict = verdict;
    findings_.exhibit = std::move(exhibit);
  }

  void choose_checks(const Sample& first, const std::vector<Tensor>& outputs,
                     const std::vector<Tensor>& references) {
    const bool came_quantized =
        !is_calibrated_ && std::ranges::any_of(graph_.layers, computes_in_integers, &Layer::precision);
    if (graph_.task &&
        !results_.emplace(graph_, request_.budget, first, came_quantized).judge()->can_decode(references)) {
      warn(
          "the reference lacks an output that the task decodes, so the outputs are judged in place of the "
          "results");
      results_.reset();
    }
    using enum OutputCheck::Default;
    for (size_t i = 0; i < outputs.size(); ++i) {
      checks_.emplace_back(OutputFinding{graph_.outputs[i].name, outputs[i].type, outputs[i].shape},
                           request_.budget,
                           results_                 ? kNothing
                           : has_reduced_precision_ ? kLimits
                                                    : kNotRuined);
    }
  }

  /// What the model would measure with every layer in fp32.
  std::vector<Measures> measure_in_fp32(const Sample& sample, const std::vector<Tensor>& references) const {
    const std::vector<Tensor> outputs =
        run_graph(convert(onnx_, widened(conversion())).graph, sample.inputs, subject_.options);
    std::vector<Measures> measures(outputs.size());
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (references[i])
        measures[i] = measure(outputs[i], references[i], readings_[i], picture_size(sample.inputs));
    }
    return measures;
  }

  /// Whether every output keeps `budget`, or the default limits where that has none for it.
  bool keeps(const Budget& budget, const std::vector<Measures>& measures) const {
    for (size_t i = 0; i < measures.size(); ++i) {
      if (gravest(hold_to(limits_at_reduced_precision(budget, readings_[i], measures[i]), measures[i]))
              .fails())
        return false;
    }
    return true;
  }

  /// With only outputs to go by, rounding, near-ties and another input can be told apart only by degree.
  Verdict explain_without_layers(Examination& examination, const Sample& sample,
                                 const std::vector<Tensor>& references,
                                 const std::vector<Measures>& measures) {
    double error = 0;
    const bool is_close = keeps(kFrameworkBudget, measures);
    bool choices_agree = true;
    for (size_t i = 0; i < measures.size(); ++i) {
      error = std::max(error, readings_[i].kind == Kind::kLabels ? 0 : measures[i].error);
      choices_agree =
          choices_agree && (!references[i] || (measures[i].choices > 0 && measures[i].agreement() >= 0.999));
    }
    if (is_close && error > kMatchingError) return explain_by_rounding({}, error, has_reduced_precision_);
    if (!is_close && !has_reduced_precision_ &&
        differs_by_integer_rounding(onnx_, graph_, sample.inputs, references))
      return explain_by_rounding({}, 0, has_reduced_precision_);
    examination.near_tie = examination.any_choice;
    if (is_close) return explain_by_rounding(examination, error, has_reduced_precision_);
    // What reduced precision does is no fault of the reference's, however much it is.
    const std::vector<Measures> wide =
        has_reduced_precision_ ? measure_in_fp32(sample, references) : measures;
    if (keeps(kFrameworkBudget, wide)) return explain_by_rounding(examination, error, has_reduced_precision_);
    int tried = 0;
    const std::optional<Slip> slip =
        find_slip(model_, session_, sample, references, request_.progress, tried);
    const bool is_explicable = has_reduced_precision_ ? keeps({}, measures) || keeps({}, wide)
                                                      : choices_agree && examination.near_tie;
    return slip || !is_explicable ? explain_by_reference(examination, slip, tried)
                                  : explain_by_rounding(examination, error, has_reduced_precision_);
  }

  void conclude() {
    Exhibit& exhibit = findings_.exhibit;
    std::vector<Tensor> compared;
    for (size_t i = 0; i < checks_.size(); ++i) {
      if (!exhibit.references[i]) continue;
      findings_.outputs.push_back(checks_[i].conclude(findings_.verdict.kind));
      compared.push_back(exhibit.outputs[i]);
    }
    exhibit.outputs = std::move(compared);
    std::erase_if(exhibit.references, [](const Tensor& reference) { return !reference; });
    std::vector<Budget> limits;
    for (const OutputFinding& output : findings_.outputs) limits.push_back(output.limits);
    if (results_) {
      const ResultMeasures& found = findings_.results.emplace(results_->conclude()).measures;
      limits.push_back(findings_.results->limits);
      if (found.matched + found.missed + found.extra == 0 && !found.has_new_nans)
        warn(
            "neither side finds anything, so the results prove nothing; give pictures of what the model is "
            "for");
    }
    // A fault is the greater news, and may have left an output with nothing to measure.
    if (!findings_.verdict.is_fault()) check_budget_applies(request_.budget, limits);
    if (is_noise_ && findings_.verdict.kind == VerdictKind::kOverflow)
      findings_.verdict.details.emplace_back(kNoiseAdvice);
    for (const std::string& warning : idle_options(request_, has_image_, !is_noise_)) warn(warning);
    for (const LayerFinding& layer : findings_.exhibit.layers) {
      if (layer.status != Status::kBothDepart) continue;
      warn(text("at \"", layer.name,
                "\", samebit and the reference agree with each other but not with float64: ", layer.note));
    }
  }

  const Request& request_;
  Findings findings_;
  const onnx::Model& onnx_;
  bool examines_;
  Model model_;
  std::vector<TensorInfo> inputs_;
  Graph graph_;
  bool is_calibrated_;
  Graph fresh_;
  Session session_;
  Subject subject_;
  bool has_reduced_precision_;
  std::vector<Tensor> defaults_;
  CarriedState own_state_, their_state_;
  std::optional<ResultCheck> results_;
  std::optional<OnnxRuntime> onnxruntime_;
  bool has_other_model_ = false;
  std::vector<Reading> readings_;
  std::vector<OutputCheck> checks_;
  std::tuple<bool, double, VerdictKind> gravity_;  ///< Of the exhibit.
  bool has_image_ = false;
  bool is_noise_ = false;
};

}  // namespace

Findings validate(const Request& request, const std::function<void(const Findings&)>& before_writing) {
  check_request(request);
  const onnx::Model onnx = onnx::read_model(request.onnx);
  std::vector<std::string> warnings;
  Validator validator(request, onnx, model_to_validate(request, onnx, warnings), /*examines=*/true);
  Findings findings = validator.run();
  findings.warnings.insert(findings.warnings.begin(), warnings.begin(), warnings.end());
  findings.remedy = validator.mend(findings);
  std::optional<AtomicFile> report;
  if (!request.report.empty()) {
    const std::string page = report_html(findings);
    const auto bytes = std::as_bytes(std::span(page));
    // A report may go inside the saved reference, which is not in its place yet.
    report.emplace(AtomicFile(validator.place_for(request.report), {bytes}));
  }
  if (before_writing) before_writing(findings);
  const SignalsHeld held;
  if (report) report->commit();
  validator.save_reference();
  return findings;
}

}  // namespace samebit::validation
