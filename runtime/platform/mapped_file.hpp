#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>

namespace samebit {

/// A whole file, read-only. `bytes` is aligned to a page, is never empty, and lives as long as `owner`.
struct MappedFile {
  std::span<const std::byte> bytes;
  std::shared_ptr<const void> owner;
};

/// Fails with a message that begins with the path: kNotFound where it does not exist, kIo for a folder or
/// a file that cannot be read, kInvalidModel for an empty file, and kLimit for one that is too large.
MappedFile map_file(const std::string& path);

/// Says which part of a path does not exist, and offers a near match.
std::string explain_missing_path(const std::string& path);

}  // namespace samebit
