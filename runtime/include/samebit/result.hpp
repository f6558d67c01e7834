#pragma once

#include <optional>
#include <string>
#include <utility>

namespace samebit {

enum class ErrorCode {
  kInvalidArgument,  ///< An option, input type or input shape that the call cannot take.
  kNotFound,         ///< A path that does not exist.
  kIo,               ///< A file that exists but cannot be read or written.
  kInvalidModel,     ///< A damaged file, or a graph that breaks its own rules.
  kUnsupported,      ///< Sound, but beyond this build or this machine.
  kOutOfMemory,
  kInternal,   ///< A fault in samebit.
  kDevice,     ///< A GPU that is absent, refused or lost.
  kLimit,      ///< Beyond one of the stated limits, which the caller may raise.
  kCancelled,  ///< A run that Session::set_cancelled stopped.
};

struct Error {
  ErrorCode code;
  std::string message;  ///< Says what went wrong, where, and what to do. Not for parsing.
};

/// A value, or the reason why there is none. Test it before using either.
template <class T>
class [[nodiscard]] Result {
 public:
  Result(T value) : value_(std::move(value)) {}
  Result(Error error) : error_(std::move(error)) {}

  explicit operator bool() const { return value_.has_value(); }
  T& operator*() & { return *value_; }
  const T& operator*() const& { return *value_; }
  /// By value, so that `for (auto& x : *call())` does not outlive it.
  T operator*() && { return *std::move(value_); }
  T* operator->() { return &*value_; }
  const T* operator->() const { return &*value_; }
  const Error& error() const { return error_; }

 private:
  std::optional<T> value_;
  Error error_{};
};

}  // namespace samebit
