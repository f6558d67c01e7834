// The least that samebit.js needs from C++. A call that fails returns {failure: {code, message}}.

#include <emscripten/bind.h>
#include <emscripten/val.h>

#include <optional>
#include <string>
#include <vector>

#include "samebit/digest.hpp"
#include "samebit/predictor.hpp"
#include "samebit/session.hpp"

namespace samebit {
namespace {

using emscripten::val;

val object_of(std::initializer_list<std::pair<const char*, val>> fields) {
  val object = val::object();
  for (const auto& [name, value] : fields) object.set(name, value);
  return object;
}

val list_of(const auto& items, const auto& describe) {
  val list = val::array();
  for (const auto& item : items) list.call<void>("push", describe(item));
  return list;
}

val failure_of(const Error& error) {
  return object_of({{"failure", object_of({{"code", val(static_cast<int>(error.code))},
                                           {"message", val(error.message)}})}});
}

/// A Uint8Array of JavaScript's own, since the module's memory is shared and may move.
val copy_of(const void* data, size_t bytes) {
  return val::global("Uint8Array")
      .new_(val(emscripten::typed_memory_view(bytes, static_cast<const uint8_t*>(data))));
}

/// Bytes from a Uint8Array, aligned for any type.
class Bytes {
 public:
  std::span<const uint8_t> assign(const val& array) {
    const auto size = array["length"].as<size_t>();
    words_.resize(size / sizeof(uint64_t) + 1);
    auto* bytes = reinterpret_cast<uint8_t*>(words_.data());
    val(emscripten::typed_memory_view(size, bytes)).call<void>("set", array);
    return {bytes, size};
  }

 private:
  std::vector<uint64_t> words_;
};

/// Copies of tensors from samebit.js, which has checked their lengths and put numbers for their types.
class Tensors {
 public:
  std::span<const TensorView> assign(const val& tensors) {
    const auto count = tensors["length"].as<size_t>();
    data_.resize(count);
    shapes_.assign(count, {});
    views_.clear();
    for (size_t i = 0; i < count; ++i) {
      const val tensor = tensors[i];
      for (const val& extent : tensor["shape"])
        shapes_[i].push_back(static_cast<int64_t>(extent.as<double>()));
      views_.push_back({static_cast<DataType>(tensor["type"].as<int>()), shapes_[i],
                        data_[i].assign(tensor["data"]).data()});
    }
    return views_;
  }

 private:
  std::vector<Bytes> data_;
  std::vector<std::vector<int64_t>> shapes_;
  std::vector<TensorView> views_;
};

val shape_of(std::span<const int64_t> shape) {
  return list_of(shape,
                 [](int64_t extent) { return extent < 0 ? val::null() : val(static_cast<double>(extent)); });
}

val describe_tensors(std::span<const TensorInfo> tensors) {
  return list_of(tensors, [](const TensorInfo& info) {
    return object_of({{"name", val(info.name)},
                      {"type", val(name_of(info.type))},
                      {"shape", info.shape ? shape_of(*info.shape) : val::null()}});
  });
}

val describe_output(const TensorView& tensor) {
  size_t bytes = size_of(tensor.type);
  for (const int64_t extent : tensor.shape) bytes *= extent;
  return object_of({{"type", val(name_of(tensor.type))},
                    {"shape", shape_of(tensor.shape)},
                    {"data", copy_of(tensor.data, bytes)}});
}

val describe_instance(const Instance& instance) {
  const auto& [x0, y0, x1, y1] = instance.box;
  const Rect& region = instance.mask_region;
  const val keypoints = list_of(instance.keypoints, [](const Keypoint& point) {
    return object_of({{"x", val(point.x)}, {"y", val(point.y)}, {"score", val(point.score)}});
  });
  const val mask = instance.mask.empty()
                       ? val::null()
                       : object_of({{"x", val(region.x)},
                                    {"y", val(region.y)},
                                    {"width", val(region.width)},
                                    {"height", val(region.height)},
                                    {"data", copy_of(instance.mask.data(), instance.mask.size())}});
  return object_of({{"box", object_of({{"x0", val(x0)}, {"y0", val(y0)}, {"x1", val(x1)}, {"y1", val(y1)}})},
                    {"score", val(instance.score)},
                    {"classId", val(instance.class_id)},
                    {"label", val(std::string(instance.label))},
                    {"id", val(instance.id)},
                    {"keypoints", keypoints},
                    {"mask", mask}});
}

/// Keeps the value, and gives what describes it.
template <class T>
val keep(Result<T> result, std::optional<T>& place, const auto& describe) {
  return result ? describe(place.emplace(*std::move(result))) : failure_of(result.error());
}

/// What a Session or a Predictor of samebit.js holds.
class Handle {
 public:
  val open(const val& file) {
    return guarded([&] {
      return keep(Model::from_buffer(std::as_bytes(file_.assign(file))), model_, [](const Model& model) {
        return object_of(
            {{"inputs", describe_tensors(model.inputs())}, {"outputs", describe_tensors(model.outputs())}});
      });
    });
  }

