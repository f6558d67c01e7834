#include "tools/validate/preprocessing.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "tools/io/cast.hpp"
#include "tools/io/model_inputs.hpp"
#include "tools/judge/measures.hpp"

namespace samebit::validation {
namespace {

using Channels = std::vector<float>;

struct Colours {
  std::string difference;
  Channels mean;
  Channels std;
  bool bgr = false;
};

Channels all(float value) { return {value, value, value}; }

template <class Function>
Channels mapped(Channels values, const Function& function) {
  std::transform(values.begin(), values.end(), values.begin(), function);
  return values;
}

/// The model's own first. Of several with the same numbers, the first names them.
std::vector<Colours> colour_choices(const ImageFormat& own) {
  const auto times = [](const Channels& values, float by) {
    return mapped(values, [&](float x) { return x * by; });
  };
  const Channels inverse = mapped(own.std, [](float x) { return 1 / x; });
  const Channels imagenet_mean{123.675F, 116.28F, 103.53F};
  const Channels imagenet_std{58.395F, 57.12F, 57.375F};
  const std::vector<Colours> scales = {
      {"", own.mean, own.std},
      {"pixels stay in 0..255", all(0), all(1)},
      {"pixels are scaled to 0..1", all(0), all(255)},
      {"pixels are scaled to -1..1", all(127.5), all(127.5)},
      {"pixels are scaled to -0.5..0.5", all(127.5), all(255)},
      {"the mean and std apply to pixels in 0..1, not 0..255", times(own.mean, 255), times(own.std, 255)},
      {"a mean and std meant for 0..1 apply to pixels in 0..255", times(own.mean, 1 / 255.F),
       times(own.std, 1 / 255.F)},
      {"pixels are multiplied by the std, not divided: one side has 1/std as std", own.mean, inverse},
      {"pixels in 0..1 are multiplied by the std: one side has 1/std as std", own.mean,
       times(inverse, 255 * 255)},
      {"no mean is subtracted", all(0), own.std},
      {"nothing is divided by the std", own.mean, all(1)},
      {"pixels are in 0..1 when the mean is subtracted, and no std follows", own.mean, all(255)},
      {"the mean and the std change places", own.std, own.mean},
      {"ImageNet's mean and std are used", imagenet_mean, imagenet_std},
      {"ImageNet's mean is subtracted, with no std", imagenet_mean, all(1)},
      {"ImageNet's mean and std for 0..1 apply to pixels in 0..255", times(imagenet_mean, 1 / 255.F),
       times(imagenet_std, 1 / 255.F)},
  };
  const std::string order = own.bgr ? "the channels are RGB, not BGR" : "the channels are BGR, not RGB";
  std::vector<Colours> choices;
  const auto offer = [&](const Colours& choice) {
    const auto is_same = [&](const Colours& other) {
      return other.mean == choice.mean && other.std == choice.std && other.bgr == choice.bgr;
    };
    const bool divides_by_zero = std::count(choice.std.begin(), choice.std.end(), 0.0F) > 0;
    if (!divides_by_zero && std::none_of(choices.begin(), choices.end(), is_same)) choices.push_back(choice);
  };
  for (const Colours& scale : scales) {
    const std::string both = scale.difference.empty() ? order : text(order, ", and ", scale.difference);
    const Channels mean(scale.mean.rbegin(), scale.mean.rend());
    const Channels deviation(scale.std.rbegin(), scale.std.rend());
    offer({scale.difference, scale.mean, scale.std, own.bgr});
    offer({both, scale.mean, scale.std, !own.bgr});
    offer({both, mean, deviation, !own.bgr});
    if (scale.difference.empty())
      offer({"the mean and std are in the other channel order", mean, deviation, own.bgr});
  }
  return choices;
}

struct Fit {
  const char* difference;
  bool pads = false;
  bool crops = false;
  double place = 0.5;
  float fill = 0;  ///< A pixel value, or NaN for zero after normalisation.
};
constexpr float kMean = std::numeric_limits<float>::quiet_NaN();
constexpr Fit kFits[] = {
    {""},
    {"the picture is padded with black on both sides, not stretched", true},
    {"the picture is padded with grey (114) on both sides, not stretched", true, false, 0.5, 114},
    {"the picture is padded with the mean on both sides, not stretched", true, false, 0.5, kMean},
    {"the picture is padded with black at the right or bottom, not stretched", true, false, 0},
    {"the picture is padded with grey (114) at the right or bottom, not stretched", true, false, 0, 114},
    {"the picture is padded with the mean at the right or bottom, not stretched", true, false, 0, kMean},
    {"the picture's centre is cropped, not stretched", false, true},
};

Picture fitted(const Picture& picture, Size size, const Fit& fit, const Interpolation& interpolation) {
  if (!fit.pads && !fit.crops) return resized(picture, size, interpolation);
  const auto real = [](int64_t x) { return static_cast<double>(x); };
  const double tall = real(size.height) / real(picture.size.height);
  const double wide = real(size.width) / real(picture.size.width);
  const double scale = fit.pads ? std::min(tall, wide) : std::max(tall, wide);
  const auto scaled = [&](int64_t extent) {
    return std::max<int64_t>(1, std::llround(real(extent) * scale));
  };
  const Picture inner =
      resized(picture, {scaled(picture.size.height), scaled(picture.size.width)}, interpolation);
  const auto top = static_cast<int64_t>(real(size.height - inner.size.height) * fit.place);
  const auto left = static_cast<int64_t>(real(size.width - inner.size.width) * fit.place);
  Picture result{size, std::vector<float>(size.height * size.width * 3, fit.fill)};
  for (int64_t y = std::max<int64_t>(top, 0); y < std::min(size.height, top + inner.size.height); ++y) {
    for (int64_t x = std::max<int64_t>(left, 0); x < std::min(size.width, left + inner.size.width); ++x) {
      for (int channel = 0; channel < 3; ++channel)
        result.at(y, x, channel) = inner.at(y - top, x - left, channel);
    }
  }
  return result;
}

enum Layout { kOwnLayout, kOtherLayout, kUnscrambled, kTurned };
constexpr const char* kLayouts[] = {
    "",
    "the layout differs: the picture is reshaped between NHWC and NCHW, not transposed",
    "the layout differs: the given tensor was reshaped between NHWC and NCHW, and the reference's transposed",
    "the layout differs: height and width change places",
};

/// One index each into the colours, the layouts, the fits and the interpolations.
using Recipe = std::array<size_t, 4>;

class Search {
 public:
  Search(Session& session, const Sample& sample, const std::vector<Tensor>& references,
         const ImageFormat& format, const Progress& progress)
      : session_(session),
        sample_(sample),
        references_(references),
        own_(sample.inputs[sample.picture_input]),
        format_(format),
        colours_(colour_choices(format)),
        fitted_(picture_in(own_, format)),
        source_(sample.picture.value_or(fitted_)),
        progress_(progress) {}

