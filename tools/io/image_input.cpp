#include "tools/io/image_input.hpp"

#include "runtime/vision/picture_input.hpp"

namespace samebit {

Tensor image_to_tensor(const Image& image, const TensorInfo& input, std::vector<std::string>& warnings,
                       const FrameOptions& options, Mapping* mapping) {
  constexpr float kUnscaled[] = {1};
  const bool is_raw = frames::lacks_normalisation(input);
  const TensorInfo described = is_raw ? frames::with_format(input, {.std = kUnscaled}) : input;
  Preprocessor preprocessor = unwrap(Preprocessor::create(described, options));
  const Prepared prepared = unwrap(preprocessor.prepare(
      {PixelFormat::kRgb, static_cast<int>(image.width), static_cast<int>(image.height), image.rgb}));
  if (is_raw) {
    warnings.push_back(text("input \"", input.name, "\" gets pixels in 0..255, as the model records no ",
                            "normalisation; if it expects one, convert with --mean and --std"));
  }
  if (image.had_transparency) warnings.emplace_back("the image's transparency is ignored");
  if (mapping) *mapping = prepared.mapping;
  return Tensor::borrow(prepared.tensor).clone();
}

}  // namespace samebit
