// The tile of sums that an invocation of product.comp keeps in registers: kRows neighbouring pixels of one row of the
// output, by kQuads quads of columns.

layout(constant_id = 10) const int kRows = 4;
layout(constant_id = 11) const int kQuads = 2;
layout(constant_id = 12) const bool kStages = false;  // Whether a work group reads through shared memory.
layout(constant_id = 18) const bool kOneRow = false;  // Whether the output has only one.

// Such a group is kDown by kAcross invocations.
const int kAcross = 8, kDown = 16;
int across_group() { return int(gl_LocalInvocationID.x) % kAcross; }
int down_group() { return int(gl_LocalInvocationID.x) / kAcross; }

Accumulator tile_sums[kRows * kQuads];

// One that lies beyond the grid has an x beyond the row, and so writes nothing.
struct Tile {
  ivec4 outer;
  int batch, y, x, column;
};

// The grid ends in the tiles of an image, and those of the columns.
Tile own_tile() {
  const Divisor tiles_in_row = divisors[0];
  const int index = kStages ? group_index() : invocation_index();
  const Place cell = cell_at(min(index, count - 1));
  const int wanted = kStages ? cell.inner.z * kDown + down_group() : cell.inner.z;
  const int number = kStages ? min(wanted, output_size.x * tiles_in_row.value - 1) : wanted;
  const int y = kOneRow ? 0 : divided(number, tiles_in_row);
  const int column = (kStages ? cell.inner.w * kAcross + across_group() : cell.inner.w) * kQuads * 4;
  const bool exists = index < count && number == wanted;
  return Tile(ivec4(cell.outer.yzw, cell.inner.x), cell.inner.y, y,
              exists ? (number - y * tiles_in_row.value) * kRows : output_size.y, column);
}

// A tile that hangs over an edge repeats the last pixel or quad.
int x_of(const Tile tile, const int row) { return min(tile.x + row, output_size.y - 1); }
int column_of(const Tile tile, const int quad) { return min(tile.column + 4 * quad, (lanes - 1) & ~3); }

void finish_tile(const Tile tile) {
  vec4 results[kRows * kQuads];
  [[unroll]] for (int i = 0; i < kRows * kQuads; ++i) results[i] = sum_of(tile_sums[i]);
  [[unroll]] for (int i = 0; i < rounds(kRows * kQuads, kUnrollsEpilogue); ++i) {
    const int row = int(uint(i) / kQuads), quad = i - row * kQuads, column = column_of(tile, quad);
    const bool exists = all(bvec2(tile.x + row < output_size.y, tile.column + 4 * quad < lanes));
    finish(results[0],
           Place(tile.outer, ivec4(tile.batch, tile.y, x_of(tile, row), column), exists ? min(lanes - column, 4) : 0));
    [[unroll]] for (int j = 1; j < kRows * kQuads; ++j) results[j - 1] = results[j];
  }
}