  /// Takes the single best change, for as long as one brings the outputs closer.
  std::optional<Slip> run() {
    const bool is_resized =
        source_.size.height != fitted_.size.height || source_.size.width != fitted_.size.width;
    const Recipe counts{colours_.size(), std::size(kLayouts), is_resized ? std::size(kFits) : 1,
                        is_resized ? interpolations().size() : 1};
    const double before = difference({});
    Recipe best{};
    for (size_t round = 0; round <= best.size() && difference(best) > kExplained; ++round) {
      const Recipe start = best;
      for (size_t part = 0; part < counts.size(); ++part) {
        for (Recipe other = (start[part] == 0 ? start : with(start, part, 0)); other[part] < counts[part];
             ++other[part]) {
          if (difference(other) < kWorthwhile * difference(best)) best = other;
        }
      }
      if (best == start) break;
    }
    if (best == Recipe{} || !(difference(best) * 5 < before)) return std::nullopt;
    return describe(best, before);
  }

  int tried() const { return static_cast<int>(differences_.size()); }

 private:
  /// A difference that rounding alone can leave.
  static constexpr double kExplained = 1e-4;
  /// A change that gains less than this is taken for chance.
  static constexpr double kWorthwhile = 0.98;

  static Recipe with(Recipe recipe, size_t part, size_t choice) {
    recipe[part] = choice;
    return recipe;
  }

