// The constants of frame.h have the numbers of the C++ enumerations, whose functions check them.
#include "samebit/frame.h"

#include <bit>

#include "runtime/c_api/boundary.hpp"
#include "runtime/c_api/imports.hpp"
#include "runtime/c_api/model.hpp"
#include "runtime/c_api/tensor.hpp"
#include "runtime/vision/checks.hpp"
#include "runtime/vision/picture_input.hpp"
#include "samebit/decoder.hpp"

using namespace samebit;
using namespace samebit::c_api;

struct samebit_preprocessor : Preprocessor {};
struct samebit_decoder : Decoder {};

namespace {

Mapping import_mapping(const samebit_mapping* mapping) {
  return std::bit_cast<Mapping>(required(mapping, "mapping"));
}

samebit_point map_point(const samebit_mapping* mapping, Point (Mapping::*map)(Point) const,
                        samebit_point point) {
  if (!mapping) return {__builtin_nanf(""), __builtin_nanf("")};
  return std::bit_cast<samebit_point>((import_mapping(mapping).*map)({point.x, point.y}));
}

template <class Struct, class Field>
Struct read_required(const Struct* given, Field Struct::*last, const char* name) {
  return read_sized(&required(given, name), last, name);
}

frames::FormatChoices import_format(const samebit_frame_options& given) {
  frames::check_choice("channel order", given.order, SAMEBIT_ORDER_BGR);
  frames::check_choice("layout", given.layout, SAMEBIT_LAYOUT_CHANNELS_LAST);
  frames::expect(given.mean || given.std ? given.channels == 1 || given.channels == 3 : given.channels == 0,
                 "options.channels must be 1 or 3 along with a mean or a std, and else 0");
  frames::FormatChoices choices;
  if (given.mean) choices.mean = {given.mean, given.channels};
  if (given.std) choices.std = {given.std, given.channels};
  if (given.order != SAMEBIT_ORDER_AUTO) choices.bgr = given.order == SAMEBIT_ORDER_BGR;
  if (given.layout != SAMEBIT_LAYOUT_AUTO)
    choices.channels_last = given.layout == SAMEBIT_LAYOUT_CHANNELS_LAST;
  return choices;
}

Maps import_maps(const samebit_maps* given) {
  const samebit_maps maps = read_required(given, &samebit_maps::tensor, "maps");
  return {import_tensor(maps.tensor, "maps.tensor"),
          Layout{maps.layout},
          Alignment{maps.alignment},
          Activation{maps.activation},
          maps.first,
          maps.count};
}

/// The body of a function that gives keypoints.
template <class Decode>
samebit_error* give_keypoints(samebit_decoder* decoder, const samebit_keypoint** keypoints, size_t* count,
                              const Decode& decode) {
  static_assert(sizeof(samebit_keypoint) == sizeof(Keypoint));
  return guard([&] {
    const samebit_keypoint*& result = result_slot(keypoints, "keypoints");
    required(count, "count") = 0;
    const std::span<const Keypoint> found = unwrap(decode(required(decoder, "decoder")));
    result = reinterpret_cast<const samebit_keypoint*>(found.data());
    *count = found.size();
  });
}

}  // namespace

Frame c_api::import_frame(const samebit_frame* frame) {
  const samebit_frame given = read_required(frame, &samebit_frame::chroma_stride, "frame");
  require_pointer(given.pixels, "frame.pixels");
  return {PixelFormat{given.format},
          given.width,
          given.height,
          {given.pixels, given.pixels_size},
          given.stride,
          {given.chroma, given.chroma ? given.chroma_size : 0},
          given.chroma_stride,
          YuvEncoding{given.encoding}};
}

samebit_point samebit_mapping_to_frame(const samebit_mapping* mapping, samebit_point in_input) {
  return map_point(mapping, &Mapping::to_frame, in_input);
}

samebit_point samebit_mapping_to_input(const samebit_mapping* mapping, samebit_point in_frame) {
  return map_point(mapping, &Mapping::to_input, in_frame);
}

samebit_error* samebit_preprocessor_create(const samebit_model* model, size_t input,
                                           const samebit_frame_options* options,
                                           samebit_preprocessor** preprocessor) {
  return guard([&] {
    samebit_preprocessor*& result = result_slot(preprocessor, "preprocessor");
    const std::span<const TensorInfo> inputs = required(model, "model").model.inputs();
    if (input >= inputs.size()) fail(ErrorCode::kInvalidArgument, "the model has no input number ", input);
    const samebit_frame_options given = read_sized(options, &samebit_frame_options::std, "options");
    const TensorInfo info = frames::with_format(inputs[input], import_format(given));
    const FrameOptions chosen{Fit{given.fit}, Filter{given.filter}, std::to_array(given.padding),
                              given.width,    given.height,         Isa{given.isa}};
    result = new samebit_preprocessor{unwrap(Preprocessor::create(info, chosen))};
  });
}

