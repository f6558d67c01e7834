#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <bit>

#include "arrays.hpp"
#include "frame_fields.hpp"
#include "interruption.hpp"
#include "module.hpp"
#include "runtime/platform/float_mode.hpp"
#include "runtime/task/sequence.hpp"
#include "strings.hpp"
#include "tools/results/draw.hpp"

namespace samebit::python {
namespace {

using tasks::Sequence;
using KeypointArray = nb::ndarray<const float, nb::shape<-1, 3>, nb::c_contig, nb::device::cpu>;
using LevelArray = nb::ndarray<const uint8_t, nb::ndim<2>, nb::c_contig, nb::device::cpu>;
/// The box, the score, the label, the id, the keypoints, and the mask's corner and levels.
using InstanceFields =
    std::tuple<std::array<float, 4>, float, std::string, int, KeypointArray, std::array<int, 2>, LevelArray>;

Sequence* make_sequence(const Model& model, const std::optional<Model>& detector,
                        std::optional<float> min_score, std::optional<float> max_overlap, int max_instances,
                        const std::vector<std::string>& labels, bool track, bool smooth, float min_cutoff,
                        float beta, const SessionOptions& session) {
  return without_gil([&] {
    const DefaultFloatMode mode;
    return new Sequence(model, {detector, min_score, max_overlap, max_instances, labels, track, smooth,
                                min_cutoff, beta, session});
  });
}

OutputArray copy_of(DataType type, const Shape& shape, const void* elements) {
  return array_of(shape.count() == 0 ? Tensor::zeros(type, shape)
                                     : Tensor::borrow({type, shape, elements}).clone());
}

nb::tuple predict(Sequence& sequence, const FrameFields& fields, std::optional<double> seconds) {
  const Frame frame = frame_from(fields);
  const std::span<const Instance> instances = interruptibly([&] { return sequence.predict(frame, seconds); });
  nb::list list;
  for (const Instance& own : instances) {
    const Rect& region = own.mask_region;
    list.append(
        nb::make_tuple(nb::make_tuple(own.box.x0, own.box.y0, own.box.x1, own.box.y1), own.score,
                       to_str(label_text(own)), own.class_id, own.id,
                       copy_of(DataType::kFloat32, {std::ssize(own.keypoints), 3}, own.keypoints.data()),
                       nb::make_tuple(region.x, region.y, region.width, region.height),
                       copy_of(DataType::kUint8, {region.height, region.width}, own.mask.data())));
  }
  return nb::make_tuple(list, nb::make_tuple(frame.width, frame.height));
}

OutputArray draw(const Sequence& sequence, const FrameFields& frame, const std::vector<InstanceFields>& given,
                 bool cutout) {
  Preprocessor to_rgb = tasks::rgb_converter(Isa::kAuto);
  const Tensor rgb = Tensor::borrow(unwrap(to_rgb.prepare(frame_from(frame))).tensor);
  Image image{rgb.shape[1], rgb.shape[0], {rgb.as<uint8_t>(), rgb.as<uint8_t>() + rgb.count()}};
  if (cutout && !sequence.task().mask)
    fail(ErrorCode::kInvalidArgument, "a cut-out needs masks, and this model's task gives none");

  std::vector<Instance> instances;
  for (const auto& [box, score, label, id, keypoints, corner, levels] : given) {
    const Rect region{corner[0], corner[1], static_cast<int>(levels.shape(1)),
                      static_cast<int>(levels.shape(0))};
    if (region.x < 0 || region.y < 0 || int64_t{region.x} + region.width > image.width ||
        int64_t{region.y} + region.height > image.height)
      fail(ErrorCode::kInvalidArgument,
           "a mask lies outside the frame; draw on the frame that it was found in");
    instances.push_back({std::bit_cast<Box>(box),
                         score,
                         0,
                         label,
                         id,
                         {reinterpret_cast<const Keypoint*>(keypoints.data()), keypoints.shape(0)},
                         region,
                         {levels.data(), levels.size()}});
  }
  draw_instances(image, instances, sequence.skeleton(), cutout ? Style::kCutout : Style::kOverlay);
  return copy_of(DataType::kUint8, {image.height, image.width, cutout ? 4 : 3}, image.interleaved().data());
}

}  // namespace

void define_predictor(nb::module_& module) {
  using namespace nb::literals;
  nb::class_<Sequence>(module, "FrameSequence")
      .def("predict", predict, "frame"_a, "seconds"_a.none())
      .def("draw", draw)
      .def("reset", &Sequence::reset)
      .def("notes",
           [](Sequence& sequence) {
             nb::list notes;
             for (const Session* session : sequence.sessions())
               notes.append(nb::make_tuple(to_str(session->choice()), to_str(session->advice())));
             return notes;
           })
      .def("names", [](const Sequence& sequence) {
        return nb::make_tuple(to_list(sequence.task().class_names), to_list(sequence.task().keypoint_names),
                              sequence.skeleton().limbs);
      });
  module.def("sequence", make_sequence, "model"_a, "detector"_a.none(), "min_score"_a.none(),
             "max_overlap"_a.none(), "max_instances"_a, "labels"_a, "track"_a, "smooth"_a, "min_cutoff"_a,
             "beta"_a, "session"_a);
}

}  // namespace samebit::python
