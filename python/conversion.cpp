// An empty path stands for none.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "gil.hpp"
#include "module.hpp"
#include "strings.hpp"
#include "tools/calibrate/calibrate.hpp"
#include "tools/io/model_file.hpp"
#include "tools/io/samples.hpp"
#include "tools/options/values.hpp"
#include "tools/task/make_task.hpp"
#include "tools/tune/report.hpp"
#include "tools/validate/report/reports.hpp"
#include "tools/validate/validate.hpp"

namespace samebit::python {
namespace {

using validation::Budget;
using validation::KindOverride;
/// A word for each pattern, in order.
using Rules = std::vector<std::pair<std::string, std::string>>;
/// A DataFile's path and contents.
using FileFields = std::pair<nb::bytes, nb::bytes>;

DataFile file_of(const FileFields& fields) { return {from_bytes(fields.first), span_of(fields.second)}; }

InputFiles files_of(const std::vector<FileFields>& samples) {
  InputFiles files;
  for (const FileFields& sample : samples) files.push_back({file_of(sample)});
  return files;
}

/// Between the steps of long work, Ctrl-C gets its turn.
void check_signals(std::string_view /*stage*/, size_t /*done*/, size_t /*total*/) {
  GilRelease::check_signals();
}

ConvertOptions make_convert_options(
    const std::vector<std::pair<std::string, std::vector<int64_t>>>& input_shapes,
    const std::vector<std::string>& outputs, const std::vector<float>& mean,
    const std::vector<float>& deviation, bool bgr, const std::string& layout, bool optimize,
    const Rules& convolutions, const std::string& precision, const Rules& layers,
    const nb::bytes& plan_path) {
  ConversionPlan plan = plan_path.size() == 0 ? ConversionPlan() : read_plan(from_bytes(plan_path));
  if (!precision.empty()) plan.set_fallback(parse_precision("precision", precision));
  for (const auto& [pattern, word] : layers)
    plan.rules.push_back({pattern, parse_precision(text("layers[\"", pattern, "\"]"), word)});
  for (const auto& [pattern, word] : convolutions)
    plan.convolutions.push_back({pattern, parse_is_direct("convolution", word)});
  ConvertOptions options{{}, outputs, mean, deviation, bgr, parse_layout(layout), optimize, plan};
  for (const auto& [name, extents] : input_shapes) options.input_shapes.emplace_back(name, Shape(extents));
  return options;
}

nb::tuple convert_model(const nb::bytes& onnx, const nb::bytes& output, const ConvertOptions& options) {
  const Conversion conversion = without_gil([&, from = from_bytes(onnx), to = from_bytes(output)] {
    ConvertedFile converted = convert_to_file(from, to, options);
    converted.file.commit();
    return std::move(converted.conversion);
  });
  return nb::make_tuple(to_list(conversion.warnings), to_list(conversion.notes));
}

/// The caller keeps the samples' contents alive while it uses the options.
ConvertOptions with_samples(ConvertOptions options, const std::vector<FileFields>& samples,
                            const FrameOptions& images) {
  options.calibrator = calibration::calibrator_for(files_of(samples), images, check_signals);
  return options;
}

ConvertOptions with_task(ConvertOptions options, const FileFields& task, const Rules& states,
                         const std::optional<FrameOptions>& fitting) {
  options.states = states;
  if (task.first.size() > 0) options.task = tasks::task_maker(file_of(task), fitting);
  return options;
}

/// Converts in memory.
nb::tuple open_with_options(const nb::bytes& onnx, const ConvertOptions& options) {
  std::vector<std::string> warnings;
  Model model =
      without_gil([&, path = from_bytes(onnx)] { return model_of(convert(path, options), warnings); });
  return nb::make_tuple(std::move(model), to_list(warnings));
}

nb::tuple validate_model(const nb::bytes& onnx, const nb::bytes& model, const ConvertOptions& conversion,
                         bool has_precisions, const std::vector<FileFields>& inputs,
                         const std::optional<FrameOptions>& images, const FileFields& reference,
                         const nb::bytes& save_reference, const nb::bytes& report, const nb::bytes& python,
                         const std::vector<KindOverride>& kinds, const Budget& budget,
                         const SessionOptions& session) {
  const validation::Request request{.onnx = from_bytes(onnx),
                                    .model = from_bytes(model),
                                    .conversion = conversion,
                                    .has_precisions = has_precisions,
                                    .inputs = files_of(inputs),
                                    .images = images,
                                    .reference = file_of(reference),
                                    .save_reference = from_bytes(save_reference),
                                    .report = from_bytes(report),
                                    .python = from_bytes(python),
                                    .kinds = kinds,
                                    .budget = budget,
                                    .session = session,
                                    .progress = check_signals};
  const validation::Findings findings = without_gil([&] { return validation::validate(request); });
  return nb::make_tuple(to_str(report_json(findings).dump()), to_str(report_text(findings, false)));
}

nb::tuple tune_model(const nb::bytes& onnx, const ConvertOptions& conversion,
                     const std::vector<FileFields>& inputs, const FrameOptions& images,
                     const std::vector<KindOverride>& kinds, const Budget& budget, const std::string& lowest,
                     const std::string& target, int threads, const nb::bytes& output,
                     const nb::bytes& plan_output) {
  const tuning::Request request{.onnx = from_bytes(onnx),
                                .conversion = conversion,
                                .inputs = files_of(inputs),
                                .images = images,
                                .kinds = kinds,
                                .budget = budget,
                                .lowest = parse_precision("lowest", lowest),
                                .target = target,
                                .session = {threads},
                                .output = from_bytes(output),
                                .plan_output = from_bytes(plan_output),
                                .progress = check_signals};
  tuning::Outcome outcome = without_gil([&] { return tuning::tune(request); });
  outcome.commit();
  return nb::make_tuple(to_str(outcome.unmet), to_list(outcome.warnings),
                        to_str(tuning::report_json(outcome).dump()));
}

}  // namespace

void define_conversion(nb::module_& module) {
  using namespace nb::literals;
  using Bound = std::optional<double>;
  const nb::class_<ConvertOptions> options(module, "ConvertOptions");
  const nb::class_<KindOverride> kind(module, "KindOverride");
  nb::class_<Budget>(module, "Budget").def(nb::init<Bound, Bound, Bound, Bound, Bound>());
  module.def("kind_override", parse_kind);
  module.def("convert_options", make_convert_options);
  module.def("with_samples", with_samples);
  module.def("check_is_no_sample", [](const std::vector<FileFields>& samples, const nb::bytes& target) {
    check_is_no_sample(files_of(samples), from_bytes(target));
  });
  module.def("with_task", with_task, "options"_a, "task"_a, "states"_a, "fitting"_a.none());
  module.def("open_with_options", open_with_options);
  module.def("convert", convert_model);
  module.def("validate", validate_model, "onnx"_a, "model"_a, "conversion"_a, "has_precisions"_a, "inputs"_a,
             "images"_a.none(), "reference"_a, "save_reference"_a, "report"_a, "python"_a, "kinds"_a,
             "budget"_a, "session"_a);
  module.def("tune", tune_model, "onnx"_a, "conversion"_a, "inputs"_a, "images"_a, "kinds"_a, "budget"_a,
             "lowest"_a, "target"_a, "threads"_a, "output"_a, "plan_output"_a);
}

}  // namespace samebit::python
