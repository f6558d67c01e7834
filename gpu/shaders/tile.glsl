// The tile of sums that an invocation of product.comp keeps in registers: kRows neighbouring pixels of one row of the
// output, by kQuads quads of columns.

layout(constant_id = 10) const int kRows = 4;
layout(constant_id = 11) const int kQuads = 2;
layout(constant_id = 12) const bool kStages = false;  // Whether a work group reads through shared memory.

// Such a group is kDown by kAcross invocations.
const int kAcross = 8, kDown = 16;
int across_group() { return int(gl_LocalInvocationID.x) % kAcross; }
int down_group() { return int(gl_LocalInvocationID.x) / kAcross; }

Accumulator tile_sums[kRows * kQuads];

struct Tile {
  ivec4 outer;
  int batch, y, x, column;
  bool exists;
};

// The grid ends in the tiles of an image, and those of the columns. A tile beyond it is the last one again.
Tile tile_at(const int index) {
  const Divisor tiles_in_row = divisors[0];
  const Place cell = cell_at(min(index, count - 1));
  const int wanted = kStages ? cell.inner.z * kDown + down_group() : cell.inner.z;
  const int number = kStages ? min(wanted, output_size.x * tiles_in_row.value - 1) : wanted;
  const int y = divided(number, tiles_in_row);
  return Tile(cell.outer, cell.inner.x, y, (number - y * tiles_in_row.value) * kRows,
              (kStages ? cell.inner.w * kAcross + across_group() : cell.inner.w) * kQuads * 4,
              index < count && number == wanted);
}

int tile_index() { return kStages ? group_index() : invocation_index(); }

// A tile that hangs over an edge repeats the last pixel or quad.
int x_of(const Tile tile, const int row) { return min(tile.x + row, output_size.y - 1); }
int column_of(const Tile tile, const int quad) { return min(tile.column + 4 * quad, (lanes - 1) & ~3); }

void finish_tile() {
  // Finding the tile again is cheaper than the registers that would keep it.
  const Tile tile = tile_at(tile_index() + zero);
  vec4 results[kRows * kQuads];
  [[unroll]] for (int i = 0; i < kRows * kQuads; ++i) results[i] = sum_of(tile_sums[i]);
  [[unroll]] for (int i = 0; i < rounds(kRows * kQuads, kUnrollsEpilogue); ++i) {
    const int row = int(uint(i) / kQuads), quad = i - row * kQuads, column = column_of(tile, quad);
    const bool exists = all(bvec3(tile.exists, tile.x + row < output_size.y, tile.column + 4 * quad < lanes));
    finish(results[0],
           Place(tile.outer, ivec4(tile.batch, tile.y, x_of(tile, row), column), exists ? min(lanes - column, 4) : 0));
    [[unroll]] for (int j = 1; j < kRows * kQuads; ++j) results[j - 1] = results[j];
  }
}
