// Holds the preprocessor and the decoder, on every instruction set, to plain references on random frames.

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cfenv>
#include <cmath>

#include "kernels/math.hpp"
#include "kernels/simd/scalar.hpp"
#include "runtime/primitives/arithmetic.hpp"
#include "runtime/primitives/double_math.hpp"
#include "samebit/decoder.hpp"
#include "samebit/digest.hpp"
#include "tests/trials/runners.hpp"

namespace samebit::test {
namespace {

using Tap = std::pair<int, float>;
using Rgb = std::array<float, 3>;

int pick(Random& random, int lowest, int highest) {
  return static_cast<int>(random.between(lowest, highest));
}

float level(float x) { return std::floor(x + 0.5F); }

/// Of the source pixels [low, high), for an output whose centre lies at `centre` and that is `step` long.
std::vector<Tap> taps_at(double centre, double step, int low, int high, Filter filter) {
  if (filter == Filter::kNearest)
    return {{std::clamp(static_cast<int>(std::floor(centre)), low, high - 1), 1}};
  if (filter == Filter::kLinear) centre = std::clamp(centre, low + 0.5, high - 0.5);
  const double reach = filter == Filter::kLinear ? 1
                       : filter == Filter::kArea ? step / 2 + 0.5
                                                 : std::max(step, 1.0);
  const auto weight = [&](int i) {
    const double triangle = std::max(0.0, reach - std::abs(i + 0.5 - centre));
    return filter == Filter::kArea ? std::min({triangle, 1.0, 2 * reach - 1}) : triangle;
  };
  double total = 0;
  for (int i = low; i < high; ++i) total += weight(i);
  std::vector<Tap> taps;
  for (int i = low; i < high; ++i) {
    if (weight(i) > 0) taps.emplace_back(i, static_cast<float>(weight(i) / total));
  }
  return taps;
}

/// Runs `body` on each instruction set, in rounding modes that must neither bear on it nor change.
template <class Body>
void on_every_isa(int seed, const Tensor& expected, const Body& body) {
  for (const Isa isa : {Isa::kScalar, Isa::kAvx2, Isa::kAvx512, Isa::kNeon}) {
    if (!is_available(isa)) continue;
    const int mode = std::array{FE_TONEAREST, FE_UPWARD, FE_TOWARDZERO}[seed % 3];
    std::fesetround(mode);
    const Tensor found = body(isa);
    const int left = std::fegetround();
    std::fesetround(FE_TONEAREST);
    INFO("seed ", seed, ", ", std::string(name_of(isa)));
    CHECK(left == mode);
    CHECK(difference({found}, {expected}) == "");
  }
}

/// Random rows that each end, or start, at a page that cannot be read.
struct GuardedRows {
  GuardedRows(Random& random, size_t length, size_t count) : size((count + 1) * stride) {
    pages = static_cast<uint8_t*>(mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    require(pages != MAP_FAILED, "cannot map pages");
    uint8_t* const first = pages + page + (random.one_in(4) ? 0 : page - length);
    for (size_t y = 0; y < count; ++y) {
      require(mprotect(pages + page + y * stride, page, PROT_READ | PROT_WRITE) == 0,
              "cannot unprotect a page");
      std::generate_n(first + y * stride, length,
                      [&] { return static_cast<uint8_t>(random.between(0, 255)); });
    }
    bytes = {first, (count - 1) * stride + length};
  }
  ~GuardedRows() { munmap(pages, size); }

  const size_t page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  const size_t stride = 2 * page;
  const size_t size;
  uint8_t* pages;
  std::span<const uint8_t> bytes;
};

int pixel_bytes(PixelFormat format) {
  return format >= PixelFormat::kGrey ? 1 : format >= PixelFormat::kRgba ? 4 : 3;
}

Rgb colour_at(const Frame& frame, int x, int y) {
  using enum PixelFormat;
  const uint8_t* at = &frame.pixels[y * frame.stride + static_cast<size_t>(x) * pixel_bytes(frame.format)];
  const auto rgb = [](int red, int green, int blue) { return Rgb{1.0F * red, 1.0F * green, 1.0F * blue}; };
  if (frame.format == kRgb || frame.format == kRgba) return rgb(at[0], at[1], at[2]);
  if (frame.format == kBgr || frame.format == kBgra) return rgb(at[2], at[1], at[0]);
  if (frame.format == kGrey) return rgb(at[0], at[0], at[0]);
  const uint8_t* pair = &frame.chroma[y / 2 * frame.chroma_stride + (x - x % 2)];
  const float u = pair[frame.format == kNv21] - 128.0F;
  const float v = pair[frame.format == kNv12] - 128.0F;
  const bool full = frame.encoding == YuvEncoding::kBt601Full || frame.encoding == YuvEncoding::kBt709Full;
  const double red = frame.encoding < YuvEncoding::kBt709 ? 0.299 : 0.2126;
  const double blue = frame.encoding < YuvEncoding::kBt709 ? 0.114 : 0.0722;
  const auto factor = [&](double share) { return static_cast<float>(2 * share * (full ? 1 : 255.0 / 224)); };
  const float luma = full ? at[0] : (at[0] - 16.0F) * static_cast<float>(255.0 / 219);
  Rgb colour{luma + v * factor(1 - red),
             luma - u * factor((1 - blue) * blue / (1 - red - blue)) -
                 v * factor((1 - red) * red / (1 - red - blue)),
             luma + u * factor(1 - blue)};
  for (float& channel : colour) channel = std::clamp(level(channel), 0.0F, 255.0F);
  return colour;
}

float channel_of(const Rgb& rgb, int channel, const ImageFormat& format) {
  if (format.mean.size() == 3) return rgb[format.bgr ? 2 - channel : channel];
  return static_cast<float>((static_cast<int>(rgb[0] * 19595 + rgb[1] * 38470 + rgb[2] * 7471) + 32768) >>
                            16);
}

/// None for padding.
std::vector<Tap> frame_taps(int output, int placed, int placed_length, int region, int region_length,
                            int extent, Filter filter) {
  const double centre =
      ((output + 0.5 - placed) * region_length + 1.0 * region * placed_length) / placed_length;
  const int low = std::max(region, 0);
  const int high = std::min(region + region_length, extent);
  if (centre < low || centre >= high) return {};
  return taps_at(centre, 1.0 * region_length / placed_length, low, high, filter);
}

Tensor reference_input(const Frame& frame, const Mapping& m, const TensorInfo& input,
                       const FrameOptions& options) {
  const ImageFormat& format = *input.image;
  const Tensor tensor = Tensor::zeros(input.type, Shape(*input.shape));
  const int64_t channels = std::ssize(format.mean);
  const Rgb padding{1.0F * options.padding[0], 1.0F * options.padding[1], 1.0F * options.padding[2]};
  for (int x = 0; x < m.input_width; ++x) {
    const auto across =
        frame_taps(x, m.placed.x, m.placed.width, m.region.x, m.region.width, frame.width, options.filter);
    for (int y = 0; y < m.input_height; ++y) {
      const auto down = frame_taps(y, m.placed.y, m.placed.height, m.region.y, m.region.height, frame.height,
                                   options.filter);
      for (int c = 0; c < channels; ++c) {
        float sum = 0;
        for (const auto& [row, row_weight] : down) {
          float part = 0;
          for (const auto& [column, weight] : across)
            part += channel_of(colour_at(frame, column, row), c, format) * weight;
          sum += (options.filter == Filter::kAntialias ? level(part) : part) * row_weight;
        }
        const float pixel = across.empty() || down.empty() ? channel_of(padding, c, format) : level(sum);
        const int64_t place = int64_t{y} * m.input_width + x;
        store_word(
            tensor,
            format.channels_last ? place * channels + c : int64_t{c} * m.input_width * m.input_height + place,
            cast(to_word((pixel - format.mean[c]) / format.std[c]), DataType::kFloat32, input.type));
      }
    }
  }
  return tensor;
}

Rect any_rect(Random& random, int width, int height) {
  return {pick(random, -5, width / 2), pick(random, -5, height / 2), pick(random, 1, width + 5),
          pick(random, 1, height + 5)};
}

/// Holds every compiler, processor and later release to the same results.
void check_digest(const std::vector<Tensor>& results, const std::string& expected) {
  CHECK(digest_of(views_of(results)) == expected);
}

TEST_CASE("a frame becomes the reference's input, and nothing beside its rows is read") {
  std::vector<Tensor> results;
  for (int seed = 0; seed < 420; ++seed) {
    Random random(seed);
    Frame frame{static_cast<PixelFormat>(seed % 7), pick(random, 1, random.one_in(5) ? 4 : 70),
                pick(random, 1, 16)};
    const GuardedRows pixels(random, static_cast<size_t>(frame.width) * pixel_bytes(frame.format),
                             frame.height);
    const GuardedRows chroma(random, frame.width + frame.width % 2, (frame.height + 1) / 2);
    frame = {frame.format,  frame.width,  frame.height,  pixels.bytes,
             pixels.stride, chroma.bytes, chroma.stride, static_cast<YuvEncoding>(pick(random, 0, 3))};
    const Rect region = random.one_in(3) ? any_rect(random, frame.width, frame.height)
                                         : Rect{0, 0, frame.width, frame.height};

    FrameOptions options{static_cast<Fit>(pick(random, 0, 4)), static_cast<Filter>(seed % 4), {200, 30, 114}};
    const int64_t width = options.fit == Fit::kNone ? region.width : random.extent(50);
    const int64_t height = options.fit == Fit::kNone ? region.height : random.between(1, 9);
    const int64_t channels = random.one_in(4) ? 1 : 3;
    using enum DataType;
    TensorInfo input{"x", random.one_in(3) ? random.among({kFloat16, kFloat64, kUint8, kInt32}) : kFloat32};
    input.image = is_float(input.type) ? ImageFormat{{123.675F, 116.28F, 103.53F}, {58.395F, 57.12F, 57.375F}}
                                       : ImageFormat{{0, 0, 0}, {1, 1, 1}};
    input.image->mean.resize(channels);
    input.image->std.resize(channels);
    input.image->bgr = random.one_in(2);
    input.image->channels_last = random.one_in(2);
    input.shape =
        input.image->channels_last ? Ints{1, height, width, channels} : Ints{1, channels, height, width};

    const Mapping mapping =
        unwrap(unwrap(Preprocessor::create(input, options)).prepare(frame, region)).mapping;
    results.push_back(reference_input(frame, mapping, input, options));
    on_every_isa(seed, results.back(), [&](Isa isa) {
      options.isa = isa;
      Preprocessor preprocessor = unwrap(Preprocessor::create(input, options));
      // Whatever an earlier frame left must not show.
      unwrap(preprocessor.prepare(frame, Rect{1, -1, region.width, region.height}));
      return Tensor::borrow(unwrap(preprocessor.prepare(frame, region)).tensor).clone();
    });
  }
  check_digest(results, "db794a98d44ee27a7d81f7aca4630a1e");
}

/// None where the model saw nothing.
std::vector<Tap> cell_taps(int pixel, int region, int region_length, int placed, int placed_length, int input,
                           int cells, Alignment alignment, Filter filter) {
  const double scaled = (pixel + 0.5 - region) * placed_length + 1.0 * placed * region_length;
  const double position = scaled / region_length;
  if (position < std::max(placed, 0) || position >= std::min(placed + placed_length, input)) return {};
  const bool corners = alignment == Alignment::kCorners && cells > 1 && input > 1;
  const double half = corners || alignment == Alignment::kOrigin ? 0.5 * region_length : 0;
  const int steps = corners ? input - 1 : input;
  const double centre =
      ((scaled - half) * (corners ? cells - 1 : cells) + half * steps) / (1.0 * region_length * steps);
  return taps_at(centre, 1, 0, cells, filter);
}

int best_of(const std::vector<float>& scores) {
  int best = 0;
  for (int i = 0; i < std::ssize(scores); ++i) {
    if (scores[i] > scores[best] || (std::isnan(scores[best]) && !std::isnan(scores[i]))) best = i;
  }
  return best;
}

/// A pixel's label, and its scores.
std::pair<int, std::vector<float>> interpolate(const Maps& maps, const std::vector<Tap>& across,
                                               const std::vector<Tap>& down) {
  const Tensor tensor = Tensor::borrow(maps.tensor);
  const Shape strides = tensor.shape.strides();
  const bool last = maps.layout == Layout::kChannelsLast;
  std::vector<float> scores(maps.count);
  std::vector<int> winners;
  for (const auto& [row, row_weight] : down) {
    std::vector<float> parts(maps.count);
    for (const auto& [column, weight] : across) {
      std::vector<float> cell(maps.count);
      for (int c = 0; c < maps.count; ++c) {
        const int64_t index = (maps.first + c) * strides[last ? 3 : 1] + row * strides[last ? 1 : 2] +
                              column * strides[last ? 2 : 3];
        cell[c] = std::clamp(load_as<float>(tensor, index), -0x1p127F, 0x1p127F);
        parts[c] += cell[c] * weight;
      }
      winners.push_back(maps.count == 1 && !is_float(tensor.type) ? static_cast<int>(cell[0])
                                                                  : best_of(cell));
    }
    for (int c = 0; c < maps.count; ++c) scores[c] += parts[c] * row_weight;
  }
  const bool agree = std::count(winners.begin(), winners.end(), winners[0]) == std::ssize(winners);
  return {agree ? winners[0] : best_of(scores), scores};
}

float activate(const std::vector<float>& scores, int channel, Activation activation) {
  if (activation == Activation::kSigmoid) return math::sigmoid<kernels::Scalar>(scores[channel]);
  if (activation == Activation::kNone) return scores[channel];
  float sum = 1;
  for (int c = 0; c < std::ssize(scores); ++c)
    sum += c == channel ? 0 : math::exp<kernels::Scalar>(scores[c] - scores[channel]);
  return 1 / sum;
}

TEST_CASE("maps become the reference's labels, masks and values") {
  enum Kind { kLabels, kLabelMap, kSoftMask, kHardMask, kValues };
  std::vector<Tensor> results;
  for (int seed = 0; seed < 250; ++seed) {
    Random random(seed);
    const int kind = seed % 5;
    Mapping m{static_cast<int>(random.extent(50)), pick(random, 1, 9), pick(random, 1, 40),
              pick(random, 1, 40)};
    m.region = random.one_in(3) ? any_rect(random, m.frame_width, m.frame_height)
                                : Rect{0, 0, m.frame_width, m.frame_height};
    m.placed = random.one_in(2) ? any_rect(random, m.input_width, m.input_height)
                                : Rect{0, 0, m.input_width, m.input_height};
    Maps maps{{},
              static_cast<Layout>(pick(random, 1, 2)),
              static_cast<Alignment>(pick(random, 0, 2)),
              static_cast<Activation>(pick(random, 0, 2)),
              pick(random, 0, 1),
              kind == kLabelMap ? 1 : pick(random, 2, 4)};
    const int rows = pick(random, 1, 7);
    const int columns = pick(random, 1, random.one_in(2) ? 4 : 40);
    const int64_t channels = maps.first + maps.count + random.between(0, 1);
    const Shape shape = maps.layout == Layout::kChannelsLast ? Shape{1, rows, columns, channels}
                                                             : Shape{1, channels, rows, columns};
    using enum Numbers;
    const Numbers numbers = random.among({kPlain, kPlain, kWhole, kSpiked, kExtreme});
    const Tensor tensor = random.tensor(shape, numbers,
                                        kind == kLabelMap  ? DataType::kUint8
                                        : random.one_in(6) ? DataType::kFloat16
                                                           : DataType::kFloat32);
    // Anything further from 0..1 is taken for logits, and refused.
    for (int64_t i = 0; kind == kSoftMask && maps.activation == Activation::kNone && i < tensor.count();
         ++i) {
      const float value = std::clamp(load_as<float>(tensor, i), -1.0F, 2.0F);
      store_word(tensor, i, cast(to_word(value), DataType::kFloat32, tensor.type));
    }
    maps.tensor = tensor.view();
    const int channel = pick(random, 0, maps.count - 1);

    const Tensor expected = Tensor::zeros(kind == kValues ? DataType::kFloat32 : DataType::kUint8,
                                          {m.frame_height, m.frame_width});
    const Filter filter = kind == kLabelMap ? Filter::kNearest : Filter::kLinear;
    for (int i = 0; i < expected.count(); ++i) {
      const auto across = cell_taps(i % m.frame_width, m.region.x, m.region.width, m.placed.x, m.placed.width,
                                    m.input_width, columns, maps.alignment, filter);
      const auto down = cell_taps(i / m.frame_width, m.region.y, m.region.height, m.placed.y, m.placed.height,
                                  m.input_height, rows, maps.alignment, filter);
      float value = kind == kSoftMask || kind == kHardMask ? 0 : 99;
      if (!across.empty() && !down.empty()) {
        const auto [label, scores] = interpolate(maps, across, down);
        value = kind <= kLabelMap ? static_cast<float>(label) : activate(scores, channel, maps.activation);
        const bool is_above = maps.activation == Activation::kSigmoid
                                  ? scores[channel] > static_cast<float>(double_math::log(0.25 / 0.75))
                                  : value > 0.25F;
        if (kind == kHardMask) value = is_above ? 255 : 0;
        if (kind == kSoftMask) value = value > 0 ? level(std::min(value, 1.0F) * 255) : 0;
      }
      store_word(expected, i,
                 cast(to_word(std::isnan(value) ? NAN : value), DataType::kFloat32, expected.type));
    }
    results.push_back(expected);
    on_every_isa(seed, expected, [&](Isa isa) {
      Decoder decoder = unwrap(Decoder::create(isa));
      const void* found =
          kind == kValues     ? static_cast<const void*>(unwrap(decoder.values(m, maps, channel, 99)).data())
          : kind <= kLabelMap ? unwrap(decoder.labels(m, maps, 99)).data()
                              : unwrap(decoder.mask(m, maps, channel,
                                                    kind == kHardMask ? std::optional(0.25F) : std::nullopt))
                                    .data();
      return Tensor::borrow({expected.type, expected.shape, found}).clone();
    });
  }
  check_digest(results, "98650053b4d5ab29378081f004b4bee5");
}

// tests/runtime/vision/test_frames.py holds keypoints to the truth. Here they are held to one result.
TEST_CASE("keypoints have the same bits in every build and floating-point mode") {
  std::vector<Tensor> results;
  for (int seed = 0; seed < 108; ++seed) {
    Random random(seed);
    const Mapping m{641, 479, 96, 128, any_rect(random, 641, 479), any_rect(random, 96, 128)};
    const Numbers numbers =
        random.among({Numbers::kPlain, Numbers::kPlain, Numbers::kWhole, Numbers::kExtreme});
    const Tensor heatmaps = random.tensor({1, 3, 8, 6}, numbers);
    const Tensor other = random.tensor({1, 6, 8, 6}, numbers);
    const Maps maps{heatmaps.view(), Layout::kAuto, static_cast<Alignment>(pick(random, 0, 2)),
                    static_cast<Activation>(pick(random, 0, 2))};
    const auto refinement = static_cast<Refinement>(pick(random, 0, 2));
    const Offsets offsets{
        other.view(),    0, random.one_in(2), random.one_in(2), static_cast<Unit>(pick(random, 0, 2)), 0.3F,
        random.one_in(2)};
    const auto decode = [&](Isa isa) {
      Decoder decoder = unwrap(Decoder::create(isa));
      const std::span<const Keypoint> points =
          unwrap(seed % 4 == 0   ? decoder.heatmaps(m, maps, refinement)
                 : seed % 4 == 1 ? decoder.offsets(m, maps, offsets)
                 : seed % 4 == 2 ? decoder.simcc(m, {maps.tensor, maps.tensor, maps.activation, refinement})
                                 : decoder.coordinates(
                                       m, {maps.tensor, 3, true, 2, Unit::kFractions, Activation::kSigmoid}));
      std::vector<float> fields;
      for (const auto& [x, y, score] : points) {
        const Point back = m.to_input({x, y});
        fields.insert(fields.end(), {x, y, score, back.x, back.y});
      }
      return Tensor::list(fields);
    };
    results.push_back(decode(Isa::kScalar));
    on_every_isa(seed, results.back(), decode);
  }
  check_digest(results, "5f3cd5e144eaed3d506f794687712ba9");
}

}  // namespace
}  // namespace samebit::test
