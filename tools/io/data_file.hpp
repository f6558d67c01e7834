#pragma once

#include <string>

#include "runtime/base/failure.hpp"
#include "tools/io/memory_files.hpp"

/// Errors about a file that is no model: a tensor, an image or a plan.
namespace samebit {

/// The readers' checks give the code of a damaged model, and here mean a bad argument.
[[noreturn]] inline void fail_for_data(const std::string& prefix, const Error& error) {
  const bool is_damage = error.code == ErrorCode::kInvalidModel;
  fail(is_damage ? ErrorCode::kInvalidArgument : error.code, prefix, error.message);
}

template <class Body>
auto naming_file(const std::string& path, const Body& body) {
  try {
    return body();
  } catch (const Failure& failure) {
    fail_for_data(path + ": ", failure.error());
  } catch (const std::bad_alloc&) {
    fail_for_data(path + ": ", current_error());
  }
}

/// Returns `parse` of the MappedFile.
template <class Parse>
auto read_data_file(const std::string& path, const Parse& parse) {
  const Result<MappedFile> file = capture([&] { return MemoryFiles::find_or_map(path); });
  if (!file) fail_for_data("", file.error());
  return naming_file(path, [&] { return parse(*file); });
}

}  // namespace samebit
