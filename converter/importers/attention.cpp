#include <array>

#include "converter/builder/node.hpp"
#include "converter/importers/table.hpp"

namespace samebit::importers {
namespace {

using namespace building;

/// [batch, tokens, heads * size] as [batch, heads, tokens, size]. A tensor of that rank stays.
Ref split_heads(Node& node, Ref x, const char* attribute) {
  require(x.rank() == 3 || x.rank() == 4, "it has an input of rank ", x.rank(), ", but needs 3 or 4");
  if (x.rank() == 4) {
    const int64_t stated = node.integer(attribute, 0);
    require(stated == 0 || x.extent(1) == kDynamic || x.extent(1) == stated, attribute, " is ", stated,
            ", but its input has ", x.extent(1));
    return x;
  }
  const int64_t heads = node.integer(attribute);
  require(heads > 0, attribute, " is ", heads, ", but must be positive");
  return transpose(reshape(x, {extents_of(x, 0, 2), heads, extent_of(x, 2) / heads}), {0, 2, 1, 3});
}

Ref merge_heads(Ref x) {
  return reshape(transpose(x, {0, 2, 1, 3}),
                 {extent_of(x, 0), extent_of(x, 2), extent_of(x, 1) * extent_of(x, 3)});
}

/// Each head of keys or values serves a group of the queries' heads.
Ref repeat_heads(Ref x, Ref queries) {
  if (x.extent(1) == queries.extent(1) && x.extent(1) != kDynamic) return x;
  const Ref groups = expand(unsqueeze(x, {2}), {extent_of(queries, 1) / extent_of(x, 1), 1, 1});
  return reshape(groups, {extent_of(x, 0), extent_of(queries, 1), extents_of(x, 2)});
}

/// The mask as numbers to add. From opset 24 on, the keys beyond its end are left out.
Ref mask_bias(Node& node, Ref mask, Ref keys) {
  const DataType type = keys.type();
  const Ref bias =
      mask.type() == DataType::kBool ? select(mask, Formula(0, type), -kInfinity) : cast(mask, type);
  if (node.opset() < 24 || (mask.extent(-1) == keys.extent(2) && keys.extent(2) != kDynamic)) return bias;
  Builder& builder = node.builder();
  return add_layer(op::Pad{}, {bias, join(builder, {0, extent_of(keys, 2) - extent_of(mask, -1)}),
                               scalar(builder, type, -kInfinity), builder.list({-1})});
}

/// What is added to the scores, if anything: minus infinity where a query may not see a key.
Ref attention_bias(Node& node, Ref queries, Ref keys) {
  const Ref mask = node.optional_input(3), past = node.optional_input(4), lengths = node.index_input(6);
  const int64_t left = node.integer("left_window_size", -1),
                stated_right = node.integer("right_window_size", -1);
  require(left >= -1 && stated_right >= -1, "a window's size must be -1 or more");
  const int64_t right = node.flag("is_causal") ? 0 : stated_right;
  const Ref given = mask ? mask_bias(node, mask, keys) : mask;
  if (left < 0 && right < 0 && !lengths) return given;

  Formula bias = given ? Formula(given) : Formula(0, keys.type());
  const Ref key = count_to(extent_of(keys, 2));
  Formula query = append_axes(count_to(extent_of(queries, 2)), 1);
  if (past) {
    query = query + extent_of(past, 2);
  } else if (lengths) {
    query = query + append_axes(lengths, 3) - extent_of(queries, 2);
  }
  if (left >= 0) bias = select(query - key <= left, bias, -kInfinity);
  if (right >= 0) bias = select(key - query <= right, bias, -kInfinity);
  return lengths ? select(key < append_axes(lengths, 3), bias, -kInfinity) : bias;
}

void import_attention(Node& node) {
  const int64_t shown = node.integer_among("qk_matmul_output_mode", {0, 1, 2, 3});
  const bool is_wide = node.element_type("softmax_precision") == DataType::kFloat64;
  const Ref queries = split_heads(node, node.input(0), "q_num_heads");
  const auto with_past = [&](int index) {
    const Ref own = split_heads(node, node.input(index), "kv_num_heads"),
              past = node.optional_input(index + 3);
    const Ref all = past ? add_layer(op::Concat{.axis = 2}, {past, own}) : own;
    node.set_output(index, all, node.declared_type(index));
    return repeat_heads(all, queries);
  };
  const Ref keys = with_past(1), values = with_past(2);
  const DataType type = queries.type();

  const Formula scale =
      node.has("scale") ? Formula(node.number("scale")) : 1 / sqrt(cast(extent_of(queries, 3), type));
  const Ref products = add_layer(op::MatMul{}, {queries * scale, transpose(keys, {0, 1, 3, 2})});
  const float cap = node.number("softcap", 0);
  const Ref capped = cap > 0 ? Ref(unary(Opcode::kTanh, products / cap) * cap) : products;
  const Ref bias = attention_bias(node, queries, keys);
  const Ref scores = bias ? Ref(capped + bias) : capped;
  const Ref weights =
      cast(add_layer(op::Softmax{.axis = -1}, {cast(scores, is_wide ? DataType::kFloat64 : type)}), type);

  // A query that sees no key gives zeros. They are put in last, so that the three layers stay neighbours.
  const Ref most = bias ? reduce(op::ReduceKind::Max, bias, {-1}, true) : bias;
  const auto unless_blind = [&](Ref x) { return bias ? Ref(select(equal(most, -kInfinity), 0, x)) : x; };
  const Ref y = unless_blind(add_layer(op::MatMul{}, {weights, cast(values, type)}));
  node.set_output(node.input(0).rank() == 3 ? merge_heads(y) : y);
  if (node.wants(3)) node.set_output(3, std::array{products, capped, scores, unless_blind(weights)}[shown]);
}

void import_rotary_embedding(Node& node) {
  const bool is_interleaved = node.flag("interleaved");
  const int64_t stated = node.integer("rotary_embedding_dim", 0);
  require(stated >= 0 && stated % 2 == 0, "rotary_embedding_dim is ", stated, ", but must be even");
  const Ref x = split_heads(node, node.input(0), "num_heads");
  const Ref turned = stated > 0 ? slice(x, 3, 0, stated) : x;
  // The two numbers that turn together get an axis of their own.
  const int64_t axis = is_interleaved ? 4 : 3;
  const Formula half = extent_of(turned, 3) / 2;
  const Ref pairs =
      reshape(turned, {extents_of(x, 0, 3), is_interleaved ? half : 2, is_interleaved ? 2 : half});
  const auto table = [&](int index) {
    const Ref places = node.index_input(3);
    return unsqueeze(places ? gather(node.input(index), places, 0) : node.input(index), {1, axis});
  };
  const Ref cosines = table(1), sines = table(2);
  const Ref a = slice(pairs, axis, 0, 1), b = slice(pairs, axis, 1, 2);
  Ref y = reshape(add_layer(op::Concat{.axis = axis}, {a * cosines - b * sines, a * sines + b * cosines}),
                  {shape_of(turned)});
  if (stated > 0) y = add_layer(op::Concat{.axis = 3}, {y, slice(x, 3, stated, kEnd)});
  node.set_output(node.input(0).rank() == 3 ? merge_heads(y) : y);
}

constexpr Importer kAttentionImporters[] = {
    {"Attention", 23,
     "is_causal kv_num_heads left_window_size q_num_heads qk_matmul_output_mode right_window_size scale "
     "softcap softmax_precision",
     import_attention, "The softmax is never narrower than the other layers."},
    {"RotaryEmbedding", 23, "interleaved num_heads rotary_embedding_dim", import_rotary_embedding},
};

}  // namespace

Family attention() { return kAttentionImporters; }

}  // namespace samebit::importers
