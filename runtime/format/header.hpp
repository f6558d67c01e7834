#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>

#include "runtime/base/tensor.hpp"

/// The layout of a .sbit file, shared by the reader and the writer. docs/reference/file-format.md describes
/// it.
namespace samebit {

static_assert(std::endian::native == std::endian::little, "constants are used in place, as little-endian");

inline constexpr std::array<char, 4> kFileMagic = {'S', 'B', 'I', 'T'};
/// The newest version that this build reads.
inline constexpr uint32_t kFormatVersion = 2;

/// The file is this, the graph, zeros up to a multiple of kAlignment, and the constants.
struct FileHeader {
  std::array<char, 4> magic = kFileMagic;
  uint32_t version = kFormatVersion;
  uint64_t checksum = 0;
  uint64_t file_bytes = 0;
  uint64_t graph_bytes = 0;
};
static_assert(sizeof(FileHeader) == 32);

constexpr size_t align_up(size_t offset, size_t alignment) {
  return (offset + alignment - 1) / alignment * alignment;
}

constexpr size_t constants_offset(const FileHeader& header) {
  return align_up(sizeof(FileHeader) + header.graph_bytes, kAlignment);
}

/// A constant that is smaller than a vector is aligned only for its elements.
constexpr size_t constant_alignment(size_t bytes) {
  return bytes < kAlignment ? sizeof(uint64_t) : kAlignment;
}

/// XXH3's 64-bit hash.
uint64_t hash_bytes(std::span<const std::byte> bytes);

/// What FileHeader::checksum must hold. `file` is at least a header.
inline uint64_t file_checksum(std::span<const std::byte> file) {
  return hash_bytes(file.subspan(offsetof(FileHeader, file_bytes)));
}

}  // namespace samebit
