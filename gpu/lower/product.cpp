#include "gpu/lower/product.hpp"

#include "gpu/lower/tiles.hpp"

namespace samebit::gpu {
namespace {

/// With less depth, most of each word would be empty.
constexpr int64_t kLeastPackedDepth = 3;

/// An optional input that has one element or one for each channel, in the shape of a product's input or
/// result.
View by_channel(Lowering& lowering, size_t index, const Shape& shape) {
  const View list = lowering.read(index);
  Shape axes = Shape::filled(shape.rank(), -1);
  if (list.rank() > 0) axes[channel_axis_of(lowering.layer().primitive, shape.rank())] = 0;
  return with_axes(list, axes).broadcast_to(shape);
}

/// The depth that one round of the shader's loop covers.
int64_t step_of(int64_t depth, Terms terms, int64_t block) {
  if (terms == Terms::kHalfSums && block < depth && block % kQuad != 0) return 1;
  return std::min<int64_t>(depth, kQuad);
}

/// Whether it has one tap, which is never in the padding.
bool is_plain(const Axis& axis) {
  return axis.taps == 1 && axis.pad == 0 && (axis.output - 1) * axis.stride < axis.input;
}

/// Where the pixels of a 1×1 convolution are evenly spaced, it is a product with one row of them, which tiles
/// cover with less waste.
Product in_one_row(const Product& product) {
  const auto keeps_pixels = [](const Axis& axis) {
    return is_plain(axis) && axis.stride == 1 && axis.input == axis.output;
  };
  bool is_even = keeps_pixels(product.y) && keeps_pixels(product.x);
  const auto flatten = [&](const View& view) {
    Shape shape = view.shape;
    shape[view.rank() - 2] *= std::exchange(shape[view.rank() - 3], 1);
    const std::optional<View> flat = view.reshaped(shape);
    is_even = is_even && flat;
    return flat.value_or(view);
  };
  const int64_t pixels = product.y.output * product.x.output;
  const Product flat{product.target.transformed(flatten),
                     flatten(product.input),
                     product.weights,
                     {},
                     {pixels, pixels},
                     product.terms,
                     product.blocks};
  return is_even ? flat : product;
}

}  // namespace

int block_of(const Layer& layer) {
  return computes_in_integers(layer.precision) ? kExactBlock : std::max(half_block(layer), 1);
}

Terms terms_of(const Lowering& lowering) {
  const Layer& layer = lowering.layer();
  if (computes_in_integers(layer.precision)) {
    const WeightLayout layout(layer.primitive, lowering.input_fact(Int8Inputs::kWeights).shape);
    if (lowering.arithmetic().byte_dot && layout.depth >= kLeastPackedDepth &&
        lowering.is_fixed(Int8Inputs::kDataZero))
      return Terms::kPackedBytes;
    return layout.terms() > kExactBlock ? Terms::kBytes : Terms::kHalves;
  }
  switch (storage_type(layer.precision)) {
    case StorageType::kFloat32: return Terms::kFloats;
    case StorageType::kFloat16: return half_block(layer) > 0 ? Terms::kHalfSums : Terms::kHalves;
  }
  __builtin_unreachable();
}

bool fits_shader_loop(const Lowering& lowering, int64_t taps, int64_t depth) {
  const Terms terms = terms_of(lowering);
  const bool suits_int8 = taps <= kExactBlock && lowering.input_fact(Int8Inputs::kWeights).is_constant() &&
                          lowering.is_fixed(Int8Inputs::kWeightZero) &&
                          lowering.input(Int8Inputs::kScale) != kAbsent;
  if (computes_in_integers(lowering.layer().precision) && !suits_int8) return false;
  const int64_t step = step_of(depth, terms, half_block(lowering.layer()));
  const int64_t steps = divide_up(depth, step);
  // Leaving a loop counts as a round. A step outside the main loop has a loop over its terms.
  const bool emulates = is_emulated(terms, lowering.arithmetic());
  const int64_t outside = emulates ? steps : steps > 1 ? std::min<int64_t>(steps, kMostSteps) : 0;
  return taps * (steps + outside * (step + 1) + 3) <= kMostRounds;
}

Target product_result(Lowering& lowering, Terms terms, const Order& order, Epilogue head) {
  if (lowering.layer().half_totals) head.then("round_to_half");
  // Beside emulated products, one more dispatch costs nothing, and a shader for each expression takes long to
  // compile.
  if (is_emulated(terms, lowering.arithmetic())) return {lowering.plain_result(order, Padded::kYes), head};
  return lowering.result(order, Padded::kYes, head);
}

View factors_of(Lowering& lowering, int axis) {
  if (lowering.input(Int8Inputs::kDataZero) == kAbsent || terms_of(lowering) == Terms::kPackedBytes)
    return lowering.read_in_quads(0, axis);
  const View data = lowering.read(0);
  // fp16 holds the difference of any two bytes.
  Target centered{lowering.temporary(data.shape, innermost(data.rank(), axis), Padded::kYes,
                                     stored_as(StorageType::kFloat16, lowering.arithmetic()))};
  centered.epilogue.then(
      "op_subtract", {centered.epilogue.operand(by_channel(lowering, Int8Inputs::kDataZero, data.shape))});
  lowering.map("widen", centered, data);
  return centered.view;
}

View weights_of(Lowering& lowering, int64_t variant, const Arrange& arrange) {
  return terms_of(lowering) == Terms::kPackedBytes ? packed_byte_weights(lowering, variant, arrange)
                                                   : lowering.weights(1, variant, arrange);
}

Epilogue bias_of(Lowering& lowering) {
  Epilogue epilogue;
  const auto operand = [&](size_t index) {
    return epilogue.operand(by_channel(lowering, index, lowering.result_shape()));
  };
  int addend = epilogue.constant(0);
  if (lowering.input(2) != kAbsent) addend = epilogue.call("op_add", {operand(2), addend});
  if (lowering.input(Int8Inputs::kScale) == kAbsent) return epilogue.then("op_add", {addend});
  return epilogue.then("op_fma", {operand(Int8Inputs::kScale), addend});
}

void add_product(Lowering& lowering, const char* name, const Product& product) {
  const auto [target, input, weights, y, x, terms, blocks] = in_one_row(product);
  Shape grid;
  Dispatch dispatch = lowering.start(name, Kernel::kProduct, target, input, weights, 3, grid);
  const int64_t depth = input.shape[input.rank() - 1];
  const int64_t step = step_of(depth, terms, blocks.channels);
  if (step == 1) dispatch.ports[kInput].lanes = Lanes::kSame;
  const int64_t quads = divide_up(dispatch.parameters.lanes, kQuad);
  dispatch.terms = terms;
  dispatch.multiply_adds = checked_multiply(target.view.shape.count(), depth * y.taps * x.taps);
  const bool is_windowed = !is_plain(y) || !is_plain(x);
  const Tile tile = choose_tile(
      lowering, dispatch, {grid.count() * y.output, x.output, depth, step, blocks.channels, is_windowed});

  const bool has_rest = tile.steps == 0 || depth % (tile.steps * step) != 0;
  dispatch.constants = {static_cast<uint32_t>(tile.rows),
                        static_cast<uint32_t>(tile.quads),
                        tile.is_staged,
                        static_cast<uint32_t>(step),
                        static_cast<uint32_t>(tile.steps),
                        has_rest,
                        is_windowed,
                        terms == Terms::kPackedBytes,
                        y.output == 1};
  set_tile(dispatch, tile.rows * tile.quads);
  set_window(dispatch, y, x);
  const bool is_signed = lowering.input_fact(0).type == DataType::kInt8;
  set_sizes(dispatch, 12,
            {depth, blocks.taps, blocks.channels, is_signed ? std::bit_cast<int32_t>(0x80808080U) : 0});
  const int64_t tiles_in_row = divide_up(x.output, tile.rows);
  dispatch.parameters.divisors[0] = Divisor::of(tiles_in_row);
  grid.push_back(divide_up(y.output * tiles_in_row, tile.is_staged ? kDown : 1));
  grid.push_back(divide_up(quads, tile.quads * (tile.is_staged ? kAcross : 1)));
  if (tile.is_staged) {
    dispatch.group_size = kDown * kAcross;
    dispatch.shared_quads = static_cast<int>(tile.rows * kDown + kQuad * kAcross * tile.quads) * kAcross;
    dispatch.invocations = grid.count() * dispatch.group_size;
  }
  lowering.add(std::move(dispatch), grid);
}

View lower(Lowering& lowering, const op::MatMul& /*product*/) {
  const Shape& shape = lowering.result_shape();
  const int rank = shape.rank();
  const int left_rank = lowering.input_fact(0).shape.rank(), right_rank = lowering.input_fact(1).shape.rank();
  const int64_t depth = lowering.input_fact(0).shape[left_rank - 1];
  if (rank >= kGridAxes || !fits_shader_loop(lowering, 1, depth)) return {};
  const View left = factors_of(lowering, left_rank - 1);
  const View right = lowering.input_fact(1).is_constant()
                         ? weights_of(lowering, 0, [](const View& view) { return view; })
                         : lowering.read_in_quads(1, right_rank - 1);
  const Target target = product_result(lowering, terms_of(lowering), row_major(rank), bias_of(lowering));

  // Each matrix is an image of one row.
  const auto as_images = [&](const View& view) {
    Shape full = shape.part(0, rank - 2), axes = row_major(rank - 2);
    for (const int64_t axis : {-1, rank - 2, rank - 1}) axes.push_back(axis);
    for (const int back : {2, 1}) full.push_back(view.shape[view.rank() - back]);
    return with_axes(view.broadcast_to(full), axes);
  };
  const int64_t rows = shape[rank - 2];
  add_product(lowering, "matmul",
              {target.transformed(as_images),
               as_images(left),
               as_images(right),
               {},
               {rows, rows},
               terms_of(lowering),
               {1, block_of(lowering.layer())}});
  return target.view;
}

}  // namespace samebit::gpu
