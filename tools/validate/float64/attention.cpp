#include <algorithm>

#include "tools/validate/float64/steps.hpp"

namespace samebit::float64 {
namespace {

/// As [batch, heads, tokens, size].
Array by_head(const Array& x, int64_t heads) {
  if (x.rank() == 4) return x;
  require(x.rank() == 3 && heads > 0, "it needs heads");
  return transposed(reshaped(x, {x.shape[0], x.shape[1], heads, x.shape[2] / heads}), {0, 2, 1, 3});
}

/// Back in the form of the call's first input.
Array by_token(const Call& call, Array y) {
  if (call[0].rank() == 4) return y;
  return reshaped(transposed(y, {0, 2, 1, 3}), {y.shape[0], y.shape[2], y.shape[1] * y.shape[3]});
}

Array for_each_of(int64_t heads, const Array& x) {
  require(x.shape[1] > 0 && heads % x.shape[1] == 0, "the heads do not form groups");
  return along(x, 1, heads, [&](Line line, Out y) {
    for (int64_t head = 0; head < heads; ++head) y[head] = line[head / (heads / x.shape[1])];
  });
}

/// The mask, stretched to the scores' shape.
Array mask_of(const Call& call, const Shape& shape) {
  if (!call.optional(3)) return {call[0].type, shape};
  Array mask = call[3];
  if (mask.type == DataType::kBool) {
    for (Number& x : mask.numbers) x = {x.value != 0 ? 0 : -kInfinity};
  }
  if (call.opset >= 24 && mask.rank() > 0) {
    mask = along(mask, mask.rank() - 1, shape[3], [](Line line, Out y) {
      for (size_t key = 0; key < y.size(); ++key) y[key] = key < line.size() ? line[key] : Number{-kInfinity};
    });
  }
  return expanded(mask, shape);
}

/// Adds the mask, and hides from each query the keys that it may not see.
Array masked(const Call& call, Array scores) {
  const Shape shape = scores.shape;
  const Array mask = mask_of(call, shape);
  const int64_t left = call.integer("left_window_size", -1), right = call.integer("right_window_size", -1);
  const bool is_causal = call.integer("is_causal", 0) != 0;
  const std::vector<int64_t> lengths =
      call.optional(6) ? call[6].integers() : std::vector(shape[0], shape[3]);
  for (int64_t i = 0; i < scores.count(); ++i) {
    const int64_t length = lengths.at(i / (shape[1] * shape[2] * shape[3])), key = i % shape[3];
    const int64_t earlier = call.optional(4) ? call[4].shape[2] : call.optional(6) ? length - shape[2] : 0;
    const int64_t ahead = key - (earlier + i / shape[3] % shape[2]);
    const bool is_hidden = key >= length || (is_causal && ahead > 0) || (left >= 0 && -ahead > left) ||
                           (right >= 0 && ahead > right) || mask[i].value == -kInfinity;
    scores[i] = is_hidden ? Number{-kInfinity} : call.rounding.add(scores[i], mask[i]);
  }
  return scores;
}

Arrays attention(const Call& call) {
  const Steps step(call);
  const Array queries = by_head(call[0], call.integer("q_num_heads", 0));
  const auto present = [&](size_t input) {
    const Array own = by_head(call[input], call.integer("kv_num_heads", 0));
    return call.optional(input + 3) ? step("Concat", {call[input + 3], own}, {{.name = "axis", .integer = 2}})
                                    : own;
  };
  const Array keys = present(1), values = present(2);
  const int64_t heads = queries.shape[1];
  Array scale = step.number(call.real("scale", 1 / std::sqrt(static_cast<double>(queries.shape[3]))));
  scale[0] = call.rounding.round(scale[0]);

  // Only one stage of the scores is kept, since they are large.
  Array scores =
      step("MatMul", {step("Mul", {queries, scale}), transposed(for_each_of(heads, keys), {0, 1, 3, 2})});
  Array shown;
  const auto show = [&](int64_t stage) {
    if (call.node.outputs.size() > 3 && call.integer("qk_matmul_output_mode", 0) == stage) shown = scores;
  };
  show(0);
  if (const Array cap = step.number(call.real("softcap", 0)); cap[0].value > 0)
    scores = step("Mul", {step("Tanh", {step("Div", {scores, cap})}), cap});
  show(1);
  scores = masked(call, std::move(scores));
  show(2);
  Array weights = step("Softmax", {scores});
  const int64_t count = scores.shape[3];
  for (int64_t first = 0; first < scores.count(); first += count) {
    const Line row = Line(scores.numbers).subspan(first, count);
    if (std::ranges::all_of(row, [](Number x) { return x.value == -kInfinity; }))
      std::fill_n(weights.numbers.begin() + first, count, Number());
  }
  scores = std::move(weights);
  show(3);
  return {by_token(call, step("MatMul", {scores, for_each_of(heads, values)})), keys, values, shown};
}

Arrays rotary_embedding(const Call& call) {
  const Rounding& r = call.rounding;
  const Steps step(call);
  Array x = by_head(call[0], call.integer("num_heads", 0));
  const int64_t size = x.shape[3], stated = call.integer("rotary_embedding_dim", 0);
  const int64_t half = (stated > 0 ? stated : size) / 2;
  require(2 * half <= size, "it turns more numbers than a head has");
  const auto table = [&](size_t input) {
    const Array own = call.optional(3) ? step("Gather", {call[input], call[3]}) : call[input];
    require(own.rank() == 3, "its tables do not fit");
    return expanded(reshaped(own, {own.shape[0], 1, own.shape[1], own.shape[2]}),
                    {x.shape[0], x.shape[1], x.shape[2], half});
  };
  const Array cosines = table(1), sines = table(2);
  const bool is_interleaved = call.integer("interleaved", 0) != 0;
  for (int64_t i = 0; i < cosines.count(); ++i) {
    const int64_t first = i / half * size + i % half * (is_interleaved ? 2 : 1);
    const int64_t second = first + (is_interleaved ? 1 : half);
    const Number a = x[first], b = x[second];
    x[first] = r.subtract(r.multiply(a, cosines[i]), r.multiply(b, sines[i]));
    x[second] = r.add(r.multiply(a, sines[i]), r.multiply(b, cosines[i]));
  }
  return only(by_token(call, std::move(x)));
}

}  // namespace

void add_attention(Operators& operators) {
  operators["Attention"] = attention;
  operators["RotaryEmbedding"] = rotary_embedding;
}

}  // namespace samebit::float64
