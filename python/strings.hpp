#pragma once

#include <nanobind/nanobind.h>

#include <span>
#include <string>
#include <vector>

/// How text and bytes cross between Python and C++.
namespace samebit::python {

namespace nb = nanobind;

/// Paths and arguments arrive as bytes, since they need not be UTF-8.
inline std::string from_bytes(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

inline std::span<const std::byte> span_of(const nb::bytes& bytes) {
  return std::as_bytes(std::span(bytes.c_str(), bytes.size()));
}

/// A message or a name from a file need not be UTF-8.
inline nb::object to_str(const std::string& utf8) {
  return nb::bytes(utf8.data(), utf8.size()).attr("decode")("utf-8", "backslashreplace");
}

inline nb::list to_list(const std::vector<std::string>& messages) {
  nb::list list;
  for (const std::string& message : messages) list.append(to_str(message));
  return list;
}

}  // namespace samebit::python
