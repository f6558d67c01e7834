#pragma once

#include <exception>
#include <initializer_list>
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
  const char* what() const noexcept override;
  const Error& error() const { return error_; }

 private:
  Error error_;
};

/// Refers to a string, a number, a type or a shape. A shape is written as "[1, 3, ?, ?]".
class TextPart {
 public:
  template <class T>
  TextPart(const T& part) : part_(&part), append_(append_as<T>) {}  // NOLINT(google-explicit-constructor)

  void append_to(std::string& text) const { append_(text, part_); }

 private:
  template <class T>
  static void append_as(std::string& text, const void* pointer) {
    const T& part = *static_cast<const T*>(pointer);
    if constexpr (std::is_integral_v<T>) {
      append(text, static_cast<std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>>(part));
    } else {
      append(text, part);
    }
  }
  static void append(std::string& text, std::string_view part);
  static void append(std::string& text, int64_t part);
  static void append(std::string& text, uint64_t part);
  static void append(std::string& text, double part);
  static void append(std::string& text, DataType part);
  static void append(std::string& text, std::span<const int64_t> part);

  const void* part_;
  void (*append_)(std::string& text, const void* part);
};

std::string join_parts(std::initializer_list<TextPart> parts);
[[noreturn]] void throw_joined(ErrorCode code, std::initializer_list<TextPart> parts);

/// Literals go on as pointers, so that messages which differ only in their lengths share their code.
template <class Part>
using PassedPart =
    std::conditional_t<std::is_convertible_v<const Part&, const char*>, const char*, const Part&>;

/// Joins strings, numbers, types and shapes. The runtime has no formatting library, to stay small.
template <class... Parts>
std::string text(const Parts&... parts) {
  return join_parts({static_cast<PassedPart<Parts>>(parts)...});
}

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void throw_failure(ErrorCode code, Parts... parts) {
  throw_joined(code, {parts...});
}

template <class... Parts>
[[noreturn, gnu::always_inline]] inline void fail(ErrorCode code, const Parts&... parts) {
  throw_failure<PassedPart<Parts>...>(code, parts...);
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