  val start_session(int threads) {
    return keep(Session::create(*model_, {.threads = threads}), session_,
                [](const Session&) { return val::object(); });
  }

  val run(const val& inputs) {
    return guarded([&] {
      const auto outputs = session_->run(inputs_.assign(inputs));
      return outputs ? list_of(*outputs, describe_output) : failure_of(outputs.error());
    });
  }

  val open_detector(const val& file) {
    return guarded([&] {
      return keep(Model::from_buffer(std::as_bytes(detector_file_.assign(file))), detector_,
                  [](const Model&) { return val::object(); });
    });
  }

  val start_predictor(const val& settings) {
    PredictorOptions options{.detector = detector_,
                             .max_instances = settings["maxInstances"].as<int>(),
                             .track = settings["track"].as<bool>(),
                             .smooth = settings["smooth"].as<bool>(),
                             .session = {.threads = settings["threads"].as<int>()}};
    if (settings["minScore"].isNumber()) options.min_score = settings["minScore"].as<float>();
    if (settings["maxOverlap"].isNumber()) options.max_overlap = settings["maxOverlap"].as<float>();
    for (const val& label : settings["labels"]) options.labels.push_back(label.as<std::string>());
    return keep(Predictor::create(*model_, options), predictor_, [](const Predictor& predictor) {
      const Skeleton& skeleton = predictor.skeleton();
      const auto itself = [](const auto& item) { return val(item); };
      return object_of(
          {{"names", list_of(skeleton.names, itself)},
           {"limbs", list_of(skeleton.limbs, [&](const auto& limb) { return list_of(limb, itself); })},
           {"minScore", val(skeleton.min_score)}});
    });
  }

  val predict(int width, int height, const val& rgba, const val& seconds) {
    return guarded([&] {
      const auto instances =
          predictor_->predict({PixelFormat::kRgba, width, height, frame_.assign(rgba)},
                              seconds.isNumber() ? std::optional(seconds.as<double>()) : std::nullopt);
      if (!instances) return failure_of(instances.error());
      return object_of({{"instances", list_of(*instances, describe_instance)},
                        {"digest", val(digest_of_instances(*instances))}});
    });
  }

  void reset() { predictor_->reset(); }

 private:
  static val guarded(const auto& body) {
    try {
      return body();
    } catch (const std::exception&) {
      return failure_of({ErrorCode::kOutOfMemory, "out of memory"});
    }
  }

  Bytes file_, detector_file_, frame_;
  Tensors inputs_;
  std::optional<Model> model_, detector_;
  std::optional<Session> session_;
  std::optional<Predictor> predictor_;
};

std::string digest(const val& tensors) { return digest_of(Tensors().assign(tensors)); }

}  // namespace
}  // namespace samebit

EMSCRIPTEN_BINDINGS(samebit) {
  using samebit::Handle;
  emscripten::constant("version", std::string(SAMEBIT_VERSION));
  emscripten::function("digest", samebit::digest);
  emscripten::class_<Handle>("Handle")
      .constructor()
      .function("open", &Handle::open)
      .function("startSession", &Handle::start_session)
      .function("run", &Handle::run)
      .function("startPredictor", &Handle::start_predictor)
      .function("openDetector", &Handle::open_detector)
      .function("predict", &Handle::predict)
      .function("reset", &Handle::reset);
}