  Slip describe(const Recipe& recipe, double before) {
    const Colours& colours = colours_[recipe[0]];
    Slip slip{{colours.difference, kLayouts[recipe[1]], kFits[recipe[2]].difference},
              "",
              before,
              difference(recipe)};
    if (recipe[3] != 0)
      slip.differences.push_back(text("the picture is resized by ", interpolations()[recipe[3]].name));
    std::erase(slip.differences, "");
    const auto list = [](const Channels& c) {
      return text(double{c[0]}, ",", double{c[1]}, ",", double{c[2]});
    };
    if (recipe[0] != 0) {
      slip.flags =
          text("--mean ", list(colours.mean), " --std ", list(colours.std), colours.bgr ? " --bgr" : "");
    }
    return slip;
  }

  Tensor prepare(const Recipe& recipe) {
    const Size size = fitted_.size;
    if (recipe[2] != fitted_as_[2] || recipe[3] != fitted_as_[3]) {
      fitted_ = fitted(source_, size, kFits[recipe[2]], interpolations()[recipe[3]]);
      fitted_as_ = recipe;
    }
    const Colours& colours = colours_[recipe[0]];
    const int64_t pixels = size.height * size.width;
    const int64_t channels = own_.shape[own_.shape.rank() - (format_.channels_last ? 1 : 3)];
    const auto place = [&](int64_t pixel, int64_t channel, bool last) {
      return last ? pixel * channels + channel : channel * pixels + pixel;
    };
    Tensor tensor = cast(own_, DataType::kFloat32);
    for (int64_t i = 0; i < pixels; ++i) {
      for (int64_t channel = 0; channel < channels; ++channel) {
        int64_t pixel = recipe[1] == kTurned ? i % size.height * size.width + i / size.height : i;
        int64_t colour = colours.bgr ? 2 - channel : channel;
        if (recipe[1] == kUnscrambled) {
          const int64_t at = place(i, channel, !format_.channels_last);
          pixel = format_.channels_last ? at / channels : at % pixels;
          colour = format_.channels_last ? at % channels : at / pixels;
        }
        const float* rgb = &fitted_.rgb[pixel * 3];
        const float value = channels == 1 ? 0.299F * rgb[0] + 0.587F * rgb[1] + 0.114F * rgb[2] : rgb[colour];
        tensor.as<float>()[place(i, channel, format_.channels_last != (recipe[1] == kOtherLayout))] =
            std::isnan(value) ? 0 : (value - colours.mean[channel]) / colours.std[channel];
      }
    }
    return own_.type == tensor.type ? tensor : cast(tensor, own_.type);
  }

  double difference(const Recipe& recipe) {
    const auto [entry, is_new] = differences_.try_emplace(recipe, 0);
    if (!is_new) return entry->second;
    progress_("trying other preprocessing", differences_.size() - 1,
              std::max(differences_.size(), 2 * colours_.size()));
    std::vector<Tensor> inputs = sample_.inputs;
    if (recipe != Recipe{}) inputs[sample_.picture_input] = prepare(recipe);
    const Result<std::span<const TensorView>> outputs = session_.run(views_of(inputs));
    if (!outputs) return entry->second = std::numeric_limits<double>::infinity();
    for (size_t i = 0; i < references_.size(); ++i) {
      if (!references_[i]) continue;
      entry->second += measure(Tensor::borrow((*outputs)[i]), references_[i], {}, std::nullopt).relative /
                       static_cast<double>(references_.size());
    }
    return entry->second;
  }

  Session& session_;
  const Sample& sample_;
  const std::vector<Tensor>& references_;
  const Tensor& own_;
  ImageFormat format_;
  std::vector<Colours> colours_;
  Picture fitted_;
  Picture source_;
  Recipe fitted_as_{};
  std::map<Recipe, double> differences_;
  const Progress& progress_;
};

}  // namespace

std::optional<Slip> find_slip(const Model& model, Session& session, const Sample& sample,
                              const std::vector<Tensor>& references, const Progress& progress, int& tried) {
  tried = 0;
  if (sample.inputs.empty()) return std::nullopt;
  std::optional<ImageFormat> recorded = model.inputs()[sample.picture_input].image;
  if (sample.picture && (!recorded || recorded->mean.empty()))
    recorded = {{0}, {1}, recorded && recorded->bgr};
  const std::optional<ImageFormat> format = format_of(sample.inputs[sample.picture_input], recorded);
  if (!format) return std::nullopt;
  Search search(session, sample, references, *format, progress);
  std::optional<Slip> slip = search.run();
  tried = search.tried() - 1;
  return slip;
}

}  // namespace samebit::validation
