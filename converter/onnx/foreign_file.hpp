#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>

namespace samebit {

/// What a file appears to be, and what to do with one, as a phrase that follows "this is ": for example
/// "a Git LFS pointer; fetch the file with `git lfs pull`". Call it after your own parse has failed.
///
/// A damaged file of the caller's own format is recognised too. Its phrase begins with one of those
/// below, and the caller then reports the damage instead.
std::optional<std::string> describe_foreign_file(std::span<const std::byte> bytes);

inline constexpr const char* kOnnxPhrase = "an ONNX model";
inline constexpr const char* kSbitPhrase = "a samebit model";
inline constexpr const char* kNpzPhrase = "a NumPy archive";

}  // namespace samebit