void samebit_preprocessor_free(samebit_preprocessor* preprocessor) { delete preprocessor; }

samebit_error* samebit_preprocessor_prepare(samebit_preprocessor* preprocessor, const samebit_frame* frame,
                                            const samebit_rect* region, samebit_tensor* tensor,
                                            samebit_mapping* mapping) {
  return guard([&] {
    required(tensor, "tensor") = {};
    const Frame imported = import_frame(frame);
    const Prepared prepared =
        unwrap(required(preprocessor, "preprocessor")
                   .prepare(imported, region ? std::optional(std::bit_cast<Rect>(*region)) : std::nullopt));
    *tensor = export_tensor(prepared.tensor);
    if (mapping) *mapping = std::bit_cast<samebit_mapping>(prepared.mapping);
  });
}

samebit_error* samebit_decoder_create(samebit_isa isa, samebit_decoder** decoder) {
  return guard([&] {
    samebit_decoder*& result = result_slot(decoder, "decoder");
    result = new samebit_decoder{unwrap(Decoder::create(Isa{isa}))};
  });
}

void samebit_decoder_free(samebit_decoder* decoder) { delete decoder; }

samebit_error* samebit_decode_labels(samebit_decoder* decoder, const samebit_mapping* mapping,
                                     const samebit_maps* maps, uint8_t outside, const uint8_t** labels) {
  return guard([&] {
    const uint8_t*& result = result_slot(labels, "labels");
    result = unwrap(required(decoder, "decoder").labels(import_mapping(mapping), import_maps(maps), outside))
                 .data();
  });
}

samebit_error* samebit_decode_mask(samebit_decoder* decoder, const samebit_mapping* mapping,
                                   const samebit_maps* maps, int32_t channel, const float* threshold,
                                   const uint8_t** mask) {
  return guard([&] {
    const uint8_t*& result = result_slot(mask, "mask");
    const std::optional<float> limit = threshold ? std::optional(*threshold) : std::nullopt;
    result =
        unwrap(required(decoder, "decoder").mask(import_mapping(mapping), import_maps(maps), channel, limit))
            .data();
  });
}

samebit_error* samebit_decode_values(samebit_decoder* decoder, const samebit_mapping* mapping,
                                     const samebit_maps* maps, int32_t channel, float outside,
                                     const float** values) {
  return guard([&] {
    const float*& result = result_slot(values, "values");
    result =
        unwrap(
            required(decoder, "decoder").values(import_mapping(mapping), import_maps(maps), channel, outside))
            .data();
  });
}

samebit_error* samebit_decode_heatmaps(samebit_decoder* decoder, const samebit_mapping* mapping,
                                       const samebit_maps* maps, samebit_refinement refinement,
                                       const samebit_keypoint** keypoints, size_t* count) {
  return give_keypoints(decoder, keypoints, count, [&](Decoder& self) {
    return self.heatmaps(import_mapping(mapping), import_maps(maps), Refinement{refinement});
  });
}

samebit_error* samebit_decode_offsets(samebit_decoder* decoder, const samebit_mapping* mapping,
                                      const samebit_maps* heatmaps, const samebit_offsets* offsets,
                                      const samebit_keypoint** keypoints, size_t* count) {
  return give_keypoints(decoder, keypoints, count, [&](Decoder& self) {
    const samebit_offsets given = read_required(offsets, &samebit_offsets::tensor, "offsets");
    return self.offsets(
        import_mapping(mapping), import_maps(heatmaps),
        {import_tensor(given.tensor, "offsets.tensor"), given.first, given.y_first != 0, given.paired != 0,
         Unit{given.unit}, given.scale == 0 ? 1 : given.scale, given.logit != 0});
  });
}

samebit_error* samebit_decode_simcc(samebit_decoder* decoder, const samebit_mapping* mapping,
                                    const samebit_simcc* simcc, const samebit_keypoint** keypoints,
                                    size_t* count) {
  return give_keypoints(decoder, keypoints, count, [&](Decoder& self) {
    const samebit_simcc given = read_required(simcc, &samebit_simcc::y, "simcc");
    return self.simcc(import_mapping(mapping),
                      {import_tensor(given.x, "simcc.x"), import_tensor(given.y, "simcc.y"),
                       Activation{given.activation}, Refinement{given.refinement}});
  });
}

samebit_error* samebit_decode_coordinates(samebit_decoder* decoder, const samebit_mapping* mapping,
                                          const samebit_coordinates* coordinates,
                                          const samebit_keypoint** keypoints, size_t* count) {
  return give_keypoints(decoder, keypoints, count, [&](Decoder& self) {
    const samebit_coordinates given = read_required(coordinates, &samebit_coordinates::tensor, "coordinates");
    return self.coordinates(import_mapping(mapping), {import_tensor(given.tensor, "coordinates.tensor"),
                                                      given.point_size, given.y_first != 0, given.score,
                                                      Unit{given.unit}, Activation{given.activation}});
  });
}
