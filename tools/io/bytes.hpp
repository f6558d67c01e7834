#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "runtime/base/failure.hpp"

/// Bounds-checked access to the bytes of a file.
namespace samebit {

using Bytes = std::span<const std::byte>;

inline std::string_view as_text(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

inline Bytes slice(Bytes bytes, uint64_t offset, uint64_t size) {
  require(offset <= bytes.size() && size <= bytes.size() - offset, "the file is cut short or damaged");
  return bytes.subspan(offset, size);
}

inline uint64_t read_unsigned(Bytes bytes, uint64_t offset, int size, bool big_endian = false) {
  const Bytes field = slice(bytes, offset, size);
  uint64_t value = 0;
  for (int i = 0; i < size; ++i)
    value = value << 8 | static_cast<uint8_t>(field[big_endian ? i : size - 1 - i]);
  return value;
}

}  // namespace samebit
