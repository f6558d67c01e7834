#include "runtime/plan/arena.hpp"

#include <doctest/doctest.h>

#include <random>
#include <vector>

namespace samebit {
namespace {

constexpr size_t kUnit = 64;

/// The rule as it is stated, by trying each offset against each block.
std::vector<Block> place_by_trying(std::vector<Block> blocks) {
  std::vector<Block*> by_size;
  for (Block& block : blocks) {
    if (block.is_used()) by_size.push_back(&block);
  }
  std::stable_sort(by_size.begin(), by_size.end(), [](auto* a, auto* b) { return a->bytes > b->bytes; });
  for (auto next = by_size.begin(); next != by_size.end(); ++next) {
    Block& block = **next;
    const auto is_in_the_way = [&](const Block* other) {
      const bool meets = other->first <= block.last && block.first <= other->last;
      return (meets || (other->keeps_size && other->bytes != block.bytes)) &&
             block.offset < other->offset + other->bytes && other->offset < block.offset + block.bytes;
    };
    while (std::any_of(by_size.begin(), next, is_in_the_way)) block.offset += kUnit;
  }
  return blocks;
}

TEST_CASE("each block of an arena gets the lowest offset that is free for its whole life") {
  std::mt19937 random(1);
  for (int round = 0; round < 300; ++round) {
    std::vector<Block> blocks(random() % 40);
    const auto times = 1 + random() % (round % 3 == 0 ? 3000 : 70);
    for (Block& block : blocks) {
      block.bytes = random() % 8 * 40;
      block.keeps_size = round % 2 == 1 && random() % 3 == 0;
      for (auto uses = random() % 4; uses > 0; --uses) block.use_at(static_cast<int>(random() % times));
    }
    const std::vector<Block> expected = place_by_trying(blocks);
    const size_t total = place_blocks(blocks, kUnit);
    size_t end = 0;
    for (size_t i = 0; i < blocks.size(); ++i) {
      REQUIRE(blocks[i].offset == expected[i].offset);
      if (blocks[i].is_used()) end = std::max(end, blocks[i].offset + blocks[i].bytes);
    }
    CHECK(total == (end + kUnit - 1) / kUnit * kUnit);
  }
}

}  // namespace
}  // namespace samebit
