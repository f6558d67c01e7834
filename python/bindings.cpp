// samebit._native: the least that the package needs from C++. samebit/_native.pyi gives its types.
#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "arrays.hpp"
#include "converter/onnx/header.hpp"
#include "interruption.hpp"
#include "module.hpp"
#include "runtime/base/failure.hpp"
#include "runtime/base/near_name.hpp"
#include "runtime/session/internals.hpp"
#include "strings.hpp"
#include "tools/cli/command_line.hpp"
#include "tools/io/model_file.hpp"
#include "tools/options/values.hpp"
#include "tools/runner/session.hpp"
#include "tools/text/words.hpp"

namespace samebit {
namespace {

using namespace python;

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
    case ErrorCode::kCancelled: return "CancelledError";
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

/// By name: each extent's number or -1, and its name or "".
nb::dict describe_stated_shapes(const std::vector<onnx::ValueInfo>& tensors) {
  nb::dict shapes;
  for (const onnx::ValueInfo& info : tensors)
    shapes[to_str(info.name)] =
        nb::make_tuple(info.shape.value_or(std::vector<int64_t>()), to_list(info.extent_names));
  return shapes;
}

nb::tuple describe_header(const Model& model) {
  const onnx::Model header = onnx::read_header(Internals::graph(model));
  nb::dict entries;
  for (const auto& [key, value] : header.metadata) entries[to_str(key)] = to_str(value);
  return nb::make_tuple(
      nb::make_tuple(to_str(header.producer), to_str(header.graph.name), to_str(header.domain),
                     to_str(header.description), to_str(header.graph.description), header.version, entries),
      describe_stated_shapes(header.graph.inputs), describe_stated_shapes(header.graph.outputs));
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
                                    const std::string& numerics, const nb::bytes& pipeline_cache,
                                    const std::string& cores) {
  return {threads,
          parse_isa(isa),
          lower_case(device),
          parse_numerics(numerics),
          from_bytes(pipeline_cache),
          lower_case(cores)};
}

nb::list run_session(Session& session, const std::vector<InputArray>& arrays,
                     const nb::bytearray& terminate) {
  std::vector<TensorView> inputs;
  inputs.reserve(arrays.size());
  for (const InputArray& array : arrays) inputs.push_back(view_of(array));
  const std::span<const TensorView> outputs =
      interruptibly([&] { return unwrap(session.run(inputs)); }, terminate.c_str());
  nb::list list;
  for (size_t i = 0; i < outputs.size(); ++i) {
    Tensor output = Tensor::borrow(outputs[i]);
    output.owner = Internals::hold_output(session, i);
    stop_counting(output.owner);  // The caller may keep any number of arrays.
    list.append(array_of(output));
  }
  return list;
}

/// For `python -m samebit`.
int run_command(const std::vector<nb::bytes>& words) {
  std::vector<std::string> arguments;
  arguments.reserve(words.size());
  for (const nb::bytes& word : words) arguments.push_back(from_bytes(word));
  return without_gil([&] { return run_command_line(arguments); });
}

/// A LimitScope that Python code enters and leaves, on one thread.
struct HeldScope {
  void set(const std::string& name, const std::variant<uint64_t, std::string>& amount) {
    const Limit limit = parse_limit_name(name);
    const auto* words = std::get_if<std::string>(&amount);
    resource_limits.set(limit, words ? parse_limit_amount(limit, *words) : std::get<uint64_t>(amount));
  }

  ResourceLimits resource_limits;
  std::unique_ptr<LimitScope> scope;
};

void define_module(nb::module_& module) {
  // Sessions that a daemon thread still holds at exit are no leak worth printing.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate_failure);
  module.attr("version") = SAMEBIT_VERSION;

  nb::class_<Model>(module, "Model")
      .def("inputs", [](const Model& model) { return describe_tensors(model.inputs()); })
      .def("outputs", [](const Model& model) { return describe_tensors(model.outputs()); })
      .def("header", describe_header)
      .def("create_session", [](const Model& model, const SessionOptions& options) {
        return without_gil([&] { return unwrap(Session::create(model, options)); });
      });
  const nb::class_<SessionOptions> settings(module, "SessionOptions");
  nb::class_<HeldScope>(module, "LimitScope")
      .def(nb::init<>())
      .def("set", &HeldScope::set)
      .def("enter", [](HeldScope& held) { held.scope = std::make_unique<LimitScope>(held.resource_limits); })
      .def("leave", [](HeldScope& held) { held.scope.reset(); });
  nb::class_<Session>(module, "Session")
      .def("run", run_session)
      .def("device", [](const Session& session) { return describe_device(session.device()); })
      .def("choice", [](const Session& session) { return to_str(session.choice()); })
      .def("advice", [](const Session& session) { return to_str(session.advice()); })
      .def("save_pipeline_cache",
           [](Session& session) { without_gil([&] { return unwrap(session.save_pipeline_cache()); }); });

  define_conversion(module);
  define_frames(module);
  define_predictor(module);
  module.def("open_model", open_model_file);
  module.def("open_model_bytes", open_model_bytes);
  module.def("devices", list_devices);
  module.def("session_options", make_session_options);
  module.def("run_command", run_command);
  module.def("did_you_mean", [](const std::string& name, const std::vector<std::string>& candidates) {
    return did_you_mean(name, candidates);
  });
}

}  // namespace
}  // namespace samebit

NB_MODULE(_native, module) { samebit::define_module(module); }
