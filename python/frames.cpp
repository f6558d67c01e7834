// Each call has a preprocessor or a decoder of its own, which its result then keeps alive. So results belong
// to the caller without a copy, and threads need no lock. Enumerations arrive as their numbers.
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <bit>

#include "arrays.hpp"
#include "converter/image_format.hpp"
#include "frame_fields.hpp"
#include "gil.hpp"
#include "module.hpp"
#include "runtime/vision/picture_input.hpp"
#include "samebit/decoder.hpp"
#include "strings.hpp"
#include "tools/io/load.hpp"
#include "tools/options/values.hpp"

namespace samebit::python {
namespace {

using MappingFields = std::array<int, 12>;
/// The tensor, the layout, the alignment, the activation, and the first channel and their count.
using MapsFields = std::tuple<InputArray, int, int, int, int, int>;

struct FrameInput {
  TensorInfo info;
  FrameOptions options;
  std::vector<std::string> warnings;
};

FrameOptions make_frame_options(int fit, int filter, const std::array<uint8_t, 3>& padding, int width,
                                int height, const std::string& isa) {
  return {Fit{fit}, Filter{filter}, padding, width, height, parse_isa(isa)};
}

/// What `given` has takes the place of what the file records.
FrameInput make_frame_input(const Model& model, const std::string& name, const FrameOptions& options,
                            const ConvertOptions& given, std::optional<bool> bgr) {
  FrameInput input{frames::with_format(model.inputs()[find_input(model.inputs(), name)],
                                       {given.mean, given.std, bgr, given.channels_last}),
                   options};
  check_statistics(given, input.warnings);
  if (frames::lacks_normalisation(input.info)) {
    fail(ErrorCode::kInvalidArgument, "input \"", input.info.name,
         "\" records no normalisation; give mean and ",
         "std, here or to convert. They are 0 and 1 for pixels in 0..255.");
  }
  unwrap(Preprocessor::create(input.info, options));
  return input;
}

nb::tuple prepare(const FrameInput& input, const FrameFields& fields,
                  const std::optional<std::array<int, 4>>& region) {
  const Frame frame = frame_from(fields);
  const auto preprocessor =
      std::make_shared<Preprocessor>(unwrap(Preprocessor::create(input.info, input.options)));
  const Prepared prepared = without_gil([&] {
    return unwrap(
        preprocessor->prepare(frame, region ? std::optional(std::bit_cast<Rect>(*region)) : std::nullopt));
  });
  Tensor tensor = Tensor::borrow(prepared.tensor);
  tensor.owner = preprocessor;
  return nb::make_tuple(array_of(tensor), std::bit_cast<MappingFields>(prepared.mapping));
}

nb::tuple read_image(const nb::bytes& path) {
  const auto image =
      std::make_shared<Image>(without_gil([file = from_bytes(path)] { return load_image({file}); }));
  return nb::make_tuple(
      array_of({DataType::kUint8, {image->height, image->width, 3}, image->rgb.data(), image}),
      image->had_transparency);
}

void map_points(const MappingFields& fields, nb::ndarray<float, nb::shape<-1, 2>, nb::c_contig> points,
                bool to_frame) {
  const auto mapping = std::bit_cast<Mapping>(fields);
  for (float *at = points.data(), *end = at + points.size(); at != end; at += 2) {
    const Point point = to_frame ? mapping.to_frame({at[0], at[1]}) : mapping.to_input({at[0], at[1]});
    at[0] = point.x;
    at[1] = point.y;
  }
}

Maps maps_of(const MapsFields& fields) {
  const auto& [tensor, layout, alignment, activation, first, count] = fields;
  return {view_of(tensor), Layout{layout}, Alignment{alignment}, Activation{activation}, first, count};
}

template <class T, class... Parameters, class... Arguments>
OutputArray decode(Result<std::span<const T>> (Decoder::*method)(const Mapping&, Parameters...),
                   const MappingFields& fields, const Arguments&... arguments) {
  const auto mapping = std::bit_cast<Mapping>(fields);
  const auto decoder = std::make_shared<Decoder>(unwrap(Decoder::create()));
  const std::span<const T> result =
      without_gil([&] { return unwrap((*decoder.*method)(mapping, arguments...)); });
  const Shape shape = std::is_same_v<T, Keypoint> ? Shape{std::ssize(result), 3}
                                                  : Shape{mapping.frame_height, mapping.frame_width};
  const DataType type = std::is_same_v<T, uint8_t> ? DataType::kUint8 : DataType::kFloat32;
  return array_of(result.empty() ? Tensor::zeros(type, shape)
                                 : Tensor{type, shape, const_cast<T*>(result.data()), decoder});
}

}  // namespace

void define_frames(nb::module_& module) {
  const nb::class_<FrameOptions> options(module, "FrameOptions");
  nb::class_<FrameInput>(module, "FrameInput")
      .def_ro("warnings", &FrameInput::warnings)
      .def("prepare", prepare);
  module.def("frame_options", make_frame_options);
  module.def("frame_input", make_frame_input);
  module.def("read_image", read_image);
  module.def("map_points", map_points);

  using Fields = const MappingFields&;
  module.def("decode_labels", [](Fields mapping, const MapsFields& maps, uint8_t outside) {
    return decode(&Decoder::labels, mapping, maps_of(maps), outside);
  });
  module.def("decode_mask", [](Fields mapping, const MapsFields& maps, std::optional<int> channel,
                               std::optional<float> threshold) {
    return decode(&Decoder::mask, mapping, maps_of(maps), channel, threshold);
  });
  module.def("decode_values",
             [](Fields mapping, const MapsFields& maps, std::optional<int> channel, float outside) {
               return decode(&Decoder::values, mapping, maps_of(maps), channel, outside);
             });
  module.def("decode_heatmaps", [](Fields mapping, const MapsFields& maps, int refinement) {
    return decode(&Decoder::heatmaps, mapping, maps_of(maps), Refinement{refinement});
  });
  module.def("decode_offsets", [](Fields mapping, const MapsFields& maps, const InputArray& offsets,
                                  int first, bool y_first, bool paired, int unit, float scale, bool logit) {
    return decode(&Decoder::offsets, mapping, maps_of(maps),
                  Offsets{view_of(offsets), first, y_first, paired, Unit{unit}, scale, logit});
  });
  module.def("decode_simcc",
             [](Fields mapping, const InputArray& x, const InputArray& y, int activation, int refinement) {
               return decode(&Decoder::simcc, mapping,
                             Simcc{view_of(x), view_of(y), Activation{activation}, Refinement{refinement}});
             });
  module.def("decode_coordinates", [](Fields mapping, const InputArray& tensor, int point_size, bool y_first,
                                      int score, int unit, int activation) {
    return decode(
        &Decoder::coordinates, mapping,
        Coordinates{view_of(tensor), point_size, y_first, score, Unit{unit}, Activation{activation}});
  });
}

}  // namespace samebit::python
