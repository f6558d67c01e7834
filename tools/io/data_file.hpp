#pragma once

#include <string>

#include "runtime/base/limits.hpp"
#include "runtime/platform/mapped_file.hpp"
#include "tools/io/bytes.hpp"

namespace samebit {

/// A file that is no model: a tensor, an image or a plan.
struct DataFile {
  std::string path;
  Bytes contents;  ///< If there are any, they stand in for the file, and `path` only names them.
};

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
auto read_data_file(const DataFile& data, const Parse& parse) {
  const size_t size = data.contents.size();
  require_within(Limit::kFileBytes, size, data.path, ": the file has ", size, " bytes");
  const Result<MappedFile> file =
      capture([&] { return size > 0 ? MappedFile{data.contents} : map_file(data.path); });
  if (!file) fail_for_data("", file.error());
  return naming_file(data.path, [&] { return parse(*file); });
}

}  // namespace samebit
