#pragma once

#include <exception>
#include <new>
#include <string>
#include <string_view>
#include <type_traits>

#include "samebit/result.hpp"
#include "samebit/tensor.hpp"

namespace samebit {

/// How errors travel inside the library. `capture` turns them into values at the public API.
class Failure : public std::exception {
 public:
  explicit Failure(Error error) : error_(std::move(error)) {}
  const char* what() const noexcept override { return error_.message.c_str(); }
  const Error& error() const { return error_; }

 private:
  Error error_;
};

void append_text(std::string& text, std::string_view part);
void append_text(std::string& text, double part);
void append_text(std::string& text, DataType part);
/// A shape, as "[1, 3, ?, ?]".
void append_text(std::string& text, std::span<const int64_t> part);
template <class T>
requires std::is_integral_v<T>
void append_text(std::string& text, T part) { text += std::to_string(part); }

/// Joins strings, numbers, types and shapes. The runtime has no formatting library, to stay small.
template <class... Parts>
std::string text(const Parts&... parts) {
  std::string result;
  (append_text(result, parts), ...);
  return result;
}

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void throw_failure(ErrorCode code, Parts... parts) {
  throw Failure({code, text(parts...)});
}

/// Literals go on as pointers, so that messages which differ only in their lengths share their code.
template <class... Parts>
[[noreturn, gnu::always_inline]] inline void fail(ErrorCode code, const Parts&... parts) {
  throw_failure<
      std::conditional_t<std::is_convertible_v<const Parts&, const char*>, const char*, const Parts&>...>(
      code, parts...);
}

/// Fails with kInvalidModel unless `condition` holds. The message is only built on failure.
template <class... Parts>
void require(bool condition, const Parts&... parts) {
  if (!condition) fail(ErrorCode::kInvalidModel, parts...);
}

/// The exception that is being handled, as a value.
Error current_error();

template <class Body>
auto capture(Body&& body) -> Result<decltype(body())> {
  try {
    return body();
  } catch (...) {
    return current_error();
  }
}

/// The inverse of `capture`, for the project's own callers of the public API.
template <class T>
T unwrap(Result<T> result) {
  if (!result) throw Failure(result.error());
  return *std::move(result);
}

}  // namespace samebit
