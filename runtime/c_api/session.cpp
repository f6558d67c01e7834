#include "samebit/session.hpp"

#include <algorithm>
#include <cstring>
#include <optional>

#include "runtime/c_api/boundary.hpp"
#include "runtime/c_api/imports.hpp"
#include "runtime/c_api/model.hpp"
#include "runtime/c_api/tensor.hpp"

using namespace samebit;
using namespace samebit::c_api;

namespace {

constexpr auto kFirstEnd = &samebit_session_options::pipeline_cache;

/// A DeviceInfo in C's terms. It points into that, which must outlive it.
struct DeviceDescription {
  explicit DeviceDescription(const DeviceInfo& device)
      : features(device.features.size()), info{device.id.c_str(),
                                               device.name.c_str(),
                                               device.driver.c_str(),
                                               static_cast<samebit_exactness>(device.exactness),
                                               device.notice.c_str(),
                                               features.size(),
                                               features.data()} {
    for (size_t i = 0; i < features.size(); ++i) features[i] = device.features[i].c_str();
  }
  DeviceDescription(DeviceDescription&&) = default;

  std::vector<const char*> features;
  samebit_device_info info;
};

samebit_session_options export_options(const SessionOptions& options, size_t size) {
  return {size,
          options.threads,
          static_cast<samebit_isa>(options.isa),
          options.device.c_str(),
          static_cast<samebit_numerics>(options.numerics),
          options.pipeline_cache.empty() ? nullptr : options.pipeline_cache.c_str(),
          options.cores.c_str(),
          options.thread_pool.post,
          options.thread_pool.pool};
}

}  // namespace

SessionOptions c_api::import_options(const samebit_session_options* given) {
  const samebit_session_options options = read_sized(given, kFirstEnd, "options");
  if (options.isa < SAMEBIT_ISA_AUTO || options.isa > SAMEBIT_ISA_WASM) {
    fail(ErrorCode::kInvalidArgument, "options.isa: ", options.isa, " is not a samebit_isa");
  }
  if (options.numerics != SAMEBIT_NUMERICS_EXACT && options.numerics != SAMEBIT_NUMERICS_RELAXED) {
    fail(ErrorCode::kInvalidArgument, "options.numerics: ", options.numerics, " is not a samebit_numerics");
  }
  SessionOptions result;
  result.threads = options.threads;
  result.isa = static_cast<Isa>(options.isa);
  if (options.device) result.device = options.device;
  result.numerics = static_cast<Numerics>(options.numerics);
  if (options.pipeline_cache) result.pipeline_cache = options.pipeline_cache;
  if (options.cores) result.cores = options.cores;
  result.thread_pool = {options.post_task, options.pool};
  return result;
}

struct samebit_devices {
  std::vector<DeviceInfo> found = unwrap(devices());
  std::vector<DeviceDescription> descriptions{found.begin(), found.end()};
};

struct samebit_session {
  /// What C may point into.
  struct Description {
    explicit Description(const Session& session)
        : options(session.options()),
          device(session.device()),
          choice(session.choice()),
          advice(session.advice()) {}

    SessionOptions options;
    DeviceDescription device;
    std::string choice, advice;
  };

  samebit_session(const Model& model, const SessionOptions& wanted)
      : session(unwrap(Session::create(model, wanted))),
        at_first(session),
        inputs(model.inputs().size()),
        outputs(model.outputs().size()) {}

  const Description& description() const { return after_run ? *after_run : at_first; }

  Session session;
  Description at_first;
  std::optional<Description> after_run;
  std::vector<TensorView> inputs;
  std::vector<samebit_tensor> outputs;
};

const char* samebit_isa_name(samebit_isa isa) { return name_of(static_cast<Isa>(isa)); }

int32_t samebit_isa_is_available(samebit_isa isa) { return is_available(static_cast<Isa>(isa)); }

samebit_error* samebit_devices_list(samebit_devices** devices) {
  return guard([&] {
    samebit_devices*& result = result_slot(devices, "devices");
    result = new samebit_devices;
  });
}

void samebit_devices_free(samebit_devices* devices) { delete devices; }

size_t samebit_devices_count(const samebit_devices* devices) { return devices ? devices->found.size() : 0; }

const samebit_device_info* samebit_devices_get(const samebit_devices* devices, size_t index) {
  return index < samebit_devices_count(devices) ? &devices->descriptions[index].info : nullptr;
}

samebit_error* samebit_session_create(const samebit_model* model, const samebit_session_options* options,
                                      samebit_session** session) {
  return guard([&] {
    samebit_session*& result = result_slot(session, "session");
    const Model& loaded = required(model, "model").model;
    result = new samebit_session(loaded, import_options(options));
  });
}

void samebit_session_free(samebit_session* session) { delete session; }

samebit_error* samebit_session_get_options(const samebit_session* session, samebit_session_options* options) {
  return guard([&] {
    const size_t size = stated_size(&required(options, "options"), size_up_to(kFirstEnd), "options");
    const samebit_session_options known =
        export_options(required(session, "session").description().options, size);
    std::memset(options, 0, size);
    std::memcpy(options, &known, std::min(size, sizeof(known)));
  });
}

const samebit_device_info* samebit_session_get_device(const samebit_session* session) {
  return session ? &session->description().device.info : nullptr;
}

const char* samebit_session_get_choice(const samebit_session* session) {
  return session ? session->description().choice.c_str() : "";
}

const char* samebit_session_get_advice(const samebit_session* session) {
  return session ? session->description().advice.c_str() : "";
}

samebit_error* samebit_session_run(samebit_session* session, const samebit_tensor* inputs, size_t input_count,
                                   const samebit_tensor** outputs) {
  return guard([&] {
    const samebit_tensor*& result = result_slot(outputs, "outputs");
    samebit_session& self = required(session, "session");
    if (input_count != self.inputs.size()) {
      fail(ErrorCode::kInvalidArgument, "expected ", self.inputs.size(), " inputs, given ", input_count);
    }
    if (input_count > 0) require_pointer(inputs, "inputs");
    for (size_t i = 0; i < input_count; ++i) self.inputs[i] = import_tensor(inputs[i], "inputs", i);
    const std::span<const TensorView> views = unwrap(self.session.run(self.inputs));
    if (!self.after_run) self.after_run.emplace(self.session);
    for (size_t i = 0; i < views.size(); ++i) self.outputs[i] = export_tensor(views[i]);
    result = self.outputs.data();
  });
}

void samebit_session_set_cancelled(samebit_session* session, int32_t cancelled) {
  if (session) session->session.set_cancelled(cancelled != 0);
}

samebit_error* samebit_session_save_pipeline_cache(samebit_session* session) {
  return guard([&] { unwrap(required(session, "session").session.save_pipeline_cache()); });
}
