// samebit._native: the least that the package needs from C++. samebit/_native.pyi gives its types.
#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "arrays.hpp"
#include "frames.hpp"
#include "gil.hpp"
#include "runtime/base/failure.hpp"
#include "runtime/base/near_name.hpp"
#include "runtime/session/internals.hpp"
#include "tools/cli/command_line.hpp"
#include "tools/cli/flags.hpp"
#include "tools/io/memory_files.hpp"
#include "tools/io/model_file.hpp"
#include "tools/runner/session.hpp"
#include "tools/tune/report.hpp"
#include "tools/validate/report/reports.hpp"
#include "tools/validate/validate.hpp"

namespace samebit {
namespace {

using namespace python;

/// Paths and arguments arrive as bytes, since they need not be UTF-8.
std::string from_bytes(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

std::span<const std::byte> span_of(const nb::bytes& bytes) {
  return std::as_bytes(std::span(bytes.c_str(), bytes.size()));
}

/// A message or a name from a file need not be UTF-8.
nb::object to_str(const std::string& utf8) {
  return nb::bytes(utf8.data(), utf8.size()).attr("decode")("utf-8", "backslashreplace");
}

nb::list to_list(const std::vector<std::string>& messages) {
  nb::list list;
  for (const std::string& message : messages) list.append(to_str(message));
  return list;
}

const char* exception_name(ErrorCode code) {
  switch (code) {
    case ErrorCode::kInvalidArgument: return "InvalidArgumentError";
    case ErrorCode::kNotFound: return "NotFoundError";
    case ErrorCode::kIo: return "FileError";
    case ErrorCode::kInvalidModel: return "InvalidModelError";
    case ErrorCode::kUnsupported: return "UnsupportedError";
    case ErrorCode::kOutOfMemory: return "OutOfMemoryError";
    case ErrorCode::kDevice: return "DeviceError";
    case ErrorCode::kLimit: return "LimitError";
    default: return "Error";
  }
}

void set_error(const Error& error) {
  const nb::object type = nb::module_::import_("samebit._errors").attr(exception_name(error.code));
  PyErr_SetObject(type.ptr(), to_str(error.message).ptr());
}

void translate_failure(const std::exception_ptr& exception, void* /*payload*/) {
  try {
    std::rethrow_exception(exception);
  } catch (const Failure& failure) {
    set_error(failure.error());
  } catch (const std::bad_alloc&) {
    set_error(current_error());
  }
}

nb::list describe_tensors(std::span<const TensorInfo> tensors) {
  nb::list list;
  for (const TensorInfo& info : tensors)
    list.append(nb::make_tuple(to_str(info.name), name_of(info.type), info.shape));
  return list;
}

nb::tuple open_model_file(const nb::bytes& path) {
  std::vector<std::string> warnings;
  Model model = without_gil([&, file = from_bytes(path)] { return open_or_convert(file, warnings); });
  return nb::make_tuple(std::move(model), to_list(warnings));
}

nb::tuple open_model_bytes(const nb::bytes& contents) {
  std::vector<std::string> warnings;
  Model model = without_gil([&, bytes = span_of(contents)] { return open_or_convert(bytes, warnings); });
  return nb::make_tuple(std::move(model), to_list(warnings));
}

nb::tuple describe_device(const DeviceInfo& device) {
  return nb::make_tuple(device.id, to_str(device.name), to_str(device.driver), name_of(device.exactness),
                        to_str(device.notice), to_list(device.features));
}

nb::list list_devices() {
  nb::list list;
  for (const DeviceInfo& device : without_gil([] { return unwrap(devices()); }))
    list.append(describe_device(device));
  return list;
}

SessionOptions make_session_options(int threads, const std::string& isa, const std::string& device,
                                    const std::string& numerics, const nb::bytes& pipeline_cache) {
  return {threads, parse_isa(isa), lower_case(device), parse_numerics(numerics), from_bytes(pipeline_cache)};
}

nb::list run_session(Session& session, const std::vector<InputArray>& arrays) {
  std::vector<TensorView> inputs;
  inputs.reserve(arrays.size());
  for (const InputArray& array : arrays) inputs.push_back(view_of(array));
  const std::span<const TensorView> outputs = without_gil([&] { return unwrap(session.run(inputs)); });
  nb::list list;
  for (size_t i = 0; i < outputs.size(); ++i) {
    Tensor output = Tensor::borrow(outputs[i]);
    output.owner = Internals::hold_output(session, i);
    stop_counting(output.owner);  // The caller may keep any number of arrays.
    list.append(array_of(output));
  }
  return list;
}

ConvertOptions make_options(const std::vector<std::pair<std::string, std::vector<int64_t>>>& input_shapes,
                            const std::vector<std::string>& outputs, const std::vector<float>& mean,
                            const std::vector<float>& deviation, bool bgr, const std::string& layout,
                            bool optimize, const std::vector<std::string>& convolutions) {
  ConvertOptions options{
      .outputs = outputs, .mean = mean, .std = deviation, .bgr = bgr, .channels_last = parse_layout(layout)};
  options.optimize = optimize;
  options.plan.convolutions = parse_convolutions(convolutions);
  for (const auto& [name, extents] : input_shapes) options.input_shapes.emplace_back(name, Shape(extents));
  return options;
}

nb::tuple convert_model(const nb::bytes& source, const nb::bytes& target, ConvertOptions options,
                        const nb::bytes& plan, const std::string& precision,
                        const std::vector<std::string>& layers) {
  options.plan = parse_plan(from_bytes(plan), precision, layers, options.plan.convolutions);
  const Conversion conversion = without_gil([&, from = from_bytes(source), to = from_bytes(target)] {
    ConvertedFile converted = convert_to_file(from, to, options);
    converted.file.commit();
    return std::move(converted.conversion);
  });
  return nb::make_tuple(to_list(conversion.warnings), to_list(conversion.notes));
}

/// Between the steps of long work, Ctrl-C gets its turn.
void check_signals(std::string_view /*stage*/, size_t /*done*/, size_t /*total*/) {
  GilRelease::check_signals();
}

nb::tuple validate_model(const std::vector<nb::bytes>& paths, ConvertOptions options,
                         const std::string& precision, const std::vector<std::string>& layers,
                         const std::vector<nb::bytes>& inputs, const std::optional<FrameOptions>& images,
                         const std::vector<std::string>& kinds, const std::vector<std::string>& limits,
                         const SessionOptions& session) {
  const auto path = [&](size_t index) { return from_bytes(paths.at(index)); };
  options.plan = parse_plan(path(6), precision, layers, options.plan.convolutions);
  validation::Request request{.onnx = path(0),
                              .model = path(1),
                              .conversion = options,
                              .has_precisions = !precision.empty() || !path(6).empty(),
                              .images = images,
                              .reference = path(2),
                              .save_reference = path(3),
                              .report = path(4),
                              .python = path(5),
                              .kinds = kinds,
                              .budget = validation::parse_budget(limits.at(0), limits.at(1), limits.at(2)),
                              .session = session,
                              .progress = check_signals};
  for (const nb::bytes& input : inputs) request.inputs.push_back(from_bytes(input));
  const validation::Findings findings = without_gil([&] { return validation::validate(request); });
  return nb::make_tuple(to_str(report_json(findings).dump()), to_str(report_text(findings, false)));
}

nb::tuple tune_model(const nb::bytes& source, const nb::bytes& target, const nb::bytes& plan,
                     const ConvertOptions& options, const std::vector<nb::bytes>& inputs,
                     const FrameOptions& images, const std::vector<std::string>& kinds,
                     const std::vector<std::string>& limits, const std::string& lowest, int threads) {
  tuning::Request request{.model = from_bytes(source),
                          .conversion = options,
                          .images = images,
                          .kinds = kinds,
                          .budget = validation::parse_budget(limits.at(0), limits.at(1), limits.at(2)),
                          .lowest = parse_precision("lowest", lowest),
                          .session = {threads},
                          .output = from_bytes(target),
                          .plan_output = from_bytes(plan)};
  for (const nb::bytes& input : inputs) request.inputs.push_back(from_bytes(input));
  request.progress = check_signals;
  tuning::Outcome outcome = without_gil([&] { return tuning::tune(request); });
  outcome.commit();
  return nb::make_tuple(to_str(outcome.unmet), to_list(outcome.warnings),
                        to_str(tuning::report_json(outcome).dump()));
}

int run_command(const std::vector<nb::bytes>& words) {
  std::vector<std::string> arguments;
  arguments.reserve(words.size());
  for (const nb::bytes& word : words) arguments.push_back(from_bytes(word));
  return without_gil([&] { return run_command_line(arguments); });
}

/// A LimitScope that Python code enters and leaves, on one thread.
struct HeldScope {
  explicit HeldScope(const std::vector<std::string>& settings) : resource_limits(parse_limits(settings)) {}

  ResourceLimits resource_limits;
  std::unique_ptr<LimitScope> scope;
};

/// The same for MemoryFiles, which is entered as it is made.
struct HeldFiles {
  std::optional<MemoryFiles> files{std::in_place};
};

void define_module(nb::module_& module) {
  // Sessions that a daemon thread still holds at exit are no leak worth printing.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate_failure);
  module.attr("version") = SAMEBIT_VERSION;

  nb::class_<Model>(module, "Model")
      .def("inputs", [](const Model& model) { return describe_tensors(model.inputs()); })
      .def("outputs", [](const Model& model) { return describe_tensors(model.outputs()); })
      .def("create_session", [](const Model& model, const SessionOptions& options) {
        return without_gil([&] { return unwrap(Session::create(model, options)); });
      });
  const nb::class_<SessionOptions> settings(module, "SessionOptions");
  const nb::class_<ConvertOptions> options(module, "ConvertOptions");
  nb::class_<HeldScope>(module, "LimitScope")
      .def(nb::init<const std::vector<std::string>&>())
      .def("enter", [](HeldScope& held) { held.scope = std::make_unique<LimitScope>(held.resource_limits); })
      .def("leave", [](HeldScope& held) { held.scope.reset(); });
  nb::class_<HeldFiles>(module, "MemoryFiles")
      .def(nb::init<>())
      .def("add",
           [](HeldFiles& held, const nb::bytes& name, const nb::bytes& contents) {
             held.files.value().add(from_bytes(name), span_of(contents));
           })
      .def("close", [](HeldFiles& held) { held.files.reset(); });
  nb::class_<Session>(module, "Session")
      .def("run", run_session)
      .def("device", [](const Session& session) { return describe_device(session.device()); })
      .def("save_pipeline_cache",
           [](Session& session) { without_gil([&] { return unwrap(session.save_pipeline_cache()); }); });

  define_frames(module);
  module.def("open_model", open_model_file);
  module.def("open_model_bytes", open_model_bytes);
  module.def("devices", list_devices);
  module.def("session_options", make_session_options);
  module.def("convert_options", make_options);
  module.def("convert", convert_model);
  module.def("validate", validate_model);
  module.def("tune", tune_model);
  module.def("run_command", run_command);
  module.def("did_you_mean", [](const std::string& name, const std::vector<std::string>& candidates) {
    return did_you_mean(name, candidates);
  });
}

}  // namespace
}  // namespace samebit

NB_MODULE(_native, module) { samebit::define_module(module); }
