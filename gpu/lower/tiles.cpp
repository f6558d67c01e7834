#include "gpu/lower/tiles.hpp"

namespace samebit::gpu {
namespace {

/// So few multiply-adds take a software driver far less time than compiling a large tile does.
constexpr int64_t kLittleWork = 1 << 19;

bool has_blocks(Terms terms) { return terms == Terms::kHalfSums || terms == Terms::kBytes; }

/// For a quad of sums. Blocks need a total beside them, and a register holds two native fp16 numbers.
int64_t registers_for_sums(const Dispatch& dispatch, const Arithmetic& arithmetic) {
  if (!has_blocks(dispatch.terms)) return kQuad;
  const int64_t block = dispatch.terms == Terms::kHalfSums && arithmetic.half_fma ? kQuad / 2 : kQuad;
  return block + (dispatch.half_totals ? block : kQuad);
}

/// Whether pieces of a length cover an extent with at most a quarter more.
bool covers_well(int64_t length, int64_t extent) { return 4 * round_up(extent, length) <= 5 * extent; }

int64_t choose_steps(const Family& family, Terms terms, const Tile& tile, const ProductSize& size) {
  const int64_t reads = terms == Terms::kPackedBytes ? tile.rows + kQuad * tile.quads
                                                     : kQuad * (tile.rows + size.step * tile.quads);
  int64_t steps = 1;
  for (; steps < kMostSteps; steps *= 2) {
    const int64_t round = 2 * steps * size.step;
    const bool splits_block =
        has_blocks(terms) && size.block_depth < size.depth && size.block_depth % round != 0;
    if (2 * steps * reads > family.reads || round > size.depth || splits_block) break;
  }
  return steps;
}

}  // namespace

Tile choose_tile(const Lowering& lowering, const Dispatch& dispatch, const ProductSize& size) {
  const Traits& traits = lowering.traits();
  const Family& family = traits.family;
  const Terms terms = dispatch.terms;
  const int64_t quads = divide_up(dispatch.parameters.lanes, kQuad);
  // A larger tile would only lengthen the shader.
  if (is_emulated(terms, lowering.arithmetic())) return {1, 1, false, 0};
  const bool has_long_epilogue = dispatch.epilogue.cost(lowering.arithmetic()) >= kEmulationCost;
  const bool masks_floats = size.is_windowed && size.step == kQuad && terms != Terms::kPackedBytes;
  const bool is_crowded =
      size.depth % size.step != 0 || (family.is_tight && (has_long_epilogue || masks_floats));
  const int64_t registers = is_crowded ? family.crowded_sums : family.sums;
  const int64_t most_sums = traits.is_cpu && dispatch.multiply_adds < kLittleWork
                                ? 2
                                : registers / registers_for_sums(dispatch, lowering.arithmetic());

  Tile chosen{1, 1};
  for (const Tile tile : {Tile{8, 2}, Tile{8, 1}, Tile{4, 2}, Tile{4, 1}, Tile{2, 1}}) {
    const int64_t invocations = size.lines * divide_up(size.width, tile.rows) * divide_up(quads, tile.quads);
    const bool fits = tile.rows * tile.quads <= most_sums && (tile.rows <= 4 || traits.is_cpu);
    if (fits && covers_well(tile.rows, size.width) && covers_well(tile.quads, quads) &&
        invocations >= family.invocations) {
      chosen = tile;
      break;
    }
  }
  const bool fills_groups =
      size.lines * divide_up(size.width, chosen.rows) >= kDown && covers_well(kAcross * chosen.quads, quads);
  // A small tile would read shared memory more often than it otherwise reads the cache.
  chosen.is_staged = traits.stages && chosen.rows >= 4 && fills_groups && size.step == kQuad &&
                     size.depth >= 4 * kQuad && terms != Terms::kPackedBytes;
  chosen.steps = choose_steps(family, terms, chosen, size);
  return chosen;
}

Run choose_run(const Lowering& lowering, const Dispatch& dispatch, const Axis& x, int64_t block_taps,
               int64_t quads) {
  const Traits& traits = lowering.traits();
  const bool splits_row = has_blocks(dispatch.terms) && block_taps % x.taps != 0;
  if (splits_row || is_emulated(dispatch.terms, lowering.arithmetic())) return {1, 1};
  for (const int64_t pixels : {8, 4, 2, 1}) {
    // It reads all that lies between the taps of its pixels.
    const int64_t span = (pixels - 1) * x.stride + x.taps;
    const bool shares_inputs = x.dilation > 0 && x.stride <= 2 && covers_well(pixels * x.dilation, x.output);
    const bool keeps_busy = quads / pixels >= traits.family.invocations;
    const bool fits = span * kQuad + pixels * registers_for_sums(dispatch, lowering.arithmetic()) <=
                          traits.family.depthwise &&
                      (pixels <= 4 || traits.is_cpu);
    if (fits && (pixels == 1 || (shares_inputs && keeps_busy))) return {pixels, x.taps};
  }
  return {1, 1};
}

}  // namespace samebit::gpu
