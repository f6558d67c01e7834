// The C functions for frames give what the C++ ones do, and both refuse what they cannot take.

#include <bit>

#include "runtime/c_api/model.hpp"
#include "samebit/decoder.hpp"
#include "samebit/frame.h"
#include "tests/trials/runners.hpp"

namespace samebit::test {
namespace {

std::string message_of(samebit_error* error) {
  const std::string message = samebit_error_message(error);
  samebit_error_free(error);
  return message;
}

template <class T>
bool same_bytes(const void* found, std::span<const T> expected) {
  return !expected.empty() && std::memcmp(found, expected.data(), expected.size_bytes()) == 0;
}

samebit_tensor c_tensor(const Tensor& tensor) {
  return {static_cast<samebit_type>(tensor.type), tensor.shape.rank(), tensor.shape.begin(), tensor.data};
}

TEST_CASE("what C leaves unset of a picture's format stays as the file records it") {
  Trial trial(0);
  trial.output(trial.input({1, 1, 1, 3}));
  trial.graph.inputs[0].image = {{1, 2, 3}, {1, 1, 1}, true, true};
  const samebit_model model(Internals::make_model(trial.graph));
  const float two = 2;
  samebit_frame_options options{.size = sizeof options, .std = &two};
  samebit_preprocessor* preprocessor = nullptr;
  CHECK(message_of(samebit_preprocessor_create(&model, 0, &options, &preprocessor))
            .starts_with("options.channels"));
  options.channels = 1;
  REQUIRE(message_of(samebit_preprocessor_create(&model, 0, &options, &preprocessor)) == "");

  const uint8_t rgb[] = {13, 22, 31};
  const samebit_frame frame{.size = sizeof frame, .width = 1, .height = 1, .pixels = rgb, .pixels_size = 3};
  samebit_tensor tensor;
  REQUIRE(message_of(samebit_preprocessor_prepare(preprocessor, &frame, nullptr, &tensor, nullptr)) == "");
  CHECK(same_bytes<float>(tensor.data, std::array{15.0F, 10.0F, 5.0F}));
  samebit_preprocessor_free(preprocessor);
}

TEST_CASE("keypoints leave the decoder's map as it is") {
  Trial trial(0);
  const Tensor scores = trial.random.tensor({1, 2, 4, 6}, Numbers::kPlain);
  const Maps maps{scores.view(), Layout::kChannelsFirst};
  const Mapping mapping{12, 8, 12, 8, {0, 0, 12, 8}, {0, 0, 12, 8}};
  Decoder decoder = unwrap(Decoder::create());
  const std::span<const float> map = unwrap(decoder.values(mapping, maps, 1));
  const std::vector<float> before(map.begin(), map.end());
  // The loop would read a dead temporary if `*` gave a reference.
  int count = 0;
  for (const Keypoint& point : *decoder.heatmaps(mapping, maps)) count += point.score > 0 ? 1 : 0;
  CHECK(count == 2);
  CHECK(same_bytes<float>(before.data(), map));
}

TEST_CASE("C prepares a frame as C++ does, and names what is wrong with one") {
  Trial trial(0);
  trial.output(trial.input(Tensor::zeros(DataType::kFloat32, {1, 3, 8, 8}), Shape{1, 3, kDynamic, kDynamic}));
  const samebit_model model(Internals::make_model(trial.graph));
  const float mean[] = {1, 2, 3};
  const samebit_frame_options options{
      sizeof options,     SAMEBIT_FIT_LETTERBOX, SAMEBIT_FILTER_AREA, {9, 8, 7}, 12,  10,
      SAMEBIT_ISA_SCALAR, SAMEBIT_ORDER_BGR,     SAMEBIT_LAYOUT_AUTO, 3,         mean};
  samebit_preprocessor* preprocessor = nullptr;
  CHECK(message_of(samebit_preprocessor_create(&model, 0, nullptr, &preprocessor)).find("--mean") !=
        std::string::npos);
  CHECK(message_of(samebit_preprocessor_create(&model, 1, &options, &preprocessor)) ==
        "the model has no input number 1");
  REQUIRE(message_of(samebit_preprocessor_create(&model, 0, &options, &preprocessor)) == "");

  // 21x9 in rows of 24, with the chroma after the luma and no gap after its last row.
  const Tensor bytes = trial.random.tensor({24 * 13 + 22}, Numbers::kPlain, DataType::kUint8);
  const std::span<const uint8_t> all(bytes.as<uint8_t>(), bytes.bytes());
  const samebit_frame frame{
      sizeof frame, SAMEBIT_PIXELS_NV21, SAMEBIT_YUV_BT709, 21, 9, all.data(), all.size(), 24};
  const samebit_rect region{-1, 2, 20, 6};
  samebit_tensor tensor;
  samebit_mapping mapping;
  REQUIRE(message_of(samebit_preprocessor_prepare(preprocessor, &frame, &region, &tensor, &mapping)) == "");

  TensorInfo info = model.model.inputs()[0];
  info.image = {{1, 2, 3}, {}, true};
  Preprocessor twin = unwrap(Preprocessor::create(info, {Fit::kLetterbox, Filter::kArea, {9, 8, 7}, 12, 10}));
  const Prepared expected = unwrap(
      twin.prepare({PixelFormat::kNv21, 21, 9, all.first(216), 24, all.subspan(216), 24, YuvEncoding::kBt709},
                   Rect{-1, 2, 20, 6}));
  CHECK(Tensor::borrow({DataType::kFloat32, {tensor.shape, 4}, tensor.data})
            .same_bits(Tensor::borrow(expected.tensor)));
  CHECK(std::bit_cast<std::array<int, 12>>(mapping) == std::array{21, 9, 12, 10, -1, 2, 20, 6, 0, 3, 12, 4});
  CHECK(samebit_mapping_to_frame(&mapping, {6, 7}).x == 9);
  CHECK(samebit_mapping_to_input(&mapping, {9, 8}).y == 7);

  const std::pair<void (*)(samebit_frame&), const char*> faults[] = {
      {[](samebit_frame& f) { --f.pixels_size; }, "chroma, too few for 5 rows of 22"},
      {[](samebit_frame& f) { f.pixels_size = 0; }, "pixels, too few"},
      {[](samebit_frame& f) { f.stride = SIZE_MAX / 8 + 1; }, "too few"},
      {[](samebit_frame& f) { f.stride = 20; }, "a row has 21"},
      {[](samebit_frame& f) { f.chroma = f.pixels; }, "0 bytes for the frame's chroma"},
      {[](samebit_frame& f) { f.pixels = nullptr; }, "frame.pixels"},
      {[](samebit_frame& f) { f.width = -1; }, "must have pixels"},
      {[](samebit_frame& f) { f.height = INT32_MAX; }, "limit"},
      {[](samebit_frame& f) { f.format = 7; }, "no pixel format"},
      {[](samebit_frame& f) { f.encoding = -1; }, "no YUV encoding"},
      {[](samebit_frame& f) { f.size = 0; }, "size"},
  };
  for (const auto& [spoil, cause] : faults) {
    samebit_frame bad = frame;
    spoil(bad);
    const std::string message =
        message_of(samebit_preprocessor_prepare(preprocessor, &bad, nullptr, &tensor, nullptr));
    CHECK_MESSAGE(message.find(cause) != std::string::npos, message);
  }
  const samebit_rect far{INT32_MAX, INT32_MIN, 5, 5};
  REQUIRE(message_of(samebit_preprocessor_prepare(preprocessor, &frame, &far, &tensor, nullptr)) == "");
  CHECK(static_cast<const float*>(tensor.data)[65] == 7 - mean[0]);
  samebit_preprocessor_free(preprocessor);
}

TEST_CASE("C decodes as C++ does") {
  Random random(0);
  const Tensor scores = random.tensor({1, 6, 8, 9}, Numbers::kPlain);
  const Tensor other = random.tensor({6, 8, 7}, Numbers::kPlain);
  const Mapping mapping{30, 20, 16, 12, {0, 0, 30, 20}, {-1, 0, 18, 12}};
  const auto c_mapping = std::bit_cast<samebit_mapping>(mapping);
  const Maps maps{scores.view(), Layout::kChannelsLast, Alignment::kOrigin, Activation::kSoftmax, 1, 3};
  const samebit_maps c_maps{
      sizeof c_maps,   SAMEBIT_LAYOUT_CHANNELS_LAST, SAMEBIT_ALIGN_ORIGIN, SAMEBIT_ACTIVATION_SOFTMAX, 1, 3,
      c_tensor(scores)};
  Decoder twin = unwrap(Decoder::create());
  samebit_decoder* decoder = nullptr;
  CHECK(message_of(samebit_decoder_create(99, &decoder)) == "there is no instruction set with the number 99");
  REQUIRE(message_of(samebit_decoder_create(SAMEBIT_ISA_AUTO, &decoder)) == "");

  const uint8_t* levels = nullptr;
  const float* values = nullptr;
  const float threshold = 0.3F;
  CHECK(message_of(samebit_decode_labels(decoder, nullptr, &c_maps, 5, &levels)).starts_with("mapping"));
  REQUIRE(message_of(samebit_decode_labels(decoder, &c_mapping, &c_maps, 5, &levels)) == "");
  CHECK(same_bytes(levels, unwrap(twin.labels(mapping, maps, 5))));
  REQUIRE(message_of(samebit_decode_mask(decoder, &c_mapping, &c_maps, 2, &threshold, &levels)) == "");
  CHECK(same_bytes(levels, unwrap(twin.mask(mapping, maps, 2, threshold))));
  REQUIRE(message_of(samebit_decode_values(decoder, &c_mapping, &c_maps, 1, 4, &values)) == "");
  CHECK(same_bytes(values, unwrap(twin.values(mapping, maps, 1, 4))));

  const samebit_keypoint* points = nullptr;
  size_t count = 0;
  const auto check = [&](samebit_error* error, Result<std::span<const Keypoint>> expected) {
    REQUIRE(message_of(error) == "");
    REQUIRE(count == unwrap(expected).size());
    CHECK(same_bytes(points, *expected));
  };
  check(samebit_decode_heatmaps(decoder, &c_mapping, &c_maps, SAMEBIT_REFINE_QUARTER, &points, &count),
        twin.heatmaps(mapping, maps, Refinement::kQuarter));
  const samebit_offsets offsets{sizeof offsets, 1, 1, 0, SAMEBIT_UNIT_CELLS, 0, 1, c_tensor(other)};
  check(samebit_decode_offsets(decoder, &c_mapping, &c_maps, &offsets, &points, &count),
        twin.offsets(mapping, maps, {other.view(), 1, true, false, Unit::kCells, 1, true}));
  const samebit_simcc simcc{sizeof simcc, SAMEBIT_ACTIVATION_SIGMOID, SAMEBIT_REFINE_NONE, c_tensor(scores),
                            c_tensor(other)};
  check(samebit_decode_simcc(decoder, &c_mapping, &simcc, &points, &count),
        twin.simcc(mapping, {scores.view(), other.view(), Activation::kSigmoid, Refinement::kNone}));
  const samebit_coordinates list{sizeof list,    7, 1, 4, SAMEBIT_UNIT_FRACTIONS, SAMEBIT_ACTIVATION_SIGMOID,
                                 c_tensor(other)};
  check(samebit_decode_coordinates(decoder, &c_mapping, &list, &points, &count),
        twin.coordinates(mapping, {other.view(), 7, true, 4, Unit::kFractions, Activation::kSigmoid}));
  samebit_decoder_free(decoder);
}

}  // namespace
}  // namespace samebit::test
