#include "samebit/predictor.h"

#include <bit>
#include <cstring>

#include "runtime/c_api/boundary.hpp"
#include "runtime/c_api/imports.hpp"
#include "runtime/c_api/model.hpp"
#include "samebit/predictor.hpp"

using namespace samebit;
using namespace samebit::c_api;

namespace {

PredictorOptions import_predictor_options(const samebit_predictor_options* options) {
  const samebit_predictor_options given = read_sized(options, &samebit_predictor_options::session, "options");
  PredictorOptions result{
      .track = given.track != 0, .smooth = given.smooth != 0, .session = import_options(given.session)};
  if (given.detector) result.detector = given.detector->model;
  if (given.min_score) result.min_score = *given.min_score;
  if (given.max_overlap) result.max_overlap = *given.max_overlap;
  if (given.max_instances != 0) result.max_instances = given.max_instances;
  if (given.min_cutoff != 0) result.min_cutoff = given.min_cutoff;
  if (given.beta) result.beta = *given.beta;
  for (size_t i = 0; i < given.label_count; ++i) {
    require_pointer(given.labels ? given.labels[i] : nullptr, "options.labels");
    result.labels.emplace_back(given.labels[i]);
  }
  return result;
}

}  // namespace

struct samebit_predictor {
  samebit_predictor(const Model& model, const PredictorOptions& options)
      : predictor(unwrap(Predictor::create(model, options))),
        names(predictor.skeleton().names.size()),
        instances(options.max_instances) {
    const Skeleton& own = predictor.skeleton();
    for (size_t i = 0; i < names.size(); ++i) names[i] = own.names[i].c_str();
    skeleton = {names.size(), names.data(), own.limbs.size(),
                reinterpret_cast<const int32_t*>(own.limbs.data()), own.min_score};
  }

  Predictor predictor;
  std::vector<const char*> names;
  samebit_skeleton skeleton{};
  std::span<const Instance> latest;
  std::vector<samebit_instance> instances;
};

samebit_error* samebit_predictor_create(const samebit_model* model, const samebit_predictor_options* options,
                                        samebit_predictor** predictor) {
  return guard([&] {
    samebit_predictor*& result = result_slot(predictor, "predictor");
    const Model& loaded = required(model, "model").model;
    result = new samebit_predictor(loaded, import_predictor_options(options));
  });
}

void samebit_predictor_free(samebit_predictor* predictor) { delete predictor; }

samebit_error* samebit_predict(samebit_predictor* predictor, const samebit_frame* frame,
                               const double* seconds, const samebit_instance** instances, size_t* count) {
  return guard([&] {
    const samebit_instance*& result = result_slot(instances, "instances");
    required(count, "count") = 0;
    samebit_predictor& self = required(predictor, "predictor");
    self.latest = {};
    self.latest =
        unwrap(self.predictor.predict(import_frame(frame), seconds ? std::optional(*seconds) : std::nullopt));
    for (const Instance& own : self.latest) {
      self.instances[(*count)++] = {std::bit_cast<samebit_box>(own.box),
                                    own.score,
                                    own.class_id,
                                    own.id,
                                    static_cast<int32_t>(own.keypoints.size()),
                                    own.label.empty() ? "" : own.label.data(),  // A whole std::string's.
                                    reinterpret_cast<const samebit_keypoint*>(own.keypoints.data()),
                                    std::bit_cast<samebit_rect>(own.mask_region),
                                    own.mask.empty() ? nullptr : own.mask.data()};
    }
    result = self.instances.data();
  });
}

void samebit_predictor_reset(samebit_predictor* predictor) {
  if (predictor) predictor->predictor.reset();
}

const samebit_skeleton* samebit_predictor_skeleton(const samebit_predictor* predictor) {
  return predictor ? &predictor->skeleton : nullptr;
}

samebit_error* samebit_predictor_digest(const samebit_predictor* predictor,
                                        char digest[SAMEBIT_DIGEST_SIZE]) {
  return guard([&] {
    require_pointer(digest, "digest");
    std::memcpy(digest, digest_of_instances(required(predictor, "predictor").latest).c_str(),
                SAMEBIT_DIGEST_SIZE);
  });
}

samebit_error* samebit_predictor_save_pipeline_cache(samebit_predictor* predictor) {
  return guard([&] { unwrap(required(predictor, "predictor").predictor.save_pipeline_cache()); });
}
