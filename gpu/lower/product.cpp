#include "gpu/lower/product.hpp"

#include "runtime/primitives/int8.hpp"
namespace samebit::gpu {
namespace {

/// The accumulators that one invocation keeps in registers: rows by quads of columns.
struct Tile {
  int64_t rows, quads;
  bool uses_shared_memory = false;
};

/// A work group that reads through shared memory, in invocations. With its tile, it shares 16 kB, which is
/// Vulkan's minimum.
constexpr int kAcross = 8, kDown = 16;
/// Fewer invocations leave most of even a small GPU idle.
constexpr int64_t kFewInvocations = 4096;

/// So few multiply-adds take a software driver far less time than compiling a large tile does.
constexpr int64_t kLittleWork = 1 << 19;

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

Tile choose_tile(const Lowering& lowering, Terms terms, int64_t batch, int64_t rows, int64_t quads,
                 int64_t depth, int64_t work) {
  const Traits& traits = lowering.traits();
  if (is_emulated(terms, lowering.arithmetic())) return {std::min<int64_t>(rows, 2), 1};
  // Reads are all that costs there, and a larger tile has fewer for each multiply-add.
  if (traits.is_cpu) return {rows < 16 ? 1 : work < kLittleWork ? 2 : 8, quads == 1 || quads == 3 ? 1 : 2};

  // 32 sums leave room for the operands in the 64 registers that a Mali thread has.
  const auto invocations = [&](const Tile& tile) {
    return batch * divide_up(rows, tile.rows) * divide_up(quads, tile.quads);
  };
  const Tile shared{4, 2, true};
  const bool fills_groups =
      rows >= kDown * shared.rows && 4 * quads >= 3 * round_up(quads, kAcross * shared.quads);
  if (traits.has_local_memory && fills_groups && depth >= 4 * kQuad) return shared;
  for (const Tile tile : {Tile{4, 2}, Tile{4, 1}, Tile{2, 1}}) {
    if (rows >= tile.rows && (quads % tile.quads == 0 || quads > 4) && invocations(tile) >= kFewInvocations)
      return tile;
  }
  return {1, 1};
}

}  // namespace

int block_of(const Layer& layer) {
  return computes_in_integers(layer.precision) ? kExactBlock : std::max(half_block(layer), 1);
}

Terms terms_of(const Layer& layer) {
  if (computes_in_integers(layer.precision)) return Terms::kBytes;
  switch (storage_type(layer.precision)) {
    case StorageType::kFloat32: return Terms::kFloats;
    case StorageType::kFloat16: return half_block(layer) > 0 ? Terms::kHalfSums : Terms::kHalves;
  }
  __builtin_unreachable();
}

bool is_emulated(Terms terms, const Arithmetic& arithmetic) {
  return !arithmetic.relaxed &&
         (terms == Terms::kFloats ? !arithmetic.fma : terms == Terms::kHalfSums && !arithmetic.half_fma);
}

bool fits_shader_loop(const Lowering& lowering, int64_t taps, int64_t depth) {
  const Terms terms = terms_of(lowering.layer());
  if (terms == Terms::kBytes && (taps > kExactBlock || !lowering.has_fixed_int8_weights() ||
                                 lowering.input(Int8Inputs::kScale) == kAbsent))
    return false;
  const int64_t step = step_of(depth, terms, half_block(lowering.layer()));
  // Leaving a loop counts as a round.
  return taps * (divide_up(depth, step) * (is_emulated(terms, lowering.arithmetic()) ? step + 2 : 1) + 2) <=
         kMostRounds;
}

Target product_result(Lowering& lowering, Terms terms, const Order& order, Epilogue head) {
  if (lowering.layer().half_totals) head.then("round_to_half");
  // Beside emulated products, one more dispatch costs nothing, and a shader for each expression takes long to
  // compile.
  if (is_emulated(terms, lowering.arithmetic())) return {lowering.plain_result(order, Padded::kYes), head};
  return lowering.result(order, Padded::kYes, head);
}

View factors_of(Lowering& lowering, int axis) {
  if (lowering.input(Int8Inputs::kDataZero) == kAbsent) return lowering.read_in_quads(0, axis);
  const View data = lowering.read(0);
  Target centered{lowering.temporary(data.shape, innermost(data.rank(), axis), Padded::kYes)};
  centered.epilogue.then(
      "op_subtract", {centered.epilogue.operand(by_channel(lowering, Int8Inputs::kDataZero, data.shape))});
  lowering.map("widen", centered, data);
  return centered.view;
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
  const auto& [target, input, weights, y, x, terms, blocks] = product;
  Shape grid;
  Dispatch dispatch = lowering.start(name, Kernel::kProduct, target, input, weights, 3, grid);
  const int64_t depth = input.shape[input.rank() - 1];
  const int64_t step = step_of(depth, terms, blocks.channels);
  if (step == 1) dispatch.ports[kInput].lanes = Lanes::kSame;
  const int64_t rows = y.output * x.output;
  const int64_t quads = divide_up(dispatch.parameters.lanes, kQuad);
  const int64_t work = checked_multiply(grid.count() * rows * quads * kQuad, depth * y.taps * x.taps);
  const Tile tile = choose_tile(lowering, terms, grid.count(), rows, quads, step == kQuad ? depth : 0, work);
  dispatch.operations = work * operations_per_term(terms, lowering.arithmetic());
  const auto is_plain = [](const Axis& axis) {
    return axis.taps == 1 && axis.pad == 0 && (axis.output - 1) * axis.stride < axis.input;
  };

  dispatch.terms = terms;
  dispatch.constants = {static_cast<uint32_t>(tile.rows),
                        static_cast<uint32_t>(tile.quads),
                        static_cast<uint32_t>(step),
                        depth % step != 0,
                        !is_plain(y) || !is_plain(x),
                        tile.uses_shared_memory,
                        !is_emulated(terms, lowering.arithmetic())};
  set_window(dispatch, y, x);
  set_sizes(dispatch, 12, {depth, blocks.taps, blocks.channels, step});
  dispatch.parameters.divisors[0] = Divisor::of(x.output);
  grid.push_back(1);
  grid.push_back(divide_up(rows, tile.rows * (tile.uses_shared_memory ? kDown : 1)));
  grid.push_back(divide_up(quads, tile.quads * (tile.uses_shared_memory ? kAcross : 1)));
  if (tile.uses_shared_memory) {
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
                         ? lowering.weights(1, 0, [](const View& view) { return view; })
                         : lowering.read_in_quads(1, right_rank - 1);
  const Target target =
      product_result(lowering, terms_of(lowering.layer()), row_major(rank), bias_of(lowering));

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
               terms_of(lowering.layer()),
               {1, block_of(lowering.layer())}});
  return target.view;
}

}  // namespace samebit::gpu
