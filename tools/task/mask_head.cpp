// The "mask" and the "score" of a description.
#include <algorithm>

#include "tools/task/heads.hpp"

namespace samebit::tasks {
namespace {

/// Probabilities may stray a little, as after a cubic resize.
bool has_logits(const Tensor& numbers) {
  return std::any_of(numbers.as<float>(), numbers.as<float>() + numbers.count(),
                     [](float x) { return x < -0.25F || x > 1.25F; });
}

}  // namespace

std::optional<uint8_t> read_activation(Fields& fields) {
  return fields.choice("activation", {"none", "sigmoid", "softmax"});
}

int64_t HeadReader::read_maps(Fields& fields, int output, uint8_t& layout, uint8_t& alignment) const {
  layout = fields.choice("layout", {"auto", "nchw", "nhwc"}).value_or(0);
  alignment = fields.choice("alignment", {"centres", "corners", "origin"}).value_or(0);
  const Trial::Output& maps = trial_.outputs()[output];
  const Shape& shape = maps.shape();
  // A cube does not show its layout, so it is taken to have that of the picture.
  if (layout == 0 && shape.rank() == 4 && shape[1] == shape[2] && shape[2] == shape[3])
    layout =
        static_cast<uint8_t>(trial_.has_channels_last() ? Layout::kChannelsLast : Layout::kChannelsFirst);
  frames::Buffer unused;
  const Result<frames::Stack> stack = capture([&] {
    return frames::Stack(trial_.mapping(), {maps.numbers.view(), Layout{layout}}, unused);
  });
  if (!stack) fail(ErrorCode::kInvalidArgument, "\"", maps.name, "\": ", stack.error().message);
  layout = static_cast<uint8_t>(stack->layout);
  return stack->channels;
}

void HeadReader::read_mask(Fields& fields) {
  const std::optional<uint8_t> decoder = fields.choice("decoder", {"prototypes", "mask", "labels"});
  fields.expect(decoder.has_value(), "decoder", "is missing; write prototypes, mask or labels");
  MaskHead& head = *(task_.mask = std::make_unique<MaskHead>());
  head.decoder = MaskDecoder{*decoder};
  const bool has_prototypes = head.decoder == MaskDecoder::Prototypes;
  head.output = trial_.find(
      fields, "output", has_prototypes ? "mask prototypes" : "a map", [&](const Trial::Output& output) {
        return output.shape().rank() == 4 || (output.shape().rank() == 3 && !has_prototypes);
      });
  const Trial::Output& maps = trial_.outputs()[head.output];
  mask_channels_ = read_maps(fields, head.output, head.layout, head.alignment);
  if (head.decoder == MaskDecoder::Labels) head.background = fields.whole("background", 0, -1, 255);
  if (head.decoder != MaskDecoder::Probability) return;

  fields.expect(mask_channels_ <= 2 || fields.find("channel"), "channel", "must be given, since ",
                maps.label(), " has ", mask_channels_, "; for a label at each pixel, the task is labels");
  head.channel =
      fields.whole("channel", static_cast<int>(mask_channels_) - 1, 0, static_cast<int>(mask_channels_) - 1);
  const Activation found = !has_logits(maps.numbers) ? Activation::kNone
                           : mask_channels_ == 2     ? Activation::kSoftmax
                                                     : Activation::kSigmoid;
  head.activation = read_activation(fields).value_or(static_cast<uint8_t>(found));
  head.has_threshold = fields.find("threshold") != nullptr;
  const bool is_raw = fields.find("activation") && Activation{head.activation} == Activation::kNone;
  head.threshold = static_cast<float>(fields.number("threshold", 0, is_raw ? -1e30 : 0, is_raw ? 1e30 : 1));
}

void HeadReader::read_score(Fields& fields) {
  ScoreHead& head = *(task_.score = std::make_unique<ScoreHead>());
  head.output = trial_.find(fields, "output", "one score",
                            [](const Trial::Output& output) { return output.shape().count() == 1; });
  const bool is_logit = has_logits(trial_.outputs()[head.output].numbers);
  head.activation = read_activation(fields).value_or(
      static_cast<uint8_t>(is_logit ? Activation::kSigmoid : Activation::kNone));
}

}  // namespace samebit::tasks
