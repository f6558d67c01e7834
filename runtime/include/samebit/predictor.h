// From a frame to the people or objects in it, in one call, with the conventions of samebit.h. Results have
// the same bits on every device. Boxes and instances are fixed for good, and have no `size`.
#ifndef SAMEBIT_PREDICTOR_H
#define SAMEBIT_PREDICTOR_H

#include "samebit/frame.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Its corners are points, as in frame.h.
typedef struct samebit_box {
  float x0, y0, x1, y1;
} samebit_box;

/// One person or object, in the frame's coordinates.
typedef struct samebit_instance {
  samebit_box box;
  float score;
  int32_t class_id;
  int32_t id;  ///< From 1 on, and the same from frame to frame. 0 without tracking.
  int32_t keypoint_count;
  const char* label;  ///< The name of its class, or "".
  const samebit_keypoint* keypoints;
  samebit_rect mask_region;  ///< Outside it the mask is 0.
  /// Rows of levels that cover `mask_region`. From 128 up a pixel belongs to the instance. NULL if the task
  /// has no masks.
  const uint8_t* mask;
} samebit_instance;

/// What to call and how to connect the keypoints of each instance.
typedef struct samebit_skeleton {
  size_t name_count;  ///< 0 if the task has no names.
  const char* const* names;
  size_t limb_count;
  const int32_t* limbs;  ///< Two keypoints for each.
  float min_score;       ///< A keypoint with a lower score counts as not seen.
} samebit_skeleton;

typedef struct samebit_predictor_options {
  size_t size;
  /// Makes the prediction top-down: the model runs on the region of each person that this one finds. The
  /// options from here to `max_instances` are then the detector's.
  const samebit_model* detector;
  const float* min_score;    ///< An instance's score must be above it. NULL: the task's.
  const float* max_overlap;  ///< Of two boxes whose IoU is above it, the better stays. NULL: the task's.
  size_t label_count;
  const char* const* labels;  ///< The classes to keep, by name. By default, all.
  int32_t max_instances;      ///< 0: 300.
  int32_t track;              ///< Gives each instance an `id`.
  int32_t smooth;             ///< Tracks, and passes boxes and keypoints through a One Euro filter.
  float min_cutoff;           ///< That filter's cutoff at rest, in hertz. Less gives less jitter. 0: 0.5.
  const float* beta;  ///< The hertz that a speed of one box a second adds. More gives less lag. NULL: 40.
  const samebit_session_options* session;
} samebit_predictor_options;

/// Fits a frame, runs a model and decodes its outputs, as the task in the model's file says. It carries the
/// model's state from each frame to the next, and may outlive the models. Use it from one thread at a time.
typedef struct samebit_predictor samebit_predictor;

SAMEBIT_API SAMEBIT_NODISCARD samebit_error* samebit_predictor_create(
    const samebit_model* model, const samebit_predictor_options* options, samebit_predictor** predictor);
SAMEBIT_API void samebit_predictor_free(samebit_predictor* predictor);

/// The instances stay valid until the next call. A detector's come from the highest score down. `seconds` is
/// the frame's time, for tracking and smoothing; for NULL, frames are a thirtieth of a second apart. A frame
/// of another size than the last starts a new sequence.
///
/// At a steady size it allocates nothing, unless the model's own sizes depend on data, or the masks' regions
/// cover more than twice the frame and more than ever before.
SAMEBIT_API SAMEBIT_NODISCARD samebit_error* samebit_predict(samebit_predictor* predictor,
                                                             const samebit_frame* frame,
                                                             const double* seconds,
                                                             const samebit_instance** instances,
                                                             size_t* count);
/// Starts a new sequence: the state and the tracks are forgotten.
SAMEBIT_API void samebit_predictor_reset(samebit_predictor* predictor);

/// It lives as long as the predictor.
SAMEBIT_API const samebit_skeleton* samebit_predictor_skeleton(const samebit_predictor* predictor);
/// Of the latest instances: the digest that `samebit run --results` writes for their frame.
SAMEBIT_API SAMEBIT_NODISCARD samebit_error* samebit_predictor_digest(const samebit_predictor* predictor,
                                                                      char digest[SAMEBIT_DIGEST_SIZE]);
/// As samebit_session_save_pipeline_cache.
SAMEBIT_API SAMEBIT_NODISCARD samebit_error* samebit_predictor_save_pipeline_cache(
    samebit_predictor* predictor);

#ifdef __cplusplus
}
#endif

#endif
