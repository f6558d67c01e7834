// A lowered layer runs on the float32 kernels, between steps that round what it reads and writes.

#include "runtime/primitives/precision.hpp"

#include "runtime/cpu/lowering.hpp"

namespace samebit::cpu {
namespace {

void round_line(const kernels::Pixels& to, const kernels::Pixels& from, int64_t pixels, int64_t channels) {
  for (int64_t p = 0; p < pixels; ++p) {
    float* out = to.data + p * to.pixel_stride;
    const float* in = from.data + p * from.pixel_stride;
    if (to.channel_stride == 1 && from.channel_stride == 1) {
#pragma omp simd
      for (int64_t c = 0; c < channels; ++c) out[c] = round_to_half(in[c]);
    } else {
      for (int64_t c = 0; c < channels; ++c)
        out[c * to.channel_stride] = round_to_half(in[c * from.channel_stride]);
    }
  }
}

}  // namespace

ValueId Lowering::add_stand_in(ValueId value, Fact fact) {
  facts_.push_back(std::move(fact));
  views_.emplace_back();
  concat_of_.emplace_back();
  stands_for_.push_back(value);
  return static_cast<ValueId>(facts_.size() - 1);
}

View Lowering::rounded(const View& from, const View& to) {
  const View views[] = {to, from};
  Step step = nest_step("round", views);
  step.cycles = static_cast<double>(to.shape.count());
  step.run = [width = step.ports[0].width, channels = step.ports[0].channels](const Work& work) {
    for_each_line(work, 2, width, [&](int64_t y, int64_t pixels) {
      round_line(work.images[0].pixels(y), work.images[1].pixels(y), pixels, channels);
    });
  };
  add(std::move(step));
  return to;
}

ValueId Lowering::rounded_read(ValueId value) {
  if (value == kAbsent || fact(value).dead) return value;
  const Fact known = fact(value);
  if (known.type != DataType::kFloat32 && known.type != DataType::kFloat16) return value;
  if (known.is_constant()) return add_stand_in(value, Fact::of(rounded_to_half(known.value)));
  if (is_rounded_[value] || known.shape.count() == 0) return value;
  const ValueId copy = add_stand_in(value, known);
  const View from = view(value);
  views_[copy] = rounded(from, temporary(from.type, from.shape, from.order()));
  return copy;
}

void Lowering::lower_rounded_layer() {
  const Layer& original = job_.graph.layers[layer_];
  size_t index = 0;
  for (auto* list : {&current_.inputs, &current_.operands}) {
    for (ValueId& value : *list) {
      if (rounds_read(original, index++)) value = rounded_read(value);
    }
  }
  const ValueId output = original.outputs[0];
  if (fact(output).type != DataType::kFloat32 || fact(output).shape.count() == 0) return lower_layer();

  const ValueId wide = current_.outputs[0] = add_stand_in(output, fact(output));
  lower_layer();
  const View from = views_[wide];
  views_[output] = rounded(from, place(output, from.order()));
  is_rounded_[output] = true;
}

}  // namespace samebit::cpu
