#pragma once

#include "kernels/neon/lane_tile.hpp"

/// The later blocks of a dot product with fp16 totals, for the two full tiles. The totals, a block's sums,
/// the factors and the weights fill up to all 32 registers, and only the first 16 can be factors. Compilers
/// do not manage that without spills, so this is assembly.
namespace samebit::kernels {

// clang-format off
// The general registers are the same for both tiles:
//   x3, x4 and x9 to x14 point to the pixels, x15 is their offset, and x16 points to the weights;
//   x17 has the terms that are left, x5 those left in the block, and x7 the length of a block;
//   x6 is the address of the lookahead, and x8 its step.
#define SAMEBIT_FACTORS(size)                                                                \
  "ldr " size "0, [x9, x15]\n"  "ldr " size "1, [x10, x15]\n" "ldr " size "2, [x11, x15]\n"  \
  "ldr " size "3, [x12, x15]\n" "ldr " size "4, [x13, x15]\n" "ldr " size "5, [x14, x15]\n"
#define SAMEBIT_PRODUCT(op, sum, weights, pixel, lane) \
  op " v" #sum ".8h, v" #weights ".8h, v" #pixel ".h[" lane "]\n"
#define SAMEBIT_PRODUCTS(op, weights, lane, a, b, c, d, e, f)                        \
  SAMEBIT_PRODUCT(op, a, weights, 0, lane) SAMEBIT_PRODUCT(op, b, weights, 1, lane)  \
  SAMEBIT_PRODUCT(op, c, weights, 2, lane) SAMEBIT_PRODUCT(op, d, weights, 3, lane)  \
  SAMEBIT_PRODUCT(op, e, weights, 4, lane) SAMEBIT_PRODUCT(op, f, weights, 5, lane)
#define SAMEBIT_ADD(total, sum) "fadd %" #total ".8h, %" #total ".8h, v" #sum ".8h\n"
#define SAMEBIT_NEXT_BLOCK "cmp x17, x7\n" "csel x5, x17, x7, lt\n" "sub x17, x17, x5\n" "subs x5, x5, #8\n"
#define SAMEBIT_END_TURN(row) \
  "prfm pldl2keep, [x6]\n" "add x6, x6, x8\n" "add x15, x15, #16\n" "add x16, x16, #8 * " row "\n" "subs x5, x5, #8\n"

// TURN(op) adds eight terms, the first of them with `op`, and TERM adds one. `row` is the bytes of a term's weights.
#define SAMEBIT_BLOCKS(TURN, TERM, row, sums, ADD_TO_TOTALS)                                                 \
  "ldp x9, x10, [%[input]]\n" "ldp x11, x12, [%[input], #16]\n" "ldp x13, x14, [%[input], #32]\n"            \
  "mov x15, %[offset]\n" "mov x16, %[weights]\n" "mov x17, %[count]\n"                                       \
  "ldp x7, x8, [%[sizes]]\n" "mov x6, %[ahead]\n"                                                            \
  SAMEBIT_NEXT_BLOCK "b.ge 1f\n"                                                                             \
  /* A block with no whole turn. */                                                                          \
  "5:\n" ".irp sum, " sums "\n" "movi v\\sum\\().2d, #0\n" ".endr\n" "b 3f\n"                                \
  /* The terms after a block's last whole turn. */                                                           \
  "6:\n" TERM "add x15, x15, #2\n" "add x16, x16, #" row "\n" "subs x5, x5, #1\n" "b.ne 6b\n" "b 4f\n"       \
  "1:\n" TURN("fmul") SAMEBIT_END_TURN(row) "b.lt 3f\n"                                                      \
  "2:\n" TURN("fmla") SAMEBIT_END_TURN(row) "b.ge 2b\n"                                                      \
  "3:\n" "adds x5, x5, #8\n" "b.ne 6b\n"                                                                     \
  "4:\n" ADD_TO_TOTALS SAMEBIT_NEXT_BLOCK "b.ge 1b\n"                                                        \
  "cmn x5, #8\n" "b.ne 5b\n"
#define SAMEBIT_INPUTS                                                                                       \
  [input] "r"(input), [offset] "r"(at.offset), [weights] "r"(at.weights), [count] "r"(count),                \
  [sizes] "r"(sizes), [ahead] "r"(at.ahead.address)
#define SAMEBIT_CLOBBERS                                                                                     \
  "cc", "memory", "x5", "x6", "x7", "x8", "x9", "x10", "x11", "x12", "x13", "x14", "x15", "x16", "x17",      \
  "v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7", "v8", "v9", "v10", "v11", "v12", "v13", "v14", "v15",      \
  "v16", "v17"

// Six pixels by two vectors: the factors are in v0 to v5, the weights in v6 and v7, and the sums in v8 to v19.
#define SAMEBIT_LOADS_6(size) "ldr q6, [x16]\n" SAMEBIT_FACTORS(size) "ldr q7, [x16, #16]\n"
#define SAMEBIT_FIRST_6(op, lane) SAMEBIT_PRODUCTS(op, 6, lane, 8, 9, 10, 11, 12, 13)
#define SAMEBIT_SECOND_6(op, lane) SAMEBIT_PRODUCTS(op, 7, lane, 14, 15, 16, 17, 18, 19)
#define SAMEBIT_TURN_6(op)                                                                          \
  SAMEBIT_LOADS_6("q") SAMEBIT_FIRST_6(op, "0") "ldr q6, [x16, #32]\n" SAMEBIT_SECOND_6(op, "0")    \
  ".irp lane, 1, 2, 3, 4, 5, 6, 7\n"                                                                \
  "ldr q7, [x16, #32 * \\lane + 16]\n" SAMEBIT_FIRST_6("fmla", "\\lane")                            \
  ".if \\lane < 7\n" "ldr q6, [x16, #32 * \\lane + 32]\n" ".endif\n"                                \
  SAMEBIT_SECOND_6("fmla", "\\lane")                                                                \
  ".endr\n"

// Eight pixels by one vector: the factors are in v0 to v7, the weights in v8 and v9, and the sums in v10 to v17.
#define SAMEBIT_LOADS_8(size) \
  "ldr q8, [x16]\n" SAMEBIT_FACTORS(size) "ldr " size "6, [x3, x15]\n" "ldr " size "7, [x4, x15]\n"
#define SAMEBIT_LANE_8(op, weights, lane)                          \
  SAMEBIT_PRODUCTS(op, weights, lane, 10, 11, 12, 13, 14, 15)      \
  SAMEBIT_PRODUCT(op, 16, weights, 6, lane) SAMEBIT_PRODUCT(op, 17, weights, 7, lane)
#define SAMEBIT_TURN_8(op)                                                                          \
  SAMEBIT_LOADS_8("q")    "ldr q9, [x16, #16]\n"  SAMEBIT_LANE_8(op, 8, "0")                        \
  "ldr q8, [x16, #32]\n"  SAMEBIT_LANE_8("fmla", 9, "1")                                            \
  "ldr q9, [x16, #48]\n"  SAMEBIT_LANE_8("fmla", 8, "2")                                            \
  "ldr q8, [x16, #64]\n"  SAMEBIT_LANE_8("fmla", 9, "3")                                            \
  "ldr q9, [x16, #80]\n"  SAMEBIT_LANE_8("fmla", 8, "4")                                            \
  "ldr q8, [x16, #96]\n"  SAMEBIT_LANE_8("fmla", 9, "5")                                            \
  "ldr q9, [x16, #112]\n" SAMEBIT_LANE_8("fmla", 8, "6") SAMEBIT_LANE_8("fmla", 9, "7")

/// Adds `count` terms to the totals, in blocks of `sizes[0]`. `sizes[1]` is the step of the lookahead.
template <class S, int kPixels, int kVectors>
SAMEBIT_INLINE void add_half_blocks(Tile<S, kPixels, kVectors>& totals, const void* const* input,
                                    const TermCursor<kPixels>& at, int64_t count, const int64_t (&sizes)[2]) {
  // These are copies, since GCC keeps an array in memory if its elements are operands.
  const auto& t = totals.sums;
  auto a0 = t[0][0].lanes, a1 = t[1][0].lanes, a2 = t[2][0].lanes;
  auto a3 = t[3][0].lanes, a4 = t[4][0].lanes, a5 = t[5][0].lanes;
  if constexpr (kVectors == 2) {
    auto b0 = t[0][1].lanes, b1 = t[1][1].lanes, b2 = t[2][1].lanes;
    auto b3 = t[3][1].lanes, b4 = t[4][1].lanes, b5 = t[5][1].lanes;
    asm volatile(
        SAMEBIT_BLOCKS(SAMEBIT_TURN_6, SAMEBIT_LOADS_6("h") SAMEBIT_FIRST_6("fmla", "0") SAMEBIT_SECOND_6("fmla", "0"),
                       "32", "8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19",
                       SAMEBIT_ADD(0, 8) SAMEBIT_ADD(1, 9) SAMEBIT_ADD(2, 10) SAMEBIT_ADD(3, 11)
                       SAMEBIT_ADD(4, 12) SAMEBIT_ADD(5, 13) SAMEBIT_ADD(6, 14) SAMEBIT_ADD(7, 15)
                       SAMEBIT_ADD(8, 16) SAMEBIT_ADD(9, 17) SAMEBIT_ADD(10, 18) SAMEBIT_ADD(11, 19))
        : "+w"(a0), "+w"(a1), "+w"(a2), "+w"(a3), "+w"(a4), "+w"(a5),
          "+w"(b0), "+w"(b1), "+w"(b2), "+w"(b3), "+w"(b4), "+w"(b5)
        : SAMEBIT_INPUTS
        : SAMEBIT_CLOBBERS, "v18", "v19");
    totals = {{{a0, b0}, {a1, b1}, {a2, b2}, {a3, b3}, {a4, b4}, {a5, b5}}};
  } else {
    auto a6 = t[6][0].lanes, a7 = t[7][0].lanes;
    asm volatile(
        "ldp x3, x4, [%[input], #48]\n"
        SAMEBIT_BLOCKS(SAMEBIT_TURN_8, SAMEBIT_LOADS_8("h") SAMEBIT_LANE_8("fmla", 8, "0"),
                       "16", "10, 11, 12, 13, 14, 15, 16, 17",
                       SAMEBIT_ADD(0, 10) SAMEBIT_ADD(1, 11) SAMEBIT_ADD(2, 12) SAMEBIT_ADD(3, 13)
                       SAMEBIT_ADD(4, 14) SAMEBIT_ADD(5, 15) SAMEBIT_ADD(6, 16) SAMEBIT_ADD(7, 17))
        : "+w"(a0), "+w"(a1), "+w"(a2), "+w"(a3), "+w"(a4), "+w"(a5), "+w"(a6), "+w"(a7)
        : SAMEBIT_INPUTS
        : SAMEBIT_CLOBBERS, "x3", "x4");
    totals = {{{a0}, {a1}, {a2}, {a3}, {a4}, {a5}, {a6}, {a7}}};
  }
}
// clang-format on

}  // namespace samebit::kernels
