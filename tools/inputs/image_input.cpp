#include "tools/inputs/image_input.hpp"

#include "runtime/frames/picture_input.hpp"

namespace samebit {

Tensor image_to_tensor(const Image& image, const TensorInfo& input, std::vector<std::string>& warnings,
                       const FrameOptions& options, Mapping* mapping) {
  TensorInfo described = input;
  if (!input.image) described.image = frames::plain_format(input);
  Preprocessor preprocessor = unwrap(Preprocessor::create(described, options));
  const Prepared prepared = unwrap(preprocessor.prepare(
      {PixelFormat::kRgb, static_cast<int>(image.width), static_cast<int>(image.height), image.rgb}));
  if (!input.image && is_float(input.type)) {
    warnings.push_back(text("input \"", input.name, "\" gets RGB pixels in 0..255, as the model records no ",
                            "normalisation; if it expects one, convert with --mean and --std"));
  }
  if (image.had_transparency) warnings.emplace_back("the image's transparency is ignored");
  if (mapping) *mapping = prepared.mapping;
  return Tensor::borrow(prepared.tensor).clone();
}

}  // namespace samebit
