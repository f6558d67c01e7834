#pragma once

#include <string_view>

/// A build for given models has only the *parts* that they need, which SAMEBIT_PARTS lists between spaces.
/// runtime/graph/parts.cpp says which those are, and a model that needs another is refused when it is loaded.
namespace samebit {

#if defined(SAMEBIT_PARTS)
inline constexpr bool kIsPartial = true;

constexpr bool has_part(std::string_view part) {
  constexpr std::string_view kAll = " " SAMEBIT_PARTS " ";
  for (size_t at = kAll.find(part); at != std::string_view::npos; at = kAll.find(part, at + 1)) {
    if (kAll[at - 1] == ' ' && kAll[at + part.size()] == ' ') return true;
  }
  return false;
}
#else
inline constexpr bool kIsPartial = false;

constexpr bool has_part(std::string_view /*part*/) { return true; }
#endif

/// Code behind it is left out, even where the compiler does not optimise.
consteval bool is_built(const char* part) { return has_part(part); }

inline constexpr bool kHasHalves = is_built("fp16"), kHasHalfMath = is_built("fp16-math");
inline constexpr bool kHasBytes = is_built("bytes");

}  // namespace samebit
