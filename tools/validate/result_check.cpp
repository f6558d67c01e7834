#include "tools/validate/result_check.hpp"

#include <algorithm>

#include "runtime/base/failure.hpp"

namespace samebit::validation {

double ResultCheck::add(const Sample& sample, std::span<const Tensor> outputs,
                        std::span<const Tensor> references) {
  const ResultMeasures own = judge_->measure(sample.inputs, outputs, references);
  measures_.add(own);
  return gravest(ResultFinding{own, judge_->limits()}.rulings()).load;
}

std::shared_ptr<const ShownResults> ResultCheck::show(const Sample& sample, const InputFiles& files,
                                                      std::span<const Tensor> outputs,
                                                      std::span<const Tensor> references) const {
  constexpr int64_t kShownSide = 1140;  // The width of the report's page.
  const auto fitted = sample.mappings.find(picture_.name);
  const std::optional<Image> file = fitted == sample.mappings.end() ? std::nullopt : first_image(files);
  const Tensor& input = sample.inputs[judge_->task()->input];
  const std::optional<ImageFormat> format = format_of(input, picture_.image);
  if (!file && !format) return nullptr;
  const Picture whole = file ? Picture::of(*file) : picture_in(input, *format);
  const auto scaled = [&](int64_t extent) {
    return std::max<int64_t>(extent * kShownSide / std::max(whole.size.width, whole.size.height), 1);
  };
  const Size size{scaled(whole.size.height), scaled(whole.size.width)};

  Mapping mapping = file ? fitted->second : judge_->mapping_of(sample.inputs);
  mapping.frame_width = mapping.region.width = static_cast<int>(size.width);
  mapping.frame_height = mapping.region.height = static_cast<int>(size.height);
  Result<ShownResults> shown = capture([&] {
    return ShownResults{judge_, resized(whole, size, interpolations()[0]).rounded(),
                        judge_->decode(mapping, outputs), judge_->decode(mapping, references)};
  });
  // Outputs that a fault has ruined may not decode, and the verdict says more about those.
  return shown ? std::make_shared<ShownResults>(*std::move(shown)) : nullptr;
}

}  // namespace samebit::validation
