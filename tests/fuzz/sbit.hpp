#pragma once

#include <cstdint>
#include <span>

#include "runtime/graph/graph.hpp"

namespace samebit::fuzz {

/// An aligned copy of a .sbit file, as uint8, with its header mended so that loading gets past the checksum.
/// `file` is at least a header.
Tensor sealed(std::span<const uint8_t> file);

inline std::span<const std::byte> bytes_of(const Tensor& file) {
  return {file.as<std::byte>(), file.bytes()};
}

}  // namespace samebit::fuzz
