#include "runtime/c_api/boundary.hpp"

#include <algorithm>
#include <cstring>

struct samebit_error {
  samebit_code code;
  const char* message;
};

namespace samebit::c_api {
namespace {

/// Far above any struct of options, and below most values of a field that was never set.
constexpr size_t kLargestStruct = 1024;

struct OwnedError : samebit_error {
  std::string text;
};

// For when no error can be made. They are never freed.
constinit samebit_error no_memory{SAMEBIT_ERROR_OUT_OF_MEMORY, "out of memory"};
constinit samebit_error unknown{SAMEBIT_ERROR_INTERNAL, "internal error: an exception of unknown type"};

constexpr samebit_code code_of(ErrorCode code) {
  switch (code) {
    case ErrorCode::kInvalidArgument: return SAMEBIT_ERROR_INVALID_ARGUMENT;
    case ErrorCode::kNotFound: return SAMEBIT_ERROR_NOT_FOUND;
    case ErrorCode::kIo: return SAMEBIT_ERROR_IO;
    case ErrorCode::kInvalidModel: return SAMEBIT_ERROR_INVALID_MODEL;
    case ErrorCode::kUnsupported: return SAMEBIT_ERROR_UNSUPPORTED;
    case ErrorCode::kOutOfMemory: return SAMEBIT_ERROR_OUT_OF_MEMORY;
    case ErrorCode::kInternal: break;
    case ErrorCode::kDevice: return SAMEBIT_ERROR_DEVICE;
    case ErrorCode::kLimit: return SAMEBIT_ERROR_LIMIT;
    case ErrorCode::kCancelled: return SAMEBIT_ERROR_CANCELLED;
  }
  return SAMEBIT_ERROR_INTERNAL;
}

}  // namespace

samebit_error* export_current_error() noexcept {
  try {
    Error error = current_error();
    auto* owned = new OwnedError{{code_of(error.code), nullptr}, std::move(error.message)};
    owned->message = owned->text.c_str();
    return owned;
  } catch (const std::bad_alloc&) {
    return &no_memory;
  } catch (...) {
    return &unknown;
  }
}

void require_pointer(const void* pointer, const char* name) {
  if (!pointer) fail(ErrorCode::kInvalidArgument, name, " is a null pointer");
}

size_t stated_size(const void* given, size_t least, const char* name) {
  size_t size = 0;
  std::memcpy(&size, given, sizeof(size));
  if (size < least || size > kLargestStruct || size % alignof(size_t) != 0) {
    fail(ErrorCode::kInvalidArgument, name, ".size is ", size, "; set it to the sizeof the struct");
  }
  return size;
}

void copy_sized(const void* given, void* known, size_t known_size, size_t least, const char* name) {
  const size_t size = stated_size(given, least, name);
  const size_t shared = std::min(size, known_size);
  const auto* bytes = static_cast<const unsigned char*>(given);
  if (std::any_of(bytes + shared, bytes + size, [](unsigned char byte) { return byte != 0; })) {
    fail(ErrorCode::kUnsupported, name, " sets a field that samebit ", samebit_version(),
         " does not have; upgrade the library");
  }
  std::memcpy(known, given, shared);
}

}  // namespace samebit::c_api

using namespace samebit::c_api;

samebit_code samebit_error_code(const samebit_error* error) { return error ? error->code : SAMEBIT_OK; }

const char* samebit_error_message(const samebit_error* error) { return error ? error->message : ""; }

void samebit_error_free(samebit_error* error) {
  if (error != &no_memory && error != &unknown) delete static_cast<OwnedError*>(error);
}
